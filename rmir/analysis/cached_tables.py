"""Loads the character table and the word tables, which are built once and cached on disk."""

import os
from collections.abc import Callable
from functools import cache

import numpy as np

from rmir.analysis.fingerprint import hash_analyzer_fingerprint
from rmir.analysis.normalization import build_character_table
from rmir.utils.cache import get_cache_directory
from rmir.utils.numeric import Array
lazy from rmir.analysis import lexicon  # slow to import, so it is referenced only inside lambdas


@cache
def load_character_table() -> Array:
    return _load_table("characters", build_character_table)


@cache
def load_english_table() -> Array:
    return _load_table("english", lambda: lexicon.build_english_table())


@cache
def load_chinese_table() -> Array:
    return _load_table("chinese", lambda: lexicon.build_chinese_table())


def _load_table(name: str, build_table: Callable[[], Array]) -> Array:
    """Load table `name`. On a cache miss, save the result of `build_table` atomically first."""
    path = get_cache_directory() / f"{name}-{hash_analyzer_fingerprint()}.npy"
    if not path.exists():
        temporary_path = path.with_suffix(f".{os.urandom(8).hex()}.npy")
        np.save(temporary_path, build_table())
        temporary_path.replace(path)
    table: Array = np.load(path)
    return table
