"""Feed encodings, links, ids and captions. All stories are made up."""

import pytest
from support.command import isolated_directory  # noqa: F401
from support.inputs import TEXTS, TITLES, URLS, build_feed, format_time, read_input

from rmir.readers.formats.feeds import read_feed_rows

CHINESE = "朱镕基路水坝今晨决堤，四十户村民已转移到学校，救援队伍连夜赶到现场。"
FRENCH = "Le café d’Orlin rouvre après la crue"


def encode_feed(title, encoding, declared):
    declaration = f'<?xml version="1.0" encoding="{declared}"?>\n' if declared else ""
    return (declaration + build_feed(f"<title>{title}</title>", "<title>@</title>")).encode(
        encoding
    )


@pytest.mark.parametrize(
    ("title", "encoding", "declared", "charset", "stray_byte"),
    [
        ("水坝决堤", "utf-8", "gb2312", "", b""),
        (FRENCH, "cp1252", "", "iso-8859-1", b""),
        (FRENCH, "cp1252", "utf-8", "", b""),
        (CHINESE, "gbk", "", "gb2312", b""),
        (CHINESE, "gbk", "", "", b""),
        (CHINESE, "gbk", "gb2312", "ISO-8859-1", b""),
        (CHINESE, "gbk", "gb2312", "", b"\xb0"),
        (CHINESE, "utf-8", "", "iso-8859-1", b""),
        (CHINESE, "utf-16", "utf-16", "", b""),
        (CHINESE, "utf-8", "utf-8", "", b"\x92"),
        (FRENCH, "utf-8", "utf-8", "utf-8", b"\xe4\xb8"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_feed_is_decoded_despite_wrong_labels(title, encoding, declared, charset, stray_byte):
    data = encode_feed(title, encoding, declared)
    data = data.replace(b"@", stray_byte) if stray_byte else data
    headers = {"Content-Type": f"text/xml; charset={charset}" if charset else "text/xml"}
    [(_, row), _] = read_feed_rows(data, "line", headers=headers)
    assert row["title"] == read_input("a.xml", data)[0].title == title


@pytest.mark.parametrize(
    "item", ["<link>/news/1</link>", "<guid>/news/1</guid>", "<link>../news/1</link>"]
)
def test_relative_link_is_resolved_against_url_or_channel_link(item):
    feed = build_feed(f"<title>T</title>{item}", channel="<link>https://b.example/</link>")
    url = "https://me:secret@a.example/rss/all?key=secret"
    [(_, row)] = read_feed_rows(feed.encode(), "line", url=url)
    [story] = read_input("a.xml", feed)
    assert row["id"] == row["url"] == "https://a.example/news/1"
    assert story.id == story.url == "https://b.example/news/1"


DESCRIPTION = f"<description>{TEXTS[0]}</description>"
CAPTION = "A gull rests on a bollard at dusk. " * 5


@pytest.mark.parametrize(
    "elements",
    [
        f"{DESCRIPTION}<m:description>{CAPTION}</m:description>",
        f'<m:content><m:description type="html">{CAPTION}</m:description></m:content>{DESCRIPTION}',
        f"{DESCRIPTION}<itunes:summary><![CDATA[{CAPTION}]]></itunes:summary>",
        f"{DESCRIPTION}<image><description>{CAPTION}</description></image>",
        f"{DESCRIPTION}<content:encoded>&lt;img src='a.png'&gt;Read on</content:encoded>",
        f"<m:group><m:description>{TEXTS[0]}</m:description></m:group>",
    ],
    ids=range(6),
)
def test_caption_is_text_only_without_description(elements):
    [story] = read_input("a.xml", build_feed(f"<title>T</title>{elements}"))
    assert story.text == TEXTS[0]


@pytest.mark.parametrize("shared", ["<guid>urn:latest</guid>", f"<link>{URLS[0]}</link>"])
def test_entries_that_share_an_id_get_distinct_stable_ids(shared):
    items = [f"<title>{title}</title>{shared}" for title in TITLES]
    ids = [story.id for story in read_input("a.xml", build_feed(*items))]
    assert len(set(ids)) == 2
    assert [story.id for story in read_input("a.xml", build_feed(*items[::-1]))] == ids[::-1]


@pytest.mark.parametrize(
    "value",
    [
        "Tue, 05 Mar 2024 06:10:00 America/Chicago",
        "2024-03-05 20:10 (Asia/Shanghai)",
        "2024-03-05T06:10:00-06:00[America/Chicago]",
    ],
)
def test_iana_zone_after_time_is_applied(value):
    [story] = read_input("a.xml", build_feed(f"<title>T</title><pubDate>{value}</pubDate>"))
    assert format_time(story) == "2024-03-05 12:10"
