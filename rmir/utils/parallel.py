"""Runs compiled code on several threads. No result depends on the thread count."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rmir.errors import UsageError

_MAX_DEFAULT_THREADS = 8
_SLICES_PER_THREAD = 2  # for load balance
# A smaller slice does not amortize a thread, and a larger one's buffers exceed the CPU cache.
_MIN_SLICE_SIZE, _MAX_SLICE_SIZE = 64, 1024


def get_thread_count() -> int:
    """Return RMIR_THREADS if it is set, or else the CPU count up to _MAX_DEFAULT_THREADS."""
    requested = os.environ.get("RMIR_THREADS")
    if not requested:
        return min(os.process_cpu_count() or 1, _MAX_DEFAULT_THREADS)
    if not requested.isdecimal() or int(requested) < 1:
        raise UsageError(
            f"RMIR_THREADS must be an integer of at least 1, got {requested!r}. "
            "Correct it or unset it."
        )
    return int(requested)


def run_in_parallel[T](task: Callable[[int, int], T], item_count: int) -> list[T]:
    """Call `task(start, end)` on consecutive slices of `range(item_count)`; return its results."""
    thread_count = get_thread_count()
    slice_size = math.ceil(item_count / (_SLICES_PER_THREAD * thread_count))
    slice_size = min(max(slice_size, _MIN_SLICE_SIZE), _MAX_SLICE_SIZE)
    starts = range(0, item_count, slice_size)
    ends = [min(start + slice_size, item_count) for start in starts]
    if min(thread_count, len(starts)) <= 1:
        return list(map(task, starts, ends, strict=True))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(task, starts, ends))


def run_concurrently[A, B](foreground: Callable[[], A], background: Callable[[], B]) -> tuple[A, B]:
    """Call `foreground` in this thread and `background` in another; return both results.

    With a thread count of 1, they run in that order in this thread.
    """
    if get_thread_count() == 1:
        return foreground(), background()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(background)
        return foreground(), future.result()
