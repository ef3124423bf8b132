"""The two numba decorators for compiled code.

Compiled functions allocate nothing: callers pass in their scratch buffers. That lets numba omit
reference counting, which would otherwise cost more than the arithmetic.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numba
from numba.core import event

from rmir.progress import Progress
from rmir.utils.jit_cache import EntryPointCache
from rmir.utils.jit_linking import EntryPointCompiler, register_helper

_OPTIONS = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},  # not "nnan": NaN means undated
}


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` into its compiled callers. A call from Python runs it uncompiled."""
    register_helper(function, _OPTIONS)
    return function


def jit_entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for calls from Python. It is cached on disk and releases the GIL."""
    dispatcher = numba.njit(nogil=True, pipeline_class=EntryPointCompiler, **_OPTIONS)(function)
    dispatcher._cache = EntryPointCache(function)
    return cast(F, dispatcher)


@contextmanager
def report_compilation(progress: Progress, *, is_compiling: bool = False) -> Iterator[None]:
    """Send one message to `progress` if numba compiles anything within the context.

    With `is_compiling`, another process already does, so the message is sent at once.
    """

    class CompilationListener(event.Listener):  # type: ignore[misc]
        is_reported = False

        def on_start(self, _: object) -> None:
            if not self.is_reported:
                self.is_reported = True
                progress.note("Compiling for this machine. Later runs use the cached code.")

        def on_end(self, _: object) -> None:
            pass

    listener = CompilationListener()
    if is_compiling:
        listener.on_start(None)
    with event.install_listener("numba:compile", listener):
        yield
