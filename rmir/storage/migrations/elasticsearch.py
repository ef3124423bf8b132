"""The migration of a server store from format 1."""

from itertools import batched

from rmir.storage.elasticsearch.assignments import AssignmentIndex
from rmir.storage.elasticsearch.layout import load_template
from rmir.storage.elasticsearch.session import Session
from rmir.storage.elasticsearch.summaries import SummaryIndex, build_story_labels
from rmir.storage.records import FORMAT_VERSION

# By index kind.
_NEW_FIELDS = {
    "stories": ("event_start", "event_languages", "topic_label", "rmir"),
    "topics": ("label",),
}
_BATCH_SIZE = 5000  # stories


def migrate_store(session: Session) -> None:
    """Upgrade the store of `session`, which holds the lease, if it has format 1.

    The checkpoint commits the migration, so any step before it must be idempotent.
    """
    if session.get_checkpoint().format < FORMAT_VERSION:
        for kind, field_names in _NEW_FIELDS.items():
            properties = load_template(kind)["mappings"]["properties"]
            session.get_index(kind).add_fields({name: properties[name] for name in field_names})
        _fill_story_fields(session)
        session.commit_checkpoint(format=FORMAT_VERSION)


def _fill_story_fields(session: Session) -> None:
    """Write the new cluster fields, which the dashboards need, to the summarized stories."""
    stories, assignments = (
        session.get_index("stories"),
        AssignmentIndex(session.get_index("arrivals")),
    )
    events = SummaryIndex(session.get_index("events"), "event")
    topics = SummaryIndex(session.get_index("topics"), "topic")
    summarized = assignments.get_assignments(range(session.get_checkpoint().state.described))
    for batch in batched(summarized, _BATCH_SIZE, strict=False):
        events_by_id = events.map_summaries(assignment.event or 0 for _, assignment in batch)
        topics_by_id = topics.map_summaries(assignment.topic or 0 for _, assignment in batch)
        stories.update_documents(
            (document_id, build_story_labels(assignment, events_by_id, topics_by_id))
            for document_id, assignment in batch
        )
    stories.refresh()
