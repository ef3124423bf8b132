"""The installation directory may be read-only, so a run must not write to it."""

from pathlib import Path

import rmir
from rmir.utils.cache import get_cache_directory


def test_compiled_code_is_cached_outside_the_package(tmp_path):
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect(rmir.SAMPLE)
    package = Path(rmir.__file__).parent
    assert not get_cache_directory().is_relative_to(package)
    assert list(get_cache_directory().rglob("*.nbc"))
    assert not list(package.rglob("*.nb[ci]"))
