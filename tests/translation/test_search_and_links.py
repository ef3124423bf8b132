"""`search` and `link` across English and Chinese. All stories are made up."""

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir

STORIES = [
    {"id": "en-typhoon", "title": "Typhoon closes the airport at Lanzhou"},
    {"id": "zh-typhoon", "title": "颱風來襲 瀾州機場關閉"},
    {"id": "en-tariff", "title": "Trump raises the tariff on copper"},
    {"id": "zh-tariff", "title": "特朗普上调铜关税"},
    {"id": "tw-golf", "title": "川普週末打高爾夫球"},
]


def search_ids(archive, query, **options):
    return {hit.id for hit in archive.search(query, **options) if hit.coverage == 1}


def test_search_finds_both_languages_unless_limited_to_one(location):
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(STORIES)
        for query in ("typhoon airport", "台风 机场"):
            assert search_ids(archive, query) == {"en-typhoon", "zh-typhoon"}
        assert search_ids(archive, "typhoon", lang="en") == {"en-typhoon"}
        assert search_ids(archive, "typhoon", lang="zh") == {"zh-typhoon"}
        assert search_ids(archive, '"typhoon"') == {"en-typhoon"}
        assert search_ids(archive, "Trump -tariff") == {"tw-golf"}


def test_search_prints_and_highlights_its_translations():
    with rmir.open() as archive:
        archive.detect(STORIES)
    result = run_cli("search", "typhoon")
    assert "[颱風]" in result.out
    assert "Also searched for: 台风" in result.err


def test_store_in_one_language_is_searched_without_translations():
    with rmir.open() as archive:
        archive.detect([story for story in STORIES if story["id"].startswith("en")])
        assert archive.search("typhoon").translations == []


@pytest.mark.parametrize("query", ["特朗普", "川普"])
def test_regional_forms_of_a_name_match_each_other(query):
    with rmir.open() as archive:
        archive.detect([story for story in STORIES if not story["id"].startswith("en")])
        assert search_ids(archive, query) == {"zh-tariff", "tw-golf"}


def test_link_compares_texts_across_languages_in_either_order():
    typhoon, chinese_typhoon, tariff, chinese_tariff, _ = (story["title"] for story in STORIES)
    pairs = [(typhoon, chinese_typhoon), (chinese_tariff, tariff), (typhoon, chinese_tariff)]
    with rmir.open() as archive:
        rows = archive.link(pairs, texts=True)
        reversed_rows = archive.link([pair[::-1] for pair in pairs], texts=True)
    assert [row["linked"] for row in rows] == [True, True, False]
    assert [row["score"] for row in rows] == [row["score"] for row in reversed_rows]


def test_one_common_word_does_not_link_two_texts():
    with rmir.open() as archive:
        [row] = archive.link([("Warehouse sold", "仓库起火")], texts=True)
    assert 0 < row["score"] < 0.5


def test_link_compares_stored_stories_across_languages():
    with rmir.open() as archive:
        archive.index(STORIES)
        rows = archive.link([("en-tariff", "zh-tariff"), ("en-tariff", "zh-typhoon")])
    assert [row["linked"] for row in rows] == [True, False]
