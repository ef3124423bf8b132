"""Computes event and topic summaries: name, keywords, counts, facets and publication times."""

import math

import numpy as np
from msgspec.structs import replace

from rmir.analysis.language import detect_language
from rmir.detection.cluster_model import MAX_SAMPLED_MEMBERS
from rmir.detection.keywords import ClusterDescriptions, describe_clusters
from rmir.detection.partition import Partition, build_partition, relabel_by_first_row
from rmir.facets import encode_language_facet
from rmir.index.records import PACKED_VECTOR, VECTOR
from rmir.pipeline.blocks import VectorSource, read_topic_members
from rmir.pipeline.cluster_names import format_cluster_name
from rmir.pipeline.correction_log import apply_custom_names
from rmir.pipeline.near_duplicates import SIGNATURE, extract_signatures, find_duplicated_rows
from rmir.pipeline.topic_labels import (
    MAX_SAMPLED_HEADLINES,
    build_topic_label,
    get_label_story_counts,
)
from rmir.progress import Progress
from rmir.storage.assignments import AssignmentRecords
from rmir.storage.protocol import Store
from rmir.storage.records import NEAR_DUPLICATE_FLAG, Level, Summary
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_concurrently

_SUMMARY_BATCH_SIZE = 65_536  # stories whose topics are summarized in one commit
_VECTOR_PAGE_SIZE = 4096  # vectors per read
_FACET_ID_BITS = 33  # a 32-bit publisher id, and a sign bit for language ids

_PUBLICATION_RECORD = np.dtype([("source", "<u4"), ("language", "<i4"), ("near_duplicate", "?")])


def update_summaries(
    store: Store, progress: Progress, get_vectors: VectorSource | None = None
) -> None:
    """Recompute the summaries of all topics in `store` that are stale or have new members.

    The summaries of their events are recomputed too. `get_vectors` defaults to the store's.
    """
    state, updated_topics = store.get_state(), np.zeros(1, np.int64)  # 0 means no topic
    if state.described < state.arrivals:
        progress.stage("Naming", state.arrivals - state.described)
    while state.described < state.arrivals or state.stale_topics:
        end = min(state.described + _SUMMARY_BATCH_SIZE, state.arrivals)
        batch = store.get_assignments(np.arange(state.described, end))
        stale_topics = np.array(state.stale_topics, np.int64)
        topics = np.setdiff1d(np.append(batch["topic"], stale_topics), updated_topics)
        is_whole_store = state.described == 0 and end == state.arrivals
        members = read_topic_members(store, topics, batch, is_whole_store=is_whole_store)
        new_state = replace(state, described=end, stale_topics=())
        summaries = build_summaries(store, members, get_vectors or store.get_vectors)
        store.write_summaries(members, *summaries, new_state)
        progress.advance(end - state.described)
        state, updated_topics = new_state, np.append(updated_topics, topics)


def build_summaries(
    store: Store, members: AssignmentRecords, get_vectors: VectorSource
) -> tuple[list[Summary], list[Summary]]:
    """Return the event summaries and the topic summaries of `members`.

    `members` holds all stories of the topics to summarize, by ascending sequence number.
    """
    sequence_numbers = members["sequence_number"]
    events, topics = (
        build_partition(relabel_by_first_row(members[level])) for level in ("event", "topic")
    )
    topic_labels, event_labels = np.unique(topics.labels), np.unique(events.labels)
    event_labels = event_labels[np.argsort(topics.labels[event_labels], stable=True)]
    topic_prefixes = _truncate_clusters(topics, get_label_story_counts(np.diff(topics.offsets)))
    sample = _MemberSample(store, members, get_vectors, events, topics, topic_prefixes)
    # Labels need the GIL and descriptions do not.
    key_phrases, level_descriptions = run_concurrently(
        lambda: _build_topic_labels(store, sequence_numbers, sample, topic_prefixes),
        lambda: (
            sample.describe_clusters(events, event_labels, topics),
            sample.describe_clusters(topics, topic_labels, topics),
        ),
    )
    event_descriptions, topic_descriptions = level_descriptions
    medoids = np.union1d(event_descriptions.medoids, topic_descriptions.medoids)
    headlines = dict(
        zip(medoids.tolist(), store.get_headlines(sequence_numbers[medoids]), strict=True)
    )

    def summarize_level(
        level: Level, partition: Partition, labels: Array, descriptions: ClusterDescriptions
    ) -> list[Summary]:
        columns = (  # in the order of Summary's fields
            members[level][labels].tolist(),
            [format_cluster_name(headlines[medoid]) for medoid in descriptions.medoids.tolist()],
            descriptions.keywords,
            np.diff(partition.offsets)[labels].tolist(),
            _reduce_times(np.fmin, members, partition, labels),
            _reduce_times(np.fmax, members, partition, labels),
            _count_distinct_values(sample.publications["source"], partition)[labels].tolist(),
            sequence_numbers[descriptions.medoids].tolist(),
            members["topic"][labels].tolist(),
            _count_distinct_values(members["event"], partition)[labels].tolist(),
            sequence_numbers[labels].tolist(),
            _collect_facet_ids(sample.publications, partition, labels),
            *_pack_activity(members["time"], sample.publications, partition, labels),
        )
        summaries = list(map(Summary, *columns, strict=True))
        named_summaries = apply_custom_names(store, level, summaries)
        for row, summary, named in zip(labels.tolist(), summaries, named_summaries, strict=True):
            if level == "topic" and named is summary:  # A custom name also replaces the label.
                summary.label = key_phrases.get(row, "")
        return named_summaries

    return (
        summarize_level("event", events, event_labels, event_descriptions),
        summarize_level("topic", topics, topic_labels, topic_descriptions),
    )


