"""Full-text search for stories, events and topics. All the stories are made up."""

import os
import shutil
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import load_sample, write_jsonl

from rmir import StoreError
from rmir import open as open_archive
from rmir.storage.factory import open_store

STORIES = [
    {"id": "both", "title": "Otters raided a trout farm", "text": "The farm's nets were torn."},
    {"id": "body", "title": "Rural notes", "text": "A farm was sold. Nobody saw an otter there."},
    {"id": "one", "title": "Otter born at the zoo", "text": "Keepers are happy. So is the Café."},
    {"id": "inside", "title": "Potters strike", "text": "O'Brien said 7.8 tons left the U.S."},
    {"id": "traditional", "title": "颱風青鸞登陸臺灣", "text": "氣象署發布警報，Zorblax停班。"},
    {"id": "simplified", "title": "台风过后恢复供电", "text": "抢修人员连夜工作。"},
]
INDEX_PATH = Path("rmir.db-search")


def search_ids(archive, query, **options):
    return [hit.id for hit in archive.search(query, **options)]


def get_highlighted_text(text, highlights):
    return [text[start:end] for start, end in highlights]


@pytest.fixture
def archive():
    with open_archive() as archive:
        archive.detect(STORIES)
        yield archive


def test_search_ranks_and_highlights_english_and_chinese(location):
    with open_archive(location.store, location.prefix) as archive:
        archive.detect(STORIES)
        hits = archive.search("the OTTER farms")
        assert [hit.id for hit in hits] == ["both", "body", "one"]
        assert [hit.coverage == 1 for hit in hits] == [True, True, False]
        assert get_highlighted_text(hits[0].name, hits[0].name_marks) == ["Otters", "farm"]
        assert get_highlighted_text(hits[1].passage, hits[1].passage_marks) == ["farm", "otter"]
        for query in ("台风", "颱風", "风"):
            assert set(search_ids(archive, query)) == {"traditional", "simplified"}
        top_hit = archive.search("台风登陆台湾")[0]
        assert get_highlighted_text(top_hit.name, top_hit.name_marks) == ["颱風", "登陸臺灣"]
        for query in ("7.8", "o\u2019brien", "U.S."):
            assert search_ids(archive, query) == ["inside"]
        assert search_ids(archive, "cafe") == search_ids(archive, "happiness") == ["one"]
        assert search_ids(archive, "zorblax") == ["traditional"]
        assert search_ids(archive, "walrus") == []
        for query in ('"otter', "otter*", "- otter", "OR otter", "(otter) AND", "{otter}^~/\\"):
            assert search_ids(archive, query) == search_ids(archive, "otter") != []


def test_index_reflects_inserts_updates_and_removals(location):
    with open_archive(location.store, location.prefix) as archive:
        archive.detect(STORIES[:3], online=True)
        assert search_ids(archive, "nets") == ["both"]
        archive.detect([STORIES[0] | {"text": "The farm's fences were torn."}, *STORIES[3:]])
        results = [search_ids(archive, word) for word in ("nets", "fence", "potter")]
        assert results == [[], ["both"], ["inside"]]
        archive.remove(["both"])
        assert set(search_ids(archive, "otter")) == {"body", "one"}


def test_backends_match_the_same_stories(server_location):
    hits_by_backend = []
    for open_args in ((), (server_location.store, server_location.prefix)):
        with open_archive(*open_args) as archive:
            archive.detect(load_sample())
            hits_by_backend.append(
                [
                    sorted(search_ids(archive, query, level=level, limit=None))
                    for query in ("Velmora", "台风 登陆", "the", "port OR 古墓 -velmora")
                    for level in ("story", "event", "topic")
                ]
            )
            assert archive.search("Velmora", widen=True).added
    assert hits_by_backend[0] == hits_by_backend[1]
    assert all(hits_by_backend[0])


