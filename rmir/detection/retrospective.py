"""The retrospective pass: agglomerative clustering of one block, into events and then topics."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from rmir.detection.agglomerative import AgglomerativeClusterer, MergeFilter, RoundObserver
from rmir.detection.classifier import Classifier
from rmir.detection.constraints import CannotLinkConstraints
from rmir.detection.languages import Clustering, LanguageMerger
from rmir.detection.partition import relabel_by_first_row
from rmir.index.knn_graph import SECONDS_PER_DAY, KnnGraph
from rmir.index.records import Vectors
from rmir.utils.numeric import Array
from rmir.utils.union_find import label_components

# A cluster that gains a story is reclustered from its members of this many preceding days.
_EVENT_REVISION_DAYS, _TOPIC_REVISION_DAYS = 7, 30
# A story that joined its event above these log odds stays with a neighbor above this cosine.
_CONFIDENT_LOG_ODDS, _CONFIDENT_COSINE = 1.0, 0.5


class Constraints(NamedTuple):
    """The user's corrections that apply to a block."""

    pinned: Array  # (row_count,) true if the row stays in its cluster even when unrefined
    events: CannotLinkConstraints
    topics: CannotLinkConstraints


def recluster_block(
    vectors: Vectors,
    graph: KnnGraph,
    event_ids: Array,
    topic_ids: Array,
    online_log_odds: Array,
    is_unrefined: Array,
    classifiers: tuple[Classifier, Classifier],
    observers: Mapping[str, RoundObserver] = {},
    constraints: Constraints | None = None,
    merger: LanguageMerger | None = None,
) -> tuple[Array, Array]:
    """Return new event labels and topic labels, each of shape (row_count,).

    Unrefined stories start as singletons. So do the recent members of the events that they joined,
    and the recent events of the topics that they joined start as topics of their own. Adding
    stories a day at a time therefore gives nearly the clusters of a single run. Only the single
    pass's confident joins are kept. All other clusters, and any topic with a correction in it, may
    merge but never split.

    Args:
        vectors: (row_count,) VECTOR records, each with at least one term.
        graph: The undirected k-NN graph over `vectors`.
        event_ids: (row_count,) current event ids.
        topic_ids: (row_count,) current topic ids.
        online_log_odds: (row_count,) of each story's best event in the single pass.
        is_unrefined: (row_count,) true for the stories to recluster.
        classifiers: The merge classifiers for events and for topics.
        observers: Callbacks for each round, under the keys "event" and "topic".
        constraints: The user's corrections, if any.
        merger: Merges clusters across languages. None means one language.
    """
    pinned, event_constraints, topic_constraints = constraints or Constraints(
        np.zeros_like(is_unrefined), CannotLinkConstraints(), CannotLinkConstraints()
    )
    is_corrected = (
        pinned
        | np.isin(event_ids, event_constraints.get_constrained_ids())
        | np.isin(topic_ids, topic_constraints.get_constrained_ids())
    )
    is_event_fixed, is_topic_fixed = _mark_fixed_rows(
        vectors["time"], event_ids, topic_ids, is_unrefined, is_unrefined & ~pinned, is_corrected
    )
    clusterer = AgglomerativeClusterer(vectors, graph)
    # A bilingual cluster takes part as two clusters, whose must-links are restored afterwards.
    languages = merger.is_chinese if merger else 0

    def link_events(labels: Array) -> Array:
        return _apply_must_links(labels, event_ids, is_event_fixed)

    def link_topics(labels: Array) -> Array:
        return _apply_must_links(link_events(labels), topic_ids, is_topic_fixed)

    def filter_topic_merges(labels: Array, query_labels: Array, targets: Array) -> Array:
        if not topic_constraints.get_constrained_ids():
            return query_labels
        fixed_ids = topic_ids * is_topic_fixed
        return topic_constraints.filter_merges(
            fixed_ids, link_topics(labels), query_labels, targets
        )

    def filter_event_merges(labels: Array, query_labels: Array, targets: Array) -> Array:
        # Merging two events also merges their topics, so the topic constraints apply too.
        query_labels = filter_topic_merges(labels, query_labels, targets)
        if not event_constraints.get_constrained_ids():
            return query_labels
        fixed_ids = event_ids * is_event_fixed
        return event_constraints.filter_merges(
            fixed_ids, link_events(labels), query_labels, targets
        )

    monolingual_ids = 2 * event_ids + languages
    is_confident = ~is_event_fixed & (online_log_odds > _CONFIDENT_LOG_ODDS)
    initial_labels = _link_confident_rows(vectors, graph, monolingual_ids, is_confident)
    event_labels = clusterer.merge_clusters(
        _apply_must_links(initial_labels, monolingual_ids, is_event_fixed),
        is_unrefined | ~is_event_fixed,
        classifiers[0],
        observers.get("event"),
        constraints and filter_event_merges,
    )
    is_active = is_unrefined | ~is_topic_fixed
    topic_labels = clusterer.merge_clusters(
        _apply_must_links(event_labels, 2 * topic_ids + languages, is_topic_fixed),
        is_active,
        classifiers[1],
        observers.get("topic"),
        constraints and filter_topic_merges,
    )
    if not merger:
        return event_labels, topic_labels
    guards = (
        partial(_allows_merge, filter_event_merges),
        partial(_allows_merge, filter_topic_merges),
    )
    return merger.merge_clusters(
        Clustering(
            link_events(event_labels), link_topics(topic_labels), is_active, is_topic_fixed, guards
        )
    )


