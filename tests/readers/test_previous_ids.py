"""Stories are not stored twice when their id or reading changes. All stories are made up."""

from contextlib import closing

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.inputs import TEXTS, TITLES, URLS, build_feed, read_input, write_input

from rmir.storage.factory import open_store
from rmir.story import Story

TITLE, TEXT, URL = TITLES[0], TEXTS[0], URLS[0]
FILES = {
    "article.csv": f"title,url,rank\n{TITLE},{URL},1\n",
    "clock.csv": f"date,time,title\n2024-03-05,06:10,{TITLE}\n",
    "date.csv": f"id,date,title\n1,2024-03-05,{TITLE}\n",
    "placeholder.csv": f"date,title\n1970-01-01,{TITLES[1]}\n",
    "zone.csv": f"date,title\n2024-03-05 06:10 Europe/Oslo,{TITLE}\n",
    "prose.csv": f"Headline,Opening Text\n{TITLE},{TEXT}\n",
    "source.csv": f"title,source_url\n{TITLE},https://post.example/rss\n",
    "rounded.csv": f"id,title\n5.11E+15,{TITLE}\n",
    "tag.csv": "id,title\nshop,A <script> attack hit the shop\n",
    "stray.csv": f"title,text\nOrlin – café shut,{TEXT}\n".encode()
    + b"Mayor\x92s plan,It failed.\n",
    "link.xml": build_feed(
        f"<title>{TITLE}</title><link>/dam</link>", channel="<link>https://post.example/</link>"
    ),
    "caption.xml": build_feed(
        f"<guid>urn:dam</guid><title>{TITLE}</title><description>{TEXT}</description>"
        "<m:description>A gull rests on a bollard.</m:description>"
    ),
}
# What release 0.1.0 stored for these files, with --timezone Asia/Shanghai.
FORMAT_1_STORIES = [
    Story("f21547484d2900dd5ce4", None, TITLE, url=URL, extra='{"rank":"1"}'),
    Story("969ce2bdd780bf6d146c", None, TITLE, extra='{"date":"2024-03-05"}'),
    Story("1", 1709568000.0, TITLE),
    Story("01697a4c26f03d39082d", -28800.0, TITLES[1]),
    Story("5e83887e9f3ebab73c0e", None, TITLE),
    Story("d142b66d5d3887c28d02", None, TITLE, extra=f'{{"Opening Text":"{TEXT}"}}'),
    Story("1135a41af33492f9dbca", None, TITLE, source="https://post.example/rss"),
    Story("5.11E+15", None, TITLE),
    Story("shop", None, "A"),
    Story("d86941abc30b0f1db77d", None, "Orlin â€“ cafÃ© shut", TEXT),
    Story("5a5a0bfb9a00fca332cd", None, "Mayor’s plan", "It failed."),
    Story("/dam", None, TITLE, url="/dam"),
    Story("urn:dam", None, TITLE, "A gull rests on a bollard.", "Orlin Post"),
]


@pytest.fixture
def store_options(location):
    with closing(open_store(location.store, location.prefix)) as store, store.lock_for_writing():
        store.add_stories(FORMAT_1_STORIES)
    return "--store", location.store, "--prefix", location.prefix


def test_stories_keep_their_ids_and_get_the_corrected_fields(store_options):
    expected = [
        story
        for name, content in FILES.items()
        for story in read_input(name, content, timezone="Asia/Shanghai")
    ]
    arguments = *FILES, "--timezone", "Asia/Shanghai", *store_options
    assert "0 new" in run_cli("index", *arguments).out
    result = run_cli("detect", *arguments, "--online", "--out", "-")
    assert f" {len(expected)} already there" in result.err
    assert "longer id" not in result.err
    assert {row["id"]: row["title"] for row in result.rows} == {
        stored.id: story.title for stored, story in zip(FORMAT_1_STORIES, expected, strict=True)
    }


def test_same_relative_link_on_another_site_is_a_new_story(store_options):
    item = f"<title>{TITLES[1]}</title><link>/dam</link>"
    write_input("a.xml", build_feed(item, channel="<link>https://wire.example/</link>"))
    assert "1 new" in run_cli("index", "a.xml", *store_options).out


def test_entry_is_known_whether_or_not_its_guid_is_shared():
    items = [f"<guid>urn:latest</guid><title>{title}</title>" for title in TITLES]
    for feed_items, summary in (items[:1], "1 new"), (items, "1 new"), (items[1:], "0 new"):
        assert summary in run_cli("index", write_input("a.xml", build_feed(*feed_items))).out
