"""Contract tests of the `Store` protocol, run against every backend. All stories are made up.

Index creation on a server is slow, so each test covers a whole scenario.
"""

from contextlib import closing
from itertools import pairwise
from math import nan

import numpy as np
import pytest
from msgspec.structs import replace

from rmir.errors import InputError, StoreError
from rmir.index.records import MAX_QUERY_TERMS, MAX_TERMS, NEIGHBOR_COUNT, VECTOR
from rmir.storage.assignments import ASSIGNMENT_RECORD, ONLINE_SCORES
from rmir.storage.factory import open_store
from rmir.storage.records import (
    Assignment,
    MetadataRecord,
    StoreState,
    Summary,
    Totals,
    UpsertResult,
)
from rmir.story import Story

SPECIAL_CHARACTERS = "nul\0 'quote\" \\ <b>%_* 地震 😀\r\n"


@pytest.fixture
def store(location):
    with closing(open_store(location.store, location.prefix)) as handle:
        yield handle


@pytest.fixture
def second_handle(location):
    """An independent handle on the same store, as another process would have."""
    with closing(open_store(location.store, location.prefix)) as handle:
        yield handle


def to_int64_array(*values):
    return np.array(values, np.int64)


def to_assignments(*rows):
    return np.array(list(rows), ASSIGNMENT_RECORD)


def list_sequence_numbers(actual):
    return actual["sequence_number"].tolist()


def get_ids(items):
    return [item.id for item in items]


def list_pending(store):
    return [story for batch in store.iter_pending_batches(1000) for story in batch]


def read_online_scores(store):
    return [
        (assignment.novelty, assignment.score, assignment.first)
        for _, assignment in store.iter_assigned_stories()
    ]


def generate_vectors(count, seed=0):
    """Generate `count` vectors with frequent score ties, and random bytes in unused fields."""
    rng = np.random.default_rng(seed)
    vectors = np.frombuffer(bytearray(rng.bytes(count * VECTOR.itemsize)), VECTOR)
    vocabulary = np.array([1, 2**31, 2**32 - 1, *range(1000, 1200)], np.uint32)
    vectors["time"], vectors["terms"], vectors["weights"] = nan, 0, 0
    vectors["skipped_query_terms"] = rng.choice([0, 0, 0b1010], count)
    for row in range(count):
        size = rng.choice([0, 1, 3, 8, MAX_QUERY_TERMS + 5, MAX_TERMS])
        vectors["size"][row] = size
        vectors["lookback"][row] = min(row, rng.choice([0, 1, 30, row, row, row]))
        vectors["terms"][row, :size] = rng.choice(vocabulary, size, replace=False)
        vectors["weights"][row, :size] = np.sort(rng.choice([1, 2, 255], size))[::-1]
    return vectors


def get_field_bytes(records):
    return [records[name].tobytes() for name in records.dtype.names]


def append_stories(store, stories, vectors, start, clusters=None):
    """Append `stories` from sequence number `start`, with the (event, topic) pairs `clusters`."""
    stop = start + len(stories)
    clusters = clusters or [(1, 1)] * len(stories)
    rows = [
        (sequence_number, nan if story.time is None else story.time, *cluster)
        for sequence_number, story, cluster in zip(
            range(start, stop), stories, clusters, strict=True
        )
    ]
    online_scores = np.array(
        [(1 / (index + 3), index - 2.1, index % 4 == 0) for index in range(start, stop)],
        ONLINE_SCORES,
    )
    state = StoreState(arrivals=stop)
    store.append_batch(
        stories, vectors, to_assignments(*rows), online_scores, b"\0\xff%d" % stop, state
    )


def run_online_pass(store, stories, clusters, batch_size):
    store.add_stories(stories)
    vectors = generate_vectors(len(stories))
    start = 0
    for batch in store.iter_pending_batches(batch_size):
        stop = start + len(batch)
        store.find_neighbors(vectors[:stop], start, start)
        append_stories(store, batch, vectors[start:stop], start, clusters[start:stop])
        start = stop
    return vectors


def find_neighbors_by_brute_force(vectors, row):
    def get_weights(vector, max_terms):
        size = min(vector["size"], max_terms)
        terms = vector["terms"][:size].tolist()
        return dict(zip(terms, vector["weights"][:size].tolist(), strict=True))

    query = get_weights(vectors[row], MAX_QUERY_TERMS)
    skipped_mask = int(vectors["skipped_query_terms"][row])
    query = dict(pair for index, pair in enumerate(query.items()) if not skipped_mask >> index & 1)
    scored = []
    for candidate in range(row - vectors["lookback"][row], row):
        weights = get_weights(vectors[candidate], MAX_TERMS)
        dot_product = sum(query.get(term, 0) * weight for term, weight in weights.items())
        scored.append((dot_product, candidate))
    top_rows = [candidate for score, candidate in sorted(scored, reverse=True) if score][
        :NEIGHBOR_COUNT
    ]
    return top_rows + [-1] * (NEIGHBOR_COUNT - len(top_rows))


