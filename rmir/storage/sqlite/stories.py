"""The `stories` table, and the pending queue in the `waiting` table.

A story number is the primary key of `stories`, in input order. It is not the sequence number.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, pairwise, starmap

from msgspec.structs import astuple

from rmir.storage.records import Assignment, PendingStory
from rmir.storage.sqlite.database import (
    JSON_ARRAY_VALUES,
    ROWS_PER_STATEMENT,
    Database,
    format_placeholders,
    to_json,
)
from rmir.storage.upsert import UpsertPlanner
from rmir.story import STORY_FIELDS, Story, get_headline

# The stories table has one column per field of Story, under the same name.
_STORY_COLUMNS = ", ".join(f"stories.{name}" for name in STORY_FIELDS)
_STORY_COLUMNS_WITHOUT_TEXT = _STORY_COLUMNS.replace("stories.text,", "'',")
_COLUMN_NAMES = ", ".join(STORY_FIELDS)
_ASSIGNED_STORIES = "entries CROSS JOIN stories USING (number)"  # CROSS forces the join order


def add_stories(db: Database, stories: Iterable[PendingStory], planner: UpsertPlanner) -> None:
    """Enqueue those `stories` that `planner` classifies as new."""
    for batch in batched(stories, ROWS_PER_STATEMENT, strict=False):
        enqueue_stories(db, planner.select_new_stories(batch, partial(find_stories, db)))


def enqueue_stories(db: Database, stories: Sequence[PendingStory]) -> None:
    """Insert `stories` under the next story numbers, and add them to the pending queue."""
    if not stories:
        return
    [(max_number,)] = db.fetch_rows("SELECT coalesce(max(number), 0) FROM stories")
    numbered_stories = list(enumerate(stories, max_number + 1))
    insert_stories(db, [(number, story) for number, (_, story) in numbered_stories])
    db.insert_rows("waiting", [(sort_time, number) for number, (sort_time, _) in numbered_stories])
    db.execute("UPDATE checkpoint SET waiting = waiting + ?", len(stories))


def insert_stories(db: Database, numbered_stories: Sequence[tuple[int, Story]]) -> None:
    rows = ((number, *astuple(story)) for number, story in numbered_stories)
    db.insert_rows(f"stories (number, {_COLUMN_NAMES})", rows)
    db.execute("UPDATE checkpoint SET stories = stories + ?", len(numbered_stories))


def update_stories(db: Database, stories: Sequence[Story]) -> None:
    # A trigger logs a changed title or text. The full-text index also has these fields.
    db.execute_many(
        f"INSERT INTO changes (arrival) SELECT arrival FROM {_ASSIGNED_STORIES} "
        "WHERE id = ? AND (stories.time, source, lang) IS NOT (?, ?, ?)",
        ((story.id, story.time, story.source, story.lang) for story in stories),
    )
    db.execute_many(
        f"UPDATE stories SET ({_COLUMN_NAMES}) = {format_placeholders(STORY_FIELDS)} WHERE id = ?",
        ((*astuple(story), story.id) for story in stories),
    )


def delete_stories(db: Database, ids: Iterable[str]) -> None:
    sql = "DELETE FROM stories WHERE id = ? RETURNING number"
    numbers = [number for story_id in ids for (number,) in db.fetch_rows(sql, story_id)]
    pending_count = db.execute(
        f"DELETE FROM waiting WHERE number IN {JSON_ARRAY_VALUES}", to_json(numbers)
    )
    db.execute(
        "UPDATE checkpoint SET stories = stories - ?, waiting = waiting - ?",
        len(numbers),
        pending_count,
    )


def find_stories(db: Database, ids: Sequence[str]) -> dict[str, Story]:
    rows = db.fetch_rows(
        f"SELECT {_STORY_COLUMNS} FROM stories WHERE id IN {format_placeholders(ids)}", *ids
    )
    return {story.id: story for story in starmap(Story, rows)}


def iter_pending_batches(db: Database, batch_size: int) -> Iterator[list[Story]]:
    last_key = (-math.inf, 0)
    while rows := db.fetch_rows(
        f"SELECT sort_time, number, {_STORY_COLUMNS} "
        "FROM waiting CROSS JOIN stories USING (number) "
        "WHERE (sort_time, number) > (?, ?) ORDER BY sort_time, number LIMIT ?",
        *last_key,
        batch_size,
    ):
        last_key = rows[-1][:2]
        yield [Story(*row[2:]) for row in rows]


def iter_pending_stories(db: Database) -> Iterator[PendingStory]:
    for sort_time, *story_fields in db.iter_rows(
        f"SELECT sort_time, {_STORY_COLUMNS} FROM waiting CROSS JOIN stories USING (number) "
        "ORDER BY sort_time, number"
    ):
        yield sort_time, Story(*story_fields)


def dequeue_stories(db: Database, count: int) -> list[int]:
    """Remove the first `count` stories from the pending queue, and return their story numbers."""
    keys = db.fetch_rows("SELECT * FROM waiting ORDER BY sort_time, number LIMIT ?", count)
    if keys:
        db.execute("DELETE FROM waiting WHERE (sort_time, number) <= (?, ?)", *keys[-1])
        db.execute("UPDATE checkpoint SET waiting = waiting - ?", len(keys))
    return [number for _, number in keys]


def get_sequence_numbers(db: Database, ids: Sequence[str]) -> list[int | None]:
    sequence_numbers: list[int | None] = []
    for batch in batched(ids, ROWS_PER_STATEMENT, strict=False):
        rows = db.fetch_rows(
            "SELECT id, arrival FROM stories CROSS JOIN entries USING (number) "
            f"WHERE id IN {format_placeholders(batch)}",
            *batch,
        )
        numbers_by_id: dict[str, int] = dict(rows)
        sequence_numbers += [numbers_by_id.get(story_id) for story_id in batch]
    return sequence_numbers


def get_time_range(db: Database) -> tuple[float, float] | None:
    dated_rows = "FROM entries WHERE time IS NOT NULL"
    [(start, end)] = db.fetch_rows(
        f"SELECT (SELECT min(time) {dated_rows}), (SELECT max(time) {dated_rows})"
    )
    return None if start is None else (start, end)


def count_stories_by_interval(db: Database, edges: Sequence[float]) -> list[int]:
    sql = "SELECT count(*) FROM entries WHERE time >= ? AND time < ?"
    return [db.fetch_rows(sql, *bounds)[0][0] for bounds in pairwise(edges)]


def get_headlines(db: Database, sequence_numbers: Sequence[int]) -> list[str]:
    rows = db.iter_rows(
        f"SELECT title, iif(title = '', text, '') FROM {_ASSIGNED_STORIES} "
        f"WHERE arrival IN {JSON_ARRAY_VALUES} ORDER BY arrival",
        to_json(sequence_numbers),
    )
    return [title or get_headline(Story("", text=text)) for title, text in rows]


def iter_assigned_stories(
    db: Database, sequence_numbers: Sequence[int] | None, *, text: bool
) -> Iterator[tuple[Story, Assignment]]:
    sql = (
        "SELECT arrival, event, topic, novelty, score, first, "
        f"{_STORY_COLUMNS if text else _STORY_COLUMNS_WITHOUT_TEXT} FROM {_ASSIGNED_STORIES}"
    )
    if sequence_numbers is None:
        rows = db.iter_rows(f"{sql} ORDER BY arrival")
    else:
        json_array = to_json(list(map(int, sequence_numbers)))
        rows = db.iter_rows(
            f"{sql} WHERE arrival IN {JSON_ARRAY_VALUES} ORDER BY arrival", json_array
        )
    for sequence_number, event, topic, novelty, score, first, *story_fields in rows:
        if not event:
            event = topic = novelty = score = None
        yield (
            Story(*story_fields),
            Assignment(sequence_number, event, topic, novelty, score, bool(first)),
        )
