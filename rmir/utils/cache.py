"""The per-installation cache directory for compiled code and word tables."""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import platformdirs

_JIT_DECORATORS = (b"\n@jit_entry_point", b"\n@jit_inline")


@cache
def get_cache_directory() -> Path:
    """Return the cache directory, or a temporary directory if it is not writable.

    Its name is a hash of the source, because numba does not invalidate a cached function when one
    of its callees changes.
    """
    digest = hashlib.sha256(sys.prefix.encode())
    for source in _read_compiled_sources():
        digest.update(source)
    root = os.environ.get("RMIR_CACHE") or platformdirs.user_cache_path("rmir")
    directory = Path(root, digest.hexdigest()[:16])
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        directory = Path(tempfile.mkdtemp(prefix="rmir-"), directory.name)
        directory.mkdir()
        atexit.register(shutil.rmtree, directory.parent, ignore_errors=True)
    return directory


def _read_compiled_sources() -> Iterator[bytes]:
    """Yield every module of each package with compiled code, since numba also inlines constants."""
    for init_path in sorted(Path(__file__).parents[1].rglob("__init__.py")):
        sources = [path.read_bytes() for path in sorted(init_path.parent.glob("*.py"))]
        if any(decorator in source for source in sources for decorator in _JIT_DECORATORS):
            yield from sources
