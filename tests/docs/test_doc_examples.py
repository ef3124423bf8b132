"""Run the manual's examples, in page order. CONTRIBUTING.md explains how to exclude one."""

import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.manual import PAGES, read_page

from rmir import SAMPLE
from rmir import open as open_archive

EXAMPLE = re.compile(
    r"^(?P<mark><!-- not run: [^\n]+ -->\n)?```(?P<kind>sh|python)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)
# Their only examples are benchmarks, on data that is not bundled.
BENCHMARKS = ["docs/accuracy.md", "docs/speed.md"]
# These begin with no store.
PAGES_WITHOUT_STORE = ["README.md", "docs/detection.md", "docs/tutorial.md"]


def find_examples(name):
    return [match for match in EXAMPLE.finditer(read_page(name)) if not match["mark"]]


def write_jsonl(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def write_csv(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A directory of the files that the examples use, derived from the sample."""
    directory = tmp_path_factory.mktemp("examples")
    stories = [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()]
    with open_archive(directory / "rmir.db") as archive:
        topics = {row["id"]: row["topic"] for row in archive.detect(stories)}
    new_stories = [
        {"id": "fresh-1", "time": "2026-03-13", "title": "Puffins return to Skerrow island"}
    ]
    pairs = [{"a": "sample-01", "b": f"sample-0{n}", "linked": n == 2} for n in (2, 3)]
    texts = [story["text"] for story in stories[:6]]

    write_jsonl(directory / "news.jsonl", stories)
    write_jsonl(directory / "last-year/news.jsonl", stories)
    write_jsonl(
        directory / "labeled.jsonl", [story | {"label": topics[story["id"]]} for story in stories]
    )
    write_jsonl(directory / "today.jsonl", new_stories)
    write_jsonl(directory / "incoming/wire.jsonl", new_stories)
    write_jsonl(directory / "pairs.jsonl", pairs)
    write_csv(directory / "sport.csv", ["time", "body"], [["2026-03-13", "Dunmarrow win the cup"]])
    write_csv(directory / "shows.csv", ["id", "text"], [["show-1", " ".join(texts)]])
    (directory / "broadcast.txt").write_text(" ".join(texts), encoding="utf-8")
    outline = re.search(r"```markdown\n(.*?)```", read_page("docs/reports.md"), re.DOTALL)[1]
    (directory / "plan.md").write_text(outline, encoding="utf-8")
    return directory


def run_pipeline(line):
    """Run a pipeline of rmir commands in this process, and return its output."""
    output = ""
    for command in line.split(" | "):
        program, *args = shlex.split(command, comments=True)
        assert program == "rmir", f"mark this example as not run: {line}"
        with patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(output.encode())))):
            result = run_cli(*args)
        assert result.status == 0, f"{line}\n{result.err}"
        output = result.out
    return output


@pytest.mark.parametrize(
    "name", [page for page in PAGES if page not in BENCHMARKS and find_examples(page)]
)
def test_examples_run_and_print_documented_output(name, example_directory, capsys):
    ignore = shutil.ignore_patterns("rmir.db*") if name in PAGES_WITHOUT_STORE else None
    shutil.copytree(example_directory, Path.cwd(), ignore=ignore, dirs_exist_ok=True)
    variables = {}
    for example in find_examples(name):
        if example["kind"] == "python":
            exec(example["code"], variables)
            output = capsys.readouterr().out
        else:
            output = "".join(run_pipeline(line) for line in example["code"].splitlines() if line)
        for line in (example["output"] or "").splitlines():
            assert " ".join(line.split()) in " ".join(output.split()), output


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/python.md"])
def test_main_pages_have_runnable_examples(name):
    assert find_examples(name)
