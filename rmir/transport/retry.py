"""Classification of transient errors, and bounded exponential backoff with jitter."""

import random
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

INITIAL_DELAY = 0.05  # seconds
MAX_DELAY = 4.0  # seconds
_COOLDOWN_SECONDS = 5.0  # no retries for this long after a cancellation, so cleanup fails fast
_POLL_INTERVAL = 0.1  # seconds between checks for cancellation
# Retryable error types, for response items that have no HTTP status.
_TRANSIENT_ERROR_TYPES = re.compile(
    "rejected_execution|circuit_breaking|no_shard_available|unavailable_shards|shard_not_found"
    "|illegal_index_shard_state|node_(closed|disconnected|not_connected)|transport|timeout"
)


def is_transient_status(status: int) -> bool:
    """Return whether a request that failed with HTTP `status` may succeed on retry."""
    return status in (408, 429) or (status >= 500 and status != 501)


class ResponseError(NamedTuple):
    cause: object
    transient: bool


def find_response_error(response: dict[str, Any]) -> ResponseError | None:
    """Return the error in `response`, the body or one item of an HTTP 200 response, if any."""
    if "error" in response:
        error = response["error"]
        transient = (
            is_transient_status(response["status"])
            if "status" in response
            else _is_transient_error(error)
        )
        return ResponseError(error, transient)
    if response.get("timed_out"):
        return ResponseError("the search timed out", transient=True)
    if (shards := response.get("_shards", {})).get("failed"):
        # A relocating or initializing shard counts as failed but reports no reason.
        reasons = [failure.get("reason") for failure in shards.get("failures", ())]
        return ResponseError(
            reasons[0] if reasons else "a shard failed", all(map(_is_transient_error, reasons))
        )
    # A search omits a shard with no active copy without counting it as failed. Only searches report
    # "skipped"; the total of a write includes unassigned replicas.
    if "skipped" in shards and shards["successful"] < shards["total"]:
        return ResponseError("a shard is unavailable", transient=True)
    return None


def _is_transient_error(error: object) -> bool:
    return isinstance(error, dict) and bool(_TRANSIENT_ERROR_TYPES.search(str(error.get("type"))))


class RetryPolicy:
    """Retries for up to `timeout` seconds. Cancellation applies to all threads that share it."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._cooldown_until = 0.0

    def iter_attempts(self) -> Iterator[float]:
        """Yield once per attempt, after a backoff delay: the seconds since the first failure."""
        yield 0.0
        start = time.monotonic()
        deadline = start + self._timeout
        delay = INITIAL_DELAY
        while (remaining := deadline - time.monotonic()) > 0:
            if not self._sleep(min(remaining, delay * random.uniform(0.5, 1))):
                return
            yield time.monotonic() - start
            delay = min(2 * delay, MAX_DELAY)
        self.cancel_retries()

    def cancel_retries(self) -> None:
        self._cooldown_until = time.monotonic() + _COOLDOWN_SECONDS

    @contextmanager
    def cancel_on_interrupt(self) -> Iterator[None]:
        """Cancel the worker threads' retries on Ctrl-C, which only the main thread receives."""
        try:
            yield
        except KeyboardInterrupt:
            self.cancel_retries()
            raise

    def _sleep(self, seconds: float) -> bool:
        """Sleep for `seconds`. Return False as soon as retries are cancelled."""
        if isinstance(sys.exception(), KeyboardInterrupt):  # Cleanup after Ctrl-C must not retry.
            self.cancel_retries()
        end = time.monotonic() + seconds
        while (now := time.monotonic()) >= self._cooldown_until:
            if now >= end:
                return True
            with self.cancel_on_interrupt():
                time.sleep(min(_POLL_INTERVAL, end - now))
        return False
