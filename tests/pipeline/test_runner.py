"""What a store records about the code that built it, and the reach of a run into earlier stories.

Every story here is made up.
"""

from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

import rmir
from rmir.analysis import cached_tables, fingerprint
from rmir.detection.detector import Detector
from rmir.errors import StoreError
from rmir.index.records import WINDOW_SIZE
from rmir.pipeline import online, runner
from rmir.pipeline.blocks import read_next_block
from rmir.progress import Progress
from rmir.settings import Settings
from rmir.storage.factory import open_store
from rmir.storage.vector_codec import encode_vectors

REPORT = {"title": "Zorvane dam bursts above Quillmere", "text": "Floodwater reached Quillmere."}


class RecordingProgress(Progress):
    def __init__(self):
        self.messages = []

    def note(self, message):
        self.messages.append(message)


def test_other_index_constants_are_refused_and_not_overwritten(tmp_path, monkeypatch):
    with rmir.open(tmp_path / "store.db") as archive:
        with monkeypatch.context() as patch:
            patch.setitem(runner._FIXED_SETTINGS, "terms", 48)
            archive.detect([REPORT])
        with pytest.raises(StoreError, match="terms 48, not 64"):
            archive.detect([{"title": "Otters return to canal"}])
        assert (archive.info().settings["terms"], archive.info().stories) == (48, 1)


def test_changed_analyzer_is_reported_by_name(tmp_path):
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect([REPORT])
    with closing(open_store(tmp_path / "store.db")) as store:
        state = store.get_state()
    assert state.analyzer.keys() >= {"nltk", "wordfreq", "jieba", "rjieba", "stop words"}
    plan, progress = runner.plan_run(Settings(), state.settings), RecordingProgress()
    assert runner.stamp_state(state, plan, progress) == state
    assert not progress.messages
    old_state = replace(state, analyzer=state.analyzer | {"rjieba": "0.0.1"})
    assert runner.stamp_state(old_state, plan, progress) == state
    (message,) = progress.messages
    assert "rjieba 0.0.1 is now" in message


def test_changed_analyzer_invalidates_cached_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(cached_tables, "get_cache_directory", lambda: tmp_path)

    def load_table(library_version, content):
        monkeypatch.setattr(
            fingerprint, "get_analyzer_fingerprint", lambda: {"nltk": library_version}
        )
        return cached_tables._load_table("words", lambda: [content]).tolist()

    assert [load_table("1", 10), load_table("1", 20), load_table("2", 30)] == [[10], [10], [30]]


def test_repeat_twelve_hours_and_many_stories_later_joins_in_both_passes(tmp_path):
    start, count = 1_772_400_000, WINDOW_SIZE + 9000
    filler = [
        {"id": f"filler-{number}", "title": f"w{number}x", "time": start + 100 + number}
        for number in range(count)
    ]
    original = REPORT | {"id": "original", "time": start}
    repeat = REPORT | {"id": "repeat", "time": start + 12 * 3600}
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect([original, *filler])
        (row,) = archive.detect([repeat], online=True)
        assert not row["first"]
        with closing(open_store(tmp_path / "store.db")) as store:
            block, _ = read_next_block(store, store.get_state(), store.get_vectors)
        assert block["sequence_number"][:2].tolist() == [0, count + 1 - WINDOW_SIZE]
        archive.detect()
        assert archive.show("repeat").event.id == archive.show("original").event.id


def test_vectors_in_memory_equal_stored_vectors(tmp_path, monkeypatch):
    monkeypatch.setattr(online, "WINDOW_SIZE", 10)
    stories = [{"id": str(n), "title": f"w{n}x w{n // 3}y", "time": 1e9 + n} for n in range(60)]
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect(stories[:40])
        archive.index(stories[40:])
    with closing(open_store(tmp_path / "store.db")) as store, store.lock_for_writing():
        single_pass = online.SinglePass(store, store.get_state(), Detector(), b"")
        single_pass.assign_stories(store.get_state(), Progress())
        for numbers in ([], range(5), range(45, 60), range(60), [3, 35, 41, 59], [50, 59]):
            numbers = np.array(numbers, np.int64)
            assert encode_vectors(single_pass.get_vectors(numbers)) == encode_vectors(
                store.get_vectors(numbers)
            )
