"""`merge`, `move` and `rename`, and their persistence across runs. All stories are made up."""

import json
import random
from urllib.request import urlopen

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample

import rmir
from rmir.errors import UnknownIdError
from rmir.storage.sqlite.store import SqliteStore


def get_assignments(archive, level="event"):
    return {row["id"]: row[level] for row in archive.export()}


def get_member_ids(archive, cluster):
    level = "event" if cluster[0] == "e" else "topic"
    return [
        story
        for story, cluster_id in get_assignments(archive, level).items()
        if cluster_id == cluster
    ]


def make_duplicates(stories, count=2):
    return [
        story | {"id": f"{story['id']}-again-{index}"}
        for story in stories
        for index in range(count)
    ]


@pytest.fixture
def archive():
    with rmir.open() as archive:
        archive.detect(load_sample(), online=True)
        yield archive


def test_corrections_persist_through_both_passes_and_copy(location, tmp_path):
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(load_sample(), online=True)
        largest, second, third = (event.id for event in archive.events()[:3])
        moved_story, split_story, *remaining = get_member_ids(archive, largest)
        merged_stories = [
            moved_story,
            *get_member_ids(archive, second),
            *get_member_ids(archive, third),
        ]
        assert archive.move(moved_story, to=third).moved == 1
        new_event = archive.move(split_story, new=True).id
        archive.rename(third, "我的名字 mine")
        assert archive.merge(second, third).retired[0] == third
        archive.copy(tmp_path / "copy.db")
        with rmir.open(tmp_path / "copy.db") as copy:
            for store in (archive, copy):
                store.detect(make_duplicates(load_sample(), 1))
                assignments = get_assignments(store)
                assert {assignments[story] for story in merged_stories} == {second}
                assert {assignments[story] for story in remaining} == {largest}
                assert assignments[split_story] == new_event != largest
                assert store.show(third).event.name == "我的名字 mine"
            assert get_assignments(copy) == get_assignments(archive)
            assert copy.explain(moved_story) == archive.explain(moved_story)
        steps = [
            (change.kind, change.by, change.after) for change in archive.explain(moved_story).later
        ]
        assert steps[:2] == [("moved", "user", third), ("merged", "user", second)]


def test_corrections_update_story_documents_on_server(server_location):
    with rmir.open(server_location.store, server_location.prefix) as archive:
        archive.detect(load_sample())
        first, second = archive.topics()[:2]
        story, target = get_member_ids(archive, second.id)[0], archive.events(topic=first.id)[0].id
        archive.move(story, to=target)
        archive.rename(target, "An event")
        archive.rename(first.id, "A topic")
    with urlopen(
        f"{server_location.store}/{server_location.prefix}-stories/_search?size=999"
    ) as response:
        documents = {
            hit["_source"]["id"]: hit["_source"] for hit in json.load(response)["hits"]["hits"]
        }
    labels = [documents[story][name] for name in ("event", "event_name", "topic", "topic_name")]
    assert labels == [target, "An event", first.id, "A topic"]


@pytest.mark.parametrize("seed", range(4))
def test_detection_preserves_random_corrections(seed):
    rng, stories = random.Random(seed), generate_synthetic_stories(300, seed)
    with rmir.open() as archive:
        archive.detect(stories[:100])
        archive.detect(stories[100:200], online=True)
        events = [event.id for event in archive.events(min_size=3)]
        rng.shuffle(events)
        splits = []
        for event in events[:6]:
            moved, *remaining = get_member_ids(archive, event)
            target = rng.choice([None, archive.show(events[6]).topic.id])
            archive.move(moved, target, new=target is None)
            splits.append((moved, remaining))
        merged = get_member_ids(archive, archive.merge(events[7:9]).id)
        before = get_assignments(archive, "topic")
        archive.detect(stories[200:] + make_duplicates(stories[:200], 1))
        assignments, topics = get_assignments(archive), get_assignments(archive, "topic")
        assert len({assignments[story] for story in merged}) == 1
        for moved, remaining in splits:
            assert len({assignments[story] for story in remaining}) == 1
            assert assignments[moved] != assignments[remaining[0]]
            assert (topics[moved] == topics[remaining[0]]) == (
                before[moved] == before[remaining[0]]
            )
        assert len(set(zip(assignments.values(), topics.values(), strict=True))) == len(
            archive.events()
        )


def test_topic_merge_keeps_events_and_target_name(archive):
    first, second = archive.topics()[:2]
    events = get_assignments(archive)
    archive.rename(second.id, "Second")
    archive.rename(first.id, "First")
    merged = archive.merge(second.id, first.id)
    assert (merged.id, merged.name, merged.size) == (second.id, "Second", first.size + second.size)
    assert get_assignments(archive) == events
    archive.detect()
    assert archive.show(first.id).topic.name == "Second"
    assert archive.rename(first.id, reset=True).name in {story["title"] for story in load_sample()}


def test_move_and_merge_are_idempotent(archive):
    story = get_member_ids(archive, archive.events()[0].id)[0]
    first, repeated = archive.move(story, new=True), archive.move(story, new=True)
    assert (repeated.id, repeated.moved) == (first.id, 0)
    archive.merge("e1", "e2")
    assert archive.merge("e1", "e2").moved == 0


@pytest.mark.parametrize(
    "failing_method", ["reassign_stories", "delete_metadata", "write_summaries"]
)
def test_next_run_completes_interrupted_move(archive, monkeypatch, failing_method):
    story, *remaining = get_member_ids(archive, archive.events()[0].id)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(SqliteStore, failing_method, lambda *_: 1 / 0)
        archive.move(story, new=True)
    archive.detect()
    assignments = get_assignments(archive)
    assert assignments[story] not in {assignments[member] for member in remaining}
    assert [change.by for change in archive.explain(story).later if change.level == "event"] == [
        "user"
    ]
    assert sum(event.size for event in archive.events()) == len(load_sample())


def test_removal_deletes_correction_metadata(archive):
    archive.detect()
    story = get_member_ids(archive, archive.events()[0].id)[0]
    new_event = archive.move(story, new=True).id
    archive.rename(new_event, "Private")
    assert archive.info().notes == {"apart": 1, "held": 2, "history": 1, "name": 1}
    archive.remove(story)
    assert archive.info().notes == {"held": 1}  # the pin of the event that the story left
    with pytest.raises(UnknownIdError, match="all removed"):
        archive.rename(new_event, "Again")


@pytest.mark.parametrize(
    ("args", "status", "expected_message"),
    [
        (["merge", "e1"], 2, "at least two"),
        (["merge", "e1", "t1"], 2, "topics with topics"),
        (["merge", "e1", "e999"], 1, "e999"),
        (["move", "nobody", "--new"], 1, "nobody"),
        (["move", "nobody"], 2, "--to"),
        (["move", "nobody", "--new", "--to", "e1"], 2, "either"),
        (["rename", "e1", " "], 2, "empty"),
        (["rename", "e1", "x" * 501], 2, "500"),
        (["rename", "e1", "\udcff"], 2, "UTF-8"),
        (["explain", "e1"], 1, "rmir show e1"),
        (["explain", "\udcff"], 1, "No story"),
    ],
)
def test_invalid_correction_reports_error_and_leaves_store_unchanged(
    archive, args, status, expected_message
):
    before = archive.events()
    result = run_cli(*args)
    assert (result.status, expected_message in result.err) == (status, True), result.err
    assert archive.events() == before
