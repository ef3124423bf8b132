"""Stored structs keep the encoded field names of format 1.

msgspec ignores unknown keys, so a renamed field would silently reset to its default. To rename
the attribute, pin its key with `msgspec.field(name=...)`. New fields are allowed.
"""

import pkgutil

import msgspec
import pytest

FORMAT_1_FIELDS = {
    "rmir.story:Story": "id time title text source url lang extra",
    "rmir.storage.records:RunStart": "arrival event topic",
    "rmir.storage.records:StoreState": (
        "arrivals refined described stale_topics next_event next_topic settings edited last_run"
    ),
    "rmir.storage.records:MetadataRecord": "kind key value",
    "rmir.storage.records:Summary": (
        "id name keywords size start end sources lead topic events first tags times voices"
    ),
    "rmir.storage.elasticsearch.checkpoint:Cursor": "stories sort_time number",
    "rmir.storage.elasticsearch.checkpoint:Blob": "name parts",
    "rmir.storage.elasticsearch.checkpoint:Writer": "token host pid",
    "rmir.storage.elasticsearch.checkpoint:Checkpoint": (
        "format created unfinished state stories dropped vacant adding settled cursors "
        "searchable term_counts journal writer"
    ),
    "rmir.storage.elasticsearch.revisions:Revision": (
        "moves merged vacated removed rewritten requeued members events topics"
    ),
    "rmir.pipeline.correction_log:Correction": "stale_topics notes moves merged next_event",
    "rmir.tracking.definition:TrackDefinition": "name start about terms examples yes no",
    "rmir.tracking.definition:Scan": "definition end scores echo",
    "rmir.watch.feeds:_Cursor": "etag modified entries",
    "rmir.watch.files:_Cursor": "inode stamp place sample",
    "rmir.watch.record_parser:ReadPosition": (
        "format offset lines encoding header separator skipping"
    ),
    "rmir.background.corpus:_Header": "version stories digest",
}


@pytest.mark.parametrize("struct_path", FORMAT_1_FIELDS)
def test_struct_keeps_encoded_field_names(struct_path):
    struct = pkgutil.resolve_name(struct_path)
    encoded_names = {field.encode_name for field in msgspec.structs.fields(struct)}
    assert encoded_names >= set(FORMAT_1_FIELDS[struct_path].split())