def test_write_lock_is_exclusive_and_reads_create_no_store(store, second_handle):
    for _ in range(2):
        with pytest.raises(StoreError, match="rmir detect"):
            second_handle.get_totals()

    with store.lock_for_writing():
        assert second_handle.get_totals() == Totals(stories=0, waiting=0, events=0, topics=0)
        assert (second_handle.get_state(), second_handle.get_term_counts()) == (StoreState(), b"")
        assert (
            list_pending(store)
            == list(second_handle.iter_assigned_stories())
            == list(second_handle.iter_summaries("topic"))
            == []
        )
        assert store.add_stories([]) == UpsertResult(new_count=0, known_count=0)
        with pytest.raises(StoreError), second_handle.lock_for_writing():
            pass
        store.add_stories([Story("a")])
        assert second_handle.get_story("a") == Story("a")

    with pytest.raises(ZeroDivisionError), second_handle.lock_for_writing():
        second_handle.add_stories([Story("b")])
        raise ZeroDivisionError
    with store.lock_for_writing():
        assert get_ids(list_pending(store)) == ["a", "b"]


def test_add_stories_is_atomic_and_orders_queue_by_time(store, second_handle):
    full_story = Story(
        SPECIAL_CHARACTERS,
        20.000001,
        SPECIAL_CHARACTERS,
        SPECIAL_CHARACTERS * 9,
        "Wire",
        "u",
        "zh",
        '{"a":1,"b":[null]}',
    )
    long_id = "长" * 600
    first_input = [
        Story("u1"),
        Story("c", 30.0),
        Story("u2"),
        full_story,
        Story("C", 30.0),
        Story("old", -5e9),
    ]

    def iter_failing_input():
        yield from (Story(f"lost{index}", 1.0) for index in range(2500))
        raise InputError("a bad line")

    with store.lock_for_writing():
        assert store.add_stories([*first_input, full_story]) == UpsertResult(
            new_count=6, known_count=1
        )
        assert store.add_stories(iter(first_input)) == UpsertResult(new_count=0, known_count=6)
        assert store.add_stories([replace(full_story, extra='{"b":[null],"a":1}')]) == UpsertResult(
            new_count=0, known_count=1
        )

        with pytest.raises(InputError, match="a bad line"):
            store.add_stories(iter_failing_input())
        assert second_handle.get_story("lost0") is None
        assert second_handle.get_totals() == Totals(stories=6, waiting=6, events=0, topics=0)

        # An undated story sorts with the preceding dated story, even one that is already stored.
        second_input = [Story("u3"), full_story, Story(long_id), Story("lost0", 30.0)]
        assert store.add_stories(second_input) == UpsertResult(new_count=3, known_count=1)
        assert [get_ids(batch) for batch in store.iter_pending_batches(4)] == [
            ["u1", "u3", "old", SPECIAL_CHARACTERS],
            [long_id, "c", "u2", "C"],
            ["lost0"],
        ]
        assert list_pending(store)[3] == full_story
    assert second_handle.get_story(SPECIAL_CHARACTERS) == full_story
    assert second_handle.get_story(long_id) == Story(long_id)
    assert second_handle.get_sequence_numbers(["c", "unknown"]) == [None, None]
    assert second_handle.get_totals() == Totals(stories=9, waiting=9, events=0, topics=0)


