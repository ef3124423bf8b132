"""The child process: runs the real CLI with small batches, and reports each stage to the parent."""

import resource
import signal
import time
from functools import partial

from support import command

from rmir.cli import session
from rmir.pipeline import blocks, online, summarize
from rmir.progress import Progress
from rmir.storage.elasticsearch import lease
from rmir.transport import index_client, retry

# "opening" covers creating the store, acquiring the lock and crash recovery.
STAGES = ("opening", "indexing", "assigning", "refining", "naming")
BETWEEN_STAGES = "between"
PAUSE = "pause"  # a hook that blocks the child until the parent calls `resume`

_CONSTANT_OVERRIDES = (
    (online, "BATCH_SIZE", 20),
    (blocks, "BLOCK_SIZE", 30),
    (summarize, "_SUMMARY_BATCH_SIZE", 30),
    (index_client, "MAX_BULK_ACTIONS", 25),
    (retry, "INITIAL_DELAY", 0.005),
    (lease, "LEASE_SECONDS", 3600),  # A run that waited for a dead writer's lease would time out.
)


def override_constants():
    """Reduce the batch sizes, so that a few stories need many commits, and the retry delay."""
    for module, name, value in _CONSTANT_OVERRIDES:
        assert hasattr(module, name), name
        setattr(module, name, value)


class StageReporter(Progress):
    """Sends (stage, monotonic time) through `pipe`, then runs the stage's entry in `hooks`."""

    def __init__(self, pipe, hooks):
        self._pipe, self._hooks, self._remaining_count = pipe, hooks, None
        self.enter_stage("opening")

    def stage(self, name, total=None):
        self._remaining_count = total
        self.enter_stage("indexing" if name == "Reading stories" else name.lower())

    def advance(self, stories):
        if self._remaining_count is not None:
            self._remaining_count -= stories
            if not self._remaining_count:
                self.enter_stage(BETWEEN_STAGES)

    def enter_stage(self, stage):
        self._pipe.send((stage, time.monotonic()))
        if (hook := self._hooks.get(stage)) == PAUSE:
            self._pipe.recv()
        elif hook:
            hook()


def run_command(args, pipe, hooks):
    """Run the CLI with `args` and the stage `hooks`, and send its result through `pipe`."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
    session._MessageProgress = partial(StageReporter, pipe, hooks)
    result = command.run_cli(*args)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe.send(result)


def create_file_size_hook(max_bytes):
    """Return a hook that makes every write beyond offset `max_bytes` of a file fail."""
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
