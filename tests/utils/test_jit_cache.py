"""A first run shares its compilation with a worker process."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from rmir.utils.jit import jit_entry_point

@jit_entry_point
def add_one(value):
    return value + 1
"""
CALLER = """
import pathlib, sys
import kernel
from rmir.utils.jit_cache import start_compiler_process

sys.path.append(pathlib.Path("unused"))
assert start_compiler_process(["-c", sys.argv[1]], ("kernel",))
assert not start_compiler_process(["-c", sys.argv[1]], ("kernel",))
print(kernel.add_one(1), sum(kernel.add_one.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(
    ("worker", "expected_cache_hits"),
    [("import kernel; kernel.add_one(0)", 1), ("raise SystemExit(1)", 0)],
)
def test_caller_loads_worker_code_or_compiles_it(worker, expected_cache_hits, tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "caller.py").write_text(CALLER)
    output = subprocess.check_output(
        [sys.executable, tmp_path / "caller.py", worker],
        env=os.environ | {"RMIR_CACHE": str(tmp_path / "cache")},
        text=True,
    )
    assert output.split() == ["2", str(expected_cache_hits)]
