"""Bulk, get and search operations on one index. A partial failure is retried or raised."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import batched, chain, islice
from operator import or_
from typing import Protocol
lazy from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from rmir.transport.connection import Connection, Json
from rmir.transport.document_cache import DocumentCache
from rmir.transport.retry import RetryPolicy, find_response_error

MAX_IN_FLIGHT = 3  # concurrent requests
PAGE_SIZE = 1000  # documents per request that includes _source
DOC_VALUES_PAGE_SIZE = 10_000  # hits per doc-values search; the default max_result_window
MAX_BULK_BYTES = 2_000_000
MAX_BULK_ACTIONS = 1000  # a shard processes each bulk request on a single thread
MSEARCH_BATCH_SIZE = 500  # searches per _msearch request
# Per _msearch. With the server's default, search threads sleep between searches.
_MAX_CONCURRENT_SEARCHES = 32
_SUGGESTION_COUNT = 30  # per field
MAX_INT64 = 2**63 - 1

SEARCH_STATUS_PATHS = ("timed_out", "_shards")
HIT_PATHS = ("hits.hits.sort", "hits.hits.fields", "hits.hits._source", "hits.hits._id")

type Action = tuple[str, bytes]  # a document id, and its encoded line of a bulk request, if any

encode = msgspec.json.encode


def build_range_query(field: str, **bounds: float) -> Json:
    return {"range": {field: bounds}}


def clamp_to_int64(number: int) -> int:
    """Clamp `number`, which may be user input, to the range of the server's `long` type."""
    return max(-MAX_INT64, min(int(number), MAX_INT64))


def build_filter_query(*filters: Json) -> Json:
    return {"bool": {"filter": filters}}


class WriteLease(Protocol):
    def check_lease(self) -> None:
        """Raise `StoreError` if the lease is lost."""

    def issue_fencing_token(self) -> int:
        """Return a token above every earlier one, of this or any previous writer."""


