"""`split`, and `move` of whole events. All stories are made up."""

import random

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample

import rmir
from rmir.storage.sqlite.store import SqliteStore


def get_assignments(archive, level):
    return {row["id"]: row[level] for row in archive.export()}


def get_topic_id(archive, event_id):
    return archive.show(event_id).event.topic


def select_compound_topic(archive):
    """Return the topic with the most events, and the ids of those."""
    topic = max(archive.topics(), key=lambda candidate: candidate.events)
    assert topic.events >= 3
    return topic, [event.id for event in archive.events(topic=topic.id)]


def make_duplicates(stories):
    return [story | {"id": f"{story['id']}-again"} for story in stories]


@pytest.fixture
def archive():
    with rmir.open() as opened_archive:
        opened_archive.detect(load_sample())
        yield opened_archive


@pytest.mark.parametrize("online", [False, True])
def test_split_and_move_keep_event_ids_and_outrank_both_passes(location, online):
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(load_sample(), online=online)
        source, (kept, split, moved, *_) = select_compound_topic(archive)
        target = next(topic for topic in archive.topics() if topic.id != source.id)
        old_topics, old_events = archive.topics(), get_assignments(archive, "event")
        split_size, moved_size = (archive.show(event).event.size for event in (split, moved))

        new_topic = archive.split_topic(split)
        assert new_topic.id not in {topic.id for topic in old_topics}
        assert new_topic.size == new_topic.moved == split_size
        corrected = archive.move(moved, to=target.id)
        assert (corrected.id, corrected.size) == (target.id, target.size + moved_size)
        assert get_assignments(archive, "event") == old_events
        assert archive.show(source.id).topic.size == source.size - split_size - moved_size
        assert archive.totals().topics == len(old_topics) + 1

        archive.detect(make_duplicates(load_sample()))
        events, topics = get_assignments(archive, "event"), get_assignments(archive, "topic")
        for event, topic in [(kept, source.id), (split, new_topic.id), (moved, target.id)]:
            members = [story for story in old_events if old_events[story] == event]
            assert {(events[story], topics[story]) for story in members} == {(event, topic)}
        change = archive.explain(members[0]).later[-1]
        assert (change.level, change.by, change.after) == ("topic", "user", target.id)


def test_second_split_stays_apart_from_the_first_source(archive):
    _, (kept, first, second, *_) = select_compound_topic(archive)
    archive.split_topic(first, second)
    archive.split_topic([second])
    archive.detect(make_duplicates(load_sample()), online=True)
    archive.detect()
    assert len({get_topic_id(archive, event) for event in (kept, first, second)}) == 3


def test_moving_the_last_event_back_redirects_the_emptied_topic(archive):
    source, (_, event, *_) = select_compound_topic(archive)
    new_topic = archive.split_topic(event).id
    assert archive.move(event, to=source.id).retired == [new_topic]
    archive.detect(make_duplicates(load_sample()))
    assert archive.show(new_topic).topic.id == get_topic_id(archive, event) == source.id


@pytest.mark.parametrize("seed", range(3))
def test_detection_preserves_random_event_moves(seed):
    rng, stories = random.Random(seed), generate_synthetic_stories(240, seed)
    with rmir.open() as archive:
        archive.detect(stories[:80])
        archive.detect(stories[80:160], online=True)
        events = rng.sample([event.id for event in archive.events(min_size=2)], 6)
        archive.split_topic(events[:2])
        archive.move(events[2:4], to=get_topic_id(archive, events[4]))
        archive.split_topic(events[3], events[5])
        expected_topics = [get_topic_id(archive, event) for event in events]
        archive.detect(stories[160:] + make_duplicates(stories[:160]))
        assert [get_topic_id(archive, event) for event in events] == expected_topics


@pytest.mark.parametrize(
    "failing_method", ["reassign_stories", "delete_metadata", "write_summaries"]
)
def test_next_run_completes_interrupted_split(archive, monkeypatch, failing_method):
    source, (_, event, *_) = select_compound_topic(archive)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(SqliteStore, failing_method, lambda *_: 1 / 0)
        archive.split_topic(event)
    [row] = archive.detect({"title": "Otters raid trout farm"})
    new_topic = archive.show(get_topic_id(archive, event)).topic
    assert new_topic.id not in (source.id, row["topic"])
    assert new_topic.events == 1


def test_commands_report_when_nothing_was_moved(archive):
    _, (_, event, *_) = select_compound_topic(archive)
    first, repeated = run_cli("split", event), run_cli("split", event)
    assert (first.err, first.out.split()[0]) == ("", "Moved")
    assert "Nothing was moved" in repeated.err
    assert "Moved" not in repeated.out
    story_ids = [row["id"] for row in archive.show(event).stories]
    result = run_cli("move", *story_ids, "--new")
    assert f"Nothing was moved: {event} already consists of exactly those" in result.err


def test_story_id_takes_precedence_over_event_id_unless_events_is_set():
    titles = ["Otters raid trout farm", "Potters strike over kilns", "Comet passes Jupiter"]
    with rmir.open() as archive:
        archive.detect(
            [{"id": f"e{3 - index}", "title": title} for index, title in enumerate(titles)]
        )
        assert archive.move("e1", to="t2", events=True).retired == ["t1"]
        assert archive.move("e1", to="e2").retired == ["e3", "t3"]


@pytest.mark.parametrize(
    ("args", "status", "expected_message"),
    [
        ("split t1", 2, "rmir events --topic t1"),
        ("split e1 e999", 1, "e999"),
        ("move e1 --to e2", 2, "rmir merge"),
        ("move e1 --to t999", 1, "t999"),
        ("move e1 --new", 2, "rmir split"),
        ("move t1 --to t2", 2, "merges topics"),
        ("move e1 sample-01 --to t2", 2, "separate commands"),
    ],
)
def test_invalid_arguments_leave_store_unchanged(archive, args, status, expected_message):
    before = archive.events()
    result = run_cli(*args.split())
    assert (result.status, expected_message in result.err) == (status, True), result.err
    assert archive.events() == before
