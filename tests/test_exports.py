"""JSON Lines and CSV exports, and validation of the `--out` path."""

import csv
import json
from collections import Counter
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import load_sample, write_jsonl

from rmir import RmirError
from rmir import open as open_archive
from rmir.writers.output import write_rows

STANDARD_FIELDS = ["id", "event", "topic", "novelty", "first", "score", "threshold"]
STANDARD_FIELDS += ["time", "title", "source", "url", "lang"]


def detect_rows(*stories):
    return run_cli("detect", write_jsonl("news.jsonl", stories), "--out", "-").rows


def export_csv():
    assert run_cli("export", "--out", "rows.csv").status == 0
    with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_row_has_standard_fields_before_user_fields():
    story = {"id": "a", "time": "2026-03-02T08:30:00+08:00", "title": "Otters raid farm"}
    [row] = detect_rows(story | {"text": "At night.", "desk": {"floor": [2, None]}})
    assert list(row) == [*STANDARD_FIELDS, "desk"]
    assert (row["event"], row["topic"], row["first"]) == ("e1", "t1", True)
    assert (row["time"], row["desk"]) == ("2026-03-02T00:30:00Z", {"floor": [2, None]})


def test_colliding_user_fields_get_input_prefix():
    [row] = detect_rows({"title": "Otters raid farm", "event": 1, "input_event": 2, "score": 3})
    assert (row["event"], row["input_input_event"], row["input_event"]) == ("e1", 1, 2)
    assert row["input_score"] == 3


def test_text_is_exported_on_request_or_without_title(location):
    store_args = "--store", location.store, "--prefix", location.prefix
    stories = [{"title": "Otters raid farm", "text": "At night."}, {"text": "Budget passes."}]
    run_cli("detect", write_jsonl("news.jsonl", stories), *store_args)
    default_rows, text_rows = (
        run_cli("export", "--out", "-", *store_args, *extra_args).rows
        for extra_args in ([], ["--text"])
    )
    assert [row.get("text") for row in default_rows] == [None, "Budget passes."]
    assert [row["text"] for row in text_rows] == ["At night.", "Budget passes."]


def test_file_output_equals_stdout():
    rows = detect_rows(*load_sample())
    result = run_cli("export", "--out", "rows.JSONL")
    assert list(map(json.loads, Path("rows.JSONL").read_bytes().splitlines())) == rows
    assert result.out == ""


def test_csv_preserves_chinese_quotes_and_late_columns():
    filler = [{"id": str(index), "text": "..."} for index in range(1200)]
    detect_rows(*filler, {"title": '颱風"青鸞",\n登陸', "tags": ["天气", 1]})
    rows = export_csv()
    assert Path("rows.csv").read_bytes().startswith(b"\xef\xbb\xbfid,event,")
    assert list(rows[0]) == [*STANDARD_FIELDS, "text", "tags"]
    assert (rows[0]["event"], rows[0]["first"], rows[0]["tags"]) == ("", "false", "")
    assert (rows[-1]["title"], rows[-1]["tags"]) == ('颱風"青鸞",\n登陸', '["天气",1]')


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r =1", "＝1+1"])
def test_csv_escapes_formulas_in_every_cell(formula):
    detect_rows(
        {"id": formula, "title": formula, "source": formula, formula: formula, "change": -3}
    )
    [row] = export_csv()
    escaped = f"'{formula}"
    assert [row[name] for name in ("id", "title", "source", escaped)] == [escaped] * 4
    assert row["change"] == "-3"


def test_empty_csv_has_header():
    detect_rows()
    assert export_csv() == []
    assert Path("rows.csv").read_text(encoding="utf-8-sig").startswith("id,event,topic")


