"""A write-through cache, so that a writer need not read back the documents that it wrote."""

from collections import OrderedDict

MAX_CACHE_BYTES = 128_000_000
_ENTRY_OVERHEAD_BYTES = 200


class DocumentCache:
    """The encoded sources of one index by document id, evicted in insertion order.

    Its owner sets `is_enabled` while no other process can write, and clears it if one has written.
    """

    def __init__(self) -> None:
        self.is_enabled = False
        self._sources = OrderedDict[str, bytes]()
        self._size_bytes = 0

    def get_source(self, document_id: str) -> bytes | None:
        return self._sources.get(document_id) if self.is_enabled else None

    def put_source(self, document_id: str, source: bytes) -> None:
        self.discard_source(document_id)
        if self.is_enabled:
            self._sources[document_id] = source
            self._size_bytes += len(source) + _ENTRY_OVERHEAD_BYTES
            while self._size_bytes > MAX_CACHE_BYTES:
                self.discard_source(next(iter(self._sources)))

    def discard_source(self, document_id: str) -> None:
        if (source := self._sources.pop(document_id, None)) is not None:
            self._size_bytes -= len(source) + _ENTRY_OVERHEAD_BYTES

    def clear(self) -> None:
        self._sources.clear()
        self._size_bytes = 0
