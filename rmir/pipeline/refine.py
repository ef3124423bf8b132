"""The retrospective pass over a store.

Unrefined stories are read in blocks that fit in memory. Every block is reclustered together with
the refined stories near it, and committed atomically.
"""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from rmir.detection.candidates import MAX_CANDIDATES
from rmir.detection.decision_trace import get_best_scores
from rmir.detection.detector import Detector
from rmir.detection.id_assignment import assign_cluster_ids
from rmir.detection.retrospective import Constraints, recluster_block
from rmir.index.knn_graph import build_undirected_graph
from rmir.index.records import PACKED_VECTOR, VECTOR, WINDOW_SIZE
from rmir.pipeline.blocks import VectorSource, read_next_block, read_topic_members
from rmir.pipeline.correction_log import StoredConstraints
from rmir.pipeline.languages import create_language_merger
from rmir.progress import Progress
from rmir.storage.assignments import AssignmentRecords
from rmir.storage.protocol import Store
from rmir.storage.records import StoreState
from rmir.utils.numeric import Array


@dataclass
class RefinementCounts:
    merged_events: int = 0
    merged_topics: int = 0
    moved_stories: int = 0


def refine_clusters(
    store: Store, detector: Detector, progress: Progress, get_vectors: VectorSource
) -> RefinementCounts:
    """Recluster the unrefined stories of `store` with the merge classifiers of `detector`."""
    counts, state = RefinementCounts(), store.get_state()
    if state.refined < state.arrivals:
        progress.stage("Refining", state.arrivals - state.refined)
    while state.refined < state.arrivals:
        block, end = read_next_block(store, state, get_vectors)
        is_unrefined = block["sequence_number"] >= state.refined
        if is_unrefined.any():
            constraints = StoredConstraints(store)
            labels = _recluster_in_time_order(
                store, block, get_vectors, is_unrefined, detector, constraints
            )
            _commit_block(store, state, block, labels, end, counts, constraints)
        else:
            store.reassign_stories(block[:0], {}, replace(state, refined=end))
        progress.advance(end - state.refined)
        state = store.get_state()
    return counts


def _recluster_in_time_order(
    store: Store,
    block: AssignmentRecords,
    get_vectors: VectorSource,
    is_unrefined: Array,
    detector: Detector,
    constraints: StoredConstraints,
) -> tuple[Array, Array]:
    """Return new event and topic labels for the rows of `block`, subject to `constraints`.

    `is_unrefined` is a mask over `block`. The neighbor search covers nearby rows only, so rows are
    sorted by time first. An undated story sorts by the latest timestamp before it.
    """
    is_undated = np.isnan(block["time"])
    latest_times = np.maximum.accumulate(np.where(is_undated, -np.inf, block["time"]))
    order = np.argsort(np.where(is_undated, latest_times, block["time"]), stable=True)
    vectors, sorted_block = get_vectors(block["sequence_number"]), block[order]
    if (order != np.arange(len(order))).any():
        vectors = vectors.view(PACKED_VECTOR)[order].view(VECTOR)
    block_constraints = Constraints(
        constraints.get_pinned_mask(sorted_block),
        constraints.cannot_link["event"],
        constraints.cannot_link["topic"],
    )
    event_labels, topic_labels = recluster_block(
        vectors,
        build_undirected_graph(vectors),
        sorted_block["event"],
        sorted_block["topic"],
        get_best_scores(vectors, MAX_CANDIDATES),
        is_unrefined[order],
        detector.merge_classifiers,
        constraints=block_constraints,
        merger=create_language_merger(store, detector, vectors),
    )
    inverse_order = np.argsort(order)
    return event_labels[inverse_order], topic_labels[inverse_order]


def _commit_block(
    store: Store,
    state: StoreState,
    block: AssignmentRecords,
    labels: tuple[Array, Array],
    end: int,
    counts: RefinementCounts,
    constraints: StoredConstraints,
) -> None:
    """Map the event and topic `labels` of `block` to stable ids, and write the changed rows.

    Cluster members outside the block follow their cluster id. Advances checkpoint `state` to the
    sequence number `end`, and adds the merges and moves to `counts`.
    """
    event_labels, topic_labels = labels
    block_numbers = block["sequence_number"]
    is_revised = np.isin(block["topic"], block["topic"][block_numbers >= state.refined])
    is_affected = np.isin(topic_labels, topic_labels[is_revised])
    is_whole_store = state.refined <= WINDOW_SIZE and end == state.arrivals
    topic_ids = np.unique(block["topic"][is_affected])
    old = read_topic_members(store, topic_ids, block, is_whole_store=is_whole_store)
    rows = np.searchsorted(block_numbers, old["sequence_number"]).clip(max=len(block) - 1)
    in_block = block_numbers[rows] == old["sequence_number"]
    is_stable = (old["sequence_number"] < state.refined) | constraints.get_pinned_mask(old)
    events = assign_cluster_ids(
        old["event"],
        np.where(in_block, event_labels[rows], -1),
        is_stable,
        state.next_event,
        constraints.get_protected_ids("event"),
    )
    topics = assign_cluster_ids(
        old["topic"],
        np.where(in_block, topic_labels[rows], -1),
        is_stable,
        state.next_topic,
        constraints.get_protected_ids("topic"),
    )
    new = old.copy()
    new["event"] = events.ids
    new["topic"] = _propagate_event_topics(events.ids, topics.ids, in_block)

    is_changed = (new["event"] != old["event"]) | (new["topic"] != old["topic"])
    is_summarized = old["sequence_number"] < state.described
    stale_topics = np.intersect1d(
        np.union1d(old["topic"][is_changed], new["topic"][is_changed]),
        np.union1d(old["topic"][is_summarized], new["topic"][is_summarized]),
    )
    new_state = replace(
        state,
        refined=end,
        next_event=events.next_id,
        next_topic=topics.next_id,
        stale_topics=tuple(sorted({*state.stale_topics, *stale_topics.tolist()})),
    )
    store.reassign_stories(
        new[is_changed], {"event": events.merged, "topic": topics.merged}, new_state
    )

    counts.merged_events += len(events.merged)
    counts.merged_topics += len(topics.merged)
    canonical_events = [events.merged.get(event, event) for event in old["event"].tolist()]
    counts.moved_stories += int((new["event"] != canonical_events).sum())


def _propagate_event_topics(events: Array, topics: Array, in_block: Array) -> Array:
    """Return topic ids such that all members of an event have the same topic.

    `events`, `topics` and the mask `in_block` are parallel arrays. An event takes the topic of its
    first member in the block, or of its first member if it has none there.
    """
    order = np.argsort(~in_block, stable=True)
    event_ids, first_indices = np.unique(events[order], return_index=True)
    propagated: Array = topics[order[first_indices]][np.searchsorted(event_ids, events)]
    return propagated
