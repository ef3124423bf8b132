"""Feeds, SGML and judgment files. The stories are made up."""

from contextlib import suppress

import pytest
from support.inputs import generate_mutations

from rmir.errors import InputError
from rmir.readers.formats.feeds import read_feed_rows
from rmir.readers.formats.judgments import read_judgment_labels, read_judgments
from rmir.readers.formats.sgml import read_sgml_rows
from rmir.readers.rows import BadRowError

RSS = """<?xml version="1.0" encoding="{encoding}"?>{doctype}
<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel>
<title>港口日报</title><language>zh-cn</language>
<item><guid isPermaLink="false">7</guid><title>{title}</title><link>https://port.example/a</link>
<pubDate>Tue, 05 Mar 2024 18:00:00 CST</pubDate><description>短</description>
<content:encoded><![CDATA[<p>两人获救 <item></p>]]></content:encoded></item>
<item><title>大桥通车</title><link>https://port.example/b</link>
<pubDate>2024年3月5日 10:00</pubDate><description>今天通车</description></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en"><title>Port\xa0News</title>
<entry><id>urn:a</id><title>Ferry sinks</title><link href="https://port.example/a"/>
<updated>2024-03-05T10:00:00Z</updated><summary>Two saved</summary></entry></feed>"""
TDT = """<DOC>
<DOCNO> APW19981205.0002 </DOCNO>
<DOCTYPE> NEWS STORY </DOCTYPE>
<DATE_TIME> 12/05/1998 09:42:00 </DATE_TIME>
<BODY><HEADLINE> Ferry
sinks </HEADLINE>
<TEXT>
<P>&Cx1f;Two saved by <GM.N> & others.</P>
<TURN><ANNOTATION> Reporter: </ANNOTATION> More soon.
</TEXT></BODY>
</DOC>
<DOC><DOCNO>CNN19981206.1130.0001</DOCNO><DOCTYPE>MISCELLANEOUS TEXT</DOCTYPE>
<TEXT>Stay with us.</TEXT></DOC>
"""
SOGOU = """<doc>
<url>http://news.port.example/a?b&c</url>
<docno>ab-12</docno>
<contenttitle>ＧＤＰ增长８％</contenttitle>
<content>第一段\ue40c第二段</content>
</doc>
"""
JUDGMENTS = """<TOPICSET annot_type=topic_relevance>
<ONTOPIC topicid=20001 level=YES docno=A1 fileid=f comments="was level=NO">
<ONTOPIC topicid=20002 level=BRIEF docno=A1 fileid=f comments=NO>
<ontopic docno="A2" topicid="20002" level="yes">
<ONTOPIC topicid=20003 level=YES docno=A2>
</TOPICSET>
"""


def build_rss(encoding="utf-8", doctype="", title="渡轮沉没"):
    return RSS.format(encoding=encoding, doctype=doctype, title=title).encode(encoding)


def parse_feed(data):
    return list(read_feed_rows(data, "feed, line"))


def parse_sgml(text):
    return list(read_sgml_rows(text.splitlines(keepends=True)))


def parse_judgments(text):
    return read_judgments(text.splitlines(), "topics, line")


@pytest.mark.parametrize("encoding", ["utf-8", "gb2312"])
def test_rss_items_map_to_rows(encoding):
    (first_line, first), (second_line, second) = parse_feed(build_rss(encoding))
    assert (first_line, second_line) == (4, 7)
    assert first == {
        "id": "port.example/7",
        "time": "Tue, 05 Mar 2024 18:00:00 +0800",
        "title": "渡轮沉没",
        "text": "<p>两人获救 <item></p>",
        "source": "港口日报",
        "url": "https://port.example/a",
        "lang": "zh-cn",
    }
    assert (second["id"], second["time"]) == ("https://port.example/b", "2024年3月5日 10:00")


