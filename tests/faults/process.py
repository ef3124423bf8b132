"""The parent's handle on an `rmir` child process."""

import multiprocessing
import os
import time

from support.command import CommandResult

from faults import child

TIMEOUT_SECONDS = 180

_FORK_CONTEXT = multiprocessing.get_context("forkserver")
_FORK_CONTEXT.set_forkserver_preload(["faults.preload"], on_error="fail")


class CliProcess:
    """Runs `rmir` with `args`. `hooks` maps a stage to PAUSE, or to a function for the child."""

    def __init__(self, args, hooks=None):
        self._pipe, child_pipe = _FORK_CONTEXT.Pipe()
        self._process = _FORK_CONTEXT.Process(
            target=child.run_command, args=(args, child_pipe, hooks or {})
        )
        self._process.start()
        child_pipe.close()
        self.stage, self.stage_start_time = None, None
        self.durations = {}  # seconds, by completed stage
        self._result = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def poll_stage_change(self, deadline):
        """Return whether the child leaves its stage before the monotonic time `deadline`."""
        return self._pipe.poll(max(deadline - time.monotonic(), 0))

    def wait_for_next_stage(self):
        """Return the next stage, or None if the command has ended."""
        assert self._pipe.poll(TIMEOUT_SECONDS), f"Timed out in stage {self.stage}."
        try:
            message = self._pipe.recv()
        except EOFError, ConnectionResetError:
            return None
        if isinstance(message, CommandResult):
            self._result = message
            return None
        stage, start_time = message
        if self.stage:
            self.durations[self.stage] = start_time - self.stage_start_time
        self.stage, self.stage_start_time = stage, start_time
        return stage

    def wait_for_stage(self, stage):
        while self.stage != stage:
            assert self.wait_for_next_stage(), f"Exited before stage {stage}: {self._result}"

    def is_running(self):
        return self._process.is_alive()

    def send_signal(self, signal_number):
        if self.is_running():
            os.kill(self._process.pid, signal_number)

    def wait_for_result(self):
        """Return the command's result. Its status is -N if signal N killed the process."""
        while self.wait_for_next_stage():
            pass
        self._process.join(TIMEOUT_SECONDS)
        return self._result or CommandResult(self._process.exitcode, "", "")

    def resume(self):
        self._pipe.send(None)