def test_neighbors_match_brute_force_before_append_and_after_restart(store, second_handle):
    vectors = generate_vectors(240, seed=1)
    expected = [find_neighbors_by_brute_force(vectors, row) for row in range(240)]
    assert {row.count(-1) for row in expected} > {0, NEIGHBOR_COUNT}
    stories = [Story(f"s{index}") for index in range(240)]

    def assert_neighbors(writer, start, stop):
        actual = writer.find_neighbors(vectors[:stop], start, start)
        assert actual.dtype == np.int32
        assert actual.tolist() == expected[start:stop]

    with store.lock_for_writing():
        store.add_stories(stories)
        for start, stop in pairwise([0, 1, 70, 120]):
            assert_neighbors(store, start, stop)
        append_stories(store, stories[:1], vectors[:1], 0)
        append_stories(store, stories[1:70], vectors[1:70], 1)
        # The run ends after querying rows that it never appended.

    # Different vectors reuse those sequence numbers; the abandoned ones must not be returned.
    vectors[70:] = generate_vectors(240, seed=2)[70:]
    expected = [find_neighbors_by_brute_force(vectors, row) for row in range(240)]
    with second_handle.lock_for_writing():
        assert list_pending(second_handle) == stories[70:]
        for start, stop in pairwise([70, 100, 180]):
            assert_neighbors(second_handle, start, stop)
            append_stories(second_handle, stories[start:stop], vectors[start:stop], start)

        # After the window slides, row indices differ from sequence numbers.
        window = vectors[130:].copy()
        window["lookback"] = np.minimum(window["lookback"], 50)
        actual = second_handle.find_neighbors(window, 50, 180)
        assert actual.tolist() == [
            find_neighbors_by_brute_force(window, row) for row in range(50, 110)
        ]


def test_appended_batches_round_trip(store, second_handle):
    stories = [
        Story("undated", None, text="地" * 299 + "😀tail"),
        Story("a", 10.5, SPECIAL_CHARACTERS, "Body", "Wire", "u", "en", '{"label":7}'),
        Story("wordless", 20.0),
        Story("b", 20.0, text=SPECIAL_CHARACTERS),
        Story("c", 20.0, "Long " * 100),
        Story("d", 1_700_000_000.123456, "Last"),
    ]
    clusters = [(1, 1), (2, 1), (0, 0), (2, 1), (3, 2), (1, 1)]
    late = Story("late", 15.0, "Late")
    with store.lock_for_writing():
        vectors = run_online_pass(store, stories, clusters, batch_size=4)
        assert list_pending(store) == []
        assert store.add_stories([*stories, late, Story("next", 99.0)]) == UpsertResult(
            new_count=2, known_count=6
        )
        vectors = np.concatenate([vectors, generate_vectors(1)])
        store.find_neighbors(vectors, 6, 6)
        append_stories(store, [late], vectors[6:], 6, [(3, 2)])
        assert get_ids(list_pending(store)) == ["next"]

        stored_vectors = store.get_vectors(to_int64_array(0, 3, 4, 6))
        assert stored_vectors.dtype == VECTOR
        assert get_field_bytes(stored_vectors) == get_field_bytes(vectors[[0, 3, 4, 6]])
        stored_vectors["size"] = -1
        assert get_field_bytes(store.get_vectors(to_int64_array(3))) == get_field_bytes(
            vectors[3:4]
        )

        actual = store.get_assignments(to_int64_array(0, 2, 5))
        assert actual.dtype == ASSIGNMENT_RECORD
        assert np.isnan(actual["time"][0])
        assert actual[["sequence_number", "event", "topic"]][0].tolist() == (0, 1, 1)
        assert actual[1:].tolist() == [(2, 20.0, 0, 0), (5, 1_700_000_000.123456, 1, 1)]
        assert list_sequence_numbers(store.get_members("event", to_int64_array(1, 3, 9))) == [
            0,
            4,
            5,
            6,
        ]
        assert store.get_members("topic", to_int64_array(2)).tolist() == [
            (4, 20.0, 3, 2),
            (6, 15.0, 3, 2),
        ]
        assert (
            len(store.get_assignments(to_int64_array()))
            == len(store.get_vectors(to_int64_array()))
            == 0
        )
        assert (
            len(store.get_members("topic", to_int64_array()))
            == len(store.get_headlines(to_int64_array()))
            == 0
        )

        assert list_sequence_numbers(store.get_assignments_around(20.0, 9, 7)) == [1, 6, 2, 3, 4, 5]
        assert list_sequence_numbers(store.get_assignments_around(20.0, 1, 7)) == [6, 2]
        assert list_sequence_numbers(store.get_assignments_around(20.5, 2, 7)) == [3, 4, 5]
        assert list_sequence_numbers(store.get_assignments_around(20.0, 9, 4)) == [1, 2, 3]
        assert list_sequence_numbers(store.get_assignments_around(20.0, 9, 1)) == []

        headlines = ["地" * 299 + "😀", SPECIAL_CHARACTERS, "", SPECIAL_CHARACTERS, "Long " * 100]
        assert store.get_headlines(to_int64_array(0, 1, 2, 3, 4)) == headlines

    assert (second_handle.get_state(), second_handle.get_term_counts()) == (
        StoreState(arrivals=7),
        b"\0\xff7",
    )
    assert (second_handle.get_totals().stories, second_handle.get_totals().waiting) == (8, 1)
    assert second_handle.get_sequence_numbers(["late", "next", "?", "undated", "late"]) == [
        6,
        None,
        None,
        0,
        6,
    ]
    assert [story for story, _ in second_handle.iter_assigned_stories()] == [*stories, late]
    assert list(second_handle.iter_assigned_stories([1, 2, 4], text=False)) == [
        (replace(stories[1], text=""), Assignment(1, 2, 1, 1 / 4, 1 - 2.1, False)),
        (stories[2], Assignment(2, None, None, None, None, False)),
        (stories[4], Assignment(4, 3, 2, 1 / 7, 4 - 2.1, True)),
    ]
    assert (
        list(second_handle.iter_assigned_stories([]))
        == second_handle.get_sequence_numbers([])
        == []
    )
    assert second_handle.get_first_members("topic", 1, None) == [0, 1, 3, 5]
    assert second_handle.get_first_members("topic", 1, 2) == [0, 1]
    assert second_handle.get_first_members("event", 3, 5) == [4, 6]
    assert second_handle.get_first_members("event", 9, None) == []


