"""The arrivals index: each story's vector and assignment, stored apart from its text.

Documents are keyed by sequence number, which is stored in the field "arrival".
"""

import math
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, pairwise

lazy import numpy as np

from rmir.storage.elasticsearch.layout import to_sort_key
from rmir.storage.elasticsearch.stories import to_document_id
from rmir.storage.records import Assignment, Level
from rmir.story import Story, get_headline
from rmir.transport.connection import Json
from rmir.transport.index_client import (
    DOC_VALUES_PAGE_SIZE,
    IndexClient,
    build_filter_query,
    build_range_query,
    clamp_to_int64,
)
lazy from rmir.index.records import Vectors
lazy from rmir.storage.assignments import (
    ASSIGNMENT_RECORD,
    AssignmentRecords,
    Int64Array,
    OnlineScores,
)
lazy from rmir.storage.vector_codec import decode_vectors, encode_vectors

ASSIGNMENT_FIELDS = "story,arrival,event,topic,novelty,score,first"


class AssignmentIndex:
    """Reads and writes the arrivals index.

    Searches cover only sequence numbers below their `assigned_count` parameter, because a killed
    run may have left uncommitted documents above it.
    """

    def __init__(self, index: IndexClient) -> None:
        self._index = index

    def put_assignments(
        self,
        stories: Sequence[Story | None],
        vectors: Vectors,
        records: AssignmentRecords,
        online_scores: OnlineScores,
    ) -> None:
        """Write one document per row of `stories`, `vectors`, `records` and `online_scores`.

        A story of None writes a tombstone.
        """
        blobs = encode_vectors(vectors)
        rows = zip(stories, blobs, records.tolist(), online_scores.tolist(), strict=True)
        documents = (
            (
                sequence_number,
                {
                    "arrival": sequence_number,
                    "story": to_document_id(story.id) if story else None,
                    "time": time,  # NaN is sent as null
                    "event": event,
                    "topic": topic,
                    "novelty": novelty,
                    "score": score,
                    "first": first,
                    "headline": get_headline(story) if story else "",
                    "vector": blob,
                },
            )
            for story, blob, (sequence_number, time, event, topic), (
                novelty,
                score,
                first,
            ) in rows
        )
        self._index.put_documents(documents, refresh=True)

    def update_vectors(self, stories: Sequence[Story], vectors: Vectors) -> None:
        changes = (
            (
                sequence_number,
                {"time": story.time, "headline": get_headline(story), "vector": blob},
            )
            for story, sequence_number, blob in zip(
                stories, vectors["sequence_number"].tolist(), encode_vectors(vectors), strict=True
            )
        )
        self._index.update_documents(changes, refresh=True)

    def delete_uncommitted(self, assigned_count: int) -> None:
        """Delete the documents with a sequence number of `assigned_count` or higher."""
        self._index.refresh()
        hits = self._scan_doc_values(
            build_range_query("arrival", gte=assigned_count), ["arrival"], []
        )
        self._index.delete_documents(hit["sort"][0] for hit in hits)
        self._index.refresh()

    def update_assignments(self, moves: Iterable[tuple[int, int, int]]) -> None:
        """Apply `moves`, which are (sequence number, event, topic) tuples."""
        changes = ((number, {"event": event, "topic": topic}) for number, event, topic in moves)
        self._index.update_documents(changes, refresh=True)

    def find_records(
        self, field: str, values: Int64Array, assigned_count: int
    ) -> AssignmentRecords:
        """Return the records whose `field` is in `values`, ordered by sequence number."""
        parts = [
            self._search_records(_build_terms_query(field, page, assigned_count), ["arrival"])
            for page in batched(np.unique(values).tolist(), DOC_VALUES_PAGE_SIZE, strict=False)
        ]
        records = np.concatenate([np.empty(0, ASSIGNMENT_RECORD), *parts])
        return records[np.argsort(records["sequence_number"])]

    def find_records_around(
        self, time: float, count: int, assigned_count: int
    ) -> AssignmentRecords:
        """Return up to `count` dated records before `time`, then up to `count` at or after it."""
        committed_filter = build_range_query("arrival", lt=assigned_count)
        before = self._search_records(
            build_filter_query(committed_filter, build_range_query("time", lt=to_sort_key(time))),
            [{"time": "desc"}, {"arrival": "desc"}],
            count,
        )
        after = self._search_records(
            build_filter_query(committed_filter, build_range_query("time", gte=to_sort_key(time))),
            ["time", "arrival"],
            count,
        )
        return np.concatenate([before[::-1], after])

    def get_time_range(self, assigned_count: int) -> tuple[float, float] | None:
        dated_filter = build_filter_query(
            build_range_query("arrival", lt=assigned_count),
            build_range_query("time", gte=to_sort_key(None)),
        )
        bounds = [
            hit["sort"][0]
            for order in ("asc", "desc")
            for hit in self._scan_doc_values(dated_filter, [{"time": order}], [], 1)
        ]
        return (bounds[0], bounds[-1]) if bounds else None

    def count_by_interval(self, edges: Sequence[float], assigned_count: int) -> list[int]:
        """Count the stories in each half-open interval between consecutive `edges` (Unix times)."""
        ranges = [{"from": start, "to": end} for start, end in pairwise(edges)]
        aggregation = self._index.run_aggregation(
            build_range_query("arrival", lt=assigned_count),
            {"range": {"field": "time", "ranges": ranges}},
        )
        return [bucket["doc_count"] for bucket in aggregation["buckets"]]

    def get_vectors(self, sequence_numbers: Int64Array) -> Vectors:
        documents = self._index.require_documents(sequence_numbers.tolist())
        blobs = (b64decode(document["vector"]) for document in documents)
        return decode_vectors(blobs, len(sequence_numbers))

    def get_headlines(self, sequence_numbers: Int64Array) -> list[str]:
        documents = self._index.require_documents(
            sequence_numbers.tolist(), _source_includes="headline"
        )
        return [document["headline"] for document in documents]

    def get_assignments(self, sequence_numbers: Iterable[int]) -> Iterator[tuple[str, Assignment]]:
        """Yield (story document id, assignment) for `sequence_numbers`, skipping tombstones."""
        for document in self._index.require_documents(
            sequence_numbers, _source_includes=ASSIGNMENT_FIELDS
        ):
            if not document.get("story"):
                continue
            has_terms = document["event"] != 0
            assignment = Assignment(
                sequence_number=document["arrival"],
                event=document["event"] or None,
                topic=document["topic"] or None,
                novelty=document.get("novelty") if has_terms else None,
                score=document.get("score") if has_terms else None,
                first=document["first"],
            )
            yield document["story"], assignment

    def find_sequence_numbers(
        self, story_ids: Sequence[str], assigned_count: int
    ) -> list[int | None]:
        document_ids = [to_document_id(story_id) for story_id in story_ids]
        hits = chain.from_iterable(
            self._scan_doc_values(
                _build_terms_query("story", page, assigned_count), ["arrival"], ["story"]
            )
            for page in batched(document_ids, DOC_VALUES_PAGE_SIZE, strict=False)
        )
        sequence_numbers = {hit["fields"]["story"][0]: hit["sort"][0] for hit in hits}
        return [sequence_numbers.get(document_id) for document_id in document_ids]

    def find_first_members(
        self, level: Level, cluster_id: int, limit: int | None, assigned_count: int
    ) -> list[int]:
        hits = self._scan_doc_values(
            _build_terms_query(level, [clamp_to_int64(cluster_id)], assigned_count),
            ["arrival"],
            [],
            limit,
        )
        return [hit["sort"][0] for hit in hits]

    def _search_records(
        self, query: Json, sort: list[str | Json], limit: int | None = None
    ) -> AssignmentRecords:
        fields = ["arrival", "time", "event", "topic"]
        rows = (
            tuple(hit["fields"].get(field, (math.nan,))[0] for field in fields)
            for hit in self._scan_doc_values(query, sort, fields, limit)
        )
        return np.fromiter(rows, ASSIGNMENT_RECORD)

    def _scan_doc_values(
        self, query: Json, sort: list[str | Json], fields: list[str], limit: int | None = None
    ) -> Iterator[Json]:
        return self._index.scan_hits(
            query,
            sort,
            limit=limit,
            page_size=DOC_VALUES_PAGE_SIZE,
            stored_fields="_none_",
            docvalue_fields=fields,
        )


def _build_terms_query(field: str, values: Sequence[object], assigned_count: int) -> Json:
    return build_filter_query(
        {"terms": {field: values}}, build_range_query("arrival", lt=assigned_count)
    )
