"""Read-only access to a user's own index. It requires only the `read` privilege."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, groupby
from typing import NamedTuple

from rmir.errors import StoreError
from rmir.transport.connection import Connection, Json
from rmir.transport.index_client import PAGE_SIZE, IndexClient, build_filter_query
from rmir.transport.retry import find_response_error

_KEEP_ALIVE = "5m"
_FETCH_SIZE = 500  # documents per request
_MAX_SCROLL_ATTEMPTS = 5


class DocumentLocation(NamedTuple):
    """Identifies a document. Sorts by index, then by per-shard write order (`seq_no`)."""

    index_name: str
    seq_no: int
    document_id: str


class ExternalIndex:
    """The documents that match `query` in the index, alias or pattern `name`."""

    def __init__(self, connection: Connection, name: str, query: Json) -> None:
        self._connection = connection
        self._name = name
        self._query = query

    def get_field_types(self) -> dict[str, Json]:
        """Return the field capabilities, keyed by field name and then by type."""
        params = {"fields": "*", "allow_no_indices": "false"}
        path = f"/{self._name}/_field_caps"
        response = self._connection.send_request("GET", path, params=params, allow=(404,))
        if "error" in response:
            raise self._connection.build_error(
                f"has no index {self._name!r}", advice="Check the index name at the end of the URL."
            )
        fields: dict[str, Json] = response["fields"]
        return fields

    def list_documents[T](
        self, fetch_options: Json, parse_hit: Callable[[Json], T]
    ) -> list[tuple[DocumentLocation, T]]:
        """Return (location, `parse_hit(hit)`) for every match in one snapshot, by location.

        `fetch_options` selects the fields of each hit. Scroll is the only cursor API common to
        both servers. It advances even if a response is lost, so the scroll is restarted when the
        hit count differs from the total.
        """
        body = {
            "query": self._query,
            "size": PAGE_SIZE,
            "sort": ["_doc"],
            "seq_no_primary_term": True,
        }
        cause: object = None
        for _ in zip(
            range(_MAX_SCROLL_ATTEMPTS), self._connection.retry_policy.iter_attempts(), strict=False
        ):
            documents, total, cause = [], 0, None
            for page in self._scroll_pages(body | fetch_options):
                if error := find_response_error(page):
                    cause = error.cause
                    continue
                total = total or page["hits"]["total"]["value"]
                documents += [(_get_location(hit), parse_hit(hit)) for hit in page["hits"]["hits"]]
            if cause is None and len(documents) == total:
                return sorted(documents, key=lambda pair: pair[0])
        raise self._connection.build_error(f"returned an incomplete list of {self._name}", cause)

    def fetch_documents(
        self, locations: Sequence[DocumentLocation], fetch_options: Json
    ) -> Iterator[list[Json]]:
        """Yield pages of hits in the order of `locations`, omitting deleted documents.

        `fetch_options` selects the fields. This uses a search, as a get would need the routing.
        """
        index = IndexClient(self._connection, self._name)
        for index_name, index_locations in groupby(locations, lambda location: location.index_name):
            document_ids = dict.fromkeys(location.document_id for location in index_locations)
            for page in batched(document_ids, _FETCH_SIZE, strict=False):
                query = build_filter_query(
                    self._query, {"term": {"_index": index_name}}, {"ids": {"values": page}}
                )
                # One id may exist on several shards, with different routing values.
                hits = index.search_hits(
                    {"query": query, "size": 10 * _FETCH_SIZE, **fetch_options}
                )
                positions = {document_id: position for position, document_id in enumerate(page)}
                yield sorted(hits, key=lambda hit: positions[hit["_id"]])

    def _scroll_pages(self, body: Json) -> Iterator[Json]:
        """Yield the scroll pages of the search `body`, through the first empty or failed page."""
        send_request = self._connection.send_request
        page = send_request("POST", f"/{self._name}/_search", body, params={"scroll": _KEEP_ALIVE})
        scroll_id = page.get("_scroll_id")
        try:
            yield page
            while not find_response_error(page) and page["hits"]["hits"]:
                scroll_body = {"scroll": _KEEP_ALIVE, "scroll_id": scroll_id}
                page = send_request("POST", "/_search/scroll", scroll_body, allow=(404,))
                scroll_id = page.get("_scroll_id", scroll_id)
                yield page
        finally:
            if scroll_id:
                with suppress(StoreError):  # The scroll context then expires.
                    send_request(
                        "DELETE", "/_search/scroll", {"scroll_id": scroll_id}, allow=(404,)
                    )


def _get_location(hit: Json) -> DocumentLocation:
    return DocumentLocation(hit["_index"], hit.get("_seq_no", 0), hit["_id"])