class IndexClient:
    """A client for the index `name`. It checks `lease` before each bulk request.

    Writes are idempotent. Gets see them immediately, and searches after a refresh. They are also
    fenced: the server rejects a delayed write to a document that a later one has changed.
    """

    def __init__(
        self,
        connection: Connection,
        name: str,
        lease: WriteLease | None = None,
        cache: DocumentCache | None = None,
    ) -> None:
        self.name = name
        self._connection = connection
        self._retry_policy = connection.retry_policy
        self._optional_lease = lease
        self._cache = cache or DocumentCache()

    @property
    def _lease(self) -> WriteLease:
        if self._optional_lease is None:
            raise RuntimeError(f"The client for {self.name} has no lease, so it is read-only.")
        return self._optional_lease

    def put_documents(
        self,
        documents: Iterable[tuple[object, object]],
        *,
        refresh: bool = False,
        cache: bool = True,
        concurrent: bool = True,
    ) -> None:
        """Create or replace `documents`, which are (id, source) pairs with distinct ids.

        Args:
            refresh: Make them searchable before returning.
            cache: Keep them for this writer's later gets.
            concurrent: Overlap the requests. The server builds a segment for each one in flight.
        """
        actions = ((str(key), encode(body) + b"\n") for key, body in documents)
        self._run_bulk("index", actions, refresh=refresh, cache=cache, concurrent=concurrent)

    def update_documents(
        self,
        changes: Iterable[tuple[object, Json]],
        merge: Callable[[Json, Json], Json] = or_,
        *,
        refresh: bool = False,
        cache: bool = True,
    ) -> None:
        """Replace each document in `changes`, (id, fields) pairs, by `merge(document, fields)`.

        Unchanged documents are skipped. The update API would reindex the others too, and cannot be
        fenced by an external version. `refresh` and `cache` are as in `put_documents`.
        """

        def iter_changed_documents() -> Iterator[tuple[object, Json]]:
            for page in batched(changes, PAGE_SIZE, strict=False):
                documents = self.require_documents(key for key, _ in page)
                for (key, fields), document in zip(page, documents, strict=True):
                    if encode(merged := merge(document, fields)) != encode(document):
                        yield key, merged

        self.put_documents(iter_changed_documents(), refresh=refresh, cache=cache)

    def delete_documents(self, document_ids: Iterable[object], *, refresh: bool = False) -> None:
        actions = ((str(key), b"") for key in document_ids)
        self._run_bulk("delete", actions, refresh=refresh, cache=False, concurrent=True)

    def add_fields(self, properties: Json) -> None:
        """Add the field mappings `properties` to the index. This is idempotent."""
        self._connection.send_request("PUT", f"/{self.name}/_mapping", {"properties": properties})

    def refresh(self) -> None:
        self._post_checked("_refresh")

    @contextmanager
    def run_in_background[Result](self, send: Callable[[], Result]) -> Iterator[Future[Result]]:
        """Call `send` in another thread. The context waits for it on exit, and raises its error."""
        with ThreadPoolExecutor(1) as executor, self._retry_policy.cancel_on_interrupt():
            yield (future := executor.submit(send))
            future.result()

    def merge_segments(self) -> None:
        """Merge each shard into one segment, as of the next refresh, if the server allows it."""
        params = {"max_num_segments": "1", "flush": "false"}
        path = f"/{self.name}/_forcemerge"
        self._connection.send_request("POST", path, params=params, allow=(403, 410))

    def get_documents(self, document_ids: Iterable[object], **params: str) -> Iterator[Json | None]:
        """Yield the source for each of `document_ids`, or None.

        `params` are passed to _mget. They filter only the sources that are not cached.
        """

        def send_ids(ids: Sequence[str]) -> list[Json]:
            # With a filter_path, the server would parse each source instead of copying it.
            documents: list[Json] = self._post("_mget", {"ids": ids}, params)["docs"]
            return documents

        for page in batched(map(str, document_ids), PAGE_SIZE, strict=False):
            sources = list(map(self._cache.get_source, page))
            missed_ids = [key for key, source in zip(page, sources, strict=True) if not source]
            items = iter(
                self._send_parts(send_ids, missed_ids, "cannot read") if missed_ids else ()
            )
            for source in sources:
                if source:
                    yield msgspec.json.decode(source)
                else:
                    item = next(items)
                    yield item.get("_source", {}) if item["found"] else None

    def require_documents(self, document_ids: Iterable[object], **params: str) -> Iterator[Json]:
        """Like `get_documents`, but raise `StoreError` if any of `document_ids` is missing."""
        for document in self.get_documents(document_ids, **params):
            if document is None:
                raise self._connection.build_error(f"is missing documents in {self.name}")
            yield document

    def count_documents(self) -> int:
        return int(self._post_checked("_count")["count"])

    def run_aggregation(self, query: Json, aggregation: Json) -> Json:
        body = {"size": 0, "query": query, "aggs": {"result": aggregation}}
        result: Json = self._post_checked("_search", body)["aggregations"]["result"]
        return result

    def suggest_terms(self, word: str, fields: Sequence[str]) -> set[str]:
        """Return the terms of `fields` that are nearest to `word`, within two edits."""
        options = {"suggest_mode": "always", "prefix_length": 0, "size": _SUGGESTION_COUNT}
        options["max_term_freq"] = 0.999  # by default, a frequent `word` gets no suggestions
        # Elasticsearch reserves the suggester name "text".
        suggesters = {
            f"in_{field}": {"text": word, "term": {"field": field, **options}} for field in fields
        }
        response = self._post_checked("_search", {"size": 0, "suggest": suggesters})
        return {
            option["text"]
            for entries in response.get("suggest", {}).values()
            for entry in entries
            for option in entry["options"]
        }

    def scan_hits(
        self,
        query: Json,
        sort: Sequence[str | Json],
        *,
        limit: int | None = None,
        page_size: int = PAGE_SIZE,
        **fetch_options: object,
    ) -> Iterator[Json]:
        """Yield up to `limit` hits of `query`, fetching `page_size` at a time with search_after.

        `sort` must be a total order. `fetch_options` are added to the search body.
        """
        body: Json = {"query": query, "sort": sort, "track_total_hits": False, **fetch_options}
        params = {"filter_path": ",".join(SEARCH_STATUS_PATHS + HIT_PATHS)}
        hit_count = 0
        while limit is None or hit_count < limit:
            body["size"] = page_size if limit is None else min(page_size, limit - hit_count)
            hits = self.search_hits(body, params)
            yield from hits
            if len(hits) < body["size"]:
                return
            hit_count += len(hits)
            body["search_after"] = hits[-1]["sort"]

    def search_hits(self, body: Json, params: Json | None = None) -> list[Json]:
        """Return the hits of the search `body`, sent with the query parameters `params`."""
        return _get_hits(self._post_checked("_search", body, params))

    def run_multi_search(self, searches: Iterable[bytes]) -> Iterator[list[Json]]:
        """Yield the hits, with sort values only, of each JSON-encoded body in `searches`."""
        paths = ("status", "error", "hits.hits.sort", *SEARCH_STATUS_PATHS)
        params = {
            "filter_path": ",".join(f"responses.{path}" for path in paths),
            "max_concurrent_searches": str(_MAX_CONCURRENT_SEARCHES),
        }

        def send_searches(batch: Sequence[bytes]) -> list[Json]:
            body = b"".join(b"{}\n%b\n" % search for search in batch)
            responses: list[Json] = self._post("_msearch", body, params)["responses"]
            return responses

        batches = batched(searches, MSEARCH_BATCH_SIZE, strict=False)
        with closing(
            _send_concurrently(
                partial(self._send_parts, send_searches), batches, self._retry_policy
            )
        ) as response_batches:
            for responses in response_batches:
                yield from map(_get_hits, responses)

    def _run_bulk(
        self,
        operation: str,
        actions: Iterable[Action],
        *,
        refresh: bool,
        cache: bool,
        concurrent: bool,
    ) -> None:
        """Apply `operation` to `actions`. `put_documents` describes the options."""
        header = b'{"%b":{"_id":%%b,"version":%d,"version_type":"external_gte"}}\n' % (
            operation.encode(),
            self._lease.issue_fencing_token(),
        )
        # Keep the status, or filter_path drops successful items and misaligns the rest.
        params = {"filter_path": "errors,items.*.status,items.*.error"}

        def send_actions(batch: Sequence[Action]) -> list[Json]:
            body = b"".join([header % encode(key) + source for key, source in batch])
            self._lease.check_lease()
            items = self._post("_bulk", body, params).get("items", ())
            return [result for item in items for result in item.values()]

        def update_cache(action: Action) -> Action:
            if cache:
                self._cache.put_source(*action)
            else:
                self._cache.discard_source(action[0])
            return action

        send_batch = partial(self._send_parts, send_actions, problem="rejected a write to")
        batches = _batch_actions(map(update_cache, actions))
        try:
            first_batches = list(islice(batches, 2))
            if len(first_batches) == 1:
                params |= {"refresh": "true"} if refresh else {}
                send_batch(first_batches[0])
            elif first_batches:
                limit = MAX_IN_FLIGHT if concurrent else 1
                all_batches = chain(first_batches, batches)
                for _ in _send_concurrently(send_batch, all_batches, self._retry_policy, limit):
                    pass
                if refresh:
                    self.refresh()
        except BaseException:
            self._cache.clear()  # The server may have applied only some of the actions.
            raise

    def _post_checked(
        self, endpoint: str, body: Json | None = None, params: Json | None = None
    ) -> Json:
        (response,) = self._send_parts(lambda _: [self._post(endpoint, body, params)], [None])
        return response

    def _send_parts[Part](
        self,
        send: Callable[[Sequence[Part]], list[Json]],
        parts: Sequence[Part],
        problem: str = "returned an incomplete response from",
    ) -> list[Json]:
        """Return one successful response per item of `parts`, retrying only the failed items.

        `send` maps parts to their responses. `problem` words the `StoreError` that is raised on a
        permanent error or when retries are exhausted.
        """
        results: list[Json] = [{}] * len(parts)
        result_indices: Sequence[int] = range(len(parts))
        for _ in self._retry_policy.iter_attempts():
            responses = send(parts)
            if len(responses) != len(parts):
                raise self._connection.build_error(
                    f"returned {len(responses)} responses for {len(parts)} items in {self.name}"
                )
            for index, response in zip(result_indices, responses, strict=True):
                results[index] = response
            errors = {
                index: error
                for index, response in enumerate(responses)
                if (error := find_response_error(response))
            }
            if not errors:
                return results
            primary_error = min(errors.values(), key=lambda error: error.transient)
            if not primary_error.transient:
                break
            parts, result_indices = (
                [parts[index] for index in errors],
                [result_indices[index] for index in errors],
            )
        raise self._connection.build_error(f"{problem} {self.name}", primary_error.cause)

    def _post(
        self, endpoint: str, body: Json | bytes | None = None, params: Json | None = None
    ) -> Json:
        return self._connection.send_request(
            "POST", f"/{self.name}/{endpoint}", body, params=params
        )


def _get_hits(response: Json) -> list[Json]:
    hits: list[Json] = response.get("hits", {}).get("hits", [])
    return hits


def _batch_actions(actions: Iterable[Action]) -> Iterator[Sequence[Action]]:
    batch: list[Action] = []
    size = 0
    for action in actions:
        batch.append(action)
        size += len(action[1])
        if size >= MAX_BULK_BYTES or len(batch) == MAX_BULK_ACTIONS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _send_concurrently[Body, Result](
    send: Callable[[Body], Result],
    bodies: Iterable[Body],
    retry_policy: RetryPolicy,
    max_in_flight: int = MAX_IN_FLIGHT,
) -> Generator[Result]:
    """Yield `send(body)` for each of `bodies` in order, with up to `max_in_flight` in progress.

    Pipelining keeps the server busy while the client encodes and decodes. Requests are never
    queued, and all have finished when an error propagates. Ctrl-C cancels the retries of
    `retry_policy`.
    """
    in_flight: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(max_in_flight) as executor, retry_policy.cancel_on_interrupt():
        for body in bodies:
            if len(in_flight) == max_in_flight:
                yield in_flight.popleft().result()
            in_flight.append(executor.submit(send, body))
        while in_flight:
            yield in_flight.popleft().result()
