"""Columns chosen by name and by contents. All stories are made up."""

from datetime import date, time

import openpyxl
import pandas as pd
import pytest
from support.command import isolated_directory  # noqa: F401
from support.inputs import TEXTS, TITLES, URLS, format_time, read_input, read_with_log

from rmir import InputError
from rmir.readers.reader import read_stories

TITLE, TEXT, URL = TITLES[0], TEXTS[0], URLS[0]
TIME = "2024-03-05T06:10:00Z"
GUARDIAN = {
    "id": "world/dam", "sectionName": "World", "webPublicationDate": TIME, "webTitle": TITLE,
    "webUrl": URL, "apiUrl": "https://api.example/dam",
    "fields": {"trailText": "Dam", "bodyText": TEXT, "body": "<p>x</p>", "publication": "Post"},
}  # fmt: skip
NEW_YORK_TIMES = {
    "_id": "nyt://article/1", "web_url": URL, "abstract": TEXT, "source": "Post", "pub_date": TIME,
    "headline": {"kicker": "World", "main": TITLE, "print_headline": "Dam"},
    "multimedia": {"caption": f"{TEXTS[1]} " * 9}, "byline": {"original": "By A. Writer"},
}  # fmt: skip
EVENT_REGISTRY = {
    "uri": "81", "date": "2024-03-05", "time": "06:25:00", "dateTime": "2024-03-05T06:25:00Z",
    "dateTimePub": TIME, "url": URL, "title": TITLE, "body": TEXT,
    "source": {"uri": "post.example", "title": "Post", "description": "A daily"},
}  # fmt: skip
WEBZ = {
    "thread": {"uuid": "t", "site_full": "www.post", "site": "Post", "title": "Thread"},
    "uuid": "p", "url": URL, "title": TITLE, "text": TEXT, "published": TIME,
}  # fmt: skip
MELTWATER = {
    "Date": "05-Mar-2024 06:10AM", "Headline": TITLE, "URL": URL, "Hit Sentence": "...old dam...",
    "Opening Text": TEXT, "Source": "Post", "Influencer": "A. Writer",
}  # fmt: skip
UNLISTED = {"Zeile": TITLE, "Inhalt": TEXT, "Seitenlink": URL, "site": "Post"}
UNLISTED |= {"Datum": "5 March 2024", "Uhrzeit": "6:10 AM", "scraped_at": "2024-04-01"}
CANONICAL = {"title": TITLE, "text": TEXT, "time": TIME, "source": "Post", "url": URL}
WITHOUT_SOURCE = {name: value for name, value in CANONICAL.items() if name != "source"}


def to_csv(row, **options):
    return pd.json_normalize([row]).to_csv(index=False, **options)