def test_summaries_are_sorted_and_merged_ids_resolve_to_canonical_ids(store, second_handle):
    def make_summary(cluster_id, size, end, topic, event_count=1):
        start = None if end is None else end - 0.25
        return Summary(
            cluster_id,
            SPECIAL_CHARACTERS,
            ["地震", '"'],
            size,
            start,
            end,
            2,
            0,
            topic,
            event_count,
        )

    clusters = [(1, 1), (2, 1), (2, 1), (3, 2), (10, 3), (10, 3), (10, 3), (4, 3)]
    events = [
        make_summary(10, 3, -5.5, 3),
        make_summary(4, 1, 9.0, 3),
        make_summary(3, 1, 9.0, 2),
        make_summary(2, 2, 4.0, 1),
        make_summary(1, 1, None, 1),
    ]
    topics = [
        make_summary(1, 3, 4.0, 1, 2),
        make_summary(2, 1, 9.0, 2),
        make_summary(3, 4, 9.0, 3, 2),
    ]
    state = StoreState(8, 8, 8, (), 11, 4, {"language": "zh", "k": 20, "rate": 0.1})
    all_numbers = to_int64_array(*range(8))

    with store.lock_for_writing():
        run_online_pass(
            store, [Story(f"s{index}", float(index)) for index in range(8)], clusters, batch_size=8
        )
        for _ in range(2):
            store.write_summaries(store.get_assignments(all_numbers), events, topics, state)
        assert second_handle.get_state() == state
        assert second_handle.get_totals() == Totals(stories=8, waiting=0, events=5, topics=3)
        assert (second_handle.get_summary("event", 1), second_handle.get_summary("topic", 1)) == (
            events[4],
            topics[0],
        )
        assert second_handle.get_summary("topic", 10) is None
        assert list(second_handle.iter_summaries("topic")) == [topics[2], topics[0], topics[1]]
        assert get_ids(second_handle.iter_summaries("event")) == [10, 2, 1, 3, 4]
        assert get_ids(second_handle.iter_summaries("event", order="time")) == [3, 4, 2, 10, 1]
        assert get_ids(second_handle.iter_summaries("event", limit=3)) == [10, 2, 1]
        assert get_ids(
            second_handle.iter_summaries("event", order="time", min_size=2, limit=1)
        ) == [2]
        assert get_ids(second_handle.iter_summaries("event", order="time", topic=3)) == [4, 10]
        assert get_ids(second_handle.iter_summaries("event", topic=1, min_size=2)) == [2]
        assert get_ids(second_handle.iter_summaries("event", order="time", topic=[3, 99])) == [
            4,
            10,
        ]
        assert get_ids(second_handle.iter_summaries("event", topic=[])) == []

        online_scores = read_online_scores(second_handle)
        state = replace(state, stale_topics=(1, 3))
        store.reassign_stories(
            to_assignments((3, 3.0, 4, 3)), {"event": {3: 4}, "topic": {2: 3}}, state
        )
        moved = to_assignments((2, 2.0, 1, 1), (3, 3.0, 10, 3), (7, 7.0, 10, 3))
        store.reassign_stories(moved, {"event": {4: 10}}, state)
        assert second_handle.get_state() == state
        assert [
            second_handle.resolve_cluster_id("event", index) for index in (2, 3, 4, 10, 99)
        ] == [2, 10, 10, 10, 99]
        assert [second_handle.resolve_cluster_id("topic", index) for index in (2, 3, 4)] == [
            3,
            3,
            4,
        ]
        assert (
            second_handle.get_summary("event", 3) is second_handle.get_summary("topic", 2) is None
        )
        assert second_handle.get_totals() == Totals(stories=8, waiting=0, events=3, topics=2)
        assert [
            (assignment.event, assignment.topic)
            for _, assignment in second_handle.iter_assigned_stories()
        ] == [
            *[(1, 1), (2, 1), (1, 1)],
            *[(10, 3)] * 5,
        ]
        assert read_online_scores(second_handle) == online_scores
        assert list_sequence_numbers(store.get_members("event", to_int64_array(1, 3, 4))) == [0, 2]
        assert second_handle.get_first_members("topic", 3, 2) == [3, 4]

        grown_event, grown_topic = make_summary(10, 5, 7.0, 3), make_summary(3, 5, 7.0, 3)
        store.write_summaries(
            store.get_members("topic", to_int64_array(3)), [grown_event], [grown_topic], state
        )
        state = replace(state, stale_topics=())
        store.reassign_stories(to_assignments(), {}, state)
    assert second_handle.get_state() == state
    assert list(second_handle.iter_summaries("event")) == [grown_event, events[3], events[4]]
    assert list(second_handle.iter_summaries("topic")) == [grown_topic, topics[0]]
    assert second_handle.get_totals() == Totals(stories=8, waiting=0, events=3, topics=2)


