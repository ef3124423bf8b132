"""The write lock: a lease recorded in the checkpoint's `writer` field and renewed by heartbeat.

A killed or disconnected writer stays recorded as the holder. On the same host, its released file
lock reveals this immediately; on another, the lease expires after LEASE_SECONDS without a
heartbeat. No clocks are compared. Checkpoint writes are conditional, which fences off a paused
writer after it has been replaced. The fencing token does so for its requests in flight.
"""

import math
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import sub
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace
lazy import filelock

from rmir.errors import BusyStoreError, StoreError
from rmir.storage.elasticsearch.checkpoint import (
    Checkpoint,
    CheckpointDocument,
    VersionedCheckpoint,
    Writer,
)

HEARTBEAT_INTERVAL = 2.0  # seconds
LEASE_SECONDS = 20.0
_FENCING_TOKEN_STEP = 1000  # leaves room for the increments of an operator's _update_by_query
_TOKENS_PER_COMMIT = 1000  # reserved by each write of the checkpoint


class Lease:
    """A lease on the checkpoint `document`. `location` names the store in error messages."""

    def __init__(self, document: CheckpointDocument, location: str) -> None:
        self._document = document
        self._location = location
        self._writer = Writer(uuid4(), socket.gethostname(), os.getpid())
        self._mutex = threading.RLock()
        self._version: VersionedCheckpoint
        self.previous_version: VersionedCheckpoint | None = None  # just before acquisition
        self._may_be_holder = False  # whether the checkpoint may name this writer
        self._issued_token_count = 0  # since the last commit
        self._renewed_at = (-math.inf, -math.inf)  # `_read_clocks()` before the last commit

    @property
    def current_version(self) -> VersionedCheckpoint:
        return self._version

    @property
    def checkpoint(self) -> Checkpoint:
        return self._version.checkpoint

    @contextmanager
    def hold_lock(self, latest: VersionedCheckpoint | None = None) -> Iterator[None]:
        """Acquire the lease until exit. Passing the `latest` checkpoint saves a read."""
        with ExitStack() as stack:
            stack.callback(self._remove_own_lock_file)
            with suppress(OSError):  # Without the file, the next writer uses the heartbeat.
                stack.enter_context(filelock.FileLock(_get_lock_file_path(self._writer)))
            self._acquire_lock(latest or self._document.read_checkpoint())
            stop_event = threading.Event()
            heartbeat_thread = threading.Thread(
                target=self._run_heartbeat, args=(stop_event,), daemon=True
            )
            heartbeat_thread.start()
            try:
                yield
            finally:
                stop_event.set()
                heartbeat_thread.join()
                with suppress(StoreError):  # The holder then stays recorded, as after a crash.
                    self.commit_checkpoint(writer=None)
                    self._may_be_holder = False

    def commit_checkpoint(self, **changes: object) -> None:
        """Set the checkpoint fields in `changes`, or just renew the lease. Raise if it is lost."""
        with self._mutex:
            previous: VersionedCheckpoint | None = self._version
            while previous and previous.checkpoint.writer == self._writer:
                fencing_token = _get_next_fencing_token(previous)
                checkpoint = replace(previous.checkpoint, fencing_token=fencing_token, **changes)
                if self._swap_checkpoint(previous, checkpoint):
                    return
                # The conflict may be with this writer's own write, if its response was lost.
                previous = self._document.read_checkpoint()
            self._may_be_holder, self._renewed_at = False, (-math.inf, -math.inf)
        raise StoreError(
            f"Another writer has taken over the store at {self._location}, because this "
            "process's lease expired. Run the command again when that writer has finished."
        )

    def check_lease(self) -> None:
        """Raise if the lease is lost. This sends no request while the heartbeat is on time."""
        elapsed = max(map(sub, _read_clocks(), self._renewed_at, strict=True))
        if elapsed >= LEASE_SECONDS / 4:
            self.commit_checkpoint()

    def issue_fencing_token(self) -> int:
        """Return a token above every earlier one, and below those of any later writer."""
        with self._mutex:
            if self._issued_token_count == _TOKENS_PER_COMMIT:
                self.commit_checkpoint()
            offset = self._issued_token_count * _FENCING_TOKEN_STEP
            self._issued_token_count += 1
            return self.checkpoint.fencing_token + offset

    def _swap_checkpoint(
        self, previous: VersionedCheckpoint | None, checkpoint: Checkpoint
    ) -> bool:
        """Write `checkpoint` over `previous`, which renews the lease. False means a conflict."""
        sent_at = _read_clocks()
        if version := self._document.compare_and_swap(previous, checkpoint):
            self._version, self._renewed_at, self._issued_token_count = version, sent_at, 0
        return version is not None

    def _acquire_lock(self, previous: VersionedCheckpoint | None) -> None:
        while True:
            holder = previous.checkpoint.writer if previous else None
            self._may_be_holder = holder == self._writer
            if previous and holder and holder != self._writer and self._is_alive(holder, previous):
                raise BusyStoreError(
                    f"Another writer is using the store at {self._location} (process {holder.pid} "
                    f"on {holder.host!r}). Run the command again when it has finished."
                )
            checkpoint = replace(
                previous.checkpoint if previous else Checkpoint(),
                writer=self._writer,
                fencing_token=_get_next_fencing_token(previous) if previous else 0,
            )
            self._may_be_holder = True
            if self._swap_checkpoint(previous, checkpoint):
                self.previous_version = previous
                if holder and holder != self._writer:
                    _remove_lock_file(_get_lock_file_path(holder))
                return
            previous = self._document.read_checkpoint()

    def _remove_own_lock_file(self) -> None:
        # While the holder is recorded, the unlocked file lets the next writer skip the timeout.
        if not self._may_be_holder:
            _remove_lock_file(_get_lock_file_path(self._writer))

    def _is_alive(self, holder: Writer, version: VersionedCheckpoint) -> bool:
        """Return whether `holder` has its file lock, or else updates `version` before expiry."""
        lock_path = _get_lock_file_path(holder)
        with suppress(OSError):  # The file may belong to another user.
            if lock_path.exists():
                try:
                    with filelock.FileLock(lock_path, blocking=False):
                        return False
                except filelock.Timeout:
                    return True
        deadline = time.monotonic() + LEASE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_INTERVAL / 4)
            if (latest := self._document.read_checkpoint()) != version:
                return latest is not None and latest.checkpoint.writer is not None
        return False

    def _run_heartbeat(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL):
            with suppress(StoreError):  # A persistent error also fails the next write.
                self.commit_checkpoint()


def _get_next_fencing_token(previous: VersionedCheckpoint) -> int:
    # Format 1 had no token. Its documents' versions are bounded by the checkpoint's write count.
    write_count: int = previous.condition["if_seq_no"] + 1
    reserved_range = _TOKENS_PER_COMMIT * _FENCING_TOKEN_STEP
    return max(previous.checkpoint.fencing_token, write_count) + reserved_range


def _read_clocks() -> tuple[float, float]:
    # The monotonic clock stops while the machine is suspended, and the wall clock can be set back.
    return time.monotonic(), time.time()


def _get_lock_file_path(writer: Writer) -> Path:
    return Path(tempfile.gettempdir(), f"rmir-writer-{writer.token.hex}.lock")


def _remove_lock_file(lock_path: Path) -> None:
    with suppress(OSError):
        lock_path.unlink()