def _build_topic_labels(
    store: Store, sequence_numbers: Array, sample: _MemberSample, prefixes: Partition
) -> dict[int, str]:
    """Return the label of each topic with members in `prefixes`, by its first member row."""
    first_rows = np.flatnonzero(np.diff(prefixes.offsets))
    if not len(first_rows):
        return {}
    keywords = sample.describe_clusters(prefixes, first_rows, prefixes).keywords
    _, offsets, rows = _sample_members(prefixes, MAX_SAMPLED_HEADLINES)
    sorted_rows = np.sort(rows)
    stored_headlines = store.get_headlines(sequence_numbers[sorted_rows])
    headlines = dict(zip(sorted_rows.tolist(), stored_headlines, strict=True))
    return {
        first_row: build_topic_label(
            topic_keywords,
            [headlines[row] for row in rows[offsets[first_row] : offsets[first_row + 1]].tolist()],
        )
        for first_row, topic_keywords in zip(first_rows.tolist(), keywords, strict=True)
    }


class _MemberSample:
    """The vectors of a bounded sample of every cluster, and the publication data of all members."""

    def __init__(
        self,
        store: Store,
        members: AssignmentRecords,
        get_vectors: VectorSource,
        *partitions: Partition,
    ) -> None:
        sequence_numbers = members["sequence_number"]
        is_sampled = np.zeros(len(sequence_numbers), bool)
        for partition in partitions:
            is_sampled[_sample_members(partition).rows] = True
        self._member_rows = np.flatnonzero(is_sampled)  # by sample row
        self._sample_rows = np.cumsum(is_sampled, dtype=np.int32) - 1  # by member row
        self._vectors = np.empty(len(self._member_rows), VECTOR)
        self.publications = np.empty(len(sequence_numbers), _PUBLICATION_RECORD)
        signatures = np.empty(len(sequence_numbers), SIGNATURE)
        for start in range(0, len(sequence_numbers), _VECTOR_PAGE_SIZE):
            page = slice(start, start + _VECTOR_PAGE_SIZE)
            vectors = get_vectors(sequence_numbers[page])
            self.publications["source"][page] = vectors["source"]
            self.publications["language"][page] = vectors["language"]
            signatures[page] = extract_signatures(vectors)
            sampled = vectors.view(PACKED_VECTOR)[is_sampled[page]]
            self._vectors.view(PACKED_VECTOR)[self._sample_rows[page][is_sampled[page]]] = sampled
        _fill_missing_languages(store, sequence_numbers, self.publications["language"])
        duplicated_rows = find_duplicated_rows(sequence_numbers, members["event"], signatures)
        self.publications["near_duplicate"] = duplicated_rows != np.arange(len(signatures))

    def describe_clusters(
        self, partition: Partition, labels: Array, parents: Partition
    ) -> ClusterDescriptions:
        """Return the keywords and medoid rows of the clusters `labels` of `partition`.

        `parents` is the partition into topics. All rows and labels are member rows.
        """
        descriptions = describe_clusters(
            self._vectors,
            self._reindex_partition(partition),
            self._sample_rows[labels],
            self._reindex_partition(parents),
        )
        return descriptions._replace(medoids=self._member_rows[descriptions.medoids])

    def _reindex_partition(self, partition: Partition) -> Partition:
        """Return the sampled members of `partition`, indexed by sample row."""
        labels, offsets, rows = _sample_members(partition)
        offsets = np.append(offsets[self._member_rows], offsets[-1])
        sample_labels = self._sample_rows[labels[self._member_rows]]
        return Partition(sample_labels, offsets, self._sample_rows[rows])


