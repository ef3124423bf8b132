"""Helpers that run the `rmir` command, in process for speed or as a subprocess."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from rmir.cli.main import main

COMMAND = [sys.executable, "-m", "rmir"]


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def run_cli(*args):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_info:
        main([str(arg) for arg in args])
    out.flush()
    return CommandResult(exit_info.value.code, out.buffer.getvalue().decode(), err.getvalue())


def run_cli_process(*args, **env):
    process = subprocess.run(
        [*COMMAND, *map(str, args)], capture_output=True, encoding="utf-8", env=os.environ | env
    )
    return CommandResult(process.returncode, process.stdout, process.stderr)


@pytest.fixture(autouse=True)
def isolated_directory(tmp_path, monkeypatch):
    """Import this to run each test in a temporary directory, isolated from the user's store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("RMIR_STORE", "RMIR_PREFIX", "RMIR_TIMEZONE", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
