"""Opens the archive for a command, and reports its progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

lazy from rich import progress as rich_progress
lazy from rich.console import Console

from rmir.archive import Archive, open_archive
from rmir.cli.formatting.terminal import print_message
from rmir.cli.options import StoreOptions
from rmir.progress import Progress


@contextmanager
def open_command_archive(options: StoreOptions | None = None) -> Iterator[Archive]:
    """Open the store that `options` locates. A command that uses no store passes None."""
    with ExitStack() as exit_stack:
        progress = _BarProgress(exit_stack) if sys.stderr.isatty() else _MessageProgress()
        archive = open_archive(progress=progress, **vars(options or StoreOptions()))
        yield exit_stack.enter_context(archive)


class _MessageProgress(Progress):
    def note(self, message: str) -> None:
        print_message(message)


class _BarProgress(_MessageProgress):
    """Draws a progress bar for the current stage, and clears it on exit."""

    def __init__(self, exit_stack: ExitStack) -> None:
        self._exit_stack = exit_stack
        self._display: rich_progress.Progress | None = None

    def stage(self, name: str, total: int | None = None) -> None:
        if self._display is None:
            self._display = self._exit_stack.enter_context(_create_progress_bar())
        display = self._display
        for task in display.task_ids:
            display.remove_task(task)
        display.add_task(name, total=total)

    def advance(self, stories: int) -> None:
        if self._display:
            self._display.advance(self._display.task_ids[0], stories)


def _create_progress_bar() -> rich_progress.Progress:
    return rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TextColumn("{task.completed:,.0f}"),
        rich_progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