@pytest.mark.parametrize("level", ["event", "topic"])
def test_cluster_hits_aggregate_matching_stories(level):
    with open_archive() as archive:
        rows = list(archive.detect(load_sample()))
        expected_ids = {
            story["id"] for story in load_sample() if "Velmora" in story["title"] + story["text"]
        }
        hits = archive.search("velmora", level=level)
    assert sorted(hit.id for hit in hits) == sorted(
        {row[level] for row in rows if row["id"] in expected_ids}
    )
    assert sum(hit.matched for hit in hits) == len(expected_ids)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_query_expansion_retrieves_story_without_query_term(archive):
    title = "Lava and ash from the crater of Mount Kelvar closed Dunmore airport"
    archive.detect([{"id": "a", "title": f"Volcano: {title}"}, {"id": "b", "title": title}])
    assert search_ids(archive, "volcano") == ["a"]
    assert search_ids(archive, "volcano", widen=True) == ["a", "b"]
    assert "kelvar" in archive.search("volcano", widen=True).added


def test_removal_erases_terms_from_all_files(archive):
    assert not INDEX_PATH.exists()
    assert search_ids(archive, "zorblax")
    assert archive.search("Zorblaax").variants == ["Zorblax"]
    assert b"rblax" in INDEX_PATH.read_bytes()  # FTS5 prefix-compresses terms
    assert archive.remove(["traditional"]).erased
    assert INDEX_PATH.exists()
    assert not any(b"rblax" in path.read_bytes() for path in Path().iterdir())


def test_copy_is_searchable_and_store_deletion_deletes_index(archive):
    results = archive.search("otter")
    archive.close()
    assert run_cli("copy", "other.db").status == 0
    assert run_cli("remove", "--all", "--yes").status == 0
    assert not list(Path().glob("rmir.db*"))
    with open_archive("other.db") as copy:
        assert copy.search("otter") == results


@pytest.mark.parametrize("restored", [False, True])
def test_stale_index_is_rebuilt_after_store_replacement(archive, restored):
    archive.close()
    shutil.copy("rmir.db", "backup")
    archive.detect([{"id": "x", "title": "Walrus seen"}])
    assert search_ids(archive, "walrus") == ["x"]
    archive.close()
    Path("backup").replace("rmir.db") if restored else Path("rmir.db").unlink()
    archive.detect([*STORIES, {"id": "y", "title": "Heron seen"}])
    assert search_ids(archive, "heron") == ["y"]


def test_index_syncs_while_write_lock_is_held(archive):
    writer = open_store(str(Path("rmir.db").absolute()), "rmir")

    def search_during_write():
        assert search_ids(archive, "trout") == ["both"]  # inside the writer's transaction
        yield from ()

    with writer.lock_for_writing():
        writer.add_stories(search_during_write())
    writer.close()
    assert INDEX_PATH.exists()


def test_unwritable_index_falls_back_to_temporary_index(archive, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: not mode & os.W_OK)
    result = run_cli("search", "trout", "--json")
    assert [row["id"] for row in result.rows] == ["both"]
    assert "cannot be written" in result.err
    assert not INDEX_PATH.exists()


def test_corrupt_index_raises_and_is_not_modified(archive):
    INDEX_PATH.write_text("someone's notes " * 100)
    with pytest.raises(StoreError, match=r"search index .*Delete it"):
        archive.search("otter")
    assert INDEX_PATH.read_text().startswith("someone's")


@pytest.mark.parametrize("extra_args", [[], ["--json"], ["--level", "event"], ["--widen"]])
def test_cli_escapes_control_characters_and_markup(extra_args):
    payload = "\x1b[2J\x9b\u202e[bold]otter[/bold] \x07:smile:"
    run_cli(
        "detect",
        write_jsonl("news.jsonl", [dict.fromkeys(["id", "title", "text", "source"], payload)]),
    )
    result = run_cli("search", "otter\x1b", *extra_args)
    assert "[/bold]" in result.out
    assert "[otter]" in result.out or "--json" in extra_args
    assert not set(result.out + result.err) & set("\x1b\x9b\u202e\x07")
