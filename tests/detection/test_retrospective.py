"""The retrospective pass beyond one block and beyond the single pass's window."""

import random
from collections import Counter

import pytest
from support import news

import rmir
from rmir.index.records import WINDOW_SIZE
from rmir.pipeline import blocks
from rmir.progress import Progress


def generate_reports(event, count, time):
    """Return `count` made-up reports from `time` on, with a vocabulary unique to `event`."""
    rng = random.Random(event)
    words = ["".join(rng.choices("bdfgklmnprtvz", k=8)) for _ in range(30)]
    return [
        {
            "id": f"{event}-{number}",
            "time": time + 60 * number,
            "title": " ".join(words[:5]),
            "text": " ".join(rng.sample(words, 28)),
        }
        for number in range(count)
    ]


def get_event_ids(archive):
    return {row["id"]: row["event"] for row in archive.export()}


@pytest.mark.parametrize("later_count", [WINDOW_SIZE + 100, WINDOW_SIZE + 9000])
def test_late_story_outside_window_merges_into_earlier_event(later_count, sqlite_location):
    *early, late = generate_reports("quake", 5, news.MARCH_2026)
    later_stories = [
        {"id": f"filler-{n}", "time": news.MARCH_2026 + news.DAY + 60 * n, "text": f"w{n} x{n}"}
        for n in range(later_count)
    ]
    with rmir.open(sqlite_location.store) as archive:
        archive.detect([*early, *later_stories])
        quake_event = get_event_ids(archive)["quake-0"]
        (late_row,) = archive.detect([late], online=True)
        assert late_row["first"]
        assert late_row["event"] != quake_event

        assert archive.detect().merged_events == 1
        view = archive.show(late_row["event"])
    assert (view.event.id, view.event.size, view.merged_from) == (quake_event, 5, late_row["event"])


class BlockSizeRecorder(Progress):
    """Records the size of each refined block."""

    def __init__(self):
        self.sizes, self._refining = [], False

    def stage(self, name, *_):
        self._refining = name == "Refining"

    def advance(self, count):
        if self._refining:
            self.sizes.append(count)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 25)


@pytest.mark.usefixtures("small_blocks")
def test_block_boundaries_do_not_split_events(location):
    events = [generate_reports(f"event{n}", 7, news.MARCH_2026 + n * news.DAY) for n in range(10)]
    progress = BlockSizeRecorder()
    with rmir.open(location.store, location.prefix, progress=progress) as archive:
        rows = list(archive.detect([story for event in events for story in event]))
        assert [event.size for event in archive.events()] == [7] * 10
    assert progress.sizes == [25, 25, 20]
    assert news.get_partition(rows) == {
        frozenset(story["id"] for story in event) for event in events
    }


@pytest.mark.usefixtures("small_blocks")
def test_multi_block_refinement_is_consistent_and_idempotent(sqlite_location):
    with rmir.open(sqlite_location.store) as archive:
        online = list(archive.detect(news.generate_synthetic_stories(300), online=True))
        archive.detect()
        refined = list(archive.export())
        assert news.get_partition(refined) != news.get_partition(online)

        listed_sizes = {(event.id, event.topic): event.size for event in archive.events()}
        assert listed_sizes == Counter((row["event"], row["topic"]) for row in refined)
        for id in {row["event"] for row in online}:
            assert archive.show(id).event.size > 0
        for id in {row["topic"] for row in online}:
            assert archive.show(id).topic.size > 0

        archive.detect()
        assert list(archive.export()) == refined
