"""In-place document updates for reassignments, edits and removals.

An update takes many requests, so it is first written to a journal that the next writer can replay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
lazy import numpy as np

from rmir.storage.elasticsearch.assignments import AssignmentIndex
from rmir.storage.elasticsearch.checkpoint import Blob
from rmir.storage.elasticsearch.metadata import StateIndex
from rmir.storage.elasticsearch.session import Session
from rmir.storage.elasticsearch.stories import StoryIndex, to_document_id
from rmir.storage.elasticsearch.summaries import SummaryIndex, build_story_labels
from rmir.storage.elasticsearch.terms import TermIndex
from rmir.storage.records import Level, PendingStory, StoreState, Summary
from rmir.story import Story
lazy from rmir.storage.assignments import ASSIGNMENT_RECORD, AssignmentRecords, create_tombstones


class Revision(msgspec.Struct):
    """A journal entry. Applying it is idempotent."""

    moves: list[tuple[int, int, int]] = []  # sequence number, event, topic
    merged: dict[Level, dict[int, int]] = {}  # merged id to canonical id
    tombstoned: list[int] = msgspec.field(default_factory=list, name="vacated")  # sequence numbers
    removed: list[str] = []  # story ids
    rewritten: list[Story] = []
    requeued: list[PendingStory] = []  # these get the checkpoint's highest story numbers
    members: bytes = b""  # ASSIGNMENT_RECORD rows of the clusters summarized below
    events: list[Summary] = []
    topics: list[Summary] = []


@dataclass
class RevisionWriter:
    _session: Session
    _state_index: StateIndex
    _stories: StoryIndex
    _assignments: AssignmentIndex
    _terms: TermIndex
    _summaries: Mapping[Level, SummaryIndex]

    def commit_revision(self, revision: Revision, **changes: object) -> None:
        """Commit the journal of `revision` with the checkpoint `changes`, then apply it."""
        journal = self._state_index.write_blob("journal", msgspec.msgpack.encode(revision))
        self._session.commit_checkpoint(journal=journal, **changes)
        self._apply_revision(revision)

    def replay_journal(self, journal: Blob) -> None:
        self._apply_revision(
            msgspec.msgpack.decode(self._state_index.read_blob(journal), type=Revision)
        )

    def write_summaries(
        self,
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
        state: StoreState,
    ) -> None:
        """Write `events` and `topics`, relabel the stories in `members`, and commit `state`."""
        events_by_id = self._summaries["event"].map_summaries(members["event"].tolist(), events)
        topics_by_id = self._summaries["topic"].map_summaries(members["topic"].tolist(), topics)
        self._stories.label_stories(
            (document_id, build_story_labels(assignment, events_by_id, topics_by_id))
            for document_id, assignment in self._assignments.get_assignments(
                members["sequence_number"].tolist()
            )
        )
        # A shard refreshes on one thread, which leaves the others free for the summaries.
        with self._stories.index.run_in_background(self._stories.index.refresh):
            self._summaries["event"].put_summaries(events, topics_by_id)
            self._summaries["topic"].put_summaries(topics, topics_by_id)
            self._session.refresh_indices(("events", "topics"))
        self._session.commit_checkpoint(state=state)

    def _apply_revision(self, revision: Revision) -> None:
        checkpoint = self._session.get_checkpoint()
        if revision.tombstoned:  # first, so that no assignment references a deleted story
            vectors, records, online_scores = create_tombstones(revision.tombstoned)
            self._assignments.put_assignments(
                [None] * len(vectors), vectors, records, online_scores
            )
            self._terms.replace_vectors(vectors, checkpoint.state.window_start)
        if revision.removed or revision.rewritten or revision.requeued:
            self._stories.index.delete_documents(map(to_document_id, revision.removed))
            self._stories.update_stories(revision.rewritten)
            self._stories.put_pending(
                revision.requeued, checkpoint.story_count - len(revision.requeued)
            )
            self._stories.index.refresh()
        self._assignments.update_assignments(revision.moves)
        for level, canonical_ids in revision.merged.items():
            self._state_index.put_merged_ids(level, canonical_ids)
            self._summaries[level].delete_summaries(canonical_ids)
        if revision.members:
            members = np.frombuffer(revision.members, ASSIGNMENT_RECORD)
            self.write_summaries(members, revision.events, revision.topics, checkpoint.state)
        self._session.commit_checkpoint(journal=None)
