"""A child hook that kills the process just before its Nth write, so every gap can be tested."""

import os
import signal
from itertools import count
from pathlib import Path

from rmir.storage.sqlite import wal_guard
from rmir.storage.sqlite.database import Database
from rmir.transport.connection import Connection


def _is_commit(database, sql, *_):
    return sql == "COMMIT" or not database._require_connection().in_transaction


def _is_write_request(_, method, path, *__):
    return method in ("PUT", "DELETE") or path.endswith(("/_bulk", "/_refresh"))


# (owner, function name, whether a call with these arguments changes what a rerun finds)
_WRITE_FUNCTIONS = (
    (Database, "execute", _is_commit),
    (Database, "_truncate_wal", lambda *_: True),
    (wal_guard, "write_generations", lambda *_: True),
    (Path, "unlink", lambda path: path.name.startswith("store.db") and path.exists()),
    (Connection, "send_request", _is_write_request),
)


def install_kill_switch(kill_step):
    """Send SIGKILL to this process before its write number `kill_step`, counted from 0."""
    steps = count()

    def wrap_function(function, is_write):
        def call_or_kill(*args, **kwargs):
            if is_write(*args) and next(steps) == kill_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **kwargs)

        return call_or_kill

    for owner, name, is_write in _WRITE_FUNCTIONS:
        setattr(owner, name, wrap_function(getattr(owner, name), is_write))
