"""Records which alerts of a batch were emitted, so that a restart repeats at most one.

The record is an append-only file in the cache. A store write per alert would need the write
lock, and several requests on a server. If the file is lost, the whole batch is emitted again.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from uuid import UUID

from rmir.utils.cache import get_cache_directory
from rmir.watch.alerts import Alert


class AlertJournal:
    """The journal of the batch `batch_id`. It holds only digests."""

    def __init__(self, batch_id: str) -> None:
        self._path = get_cache_directory() / "alerts" / UUID(batch_id).hex

    def filter_unemitted(self, alerts: Iterable[Alert]) -> Iterator[Alert]:
        """Yield the unrecorded `alerts`. Each is recorded when the consumer requests the next."""
        emitted_keys: set[bytes] = set()
        with suppress(OSError):
            emitted_keys.update(self._path.read_bytes().splitlines())
        for alert in alerts:
            key = hashlib.sha256(ascii((alert.id, alert.track)).encode()).hexdigest().encode()
            if key not in emitted_keys:
                yield alert
                self._append_key(key)

    def delete_file(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _append_key(self, key: bytes) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + key)  # The leading newline terminates a torn record.
