"""Loads a snapshot into a new SQLite store."""

from itertools import batched

from rmir.storage.records import LEVELS
from rmir.storage.snapshot import Snapshot
from rmir.storage.sqlite import assignments, clusters, metadata, stories
from rmir.storage.sqlite.database import Database, to_json

_BATCH_SIZE = 2000


def load_snapshot(db: Database, snapshot: Snapshot) -> None:
    """Insert all of `snapshot` into the empty `db`, within the caller's transaction."""
    for page in snapshot.pages:
        # An assigned story's sequence number doubles as its key in the stories table.
        numbered_stories = list(
            zip(page.assignments["sequence_number"].tolist(), page.stories, strict=True)
        )
        stories.insert_stories(db, [(number, story) for number, story in numbered_stories if story])
        story_numbers = [number if story else None for number, story in numbered_stories]
        assignments.append_batch(
            db, story_numbers, page.vectors, page.assignments, page.online_scores
        )
    for pending_stories in batched(snapshot.pending, _BATCH_SIZE, strict=False):
        stories.enqueue_stories(db, pending_stories)
    for level in LEVELS:
        for merges in batched(snapshot.merged_ids[level], _BATCH_SIZE, strict=False):
            clusters.record_merges(db, level, dict(merges))
        for summaries in batched(snapshot.summaries[level], _BATCH_SIZE, strict=False):
            clusters.write_summaries(db, level, summaries)
    metadata.put_records(db, snapshot.metadata)
    db.execute("UPDATE term_counts SET counts = ?", snapshot.term_counts)
    db.execute("UPDATE checkpoint SET state = ?", to_json(snapshot.state))
