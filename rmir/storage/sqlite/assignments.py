"""The `entries` (assignments) and `vectors` tables, read and written as structured arrays."""

import math
from collections.abc import Sequence

import numpy as np

from rmir.index.records import Vectors
from rmir.storage.assignments import (
    ASSIGNMENT_RECORD,
    AssignmentRecords,
    Int64Array,
    OnlineScores,
    create_tombstones,
)
from rmir.storage.records import Level
from rmir.storage.sqlite.database import JSON_ARRAY_VALUES, Database, to_json
from rmir.storage.vector_codec import decode_vectors, encode_vectors

# SQLite stores NaN as NULL, and numpy reads None as NaN, so undated stories need no special case.
_SELECT_ASSIGNMENTS = "SELECT arrival, time, event, topic FROM entries"


def append_batch(
    db: Database,
    story_numbers: Sequence[int | None],
    vectors: Vectors,
    assignments: AssignmentRecords,
    online_scores: OnlineScores,
) -> None:
    """Insert parallel `vectors`, `assignments` and `online_scores`, and record the time horizon.

    `story_numbers` has each row's key in the stories table, or None for a tombstone.
    """
    columns = [assignments[name].tolist() for name in ("sequence_number", "time", "event", "topic")]
    columns += [online_scores[name].tolist() for name in ("novelty", "score")]
    columns += [online_scores["first"].astype(np.int8).tolist(), story_numbers]
    db.insert_rows("entries", zip(*columns, strict=True))
    blobs = encode_vectors(vectors)
    db.insert_rows("vectors", zip(columns[0], blobs, strict=True))
    if len(assignments):
        db.execute(
            "INSERT INTO horizons SELECT ?, max(latest, ?) FROM horizons "
            "ORDER BY arrivals DESC LIMIT 1",
            columns[0][-1] + 1,
            float(np.fmax.reduce(assignments["time"], initial=-np.inf)),
        )


def get_assignments(db: Database, sequence_numbers: Int64Array) -> AssignmentRecords:
    return _select_assignments(db, *_filter_by_sequence_number(sequence_numbers))


def get_vectors(db: Database, sequence_numbers: Int64Array) -> Vectors:
    clauses, *parameters = _filter_by_sequence_number(sequence_numbers)
    rows = db.iter_rows(f"SELECT vector FROM vectors {clauses}", *parameters)
    return decode_vectors((blob for (blob,) in rows), len(sequence_numbers))


def _filter_by_sequence_number(numbers: Int64Array) -> tuple[str, *tuple[object, ...]]:
    """Return the clauses that select the ascending `numbers` in order, and their parameters."""
    if len(numbers) and (np.diff(numbers) == 1).all():  # a range scan is faster than lookups
        return "WHERE arrival BETWEEN ? AND ? ORDER BY arrival", int(numbers[0]), int(numbers[-1])
    return f"WHERE arrival IN {JSON_ARRAY_VALUES} ORDER BY arrival", to_json(numbers.tolist())


def get_members(db: Database, level: Level, ids: Int64Array) -> AssignmentRecords:
    members = _select_assignments(
        db, f"WHERE {level} IN {JSON_ARRAY_VALUES}", to_json(ids.tolist())
    )
    return members[np.argsort(members["sequence_number"])]


def get_assignments_around(db: Database, time: float, count: int, below: int) -> AssignmentRecords:
    """Implement `Store.get_assignments_around`, which defines the parameters."""
    # The horizon bounds the index scan, which would otherwise visit every story from `below` on.
    horizon = db.fetch_rows(
        "SELECT latest FROM horizons WHERE arrivals >= ? ORDER BY arrivals LIMIT 1", int(below)
    )
    max_time = horizon[0][0] if horizon else math.inf
    clause_template = (
        "INDEXED BY entries_by_time WHERE time BETWEEN ? AND ? AND arrival < ? "
        "ORDER BY time {0}, arrival {0} LIMIT ?"
    )
    max_earlier_time, limits = (
        min(math.nextafter(time, -math.inf), max_time),
        (int(below), int(count)),
    )
    before = _select_assignments(
        db, clause_template.format("DESC"), -math.inf, max_earlier_time, *limits
    )
    after = _select_assignments(db, clause_template.format("ASC"), float(time), max_time, *limits)
    return np.concatenate([before[::-1], after])


def reassign_stories(db: Database, assignments: AssignmentRecords) -> None:
    db.execute_many(
        "UPDATE entries SET event = ?, topic = ? WHERE arrival = ?",
        assignments[["event", "topic", "sequence_number"]].tolist(),
    )


def update_vectors(db: Database, vectors: Vectors) -> None:
    """Overwrite the stored `vectors` and their assignments' times, and raise the horizons."""
    sequence_numbers, times = vectors["sequence_number"].tolist(), vectors["time"].tolist()
    blobs = encode_vectors(vectors)
    db.execute_many(
        "UPDATE vectors SET vector = ? WHERE arrival = ?", zip(blobs, sequence_numbers, strict=True)
    )
    db.execute_many(
        "UPDATE entries SET time = ? WHERE arrival = ?", zip(times, sequence_numbers, strict=True)
    )
    db.execute(
        "UPDATE horizons SET latest = ?1 WHERE latest < ?1 AND arrivals > ?2",
        float(np.fmax.reduce(vectors["time"], initial=-np.inf)),
        min(sequence_numbers, default=0),
    )


def write_tombstones(db: Database, sequence_numbers: list[int]) -> None:
    update_vectors(db, create_tombstones(sequence_numbers)[0])
    db.execute(
        "UPDATE entries SET (event, topic, novelty, score, first, number) = (0, 0, 0, 0, 0, NULL) "
        f"WHERE arrival IN {JSON_ARRAY_VALUES}",
        to_json(sequence_numbers),
    )


def _select_assignments(db: Database, clauses: str, *parameters: object) -> AssignmentRecords:
    return np.fromiter(
        db.iter_rows(f"{_SELECT_ASSIGNMENTS} {clauses}", *parameters), ASSIGNMENT_RECORD
    )
