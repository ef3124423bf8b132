"""`rmir evaluate` on a TDT corpus and its judgments. The stories are made up."""

from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import write_jsonl

FERRY = "A ferry sank off Karsk harbour, and divers searched the wreck for passengers."
BANK = "The central bank raised interest rates to curb inflation, its governor said."
CORPUS_ARGUMENTS = ("a.sgm", "b.sgm", "--level", "topic")


@pytest.fixture(autouse=True)
def corpus_files(isolated_directory):  # noqa: F811
    for name, numbers in ("a.sgm", range(3)), ("b.sgm", range(3, 6)):
        documents = (
            f"<DOC>\n<DOCNO> N{n} </DOCNO>\n<DATE_TIME> 12/05/1998 0{n}:00:00 </DATE_TIME>\n"
            f"<TEXT>\n{BANK if n % 2 else FERRY}\n</TEXT>\n</DOC>\n"
            for n in numbers
        )
        Path(name).write_text("".join(documents))
    lines = [f"<ONTOPIC topicid={n % 2} level=YES docno=N{n}>" for n in range(5)]
    Path("topics.rel").write_text("\n".join([*lines, "<ONTOPIC topicid=0 level=BRIEF docno=N5>"]))


def test_judgments_label_all_files_as_one_corpus():
    [scores] = run_cli("evaluate", *CORPUS_ARGUMENTS, "--judgments", "topics.rel", "--json").rows
    assert (scores["stories"], scores["f1"]) == (5, 1)


def test_results_are_scored_against_judgments():
    write_jsonl("out.jsonl", [{"id": f"N{n}", "topic": "t1"} for n in range(6)])
    options = "--judgments", "topics.rel", "--results", "out.jsonl", "--json"
    [scores] = run_cli("evaluate", *CORPUS_ARGUMENTS, *options).rows
    assert scores["recall"] == 1 > scores["precision"]


def test_judgments_without_matching_docno_are_rejected():
    Path("other.rel").write_text("<ONTOPIC topicid=1 level=YES docno=X>")
    result = run_cli("evaluate", *CORPUS_ARGUMENTS, "--judgments", "other.rel")
    assert result.status == 1
    assert "docno" in result.err
