"""The `rmir` entry point: error reporting and exit codes."""

import atexit
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn, cast

import typer

from rmir.cli.application import build_root_command
from rmir.errors import RmirError, UsageError
lazy from rmir.cli.formatting.terminal import print_message


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line `args`, by default `sys.argv`.

    Exits with 0 on success, 2 on a usage error, 130 on Ctrl-C and 1 on any other error.
    """
    # numba creates many long-lived objects. Collecting them, mostly at exit, would cost 0.6 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # jieba has invalid escapes, which Python reports if the installer compiled no bytecode.
    warnings.filterwarnings("ignore", category=SyntaxWarning)
    _open_missing_streams()
    try:
        sys.exit(_run_app(args))
    except (RmirError, OSError) as error:
        status = 2 if isinstance(error, UsageError) else 1
        _exit_with_error(_redact_credentials(str(error), args), status)
    except KeyboardInterrupt:  # typer handles only those inside a command
        sys.exit(130)


def _run_app(args: Sequence[str] | None) -> int:
    """Run `args` and return the exit code. typer's own error output would echo passwords."""
    command = build_root_command(next(iter(sys.argv[1:] if args is None else args), ""))
    try:
        return command(args, prog_name="rmir", standalone_mode=False) or 0
    except typer.TyperException as error:
        error.message = _redact_credentials(error.message, args)
        cast(Any, error).show()  # defined by its private subclasses
        return error.exit_code
    except typer.Abort:
        print_message("Aborted.")
        return 1


def _open_missing_streams() -> None:
    """Bind missing standard streams to the null device, as under a service or a GUI program."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115


def _redact_credentials(message: str, args: Sequence[str] | None) -> str:
    """Mask the credentials in `message`, which may echo a URL passed as the wrong one of `args`."""
    for argument in args or sys.argv[1:]:
        if match := re.search(r"(?:^|=|:/+)[^\s/:=]+:(?!//)(.+)@", argument, re.DOTALL):
            for password in (match[1], repr(match[1])[1:-1]):
                message = message.replace(f":{password}@", ":***@")
    return re.sub(r"(https?:/+)[^\s/]*@", r"\1", message)


def _exit_with_error(message: str, status: int) -> NoReturn:
    print_message(f"Error: {message}")
    try:
        sys.stdout.flush()
    except OSError:  # Python would flush again at shutdown, and exit with 120
        with suppress(OSError):
            sys.stdout.close()
    sys.exit(status)