EXPORTS = {
    "guardian.json": {"response": {"status": "ok", "results": [GUARDIAN]}},
    "guardian_item.json": {"response": {"status": "ok", "content": GUARDIAN}},
    "guardian.csv": to_csv(GUARDIAN),
    "new_york_times.json": {"response": {"docs": [NEW_YORK_TIMES]}},
    "new_york_times.csv": to_csv(NEW_YORK_TIMES),
    "new_york_times_literals.csv": pd.DataFrame([NEW_YORK_TIMES]).to_csv(),
    "event_registry.json": {"articles": {"results": [EVENT_REGISTRY]}},
    "event_registry.csv": to_csv(EVENT_REGISTRY),
    "webz.json": {"posts": [WEBZ]},
    "webz.csv": to_csv(WEBZ),
    "meltwater.csv": to_csv(MELTWATER, sep="\t").encode("utf-16"),
    "unlisted.csv": to_csv(UNLISTED),
    "unlisted.json": [UNLISTED],
    "envelope.json": {"source": "Post", "articles": [WITHOUT_SOURCE]},
    "converted_feed.json": {"feed": {"title": "Post"}, "items": [WITHOUT_SOURCE]},
    "objects.jsonl": CANONICAL | {"title": {"en": TITLE}, "source": {"id": 7, "domain": "Post"}},
    "wrapped.jsonl": {"kind": "news", "article": CANONICAL},
    "search_hit.jsonl": {"_index": "news", "_id": "x", "_source": CANONICAL},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_layout_is_read_without_options(name):
    [story] = read_input(name, EXPORTS[name])
    actual = story.title, story.text, format_time(story), story.source, story.url
    assert actual == (TITLE, TEXT, "2024-03-05 06:10", "Post", URL)


POST = "奥林村上游水坝今晨决堤，四十户村民已转移到学校。"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"微博id,用户昵称,微博正文,发布时间\n5110007,奥林发布,{POST},2024-03-05 06:10\n"),
        (
            "a.json",
            {"user": {"id": "1", "description": "官方账号"},
             "weibo": [{"id": 5110007, "screen_name": "奥林发布", "text": POST, "source": "网页版",
                        "created_at": "2024-03-05", "full_created_at": "2024-03-05 06:10:00"}]},
        ),
    ],
)  # fmt: skip
def test_weibo_layout_is_read_without_options(name, content):
    [story] = read_input(name, content)
    actual = story.id, story.text, story.source, format_time(story)
    assert actual == ("5110007", POST, "奥林发布", "2024-03-05 06:10")


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("date,time", "2024-03-05,18:10:00", "2024-03-05 10:10"),
        ("日期,时间", "2024年3月5日,下午6:10", "2024-03-05 10:10"),
        ("time,date", "6:10 PM EST,13/03/2024", "2024-03-13 23:10"),
        ("date,time", "45356,0.75", "2024-03-05 10:00"),
        ("date,time", "2024-03-05,", "2024-03-05 00:00"),
        ("date,duration", "2024-03-05,03:20", "2024-03-05 00:00"),
        ("published,created", "yes,2024-03-05 18:10", "2024-03-05 10:10"),
        ("time,postedOn,lastModified", "2h ago,2024-03-05,2024-03-09", "2024-03-05 00:00"),
        ("views,created_utc", "1709000000,1709633400", "2024-03-05 10:10"),
        ("time,views", "18:10,45356", None),
    ],
)
def test_time_is_chosen_by_contents(header, cells, expected):
    [story] = read_input("a.csv", f"title,{header}\nT,{cells}\n", timezone="Asia/Shanghai")
    assert format_time(story) == expected


def test_workbook_date_and_clock_cells_are_joined():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Date", "Time", "Title"])
    workbook.active.append([date(2024, 3, 5), time(6, 10), TITLE])
    workbook.save("a.xlsx")
    assert list(map(format_time, read_stories("a.xlsx"))) == ["2024-03-05 06:10"]


def test_ambiguous_columns_are_reported_with_exact_options():
    rows = [{"Left side": TEXTS[0], "right": TEXTS[1]}]
    with pytest.raises(InputError, match="with --field 'text=Left side' or --field text=right"):
        read_input("a.json", rows)
    rows[0] |= {"title": TITLE, "start": "2024-03-05", "end": "2024-03-06"}
    [story], log = read_with_log("a.json", rows)
    assert (story.text, story.time) == ("", None)
    assert "--field text=right. For the time, specify --field time=start or --field time=end" in log


def test_long_prose_outranks_summary_unless_field_is_requested():
    rows = [{"title": TITLE, "summary": "Dam bursts", "wording": TEXT}]
    assert read_input("a.json", rows)[0].text == TEXT
    assert read_input("a.json", rows, fields={"text": ""})[0].text == ""


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("label", TEXTS),
        ("event_description", TEXTS),
        ("image_caption", TEXTS),
        ("notice", [TEXT, TEXT]),
        ("terms", [", ".join(text.split()) for text in TEXTS]),
    ],
)
def test_labels_captions_and_keywords_are_not_text(column, values):
    rows = [{"title": title, column: value} for title, value in zip(TITLES, values, strict=True)]
    assert [story.text for story in read_input("a.json", rows)] == ["", ""]


def test_headerless_table_is_refused_instead_of_losing_first_row():
    with pytest.raises(InputError, match="no title or text column"):
        read_input("a.csv", f"1,{TEXTS[0]}\n2,{TEXTS[1]}\n")


def test_feed_address_as_source_gives_its_host():
    [story] = read_input("a.csv", "title,source_url\nT,https://Post.example/rss/world.xml\n")
    assert (story.source, story.extra) == (
        "post.example",
        '{"source_url":"https://Post.example/rss/world.xml"}',
    )
