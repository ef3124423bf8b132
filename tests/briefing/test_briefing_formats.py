"""A briefing as Markdown, HTML, Atom and terminal text."""

import re
from pathlib import Path
from xml.etree import ElementTree

import feedparser
import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.hostile import MARKUP, make_injection_stories
from support.news import load_sample
from support.pages import ParsedReport

import rmir


@pytest.fixture
def archive():
    with rmir.open() as archive:
        archive.detect(
            [story | {"url": f"https://news.example/{story['id']}?a&b"} for story in load_sample()]
        )
        yield archive


@pytest.mark.parametrize("out", ["briefing.md", "briefing.html"])
def test_page_has_every_entry_with_its_link(archive, out):
    briefing = archive.build_briefing(at="2026-03-04", out=out, timezone="Asia/Shanghai")
    page = ParsedReport(out)
    assert any(entry.earlier for entry in briefing)
    for entry in briefing:
        texts = [entry.title, *entry.sources, *(item.title for item in entry.earlier)]
        assert all(text in page.text for text in [*texts, entry.quotes[0].text])
        assert ("href", entry.url) in page.attributes
    assert "Asia/Shanghai" in page.text
    assert not {"script", "style", "link", "img"} & set(page.tags)  # Email clients remove these.


def test_feed_entries_keep_their_ids_between_runs(archive):
    def read_feed(**options):
        briefing = archive.build_briefing(out="briefing.atom", **options)
        feed = feedparser.parse(Path("briefing.atom").read_bytes())
        assert (feed.version, feed.bozo) == ("atom10", False)
        assert [(item.title, item.link, item.summary) for item in feed.entries] == [
            (entry.title, entry.url, entry.summary) for entry in briefing
        ]
        return {entry.event: item.id for entry, item in zip(briefing, feed.entries, strict=True)}

    morning_ids, evening_ids = read_feed(at="2026-03-02T09:00"), read_feed(at="2026-03-02")
    assert morning_ids
    assert morning_ids.items() <= evening_ids.items()
    assert len(set(evening_ids.values())) == len(evening_ids)


def test_feed_from_elsewhere_is_not_overwritten(archive):
    Path("input.atom").write_text("<feed><title>Tarvia Courier</title></feed>")
    with pytest.raises(rmir.UsageError, match="rmir did not write"):
        archive.build_briefing(out="input.atom")
    assert "Tarvia" in Path("input.atom").read_text()


@pytest.mark.parametrize("out", ["briefing.md", "briefing.html", "briefing.atom"])
def test_injected_markup_stays_text(out):
    with rmir.open() as archive:
        archive.detect(make_injection_stories())
        archive.build_briefing(out=out, title=f"{MARKUP}\uffff", window=0.1)
    texts = [Path(out).read_text(encoding="utf-8"), run_cli("briefing").out]
    assert not any(re.search("[\x1b\u202e]|secret", text) for text in texts)
    if out.endswith(".atom"):
        content = ElementTree.parse(out).findtext("{*}entry/{*}content")
        Path(out := "content.html").write_text(content, encoding="utf-8")
    page = ParsedReport(out)
    assert "</summary></title><script>" in page.text
    assert not {"script", "img"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    links = [value for name, value in page.attributes if name == "href"]
    assert all(link.startswith("https://news.example/") for link in links)
