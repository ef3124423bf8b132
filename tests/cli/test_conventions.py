"""Conventions shared by all commands: help, --json and reruns. All stories are made up."""

from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import write_jsonl

from rmir import SAMPLE

NEWS = [
    {"id": "a", "title": "Otters raided a trout farm", "text": "The farm's nets were torn."},
    {"id": "b", "title": "Potters strike", "text": "The kilns went cold."},
]
ROW_COMMANDS = [
    "export --text",
    "export --level event",
    "export --level topic",
    "link pairs.jsonl",
    "novelty news.jsonl --model p2p",
    "segment news.jsonl",
]


@pytest.fixture
def _populated_store():
    write_jsonl("pairs.jsonl", [{"a": "a", "b": "b"}])
    assert run_cli("detect", write_jsonl("news.jsonl", NEWS)).status == 0


@pytest.mark.parametrize(
    ("args", "command"), [("--help", "detect"), ("background --help", "build")]
)
def test_help_summaries_are_not_truncated(args, command):
    result = run_cli(*args.split())
    summaries = result.out.partition("Commands:")[2]
    assert result.status == 0
    assert command in [line.split()[0] for line in summaries.splitlines() if line]
    assert "..." not in summaries


@pytest.mark.usefixtures("_populated_store")
@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("command", [*ROW_COMMANDS, "detect news.jsonl"])
def test_command_overwrites_its_previous_output(command, out):
    assert [run_cli(*command.split(), "--out", out).status for _ in range(2)] == [0, 0]


@pytest.mark.usefixtures("_populated_store")
@pytest.mark.parametrize("command", ROW_COMMANDS)
def test_rows_are_printed_by_default_and_with_json(command):
    rows = run_cli(*command.split()).rows
    assert rows
    assert run_cli(*command.split(), "--json").rows == rows
    assert run_cli(*command.split(), "--json", "--out", "out.csv").rows == rows


@pytest.mark.usefixtures("_populated_store")
@pytest.mark.parametrize(
    ("command", "out", "content"),
    [
        ("export", "old.jsonl", '{"id":"1","name":"Wire","text":"Otters"}\n'),
        ("tune news.jsonl", "old.json", '[{"title": "Otters"}]'),
        ("tune news.jsonl", "old.json", '{"event_breadth": 1}'),
    ],
)
def test_out_does_not_overwrite_user_file(command, out, content):
    Path(out).write_text(content)
    result = run_cli(*command.split(), "--out", out)
    assert (result.status, Path(out).read_text()) == (2, content)
    assert "rmir did not write" in result.err


@pytest.mark.usefixtures("_populated_store")
def test_search_matches_custom_cluster_name():
    run_cli("rename", "t2", "Ceramics dispute")
    (hit,) = run_cli("search", "ceramic", "--level", "topic", "--json").rows
    assert (hit["id"], hit["name_marks"], hit["story"]) == ("t2", [[0, 8]], "b")
    assert "rmir show t2" in run_cli("search", "ceramics").err
    run_cli("rename", "t2", "--reset")
    assert run_cli("search", "ceramic", "--level", "topic", "--json").rows == []


@pytest.mark.usefixtures("_populated_store")
def test_sample_mixes_with_real_stories_only_with_explicit_store(monkeypatch):
    monkeypatch.setenv("RMIR_STORE", "rmir.db")
    assert run_cli("detect", "--sample").status == 2
    assert run_cli("info", "--json").rows[0]["stories"] == 2
    assert run_cli("detect", "--sample", "--store", "rmir.db").status == 0
    monkeypatch.setenv("RMIR_STORE", "new.db")
    assert [run_cli("detect", "--sample").status for _ in range(2)] == [0, 0]


@pytest.mark.usefixtures("_populated_store")
@pytest.mark.parametrize("command", ["show {} --json", "events --topic {} --json"])
def test_cluster_ids_are_case_insensitive(command):
    assert (
        run_cli(*command.format("T1").split()).rows == run_cli(*command.format("t1").split()).rows
    )


def test_novelty_and_watch_agree_on_the_same_background():
    run_cli("background", "build", SAMPLE, "--out", "news.background")
    args = [SAMPLE, "--background", "news.background", "--json"]
    scored = {row["id"]: row["novelty"] for row in run_cli("novelty", *args).rows}
    watched = run_cli("watch", *args, "--once", "--all", "--online").rows
    assert {row["id"]: row["novelty"] for row in watched} == pytest.approx(scored, abs=1e-3)
    assert scored != {row["id"]: row["novelty"] for row in run_cli("novelty", SAMPLE).rows}
