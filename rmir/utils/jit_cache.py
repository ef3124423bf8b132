"""The on-disk cache of machine code, which worker processes can fill concurrently."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
lazy from subprocess import DEVNULL, Popen

import numba
from numba.core.caching import FunctionCache

from rmir.utils.cache import get_cache_directory

_POLL_SECONDS = 0.05

_workers: dict[tuple[str, ...], Popen[bytes]] = {}  # by the prefixes of the modules they compile


def start_compiler_process(arguments: Sequence[str], module_prefixes: tuple[str, ...]) -> bool:
    """Run Python with `arguments`, to compile the modules under `module_prefixes` into the cache.

    A cache miss in those modules waits for the process, whose failure only costs time. Returns
    whether it was started, which happens at most once.
    """
    # In a frozen or embedding application, sys.executable is not a Python interpreter.
    if module_prefixes in _workers or getattr(sys, "frozen", False) or not sys.executable:
        return False
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "RMIR_CACHE": str(get_cache_directory().parent),
    }
    with suppress(OSError):
        command = [sys.executable, "-P", *arguments]
        process = Popen(command, env=environment, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        _workers[module_prefixes] = process
        atexit.register(process.wait)
        atexit.register(process.kill)
    return module_prefixes in _workers


class EntryPointCache(FunctionCache):  # type: ignore[misc]
    """The cached specializations of `function`, in rmir's cache directory."""

    def __init__(self, function: Callable[..., Any]) -> None:
        previous_directory = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(get_cache_directory())
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = previous_directory

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Unlike numba's method, this imports no compiler registry, which would take 0.5 s."""
        with self._guard_against_spurious_io_errors():
            for module_prefixes, process in _workers.items():
                if self._py_func.__module__.startswith(module_prefixes):
                    while process.poll() is None:
                        if result := self._load_overload(signature, context):
                            return result
                        time.sleep(_POLL_SECONDS)
            return self._load_overload(signature, context)
