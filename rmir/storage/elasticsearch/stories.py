"""The stories index: story documents and the queue of pending stories.

The server analyzes a document again on every write. So a story that is about to be assigned is
first staged, with its content in an unindexed field, and is indexed once, with its cluster fields.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

import msgspec
from msgspec.structs import replace

from rmir.analysis.language import detect_language
from rmir.errors import StoreError
from rmir.storage.elasticsearch.checkpoint import Checkpoint, Cursor
from rmir.storage.elasticsearch.layout import format_date, to_sort_key
from rmir.storage.records import PendingStory
from rmir.storage.upsert import UpsertPlanner
from rmir.story import STORY_FIELDS, InputStory, Story
from rmir.transport.connection import Json
from rmir.transport.index_client import (
    MAX_BULK_BYTES,
    MAX_IN_FLIGHT,
    IndexClient,
    build_filter_query,
    build_range_query,
)

# The top-level "time" is a formatted date for Kibana; the exact value is in "rmir.time".
_VERBATIM_FIELDS = tuple(name for name in STORY_FIELDS if name != "time")
NUMBER_FIELD = "rmir.number"
SORT_TIME_FIELD = "rmir.sort_time"
_MAX_QUEUE_LENGTH = 250_000  # entries in memory; a longer queue is read with a search

type QueueEntry = tuple[float, int, str]  # sort time, story number, document id


def to_document_id(story_id: str) -> str:
    """Hash `story_id` to a document id, which the server limits to 512 bytes."""
    return hashlib.blake2b(story_id.encode(errors="surrogatepass"), digest_size=18).hexdigest()


class StoryIndex:
    def __init__(self, index: IndexClient) -> None:
        self.index = index
        self._queue: list[QueueEntry] = []  # the stories of the last committed add
        self._has_unrefreshed_stories = False

    def add_stories(
        self,
        stories: Iterable[PendingStory],
        first_number: int,
        planner: UpsertPlanner,
        *,
        stage: bool,
    ) -> list[QueueEntry]:
        """Write the `stories` that `planner` classifies as new, numbered from `first_number`.

        With `stage`, they are staged. Returns the entries for `cache_queue`.
        """
        queue: list[QueueEntry] = []

        def iter_documents(batch: list[PendingStory]) -> Iterator[tuple[str, Json]]:
            start = first_number + planner.new_count
            new_stories = planner.select_new_stories(
                batch, partial(self._find_stories, story_count=start)
            )
            for number, (sort_time, story) in enumerate(new_stories, start):
                document_id = to_document_id(story.id)
                if len(queue) < _MAX_QUEUE_LENGTH:
                    queue.append((sort_time, number, document_id))
                document = _to_document(story, sort_time, number)
                yield document_id, _stage_document(document) if stage else document

        with _spool_stories(stories) as batches:
            for batch in batches:
                self.index.put_documents(iter_documents(batch), cache=stage)
        if stage:
            self._has_unrefreshed_stories = True
        else:
            self.index.refresh()
        return queue

    def cache_queue(self, entries: list[QueueEntry]) -> None:
        """Let `iter_pending` skip its search while the committed `entries` are the whole queue."""
        self._queue = entries

    def put_pending(self, stories: Iterable[PendingStory], first_number: int) -> None:
        self.index.put_documents(
            (to_document_id(story.id), _to_document(story, sort_time, number))
            for number, (sort_time, story) in enumerate(stories, first_number)
        )

    def label_stories(self, labels: Iterable[tuple[str, Json]], *, refresh: bool = False) -> None:
        """Write `labels`, (document id, cluster fields) pairs, and index the staged stories."""
        self.index.update_documents(
            labels,
            lambda document, fields: _unstage_document(document) | fields,
            refresh=refresh,
            cache=False,
        )

    def put_assigned(self, stories: Iterable[tuple[Story, int, Json]]) -> None:
        """Write already assigned `stories`, as (story, story number, cluster fields) tuples."""
        self.index.put_documents(
            (
                to_document_id(story.id),
                _to_document(story, to_sort_key(story.time), number) | labels,
            )
            for story, number, labels in stories
        )

    def update_stories(self, stories: Sequence[Story]) -> None:
        """Overwrite the content of `stories`, preserving their sort keys and cluster fields."""
        document_ids = [to_document_id(story.id) for story in stories]
        documents = map(
            _apply_edit, self.index.require_documents(document_ids), stories, strict=True
        )
        self.index.put_documents(zip(document_ids, documents, strict=True))

    def delete_uncommitted(self, story_count: int) -> None:
        """Delete stories numbered `story_count` or higher, left by an interrupted add."""
        self.index.refresh()
        hits = self.index.scan_hits(
            build_range_query(NUMBER_FIELD, gte=story_count), [NUMBER_FIELD], _source=False
        )
        self.index.delete_documents(hit["_id"] for hit in hits)
        self.index.refresh()

    def iter_pending(self, checkpoint: Checkpoint) -> Iterator[PendingStory]:
        """Yield the stories that are pending at `checkpoint`, by sort time and story number."""
        queue, self._queue = self._queue, []
        numbers = range(checkpoint.story_count - checkpoint.pending_count, checkpoint.story_count)
        if numbers.start == checkpoint.pending_start and list(numbers[: len(queue) + 1]) == [
            number for _, number, _ in queue
        ]:
            documents = self.index.require_documents(entry[-1] for entry in sorted(queue))
        else:
            documents = self._search_pending(checkpoint)
        for document in documents:
            yield document["rmir"]["sort_time"], to_story(document)

    def _search_pending(self, checkpoint: Checkpoint) -> Iterator[Json]:
        if self._has_unrefreshed_stories:
            self.index.refresh()
            self._has_unrefreshed_stories = False
        query = {
            "bool": {
                "filter": build_range_query(
                    NUMBER_FIELD, gte=checkpoint.pending_start, lt=checkpoint.story_count
                ),
                "must_not": [_build_cursor_query(cursor) for cursor in checkpoint.cursors],
            }
        }
        for hit in self.index.scan_hits(query, [SORT_TIME_FIELD, NUMBER_FIELD]):
            yield hit["_source"]

    def advance_cursors(
        self, checkpoint: Checkpoint, last_story: Story, assigned_count: int
    ) -> Json:
        """Return the changes to `checkpoint` that dequeue the stories through `last_story`.

        `assigned_count` includes those stories. Cursors avoid updating each story document. Each
        interrupted run that was followed by an add keeps one cursor, until the queue is empty.
        """
        if assigned_count >= checkpoint.story_count - checkpoint.dropped_count:
            return {"pending_start": checkpoint.story_count, "cursors": ()}
        (document,) = self.index.require_documents(
            [to_document_id(last_story.id)], _source_includes="rmir"
        )
        internal_fields = document["rmir"]
        older_cursors = [
            cursor for cursor in checkpoint.cursors if cursor.story_count < checkpoint.story_count
        ]
        new_cursor = Cursor(
            checkpoint.story_count, internal_fields["sort_time"], internal_fields["number"]
        )
        return {"cursors": (*older_cursors, new_cursor)}

    def find_story(self, story_id: str, story_count: int) -> Story | None:
        """Return the story `story_id` if its story number is below the committed `story_count`."""
        return self._find_stories([story_id], story_count).get(story_id)

    def get_stories(self, document_ids: Iterable[str], *, text: bool) -> Iterator[Story]:
        params = {} if text else {"_source_excludes": "text,rmir.staged.text"}
        stories = map(to_story, self.index.require_documents(document_ids, **params))
        return stories if text else (replace(story, text="") for story in stories)

    def _find_stories(self, ids: list[str], story_count: int) -> dict[str, Story]:
        documents = self.index.get_documents(map(to_document_id, ids))
        # A killed writer's request may be applied after the rollback, so check the story number.
        return {
            document["id"]: to_story(document)
            for document in documents
            if document and document["rmir"]["number"] < story_count
        }


@contextmanager
def _spool_stories(stories: Iterable[PendingStory]) -> Iterator[Iterator[list[PendingStory]]]:
    """Spool `stories` to a temporary file and yield batches, so invalid input writes nothing."""
    with _translate_disk_errors():
        spool = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for sort_time, story in stories:
            with _translate_disk_errors():
                spool.write(msgspec.json.encode((to_sort_key(sort_time), story)) + b"\n")
        with _translate_disk_errors():
            spool.seek(0)
        yield _read_batches(spool)
    finally:
        with suppress(OSError):  # On a full disk, close() retries the failed write.
            spool.close()


@contextmanager
def _translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            "Cannot spool the stories to a temporary file: "
            f"{error.strerror}. Free disk space, or set TMPDIR to another directory."
        ) from None


def _read_batches(spool: IO[bytes]) -> Iterator[list[PendingStory]]:
    decoder = msgspec.json.Decoder(tuple[float, InputStory])
    while lines := spool.readlines(2 * MAX_IN_FLIGHT * MAX_BULK_BYTES):
        yield [decoder.decode(line) for line in lines]


def _to_document(story: Story, sort_time: float, number: int) -> Json:
    # Empty fields are omitted, so that Kibana shows them as missing.
    document: Json = {name: value for name in _VERBATIM_FIELDS if (value := getattr(story, name))}
    document["id"] = story.id
    document["language"] = detect_language(story)
    document["time"] = format_date(story.time)
    document["rmir"] = {"number": number, "time": story.time, "sort_time": sort_time}
    return document


def _stage_document(document: Json) -> Json:
    content = dict(document)
    internal_fields = content.pop("rmir") | {"staged": content}
    return {"id": content.pop("id"), "time": content.pop("time"), "rmir": internal_fields}


def _unstage_document(document: Json) -> Json:
    if "staged" not in document["rmir"]:
        return document
    internal_fields = dict(document["rmir"])
    content: Json = internal_fields.pop("staged")
    return document | content | {"rmir": internal_fields}


def _apply_edit(document: Json, story: Story) -> Json:
    document = _unstage_document(document)
    sort_key = document["rmir"]["sort_time"], document["rmir"]["number"]
    content_fields = _to_document(to_story(document), *sort_key)
    labels = {name: value for name, value in document.items() if name not in content_fields}
    return labels | _to_document(story, *sort_key)


def to_story(document: Json) -> Story:
    document = _unstage_document(document)
    fields = {name: document[name] for name in _VERBATIM_FIELDS if name in document}
    return Story(time=document["rmir"].get("time"), **fields)


def _build_cursor_query(cursor: Cursor) -> Json:
    """Build a query that matches the stories which `cursor` marks as assigned."""
    earlier_query = build_range_query(SORT_TIME_FIELD, lt=cursor.sort_time)
    tie_query = build_filter_query(
        {"term": {SORT_TIME_FIELD: cursor.sort_time}},
        build_range_query(NUMBER_FIELD, lte=cursor.number),
    )
    return build_filter_query(
        build_range_query(NUMBER_FIELD, lt=cursor.story_count),
        {"bool": {"should": [earlier_query, tie_query]}},
    )
