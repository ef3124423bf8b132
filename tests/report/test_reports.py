"""Overview and draft reports, through the Python API and the CLI."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.command import isolated_directory, run_cli  # noqa: F401
from support.hostile import MARKUP, make_injection_stories
from support.news import generate_synthetic_stories, load_sample
from support.pages import ParsedReport

import rmir
from rmir.report import builder
from rmir.report.rendering import escape_markdown, truncate_line

OUTLINE = """# The week

## Velmora earthquake
My own words.
### Rescue
keywords: rubble, survivor
### Inquiry
##台风
关键词：青鸾、白鹭大桥
## Volcano eruption
"""


@pytest.fixture
def archive():
    Path("plan.md").write_text(OUTLINE, encoding="utf-8")
    with rmir.open() as archive:
        archive.detect(load_sample())
        yield archive


def test_backends_render_identical_reports(archive, location):
    with rmir.open(location.store, location.prefix) as backend_archive:
        backend_archive.detect(load_sample())
        assert backend_archive.report().text == archive.report().text
        assert (
            backend_archive.report(outline="plan.md").text == archive.report(outline="plan.md").text
        )


@pytest.mark.parametrize("out", ["page.html", "page.md"])
def test_overview_of_small_store_includes_every_story(archive, out):
    assert run_cli("report", "--out", out).status == 0
    text = ParsedReport(out).text
    assert all(story["title"] in text for story in load_sample())
    assert "Left out" not in text


def test_overview_fits_size_limit_and_reports_omitted_count(monkeypatch):
    monkeypatch.setattr(builder, "MAX_REPORT_BYTES", 40_000)
    with rmir.open() as archive:
        archive.detect(generate_synthetic_stories(400))
        archive.report("page.html")
    page = ParsedReport("page.html")
    assert Path("page.html").stat().st_size <= 40_000
    story_count = page.tags.count("li")
    assert 0 < story_count < 400
    assert f"and {400 - story_count} stories." in page.text


def test_report_language_defaults_to_story_language():
    with rmir.open() as archive:
        archive.detect([story for story in load_sample() if not story["title"].isascii()])
        assert "## 热点" in archive.report().text
        assert "## Hot" in archive.report(language="en").text


def test_passages_are_chronological_and_unique(archive):
    archive.detect([story | {"id": f"reprint-{story['id']}"} for story in load_sample()])
    report = archive.report(outline="plan.md")
    quake, rescue, inquiry, typhoon, volcano = report.sections
    assert quake.notes == ["My own words."]
    for section, word in [(rescue, "caretaker"), (inquiry, "inquiry"), (typhoon, "青鸾")]:
        assert (
            word
            in " ".join(
                passage.text for finding in section.findings for passage in finding.passages
            ).lower()
        )
    assert [section.empty for section in report.sections] == [False] * 4 + [True]
    assert f"## {volcano.heading}\n\n**Nothing found.**" in report.text
    for section in report.sections:
        starts = [finding.event.start for finding in section.findings]
        assert starts == sorted(starts)
    passages = [
        passage
        for section in report.sections
        for finding in section.findings
        for passage in finding.passages
    ]
    assert all(passage.text in passage.story.text for passage in passages)
    assert (
        len({passage.text for passage in passages})
        == len({passage.story.id for passage in passages})
        == len(passages)
    )
    assert [passage.number for passage in passages] == list(range(1, len(passages) + 1))


def test_suggested_heading_matches_its_topic(archive):
    initial_report = archive.report(outline="plan.md")
    assert "Sellick" in " ".join(suggestion.heading for suggestion in initial_report.suggestions)
    assert "Velmora" not in " ".join(
        suggestion.heading for suggestion in initial_report.suggestions
    )
    suggested_markdown = re.findall(r"^\\## .*\nkeywords: .*\n", initial_report.text, re.MULTILINE)
    Path("plan.md").write_text(OUTLINE + "".join(suggested_markdown), encoding="utf-8")
    added_sections = archive.report(outline="plan.md").sections[5:]
    for section, suggestion in zip(added_sections, initial_report.suggestions, strict=True):
        assert suggestion.topic.id in {finding.event.topic for finding in section.findings}


@pytest.mark.parametrize(
    ("title", "expected_is_orrin"), [("Cape Orrin", [True]), ("Monday roundup", [False, True])]
)
def test_outline_title_filters_events_only_if_topical(archive, title, expected_is_orrin):
    Path("plan.md").write_text(f"# {title}\n## Earthquake")
    [section] = archive.report(outline="plan.md").sections
    assert (
        sorted({"Orrin" in finding.event.name for finding in section.findings}) == expected_is_orrin
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_outline_is_decoded_from_common_encodings(archive, encoding):
    Path("other.md").write_bytes(OUTLINE.replace("\n", "\r\n").encode(encoding))
    assert archive.report(outline="other.md").text == archive.report(outline="plan.md").text


@pytest.mark.parametrize("options", [{}, {"outline": "plan.md"}, {"query": "zorbium"}])
@pytest.mark.parametrize("out", ["page.html", "page.md"])
def test_report_escapes_injected_markup(out, options):
    Path("plan.md").write_text(f"## {MARKUP}\nkeywords: zorbium\n\n{MARKUP}.", encoding="utf-8")
    with rmir.open() as archive:
        archive.detect(make_injection_stories()[::-1])
        archive.report(out, title=MARKUP, **options)
    page = ParsedReport(out)
    assert "[click](javascript:window.ran=1)" in page.text
    assert page.tags.count("script") == (out == "page.html")
    assert "img" not in page.tags
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    links = [value for name, value in page.attributes if name == "href"]
    assert all(link.startswith(("#", "https://news.example/")) for link in links)
    assert not re.search("[\x1b\u202e]|secret", Path(out).read_text(encoding="utf-8"))


@settings(derandomize=True, database=None)
@given(st.text("ab1. \n\\`*_[]()<>&#!|~:-+=;/").map(truncate_line).filter(bool))
def test_escape_markdown_round_trips_through_parser(text):
    _, inline, _ = MarkdownIt().parse(escape_markdown(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]


@pytest.mark.parametrize(
    ("options", "status", "expected_message"),
    [
        (["--out", "plan.md", "--outline", "plan.md"], 2, "one of the inputs"),
        (["--out", "rmir.db"], 2, "it is the store"),
        (["--out", "page.pdf"], 2, ".html or .md"),
        (["--out", "old.md", "--language", "fr"], 2, "en or zh"),
        (["--out", "old.md", "--outline", "old.md.txt"], 1, "Cannot read the outline"),
        (["--out", "plan.md", "--outline", "old.md"], 1, "no headings"),
    ],
)
def test_invalid_option_reports_error_and_leaves_files_unchanged(
    archive, options, status, expected_message
):
    Path("old.md").write_text("yesterday")
    result = run_cli("report", *options)
    assert (result.status, expected_message in result.err) == (status, True)
    assert Path("old.md").read_text() == "yesterday"
    assert Path("plan.md").read_text(encoding="utf-8") == OUTLINE