def test_reads_paginate_beyond_10000_rows(store):
    count = 10_050  # a server returns at most 10,000 hits per request
    stories = [Story(f"s{index}", float(index), f"Title {index}") for index in range(count)]
    all_numbers = np.arange(count)
    vectors = np.zeros(count, VECTOR)
    vectors["time"] = all_numbers
    events = [Summary(index + 1, "", [], 1, 0.0, 0.0, 0, index, 1, 1) for index in range(count)]
    topic = Summary(1, "", [], count, 0.0, 0.0, 0, 0, 1, count)
    with store.lock_for_writing():
        assert store.add_stories(stories) == UpsertResult(new_count=count, known_count=0)
        assert list_pending(store) == stories
        store.find_neighbors(vectors, 0, 0)
        append_stories(store, stories, vectors, 0, [(index + 1, 1) for index in range(count)])
        members = store.get_members("topic", to_int64_array(1))
        assert list_sequence_numbers(members) == all_numbers.tolist()
        assert store.get_members("event", all_numbers + 1).tolist() == members.tolist()
        assert store.get_assignments(all_numbers).tolist() == members.tolist()
        assert store.get_assignments_around(0.0, count, count).tolist() == members.tolist()
        assert store.get_vectors(all_numbers)["time"].tolist() == all_numbers.tolist()
        assert store.get_headlines(all_numbers) == [story.title for story in stories]
        store.write_summaries(members, events, [topic], StoreState(count, count, count))
    assert (
        store.get_sequence_numbers(get_ids(stories))
        == store.get_first_members("topic", 1, None)
        == all_numbers.tolist()
    )
    assert [story for story, _ in store.iter_assigned_stories()] == stories
    assert list(store.iter_summaries("event")) == events
    assert store.get_totals() == Totals(stories=count, waiting=0, events=count, topics=1)


def test_metadata_round_trips_by_kind_and_key(store, second_handle):
    value = {"a.b": [1, 2.5, None, 2**62 + 1], "": SPECIAL_CHARACTERS}
    with store.lock_for_writing():
        assert (second_handle.list_metadata(), second_handle.get_metadata("cursor", "x")) == (
            [],
            None,
        )
        for kind, key, stored_value in [
            ("cursor", "长" * 600, 1),
            ("cursor", SPECIAL_CHARACTERS, "old"),
            ("cursor", SPECIAL_CHARACTERS, value),
            ("cursor", "", False),
            ("tracked", SPECIAL_CHARACTERS, []),
            ("tracked", "deleted", 0),
        ]:
            store.put_metadata(kind, key, stored_value)
        store.delete_metadata("tracked", "deleted")
        store.delete_metadata("tracked", "missing")
    assert second_handle.get_metadata("cursor", SPECIAL_CHARACTERS) == value
    assert second_handle.get_metadata("tracked", "deleted") is None
    assert second_handle.list_metadata("tracked") == [
        MetadataRecord("tracked", SPECIAL_CHARACTERS, [])
    ]
    assert [record.value for record in second_handle.list_metadata()] == [False, value, 1, []]