def test_atom_entry_maps_to_row():
    [(_, row)] = parse_feed(ATOM.encode())
    assert list(row.values()) == [
        *["urn:a", "2024-03-05T10:00:00Z", "Ferry sinks", "Two saved", "Port News"],
        *["https://port.example/a", "en"],
    ]


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    (tmp_path / "other.txt").write_text("fetched")
    doctype = (
        f'\n<!DOCTYPE rss [\n<!ENTITY a "expanded">\n<!ENTITY b "&a;&a;">\n'
        f'<!ENTITY c SYSTEM "{(tmp_path / "other.txt").as_uri()}">\n]>'
    )
    title = parse_feed(build_rss(doctype=doctype, title="Ferry &a; &b; &c;"))[0][1]["title"]
    assert title.replace(";", "") == "Ferry &a &b &c"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (build_rss()[:-25], "line 8: the feed is truncated"),
        (b"<html></html>", "not RSS or Atom"),
    ],
)
def test_malformed_feed_error_reports_line_number(data, message):
    with pytest.raises(InputError, match=message):
        parse_feed(data)


def test_tdt_documents_map_to_rows():
    (_, story), (line, advertisement) = parse_sgml(TDT)
    assert story == {
        "id": "APW19981205.0002",
        "time": "1998-12-05 09:42:00",
        "title": "Ferry sinks",
        "text": "Two saved by <GM.N> & others.\nMore soon.",
        "source": "APW",
        "url": "",
        "lang": "",
    }
    assert (line, advertisement["time"], advertisement["text"]) == (12, "19981206", "")


def test_sogou_document_maps_to_normalized_row():
    [(_, row)] = parse_sgml(SOGOU)
    assert (row["id"], row["time"], row["source"]) == ("ab-12", None, "news.port.example")
    assert (row["title"], row["text"]) == ("GDP增长8%", "第一段\n第二段")


def test_malformed_document_does_not_affect_adjacent_documents():
    rows = parse_sgml(
        SOGOU.replace("</doc>", "") + SOGOU + SOGOU.replace("</content>", "") + "<doc>"
    )
    error_flags = [(line, isinstance(row, BadRowError)) for line, row in rows]
    assert error_flags == [(1, True), (7, False), (13, True), (19, True)]


def test_judgments_keep_yes_level_and_require_docno():
    assert parse_judgments(JUDGMENTS) == {"A1": {"20001"}, "A2": {"20002", "20003"}}
    with pytest.raises(InputError, match="line 2: there is no docno"):
        parse_judgments("\n<ONTOPIC topicid=1 level=YES>")


def test_labels_omit_stories_with_multiple_topics():
    assert read_judgment_labels({"topics": JUDGMENTS.splitlines()}) == {"A1": "20001"}
    with pytest.raises(InputError, match="no judgment with level=YES"):
        read_judgment_labels({"topics": TDT.splitlines()})


@pytest.mark.parametrize(
    ("sample", "parse"),
    [
        (build_rss().decode(), lambda text: parse_feed(text.encode())),
        (ATOM, lambda text: parse_feed(text.encode())),
        (TDT + SOGOU, parse_sgml),
    ],
    ids=["rss", "atom", "sgml"],
)
def test_mutated_file_yields_text_rows_or_input_error(sample, parse):
    rows = []
    for text in generate_mutations(sample, 200):
        with suppress(InputError):
            rows += [row for _, row in parse(text) if not isinstance(row, BadRowError)]
    assert rows
    assert all(isinstance(value, str | None) for row in rows for value in row.values())


def test_mutated_judgments_yield_only_ids_from_input():
    story_count = 0
    for text in generate_mutations(JUDGMENTS, 200):
        with suppress(InputError):
            story_ids = parse_judgments(text)
            assert all(story_id in text for story_id in story_ids)
            story_count += len(story_ids)
    assert story_count > 0


@pytest.mark.parametrize(
    ("guid", "url"), [("abc-1", ""), ("https://port.example/a", "https://port.example/a")]
)
def test_guid_is_used_as_url_only_if_absolute(guid, url):
    item = f"<item><guid>{guid}</guid><title>Ferry sinks</title></item>"
    [(_, row)] = parse_feed(f'<rss version="2.0"><channel>{item}</channel></rss>'.encode())
    assert (row["id"], row["url"]) == (guid, url)
