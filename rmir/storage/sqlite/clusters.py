"""The event and topic tables: summaries, merged ids, and the query planning of listings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec

from rmir.storage.records import Level, Order, Summary, SummaryFilter
from rmir.storage.sqlite.database import JSON_ARRAY_VALUES, Database, Row, to_json

_SUMMARY_TABLES = {"event": "events", "topic": "topics"}
_MAX_INT64 = 2**63 - 1

# A filter is selective if its subquery returns at most this many rows.
_MAX_SELECTIVE_SUMMARIES = 2000
_MAX_SELECTIVE_STORIES = 10_000


class _Clause(NamedTuple):
    sql: str
    parameters: Sequence[object]


def write_summaries(db: Database, level: Level, summaries: Sequence[Summary]) -> None:
    """Upsert the `summaries` of `level`, and update the counts, facet index and maximum span."""
    table = _SUMMARY_TABLES[level]
    summaries = sorted(summaries, key=attrgetter("id"))  # insertion in key order is faster
    _delete_summaries(db, level, (summary.id for summary in summaries))
    db.insert_rows(table, (_to_summary_row(level, summary) for summary in summaries))
    db.execute(f"UPDATE checkpoint SET {table} = {table} + ?", len(summaries))
    _index_facets(db, level, summaries)
    durations = (
        summary.end - summary.start
        for summary in summaries
        if summary.start is not None and summary.end is not None
    )
    db.execute("UPDATE checkpoint SET longest = max(longest, ?)", max(durations, default=0))


def _index_facets(db: Database, level: Level, summaries: Sequence[Summary]) -> None:
    cluster_ids: dict[int, list[int]] = defaultdict(list)
    end_times: dict[int, list[float]] = defaultdict(list)
    for summary in summaries:
        for facet_id in summary.tags:
            cluster_ids[facet_id].append(summary.id)
            if summary.end is not None:
                end_times[facet_id].append(summary.end)
    db.execute_many(
        f"INSERT OR IGNORE INTO {level}_tags SELECT ?, value FROM json_each(?)",
        ((facet_id, to_json(sorted(ids))) for facet_id, ids in cluster_ids.items()),
    )
    db.execute_many(
        "INSERT INTO tags VALUES (?1, ?2) ON CONFLICT DO UPDATE SET latest = max(latest, ?2)",
        ((facet_id, max(end_times[facet_id], default=-math.inf)) for facet_id in cluster_ids),
    )


def _delete_summaries(db: Database, level: Level, ids: Iterable[int]) -> None:
    table = _SUMMARY_TABLES[level]
    deleted_count = db.execute(
        f"DELETE FROM {table} WHERE id IN {JSON_ARRAY_VALUES}", to_json(list(map(int, ids)))
    )
    db.execute(f"UPDATE checkpoint SET {table} = {table} - ?", deleted_count)


def record_merges(db: Database, level: Level, canonical_ids: Mapping[int, int]) -> None:
    """Redirect each key of `canonical_ids` to its value, and delete its summary at `level`."""
    db.execute_many(
        "INSERT OR REPLACE INTO retired VALUES (?, ?, ?)",
        [
            (level, int(merged_id), int(canonical_id))
            for merged_id, canonical_id in canonical_ids.items()
        ],
    )
    _delete_summaries(db, level, canonical_ids)


def iter_merged_ids(db: Database, level: Level) -> Iterator[tuple[int, int]]:
    return db.iter_rows("SELECT id, survivor FROM retired WHERE level = ? ORDER BY id", level)


def resolve_cluster_id(db: Database, level: Level, cluster_id: int) -> int:
    sql = "SELECT survivor FROM retired WHERE level = ? AND id = ?"
    while rows := db.fetch_rows(sql, level, _clamp_to_int64(cluster_id)):
        [(cluster_id,)] = rows
    return cluster_id


def get_first_members(db: Database, level: Level, cluster_id: int, limit: int | None) -> list[int]:
    rows = db.iter_rows(
        f"SELECT arrival FROM entries WHERE {level} = ? ORDER BY arrival LIMIT ?",
        _clamp_to_int64(cluster_id),
        _to_row_limit(limit),
    )
    return [sequence_number for (sequence_number,) in rows]


def get_summary(db: Database, level: Level, cluster_id: int) -> Summary | None:
    rows = db.fetch_rows(
        f"SELECT * FROM {_SUMMARY_TABLES[level]} WHERE id = ?", _clamp_to_int64(cluster_id)
    )
    return _from_summary_row(rows[0]) if rows else None


def iter_summaries(
    db: Database,
    level: Level,
    order: Order,
    limit: int | None,
    min_size: int,
    topic: int | list[int] | None,
    summary_filter: SummaryFilter,
) -> Iterator[Summary]:
    """Run a listing query; `Store.iter_summaries` defines the parameters.

    If a filter is selective, its matches are fetched by id and sorted. Otherwise the index of
    `order` is scanned, which reaches `limit` early because many rows match.
    """
    conditions = [
        _Clause("size >= ?", [_clamp_to_int64(min_size)]),
        *_build_filter_clauses(level, summary_filter),
    ]
    if topic is not None:
        subquery: _Clause | None = _build_topic_subquery(level, topic)
    else:
        subquery = _find_selective_subquery(
            db, level, min_size if order == "time" else 1, summary_filter
        )
    if subquery:
        conditions.append(_Clause(f"id IN ({subquery.sql})", subquery.parameters))
    elif order == "time":
        conditions += _build_end_time_bound(db, level, summary_filter)
    index_hint = "NOT INDEXED" if subquery else f"INDEXED BY {level}s_by_{order}"
    rows = db.iter_rows(
        f"SELECT * FROM {level}s AS summary {index_hint} "
        f"WHERE {' AND '.join(condition.sql for condition in conditions)} "
        f"ORDER BY {'size' if order == 'size' else 'end_time'} DESC, id LIMIT ?",
        *(parameter for condition in conditions for parameter in condition.parameters),
        _to_row_limit(limit),
    )
    return map(_from_summary_row, rows)


def _build_filter_clauses(level: Level, summary_filter: SummaryFilter) -> Iterator[_Clause]:
    if run_start := summary_filter.run_start:
        yield _Clause("first >= ? AND +id >= ?", [run_start.arrival, run_start.get_first_id(level)])
    for facet_ids in summary_filter.facet_groups:
        sql = f"EXISTS (SELECT 1 FROM json_each(summary.tags) WHERE value IN {JSON_ARRAY_VALUES})"
        yield _Clause(sql, [to_json(facet_ids)])
    if time_range := summary_filter.time_range:
        # Members are read only if the range lies strictly between the cluster's start and end.
        yield _Clause(
            "end_time >= ? AND start_time <= ? AND (start_time >= ? OR end_time <= ? OR EXISTS "
            f"(SELECT 1 FROM entries INDEXED BY entries_by_{level} "
            f"WHERE {level} = summary.id AND time BETWEEN ? AND ?))",
            time_range * 3,
        )


def _build_topic_subquery(level: Level, topic: int | list[int]) -> _Clause:
    topics = topic if isinstance(topic, list) else [_clamp_to_int64(topic)]
    table, column = ("events", "topic") if level == "event" else ("topics", "id")
    sql = f"SELECT id FROM {table} WHERE {column} IN {JSON_ARRAY_VALUES}"
    return _Clause(sql, [to_json(topics)])


def _find_selective_subquery(
    db: Database, level: Level, min_size: int, summary_filter: SummaryFilter
) -> _Clause | None:
    """Return the id subquery of the first selective condition in `min_size` or `summary_filter`.

    Its ids are a superset of the listing's. Return None if no condition is selective.
    """
    candidates: list[tuple[_Clause, int]] = []
    if min_size > 1:
        sql = f"SELECT id FROM {level}s WHERE size >= ?"
        candidates.append((_Clause(sql, [_clamp_to_int64(min_size)]), _MAX_SELECTIVE_SUMMARIES))
    if run_start := summary_filter.run_start:
        sql = f"SELECT id FROM {level}s WHERE id >= ?"
        candidates.append((_Clause(sql, [run_start.get_first_id(level)]), _MAX_SELECTIVE_STORIES))
    for facet_ids in summary_filter.facet_groups:
        sql = f"SELECT id FROM {level}_tags WHERE tag IN {JSON_ARRAY_VALUES}"
        candidates.append((_Clause(sql, [to_json(facet_ids)]), _MAX_SELECTIVE_SUMMARIES))
    if time_range := summary_filter.time_range:
        sql = f"SELECT {level} FROM entries WHERE time BETWEEN ? AND ?"
        candidates.append((_Clause(sql, time_range), _MAX_SELECTIVE_STORIES))
    for subquery, max_rows in candidates:
        if not db.fetch_rows(f"{subquery.sql} LIMIT 1 OFFSET {max_rows}", *subquery.parameters):
            return subquery
    return None


def _build_end_time_bound(
    db: Database, level: Level, summary_filter: SummaryFilter
) -> Iterator[_Clause]:
    """Yield the upper bound on end_time that `summary_filter` implies, if any.

    The bound lets a scan in time order skip the summaries that end too late to match.
    """
    max_end_time = math.inf
    if summary_filter.time_range:
        [(max_duration,)] = db.fetch_rows("SELECT longest FROM checkpoint")
        max_end_time = summary_filter.time_range[1] + max_duration + 1
    for facet_ids in summary_filter.facet_groups:
        sql = f"SELECT max(latest) FROM tags WHERE tag IN {JSON_ARRAY_VALUES}"
        [(facet_end_time,)] = db.fetch_rows(sql, to_json(facet_ids))
        # A bound excludes NULL, so it is valid only if no undated summary can match.
        if summary_filter.time_range or not db.fetch_rows(
            f"SELECT 1 FROM {level}s WHERE end_time IS NULL LIMIT 1"
        ):
            max_end_time = min(
                max_end_time, -math.inf if facet_end_time is None else facet_end_time
            )
    if max_end_time < math.inf:
        yield _Clause("end_time <= ?", [max_end_time])


def _to_summary_row(level: Level, summary: Summary) -> Row:
    return (
        *(summary.id, summary.name, to_json(summary.keywords), summary.size),
        *(summary.start, summary.end, summary.sources, summary.lead, summary.topic),
        *(summary.events, summary.first, to_json(summary.tags), summary.times, summary.voices),
        *([summary.label] if level == "topic" else []),
    )


def _from_summary_row(row: Row) -> Summary:
    summary = Summary(*row)
    summary.keywords = msgspec.json.decode(row[2])
    summary.tags = tuple(msgspec.json.decode(row[11]))
    return summary


def _to_row_limit(limit: int | None) -> int:
    return _MAX_INT64 if limit is None else _clamp_to_int64(limit)


def _clamp_to_int64(value: int) -> int:
    """Clamp `value`, which may be user input, to the range of SQLite's integers."""
    return max(-_MAX_INT64, min(int(value), _MAX_INT64))
