"""The migration from store format 1, on its frozen stores."""

import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.frozen_stores import load_expected, read_fixture, send_request

import rmir
from rmir.storage.factory import open_store
from rmir.storage.migrations.format_1_vectors import DECISION_RECORD, VECTOR_RECORD
from rmir.storage.records import LEVELS

EXPECTED = load_expected(1)
REFINED, UNREFINED, _ = EXPECTED["stories"].values()
ASSIGNED = REFINED + UNREFINED
DUPLICATES = [story | {"id": f"later-{story['id']}"} for story in REFINED[:6]]


def build_format_1_dtype(record_name):
    """Build the dtype that format 1 stored. Its unnamed entry is trailing padding."""
    fields = EXPECTED["records"][record_name]
    return np.dtype([tuple(field) for field in fields if field[0]], align=True)


def get_layout(dtype):
    """Return the item size and each field's (type, offset). Field names are not stored."""
    return dtype.itemsize, [dtype.fields[name] for name in dtype.names]


@pytest.fixture
def format_1_store(restore_frozen_store):
    return restore_frozen_store(1)


@pytest.mark.parametrize(
    ("record_name", "dtype"), [("vector", VECTOR_RECORD), ("decision", DECISION_RECORD)]
)
def test_record_keeps_field_types_and_offsets(record_name, dtype):
    assert get_layout(dtype) == get_layout(build_format_1_dtype(record_name))


def get_format(store_location):
    with rmir.open(*store_location) as archive:
        return archive.info().format


def read_user_data(store_location):
    with closing(open_store(*store_location)) as store:
        return (
            store.get_state(),
            store.get_term_counts(),
            store.list_metadata(),
            list(store.iter_assigned_stories()),
            list(store.iter_pending_stories()),
            [list(store.iter_summaries(level)) for level in LEVELS],
            [list(store.iter_merged_ids(level)) for level in LEVELS],
            store.get_vectors(np.arange(len(ASSIGNED))).tobytes(),
        )


def test_migration_adds_topic_labels(format_1_store, index_url_prefix):
    with rmir.open(*format_1_store) as archive:
        assert all(topic.label == topic.name for topic in archive.topics())
        assert archive.build_briefing()
        archive.index(DUPLICATES)
        if index_url_prefix:
            url = f"{index_url_prefix}-stories/_count?q=topic_label:*+AND+event_start:*"
            assert send_request("GET", url)["count"] == sum(
                bool(row["event"]) for row in archive.export()
            )
        archive.detect()
        assert "Velmora" in archive.topics()[0].label + archive.topics()[1].label
        assert archive.topics()[0].label != archive.topics()[0].name


def test_reading_does_not_migrate(format_1_store, index_url_prefix, tmp_path):
    expected = read_user_data(format_1_store)
    with rmir.open(*format_1_store) as archive:
        assert archive.events()
        assert archive.search("cellists")
        assert archive.explain("sample-02").neighbours
        assert list(archive.track("Velmora"))
        assert archive.copy(tmp_path / "copy.db").format == 2
    assert get_format(format_1_store) == 1
    assert read_user_data(format_1_store) == expected
    assert read_user_data((tmp_path / "copy.db", "rmir")) == expected
    if index_url_prefix is None:
        assert Path(format_1_store[0]).read_bytes() == read_fixture(1, "store.db.xz")


KILLED_WRITER = """
import os, signal, sys
from rmir.storage.elasticsearch.session import Session
from rmir.storage.factory import open_store
from rmir.storage.sqlite.database import Database

def wrap_commit(method):
    def call_or_kill(self, *arguments, **changes):
        if "format" not in changes and arguments != ("COMMIT",):
            return method(self, *arguments, **changes)
        if sys.argv[3] == "after":
            method(self, *arguments, **changes)
        os.kill(os.getpid(), signal.SIGKILL)
    return call_or_kill

Database.execute = wrap_commit(Database.execute)
Session.commit_checkpoint = wrap_commit(Session.commit_checkpoint)
with open_store(*sys.argv[1:3]).lock_for_writing():
    pass
"""


@pytest.mark.parametrize(("kill_point", "expected_format"), [("before", 1), ("after", 2)])
def test_migration_killed_at_commit_loses_nothing(format_1_store, kill_point, expected_format):
    expected = read_user_data(format_1_store)
    command = [sys.executable, "-c", KILLED_WRITER, *format_1_store, kill_point]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert get_format(format_1_store) == expected_format
    assert read_user_data(format_1_store) == expected
    with closing(open_store(*format_1_store)) as store, store.lock_for_writing():
        assert store.get_format_version() == 2
    assert read_user_data(format_1_store) == expected
