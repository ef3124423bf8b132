"""Reports and exports of a part of a store. All stories are made up."""

from collections import Counter
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.coverage import detect_clusters, generate_coverage
from support.news import load_sample
from support.pages import ParsedReport

import rmir


def mention(stories, name):
    return [story | {"text": f"{story['text']} said {name}."} for story in stories]


def test_export_selects_stories_that_satisfy_every_condition(location):
    with rmir.open(location.store, location.prefix) as archive:
        wordless = {"id": "wordless", "title": "?!", "source": "Tarvia Courier"}
        archive.detect([*load_sample(), wordless])
        rows = list(archive.export(text=True))
        topic = rows[0]["topic"]
        tracked_ids = {"sample-01", *(match.id for match in archive.track("quake", "sample-01"))}

        def is_late(row):
            return (row["time"] or "") >= "2026-03-04"

        cases = [
            ({"source": "tarvia courier"}, lambda row: row["source"] == "Tarvia Courier"),
            (
                {"since": "2026-03-04", "lang": "zh"},
                lambda row: is_late(row) and "zh" in row["lang"],
            ),
            ({"query": "Velmora"}, lambda row: "Velmora" in row["title"] + row["text"]),
            (
                {"topic": topic, "since": "2026-03-04"},
                lambda row: is_late(row) and row["topic"] == topic,
            ),
            ({"track": "quake"}, lambda row: row["id"] in tracked_ids),
        ]
        for options, is_selected in cases:
            expected = list(filter(is_selected, rows))
            export = archive.export(text=True, **options)
            assert (list(export), export.rows) == (expected, len(expected)), options
            assert expected
            event_rows = archive.export(level="event", **options)
            assert {row["id"]: row["story_count"] for row in event_rows} == Counter(
                row["event"] for row in expected if row["event"]
            )
            assert archive.report(**options).shown.events == event_rows.rows
        assert list(archive.export(query="Velmora", lang="zh")) == []


@pytest.mark.parametrize("out", ["dossier.html", "dossier.md"])
def test_dossier_lists_events_in_order_with_sources_and_first_reports(out):
    tie = [story | {"time": "2026-03-07"} for story in generate_coverage("trial", 7, "AB")]
    with rmir.open() as archive:
        detect_clusters(
            archive,
            [mention(generate_coverage("merger", 5, "ABCC"), "Quillon")],
            [mention(generate_coverage("launch", 3, "AB"), "Quillon")],
            [mention(tie, "Quillon")],
            [generate_coverage("flood", 4, "ABZ")],
        )
        report = archive.report(out, query="Quillon")
        assert archive.report(query="Quillon", limit=1).left_out.stories == 4
    assert [
        (outlet.name, outlet.story_count, outlet.event_count, outlet.first_count)
        for outlet in report.outlets
    ] == [("B", 3, 3, 1), ("A", 3, 3, 0), ("C", 2, 1, 1)]
    text = " ".join(ParsedReport(out).text.split())
    assert text.index("launch") < text.index("merger") < text.index("trial")
    assert "First reported by C · 2026-03-05 11:57" in text
    assert "Peak: 4 stories from 2026-03-05" in text
    assert "flood" not in text


def test_dossier_suggests_spelling_variants():
    stories = list(generate_coverage("summit", 3, "ABCDEF"))
    with rmir.open() as archive:
        archive.detect([*mention(stories[:3], "Drenhausky"), *mention(stories[3:], "Drenhauskyy")])
        assert archive.report(query="Drenhausky").variants == ["Drenhauskyy"]
        assert archive.report(query="Drenhausky OR Drenhauskyy").shown.stories == 6
    result = run_cli("report", "--query", "Drenhausky", "--out", "dossier.html")
    assert "Also spelled: Drenhauskyy" in result.err
    assert "Also spelled: Drenhauskyy" in ParsedReport("dossier.html").text


def test_filtered_overview_has_only_selected_stories():
    with rmir.open() as archive:
        archive.detect(load_sample())
        archive.report("page.html", since="2026-03-04", until="2026-03-06", lang="en")
        assert "No story matches." in archive.report(source="nobody").text
    text = ParsedReport("page.html").text
    for story in load_sample():
        is_selected = story["lang"] == "en" and "2026-03-04" <= story["time"] < "2026-03-07"
        assert (story["title"] in text) == is_selected, story["id"]


def test_new_box_has_the_most_widely_reported_new_events_of_the_last_day():
    with rmir.open() as archive:
        detect_clusters(
            archive,
            [[*generate_coverage("strike", 1, "ABCD"), *generate_coverage("strike", 2, "ABCDEF")]],
            [generate_coverage("cameo", 2, "ZZZZZZ")],
            [generate_coverage("raid", 2, "ABCD")],
            [generate_coverage("later", 3, "AB")],
        )
        new_box = archive.report(until="2026-03-02").text.split("## New")[1].split("##")[0]
    assert [line.split()[1] for line in new_box.strip().splitlines()] == ["raid", "cameo"]


TANKER_STORIES = [
    ("Iran seizes oil tankers in the Gulf", "Guards boarded two oil tankers off Iran on Monday."),
    (
        "Oil tankers avoid Iran",
        "Insurers warned oil tankers. " + "Rates rose. " * 30 + "Venezuela.",
    ),
    ("Venezuela holds a vote", "Polls opened across Venezuela for mayors."),
    ("Inflation climbs in Venezuela", "Bread prices doubled in Venezuela this month."),
]


@pytest.mark.parametrize("outline", ["# Week\n## {}\n### Oil tankers", "# {}\n## Oil tankers"])
def test_subheading_stays_within_its_parent(outline):
    def find_titles(parent):
        Path("plan.md").write_text(outline.format(parent))
        findings = archive.report(outline="plan.md").sections[-1].findings
        return {passage.story.title for finding in findings for passage in finding.passages}

    stories = [{"id": title, "title": title, "text": text} for title, text in TANKER_STORIES]
    title = "Blockade strands crude off Venezuela"
    with rmir.open() as archive:
        detect_clusters(archive, *([[story]] for story in stories))
        assert find_titles("Venezuela") == set()
        text = "Warships turned back laden oil tankers near Maracaibo."
        detect_clusters(archive, [[{"id": "blockade", "title": title, "text": text}]])
        assert find_titles("Venezuela") == {title}
        assert find_titles("Iran") == {story["title"] for story in stories[:2]}
        assert len(find_titles("Overview")) == 3


def test_outline_draws_only_on_selected_stories():
    Path("plan.md").write_text("## Velmora")
    with rmir.open() as archive:
        archive.detect(load_sample())
        [section] = archive.report(outline="plan.md", source="Tarvia Courier").sections
    sources = {passage.story.source for item in section.findings for passage in item.passages}
    assert sources == {"Tarvia Courier"}


@pytest.mark.parametrize("command", ["report --out page.md", "export"])
@pytest.mark.parametrize(
    ("option", "expected_message"), [("--topic t999", "No topic"), ("--track x", "No track")]
)
def test_unknown_subject_is_an_error(command, option, expected_message):
    run_cli("detect", rmir.SAMPLE)
    result = run_cli(*command.split(), *option.split())
    assert (result.status, expected_message in result.err) == (1, True)