@pytest.mark.parametrize(
    ("out", "expected_message"),
    [
        ("rows.ods", ".jsonl or .csv or .xlsx"),
        ("missing/rows.csv", "no directory"),
        ("directory.csv", "not a regular file"),
        ("news.jsonl", "one of the inputs"),
        ("directory.csv/../news.jsonl", "one of the inputs"),
        ("link.jsonl", "one of the inputs"),
        ("store.csv", "the store"),
    ],
)
def test_invalid_output_path_is_rejected_before_detection(out, expected_message):
    input_path = Path(write_jsonl("news.jsonl", load_sample()))
    before = input_path.read_bytes()
    Path("directory.csv").mkdir()
    Path("link.jsonl").hardlink_to(input_path)
    result = run_cli("detect", input_path, "--out", out, "--store", "store.csv")
    assert result.status == 2
    assert expected_message in result.err
    assert input_path.read_bytes() == before
    assert not Path("store.csv").exists()


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.xlsx"])
@pytest.mark.parametrize(
    ("error", "expected_error"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), RmirError)],
)
def test_failed_write_preserves_existing_file(name, error, expected_error):
    def iter_failing_rows():
        yield from [{"id": "a"}] * 5000
        raise error

    Path(name).write_text("yesterday")
    with pytest.raises(expected_error):
        write_rows(iter_failing_rows(), name, ["id"])
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "yesterday")]


def test_overwrite_preserves_file_mode():
    detect_rows(*load_sample()[:2])
    Path("rows.csv").touch(mode=0o600)
    before = Path("rows.csv").stat().st_mode
    assert len(export_csv()) == 2
    assert Path("rows.csv").stat().st_mode == before


def test_cluster_rows_match_story_rows(location):
    store_args = "--store", location.store, "--prefix", location.prefix
    stories = run_cli(
        "detect", write_jsonl("news.jsonl", load_sample()), "--out", "-", *store_args
    ).rows
    by_id = {story["id"]: story for story in stories}
    events, topics = (
        run_cli("export", "--level", level, "--out", "-", *store_args).rows
        for level in ("event", "topic")
    )
    for level, rows in (("event", events), ("topic", topics)):
        sizes = Counter(story[level] for story in stories if story[level])
        assert {row["id"]: row["size"] for row in rows} == sizes
        assert [row["size"] for row in rows] == sorted(sizes.values(), reverse=True)
        for row in rows:
            assert by_id[row["story"]][level] == row["id"]
            assert row["start"] == min(
                story["time"] for story in stories if story[level] == row["id"]
            )
    assert {(event["topic"], event["topic_name"]) for event in events} == {
        (topic["id"], topic["name"]) for topic in topics
    }


def test_event_export_converts_to_dataframe():
    pandas = pytest.importorskip("pandas")
    with open_archive() as archive:
        archive.detect(load_sample())
        events = archive.export(level="event")
    frame = pandas.DataFrame(events)
    assert (len(frame), frame["size"].sum()) == (events.rows, len(load_sample()))


@pytest.mark.parametrize("level", ["story", "event", "topic"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_export_escapes_formulas_and_control_characters(level, name):
    payload = "\x9b\u202e=cmd|颱風 otters\x1b[2J\x07"
    fields = dict.fromkeys(["id", "title", "text", "source", "url", "lang", payload], payload)
    detect_rows(fields | {"list": [payload]})
    for _ in range(2):  # The second export overwrites the first.
        assert run_cli("export", "--level", level, "--out", name).status == 0
    content = Path(name).read_text(encoding="utf-8-sig")
    assert "颱風" in content
    assert not set(content) & set("\x1b\x9b\x07\u202e")
    if name.endswith(".csv"):
        cells = [cell for row in csv.reader(content.splitlines()) for cell in row]
        assert not any(cell.lstrip().startswith("=") for cell in cells)
    else:
        assert json.loads(content)["url"] == payload


def test_csv_splits_long_text_across_columns():
    text = "Otters raid a farm. " * 1600 + "=1+1 and so on"
    detect_rows({"text": text})
    [row] = export_csv()
    assert (row["text"], row["text (2)"]) == (text[:32_000], "'=1+1 and so on")


@pytest.mark.parametrize("name", ["news.jsonl", "news.csv"])
def test_export_does_not_overwrite_story_file(name):
    detect_rows(*load_sample()[:2])
    Path("news.csv").write_text("Id;Title\n1;Otters raid farm\n")
    before = Path(name).read_bytes()
    result = run_cli("export", "--out", name)
    assert (result.status, Path(name).read_bytes()) == (2, before)
    assert "contains stories" in result.err
