"""Propagates story edits and removals to vectors and summaries, without reassigning stories."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from rmir.index.vectorizer import Vectorizer
from rmir.pipeline.correction_log import replay_correction_journal
from rmir.pipeline.summarize import build_summaries, update_summaries
from rmir.progress import Progress
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, Level
from rmir.utils.jit import report_compilation

_EDIT_BATCH_SIZE = 4000
# Vector fields that depend on the story's position in the stream, which an edit does not change.
_IMMUTABLE_FIELDS = (
    "sequence_number",
    "lookback",
    "window_extension",
    "new_term_rate",
    "neighbor_offsets",
    "cosines",
    "decision",
)


def revectorize_edited_stories(store: Store) -> None:
    """Recompute the vectors of the edited stories in `store`, and mark their topics as stale.

    Every operation that changes assignments calls this first, so it also replays the journal of
    an interrupted correction.
    """
    replay_correction_journal(store)
    state = store.get_state()
    while state.edited:
        batch = list(store.iter_assigned_stories(state.edited[:_EDIT_BATCH_SIZE]))
        stories = [story for story, _ in batch]
        sequence_numbers = [assignment.sequence_number for _, assignment in batch]
        old_vectors = store.get_vectors(np.array(sequence_numbers, np.int64))
        # The stored term counts already include these stories, so the new counts are discarded.
        new_vectors = Vectorizer(store.get_term_counts()).vectorize_stories(stories)
        for name in _IMMUTABLE_FIELDS:
            new_vectors[name] = old_vectors[name]
        # A cluster member must have terms, so a story edited to have none keeps its term hashes.
        for name in ("time", "source", "language"):
            old_vectors[name] = new_vectors[name]
        old_vectors["surface_forms"] = 0
        is_empty = new_vectors["size"] == 0
        new_vectors[is_empty] = old_vectors[is_empty]
        edited_topics = {assignment.topic for _, assignment in batch if assignment.topic}
        state = replace(
            state,
            edited=state.edited[_EDIT_BATCH_SIZE:],
            stale_topics=tuple(sorted({*state.stale_topics, *edited_topics})),
        )
        store.update_vectors(stories, new_vectors, state)


def sync_summaries(store: Store, progress: Progress) -> None:
    """Apply edits to the vectors in `store`, then recompute its stale summaries."""
    with report_compilation(progress):
        revectorize_edited_stories(store)
        update_summaries(store, progress)


def remove_stories(
    store: Store, ids: Sequence[str], progress: Progress
) -> Mapping[Level, list[int]]:
    """Remove the stories with these `ids`. Returns, by level, the clusters that became empty."""
    sync_summaries(store, progress)
    progress.stage("Removing")
    sequence_numbers = np.array(
        sorted(number for number in store.get_sequence_numbers(ids) if number is not None), np.int64
    )
    removed = store.get_assignments(sequence_numbers)
    removed = removed[removed["event"] != 0]
    members = store.get_members("topic", np.unique(removed["topic"]))
    remaining = members[~np.isin(members["sequence_number"], sequence_numbers)]
    empty_ids = {level: np.setdiff1d(removed[level], remaining[level]).tolist() for level in LEVELS}
    # Written atomically with the removal, so that a crash leaves no removed headline as a name.
    with report_compilation(progress):
        event_summaries, topic_summaries = build_summaries(store, remaining, store.get_vectors)
    store.remove_stories(ids, empty_ids, remaining, event_summaries, topic_summaries)
    return empty_ids