def _allows_merge(merge_filter: MergeFilter, labels: Array, first: int, second: int) -> bool:
    """Return whether `merge_filter` lets the clusters `first` and `second` of `labels` merge."""
    return len(merge_filter(labels, np.array([first]), np.broadcast_to(second, labels.shape))) > 0


def _link_confident_rows(
    vectors: Vectors, graph: KnnGraph, event_ids: Array, is_confident: Array
) -> Array:
    """Return labels that join each `is_confident` row to its best earlier neighbor in its event."""
    edges = np.flatnonzero(graph.cosines[: graph.offsets[-1]] > _CONFIDENT_COSINE)
    edges = edges[np.argsort(graph.cosines[edges], stable=True)]
    rows, targets = np.searchsorted(graph.offsets, edges, "right") - 1, graph.targets[edges]
    numbers, own_rows = vectors["sequence_number"].copy(), np.arange(len(vectors), dtype=np.int32)
    is_link = is_confident[rows] & (event_ids[rows] == event_ids[targets])
    is_link &= numbers[targets] < numbers[rows]
    parents = own_rows.copy()
    parents[rows[is_link]] = targets[is_link]  # the last assignment to a row wins
    return label_components(len(vectors), own_rows, parents)


def _mark_fixed_rows(
    times: Array,
    event_ids: Array,
    topic_ids: Array,
    is_unrefined: Array,
    is_free: Array,
    is_corrected: Array,
) -> tuple[Array, Array]:
    """Return masks of the rows that must stay in their event, and in their topic.

    `is_free` rows never must, and the other rows of a topic with an `is_corrected` row always do.
    """
    is_revisable = ~np.isin(topic_ids, topic_ids[is_corrected])
    is_event_fixed, is_topic_fixed = (
        ~(is_free | is_revisable & _mark_recent_members(ids, times, is_unrefined, days))
        for ids, days in ((event_ids, _EVENT_REVISION_DAYS), (topic_ids, _TOPIC_REVISION_DAYS))
    )
    return is_event_fixed, is_topic_fixed


def _mark_recent_members(cluster_ids: Array, times: Array, is_new: Array, days: float) -> Array:
    """Return a mask of the rows at most `days` before the earliest `is_new` row of their cluster.

    `cluster_ids`, `times` (Unix seconds) and `is_new` have one item per row. A row counts as recent
    if it or that new row is undated. A cluster without new rows has no recent ones.
    """
    indices = np.unique(cluster_ids, return_inverse=True)[1]
    earliest = np.full(len(indices), np.inf)
    np.minimum.at(earliest, indices[is_new], np.where(np.isnan(times), -np.inf, times)[is_new])
    cutoffs = earliest[indices] - days * SECONDS_PER_DAY
    is_recent: Array = (cutoffs < np.inf) & ~(times < cutoffs)
    return is_recent


def _apply_must_links(labels: Array, cluster_ids: Array, is_fixed: Array) -> Array:
    """Merge the clusters in `labels` whose `is_fixed` rows have equal `cluster_ids`."""
    rows = np.flatnonzero(is_fixed)
    sources, targets = labels[rows], labels[rows[relabel_by_first_row(cluster_ids[rows])]]
    merged_labels: Array = label_components(len(labels), sources, targets)[labels]
    return merged_labels
