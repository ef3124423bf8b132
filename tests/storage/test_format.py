"""Stores written in each released format still open and accept new stories.

scripts/freeze_format.py wrote the fixtures from made-up stories. Never regenerate them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.frozen_stores import load_expected, send_request

import rmir
from rmir.errors import StoreError
from rmir.storage.factory import open_store
from rmir.storage.records import FORMAT_VERSION

REFINED, UNREFINED, PENDING = load_expected(1)["stories"].values()  # the same in every format
ASSIGNED = REFINED + UNREFINED
# Republished by another source, in English, Simplified Chinese and Traditional Chinese.
DUPLICATED_IDS = ("sample-02", "sample-04", "sample-06", "sample-12", "sample-27", "sample-32")
DUPLICATES = [
    story | {"id": f"later-{story['id']}", "source": "Elsewhere"}
    for story in ASSIGNED
    if story["id"] in DUPLICATED_IDS
]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format_{}".format)
def version(request):
    return request.param


@pytest.fixture
def frozen_store(version, restore_frozen_store):
    return restore_frozen_store(version)


@pytest.fixture
def rebuilt_store(tmp_path):
    """The (store, prefix) of a store that the current code built from the same stories."""
    path = tmp_path / "rebuilt.db"
    with rmir.open(path) as archive:
        archive.detect(REFINED, online=True)
        archive.remove(load_expected(1)["removed"])
        archive.detect(UNREFINED, online=True)
        archive.index(PENDING)
    return path, "rmir"


def assert_matches(actual, expected, json_path):
    """Compare recursively, allowing extra keys in `actual` and rounding errors in floats."""
    match expected:
        case dict():
            for key, value in expected.items():
                assert_matches(actual[key], value, f"{json_path}.{key}")
        case list():
            assert len(actual) == len(expected), json_path
            for index, value in enumerate(expected):
                assert_matches(actual[index], value, f"{json_path}[{index}]")
        case float():
            assert actual == pytest.approx(expected, abs=1e-3), json_path
        case _:
            assert actual == expected, json_path


def read_vectors(store_location, count):
    with closing(open_store(*store_location)) as store:
        return store.get_vectors(np.arange(count))


def get_term_counts(vector):
    size = vector["size"]
    return dict(zip(vector["terms"][:size].tolist(), vector["counts"][:size].tolist(), strict=True))


def test_frozen_store_returns_recorded_results(frozen_store, version):
    recorded = load_expected(version)
    with closing(open_store(*frozen_store)) as store:
        assert_matches(msgspec.to_builtins(store.list_metadata()), recorded["notes"], "notes")
    with rmir.open(*frozen_store) as archive:
        for call in recorded["questions"]:
            method_name, expected = call["verb"], call["answer"]
            actual = getattr(archive, method_name)(**call["arguments"])
            actual = list(actual) if isinstance(expected, list) else actual
            assert_matches(msgspec.to_builtins(actual), expected, method_name)
        merge = recorded["merged"]
        assert archive.show(merge["retired"]).event.id == merge["survivor"]
        assert all(archive.show(story["id"]).waiting for story in PENDING)
        assert {hit.id for hit in archive.search("cellists")} >= {"sample-27"}
        assert {hit.id for hit in archive.search("古墓")} == {"sample-32", "sample-33", "sample-35"}


def test_term_hashes_and_statistics_match_frozen_store(frozen_store, rebuilt_store):
    for store_location in (frozen_store, rebuilt_store):
        with rmir.open(*store_location) as archive:
            archive.detect(online=True)
    count = len(ASSIGNED) + len(PENDING)
    old, new = read_vectors(frozen_store, count), read_vectors(rebuilt_store, count)
    for field in ("time", "length", "source", "language", "number_sketch", "bigram_sketch"):
        np.testing.assert_array_equal(old[field], new[field], field)
    assert list(map(get_term_counts, old)) == list(map(get_term_counts, new))
    # The pending stories were vectorized above; those in `old` with the frozen term statistics.
    for field in ("surprisals", "new_term_rate"):
        np.testing.assert_allclose(old[field][len(ASSIGNED) :], new[field][len(ASSIGNED) :], 1e-4)


def test_frozen_store_accepts_stories_and_keeps_corrections_and_tracks(frozen_store, version):
    recorded = load_expected(version)
    merged, moved, renamed = (recorded[name] for name in ("merged", "moved", "renamed"))
    with rmir.open(*frozen_store) as archive:
        before = {row["id"]: row["event"] for row in archive.export()}
        assert archive.detect(DUPLICATES).processed == len(PENDING) + len(DUPLICATES)
        after = {row["id"]: row["event"] for row in archive.export()}
        added_ids = {story["id"] for story in PENDING + DUPLICATES}
        assert after.keys() == before.keys() | added_ids
        for story_id in DUPLICATED_IDS:
            assert archive.explain(f"later-{story_id}").neighbours[0].id == story_id
            assert after[f"later-{story_id}"] == archive.show(before[story_id]).event.id

        assert after["sample-19"] == after["sample-45"] == archive.show(merged["retired"]).event.id
        assert after[moved["story"]] == moved["to"] != archive.show(moved["from"]).event.id
        assert archive.show(renamed["id"]).event.name == renamed["name"]
        tracked_ids = {match.id for match in archive.track("Velmora")}
        assert {"sample-19", "later-sample-02"} <= tracked_ids
        assert not {"sample-45", "later-sample-27"} & tracked_ids
        assert "sample-13" in {match.id for match in archive.track("探月")}
        assert {hit.id for hit in archive.search("cellists")} >= {"later-sample-27"}


def test_newer_format_is_rejected_and_not_modified(restore_frozen_store, index_url_prefix):
    frozen_store = restore_frozen_store(FORMAT_VERSION)
    newer_version = FORMAT_VERSION + 1
    checkpoint_url = f"{index_url_prefix}-state/_doc/checkpoint"
    if index_url_prefix:
        checkpoint = send_request("GET", checkpoint_url)["_source"]
        send_request("PUT", checkpoint_url, checkpoint | {"format": newer_version})
    else:
        with closing(sqlite3.connect(frozen_store[0])) as db:
            db.execute(f"PRAGMA user_version = {newer_version}")

    def read_contents():
        if index_url_prefix:
            return send_request("GET", checkpoint_url)
        return Path(frozen_store[0]).read_bytes()

    before = read_contents()
    with rmir.open(*frozen_store) as archive:
        for operation in (
            archive.events,
            lambda: archive.search("cellists"),
            lambda: archive.detect(DUPLICATES),
            lambda: archive.remove(all=True),
        ):
            with pytest.raises(StoreError, match=f"format {newer_version}.*Upgrade rmir"):
                operation()
    assert read_contents() == before
