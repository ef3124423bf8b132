"""The events and topics indices, and the cluster fields that are denormalized into stories."""

from array import array
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rmir.facets import decode_language_facets
from rmir.ids import format_public_id
from rmir.storage.elasticsearch.layout import format_date, to_sort_key
from rmir.storage.records import Assignment, Level, Order, Summary, SummaryFilter
from rmir.transport.connection import Json
from rmir.transport.index_client import (
    IndexClient,
    build_filter_query,
    build_range_query,
    clamp_to_int64,
)

type SummariesById = Mapping[int, Summary]


def build_story_labels(
    assignment: Assignment, events: SummariesById, topics: SummariesById
) -> Json:
    """Return the story fields for `assignment`, from its summaries in `events` and `topics`.

    They are denormalized into the story document because Kibana cannot join indices.
    """
    if assignment.event is None or assignment.topic is None:
        return {"arrival": assignment.sequence_number}
    event, topic = events.get(assignment.event), topics.get(assignment.topic)
    return {
        "arrival": assignment.sequence_number,
        "event": format_public_id("event", assignment.event),
        "event_name": event and event.name,
        "event_start": event and format_date(event.start),
        "event_languages": event and decode_language_facets(event.tags),
        "topic": format_public_id("topic", assignment.topic),
        "topic_name": topic and topic.name,
        "topic_label": topic and topic.get_label(),
        "novelty": assignment.novelty,
        "first": assignment.first,
    }


class SummaryIndex:
    """The summaries of one `level`, event or topic, stored in `index`."""

    def __init__(self, index: IndexClient, level: Level) -> None:
        self.index = index
        self._level: Level = level
        self._count = 0
        self._count_version: int | None = None

    def count_summaries(self, cache_version: int | None) -> int:
        """Count the summaries. The count is cached by `Session.get_cache_version`."""
        if cache_version is None or cache_version != self._count_version:
            self._count, self._count_version = self.index.count_documents(), cache_version
        return self._count

    def put_summaries(self, summaries: Sequence[Summary], topics: SummariesById) -> None:
        """Write `summaries` without a refresh. `topics` provides an event's topic name."""
        self._count_version = None
        self.index.put_documents(
            (format_public_id(self._level, summary.id), self._to_document(summary, topics))
            for summary in summaries
        )

    def delete_summaries(self, ids: Iterable[int]) -> None:
        self._count_version = None
        document_ids = (format_public_id(self._level, cluster_id) for cluster_id in ids)
        self.index.delete_documents(document_ids, refresh=True)

    def find_summaries(self, ids: Iterable[int]) -> Iterator[Summary]:
        """Yield the summaries of the cluster `ids`, skipping ids that have none."""
        documents = self.index.get_documents(
            format_public_id(self._level, cluster_id) for cluster_id in ids
        )
        return map(_to_summary, filter(None, documents))

    def map_summaries(
        self, ids: Iterable[int], new_summaries: Sequence[Summary] = ()
    ) -> SummariesById:
        """Map cluster `ids` to summaries, taking `new_summaries` in preference to stored ones."""
        summaries = {summary.id: summary for summary in new_summaries}
        stored = self.find_summaries(set(ids) - set(summaries))
        return summaries | {summary.id: summary for summary in stored}

    def list_summaries(
        self,
        order: Order,
        limit: int | None,
        min_size: int,
        topic: int | list[int] | None,
        summary_filter: SummaryFilter,
    ) -> Iterator[Summary]:
        filters = [build_range_query("size", gte=clamp_to_int64(min_size))]
        if topic is not None:
            topics = topic if isinstance(topic, list) else [clamp_to_int64(topic)]
            filters.append({"terms": {"rmir.topic": topics}})
        filters += [{"terms": {"rmir.tags": tags}} for tags in summary_filter.facet_groups]
        if summary_filter.time_range:
            since, until = map(to_sort_key, summary_filter.time_range)
            filters.append(build_range_query("rmir.times", gte=since, lte=until))
        if summary_filter.run_start:
            filters.append(build_range_query("rmir.first", gte=summary_filter.run_start.arrival))
            filters.append(
                build_range_query("rmir.id", gte=summary_filter.run_start.get_first_id(self._level))
            )
        primary_sort = {"size" if order == "size" else "rmir.sort_time": "desc"}
        hits = self.index.scan_hits(
            build_filter_query(*filters), [primary_sort, "rmir.id"], limit=limit
        )
        return (_to_summary(hit["_source"]) for hit in hits)

    def _to_document(self, summary: Summary, topics: SummariesById) -> Json:
        document = {
            "id": format_public_id(self._level, summary.id),
            "name": summary.name,
            "keywords": summary.keywords,
            "size": summary.size,
            "start": format_date(summary.start),
            "end": format_date(summary.end),
            "sources": summary.sources,
            "rmir": {
                "id": summary.id,
                "topic": summary.topic,
                "lead": summary.lead,
                "start": summary.start,
                "end": summary.end,
                "sort_time": to_sort_key(summary.end),
                "first": summary.first,
                "tags": summary.tags,
                "times": array("d", summary.times).tolist(),
                "voices": summary.voices,
            },
        }
        if self._level == "topic":
            return document | {"events": summary.events, "label": summary.label}
        topic_id, topic = format_public_id("topic", summary.topic), topics.get(summary.topic)
        return document | {"topic": topic_id, "topic_name": topic and topic.name}


def _to_summary(document: Json) -> Summary:
    internal_fields = document["rmir"]
    return Summary(
        id=internal_fields["id"],
        name=document["name"],
        keywords=document["keywords"],
        size=document["size"],
        start=internal_fields["start"],
        end=internal_fields["end"],
        sources=document["sources"],
        lead=internal_fields["lead"],
        topic=internal_fields["topic"],
        events=document.get("events", 1),
        first=internal_fields["first"],
        tags=tuple(internal_fields["tags"]),
        times=array("d", internal_fields["times"]).tobytes(),
        voices=b64decode(internal_fields["voices"]),
        label=document.get("label", ""),
    )
