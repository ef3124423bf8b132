"""A command loads only what it needs."""

import subprocess
import sys

import pytest
from support.command import isolated_directory  # noqa: F401

from rmir.cli.application import COMMANDS_BY_MODULE, build_root_command


@pytest.mark.parametrize("names", COMMANDS_BY_MODULE.values(), ids=COMMANDS_BY_MODULE)
def test_command_name_selects_the_commands_of_its_module(names):
    assert tuple(build_root_command(names[0]).commands) == names


def test_text_arguments_import_neither_pydantic_nor_other_commands():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from rmir.cli.main import main; main()"
    )
    arguments = "search", "oil", "prices", "--lang", "en", "--store", "missing.db"
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, encoding="utf-8"
    )
    assert "missing.db" in process.stderr
    modules = set(process.stdout.split())
    assert "rmir.cli.commands.search" in modules
    assert not modules & {"pydantic", "rmir.cli.commands.detect"}
