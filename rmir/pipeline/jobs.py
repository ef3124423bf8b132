"""Entry points of `Archive.index` and `Archive.detect`: open inputs, run, write the output."""

from dataclasses import replace

from rmir.pipeline.ingest import detect_events, index_stories
from rmir.pipeline.inputs import OpenedInputs, Sources, open_inputs
from rmir.readers.options import Reading
from rmir.readers.reader import Reader
from rmir.readers.search_index import SearchIndex
from rmir.results import Indexing
from rmir.settings import SettingsSource, merge_settings
from rmir.storage.context import ArchiveContext
from rmir.storage.row_results import Detection
from rmir.storage.rows import STORY_COLUMNS
from rmir.transport.credentials import ServerUrl
from rmir.writers.output import PathName, write_rows
lazy from rmir.pipeline.index_input import IndexInput, include_unchanged_stories
lazy from rmir.storage.elasticsearch.layout import INDEX_KINDS


def run_indexing(context: ArchiveContext, stories: Sources, reading: Reading | None) -> Indexing:
    """Read `stories` with the options `reading`, and store them as pending."""
    reader = Reader(reading, context.progress)
    inputs = _open_inputs(context, stories, reader)
    indexing = index_stories(context.store, inputs.stories, context.progress)
    return replace(
        indexing,
        known=indexing.known + len(inputs.unchanged_ids),
        rejected=reader.rejects.row_count,
        undated=reader.undated_count,
    )


def run_detection(
    context: ArchiveContext,
    stories: Sources | None,
    *,
    online: bool,
    settings: SettingsSource,
    background: PathName | None,
    out: PathName | None,
    reading: Reading | None,
) -> Detection:
    """Store `stories` and assign every pending story. See `Archive.detect` for the parameters."""
    reader = Reader(reading, context.progress)
    inputs = None if stories is None else _open_inputs(context, stories, reader)
    context.validate_output(out, inputs.paths if inputs else ())
    detection = detect_events(
        context.store,
        inputs.stories if inputs else None,
        online=online,
        settings=merge_settings(settings, {"background": background}),
        progress=context.progress,
        reopen=context.reopen_store,
    )
    if inputs and inputs.unchanged_ids:
        detection = include_unchanged_stories(detection, inputs.unchanged_ids, context.reopen_store)
    if out is not None:
        write_rows(detection, out, STORY_COLUMNS)
    return replace(detection, rejected=reader.rejects.row_count, undated=reader.undated_count)


def _open_inputs(context: ArchiveContext, stories: Sources, reader: Reader) -> OpenedInputs:
    def connect_index(source: SearchIndex) -> IndexInput:
        url = context.resolve_server_url(source.url)
        same_server = isinstance(context.location, ServerUrl) and url.is_same_origin(
            context.location
        )
        store_indices = [f"{context.prefix}-{kind}" for kind in INDEX_KINDS] if same_server else []
        return IndexInput(source, url, context.store, store_indices, context.progress, reader)

    return open_inputs(stories, reader, connect_index)
