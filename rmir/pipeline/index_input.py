"""Reads stories from an external search index, fetching only new and changed documents."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from rmir.errors import InputError, MissingStoreError, StoreError, UsageError
from rmir.progress import Progress
from rmir.readers.reader import Reader
from rmir.readers.rows import BadRowError
from rmir.readers.search_index import FieldMap, Json, SearchIndex
from rmir.results import Row
from rmir.storage.protocol import Store
from rmir.storage.row_results import Detection
from rmir.storage.rows import find_sequence_numbers, iter_assignment_rows
from rmir.story import Story
from rmir.transport.connection import Connection
from rmir.transport.credentials import ServerUrl
from rmir.transport.external_index import DocumentLocation, ExternalIndex
from rmir.transport.index_client import build_filter_query

_PENDING_BATCH_SIZE = 5000


class StoryFingerprint(NamedTuple):
    """A story's id and a hash of its fields other than text; None if they cannot identify it."""

    id: str
    digest: int | None


class IndexInput:
    """An incremental reader of one external index.

    After `read_stories`, `unchanged_ids` lists the matching documents that were already stored.

    Args:
        source: The query and field mapping.
        url: The URL of the index, with its credentials.
        store: The store to compare the documents with.
        store_indices: Names of the store's own indices, which the query excludes.
        progress: Receives stage updates and log messages.
        reader: Supplies the reading options, and handles rejected documents.
    """

    def __init__(
        self,
        source: SearchIndex,
        url: ServerUrl,
        store: Store,
        store_indices: list[str],
        progress: Progress,
        reader: Reader,
    ) -> None:
        name = url.get_last_segment()
        if not name or (name.startswith("_") and name != "_all"):
            raise UsageError(
                f"{url} names no index to read. Use https://HOST:PORT/INDEX, "
                "or pass the server URL as --store to store stories there."
            )
        self._source = source
        self._reader = reader
        self._store = store
        self._progress = progress
        self._description = f"The index at {url}"
        self._connection = Connection(url.get_parent())
        # A pattern such as * must not match the store's own indices.
        exclusion = {"bool": {"must_not": {"terms": {"_index": store_indices}}}}
        query = (
            build_filter_query(source.to_query_dsl(), exclusion)
            if store_indices
            else source.to_query_dsl()
        )
        self._index = ExternalIndex(self._connection, quote(unquote(name), safe="*,:"), query)
        self.unchanged_ids: list[str] = []

    def read_stories(self) -> Iterator[Story]:
        """List the index and compare it with the store eagerly; fetch the stories lazily."""
        self._progress.stage("Listing the index")
        with self._use_connection():
            options = self._reader.options
            options = replace(options, fields={**options.fields, **self._source.fields})
            field_types = self._index.get_field_types()
            field_map = FieldMap(options, field_types, self._description)
            metadata_paths = [
                path for name, path in field_map.paths.items() if path and name != "text"
            ]
            fetch_options = {"_source": metadata_paths or False} | _build_date_request(field_map)
            documents = self._index.list_documents(
                fetch_options, lambda hit: _fingerprint_hit(field_map, hit)
            )
        if not documents:
            self._progress.note(f"{self._description} has no document that matches the query.")
        ids = (fingerprint.id for _, fingerprint in documents)
        stored_fingerprints = (
            set() if self._source.reread else _get_stored_fingerprints(self._store, ids)
        )
        self.unchanged_ids = [
            fingerprint.id for _, fingerprint in documents if fingerprint in stored_fingerprints
        ]
        return self._fetch_stories(
            [
                location
                for location, fingerprint in documents
                if fingerprint not in stored_fingerprints
            ],
            FieldMap(options, field_types, self._description),
        )

    def _fetch_stories(
        self, locations: list[DocumentLocation], field_map: FieldMap
    ) -> Iterator[Story]:
        with self._use_connection():
            pages = self._index.fetch_documents(locations, _build_date_request(field_map))
            for page_index, hits in enumerate(pages):
                if hits and page_index == 0 and not self.unchanged_ids:
                    field_map.validate_mapping([hit.get("_source", {}) for hit in hits])
                for hit in hits:
                    try:
                        yield field_map.convert_hit(hit)
                    except BadRowError as error:
                        message = f"{error} To read another field, pass --field NAME=FIELD."
                        row_label = f"{self._description}, document"
                        self._reader.reject_row(row_label, repr(hit["_id"]), BadRowError(message))
        self._reader.finish_source(self._description, field_map.converter)
        self._reader.log_summary()

    @contextmanager
    def _use_connection(self) -> Iterator[None]:
        try:
            with closing(self._connection):
                yield
        except StoreError as error:
            raise InputError(str(error)) from None


def include_unchanged_stories(
    detection: Detection, ids: list[str], reopen: Callable[[], Store]
) -> Detection:
    """Extend `detection` with the stored stories `ids`, as if they had been in its input.

    `reopen` opens the store when the rows are read.
    """

    def read_rows() -> Iterator[Row]:
        input_ids = [*ids, *(row["id"] for row in detection)]
        with closing(reopen()) as store:
            yield from iter_assignment_rows(store, find_sequence_numbers(store, input_ids))

    return replace(detection, _read_rows=read_rows, known=detection.known + len(ids))


def _build_date_request(field_map: FieldMap) -> Json:
    date_field = {"field": field_map.date_field, "format": "strict_date_optional_time_nanos"}
    return {"fields": [date_field]} if field_map.date_field else {}


def _fingerprint_hit(field_map: FieldMap, hit: Json) -> StoryFingerprint:
    try:
        return _fingerprint_story(field_map.convert_hit(hit))
    except BadRowError:  # reported when the document is fetched
        return StoryFingerprint(hit["_id"], None)


def _fingerprint_story(story: Story) -> StoryFingerprint:
    if story.time is None and not story.title and not story.url:
        return StoryFingerprint(story.id, None)
    return StoryFingerprint(
        story.id, hash((story.time, story.title, story.source, story.url, story.lang))
    )


def _get_stored_fingerprints(store: Store, story_ids: Iterable[str]) -> set[StoryFingerprint]:
    """Fingerprint the pending stories of `store` and its assigned stories with `story_ids`.

    Ids alone are insufficient, because different indices reuse them.
    """
    fingerprints: set[StoryFingerprint] = set()
    with suppress(MissingStoreError):
        if store.get_totals().waiting:
            fingerprints.update(
                _fingerprint_story(story)
                for batch in store.iter_pending_batches(_PENDING_BATCH_SIZE)
                for story in batch
            )
        assigned_stories = store.iter_assigned_stories(
            find_sequence_numbers(store, story_ids), text=False
        )
        fingerprints.update(_fingerprint_story(story) for story, _ in assigned_stories)
    return {fingerprint for fingerprint in fingerprints if fingerprint.digest is not None}