def _sample_members(partition: Partition, max_count: int | None = None) -> Partition:
    """Reduce the clusters of `partition` to at most `max_count` evenly spaced members.

    The default is MAX_SAMPLED_MEMBERS. A cluster's first member is always included.
    """
    sizes = np.diff(partition.offsets)
    return _select_members(partition, np.minimum(sizes, max_count or MAX_SAMPLED_MEMBERS), sizes)


def _truncate_clusters(partition: Partition, counts: Array) -> Partition:
    """Reduce the clusters of `partition` to their first `counts` members, indexed by label."""
    return _select_members(partition, counts, counts)


def _select_members(partition: Partition, counts: Array, spans: Array) -> Partition:
    """Keep `counts` evenly spaced members among the first `spans` of each cluster, by label."""
    offsets, labels = np.append(0, counts.cumsum()), np.repeat(np.arange(len(counts)), counts)
    ranks = (np.arange(len(labels)) - offsets[labels]) * spans[labels] // counts[labels]
    return Partition(partition.labels, offsets, partition.rows[partition.offsets[labels] + ranks])


def _reduce_times(
    reducer: np.ufunc, members: AssignmentRecords, partition: Partition, labels: Array
) -> list[float | None]:
    """Apply `reducer` to the times of `members`, per cluster in `labels`. None means undated."""
    times = np.full(len(members), np.nan)
    reducer.at(times, partition.labels, members["time"])
    return [None if math.isnan(time) else time for time in times[labels].tolist()]


def _count_distinct_values(values: Array, partition: Partition) -> Array:
    """Count the distinct nonzero 32-bit `values` per cluster of `partition`, indexed by label."""
    keys = np.unique((partition.labels.astype(np.int64) << 32 | values)[values != 0])
    return np.bincount(keys >> 32, minlength=len(values))


def _fill_missing_languages(store: Store, sequence_numbers: Array, languages: Array) -> None:
    """Replace the zeros in `languages` with facet ids detected from the stories in `store`.

    A vector of store format 1 has a language only if its story declares one.
    """
    missing_numbers = sequence_numbers[languages == 0].tolist()
    for story, assignment in store.iter_assigned_stories(missing_numbers):
        row = np.searchsorted(sequence_numbers, assignment.sequence_number)
        languages[row] = encode_language_facet(detect_language(story) or "")


def _collect_facet_ids(
    publications: Array, partition: Partition, labels: Array
) -> list[tuple[int, ...]]:
    """Return the distinct publisher and language ids in `publications`, per cluster in `labels`."""
    facet_ids = np.append(publications["source"].astype(np.int64), publications["language"])
    row_labels, bias = np.tile(partition.labels.astype(np.int64), 2), 1 << (_FACET_ID_BITS - 1)
    keys = np.unique((row_labels << _FACET_ID_BITS | facet_ids + bias)[facet_ids != 0])
    distinct_ids = tuple((keys % (1 << _FACET_ID_BITS) - bias).tolist())
    ranges = _find_label_ranges(keys >> _FACET_ID_BITS, labels)
    return [distinct_ids[start:end] for start, end in zip(*ranges, strict=True)]


def _pack_activity(
    times: Array, publications: Array, partition: Partition, labels: Array
) -> tuple[list[bytes], list[bytes]]:
    """Return the packed timestamps and publisher ids of dated members, per cluster in `labels`.

    `times` and `publications` are indexed by member row. In a packed publisher id, the bit
    NEAR_DUPLICATE_FLAG is set only for a near duplicate.
    """
    dated_rows = np.flatnonzero(~np.isnan(times))
    dated_rows = dated_rows[np.lexsort((times[dated_rows], partition.labels[dated_rows]))]
    flagged_ids = publications["source"] | NEAR_DUPLICATE_FLAG
    publisher_ids = flagged_ids - NEAR_DUPLICATE_FLAG * ~publications["near_duplicate"]
    ranges = _find_label_ranges(partition.labels[dated_rows], labels)
    packed_times = times[dated_rows].astype("<f8").tobytes()
    packed_publishers = publisher_ids[dated_rows].astype("<u4").tobytes()
    return (
        [packed_times[8 * start : 8 * end] for start, end in zip(*ranges, strict=True)],
        [packed_publishers[4 * start : 4 * end] for start, end in zip(*ranges, strict=True)],
    )


def _find_label_ranges(sorted_labels: Array, labels: Array) -> tuple[list[int], list[int]]:
    """Return the start and end indices of `labels` in `sorted_labels`."""
    starts, ends = (np.searchsorted(sorted_labels, labels + step).tolist() for step in (0, 1))
    return starts, ends
