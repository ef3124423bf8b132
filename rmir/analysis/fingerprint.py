"""Identifies the libraries and data that decide which terms a text has."""

import hashlib
import unicodedata
from functools import cache
lazy from importlib.metadata import version

from rmir.analysis.stop_words import load_stop_words

_LIBRARIES = ("nltk", "wordfreq", "jieba", "rjieba")


@cache
def get_analyzer_fingerprint() -> dict[str, str]:
    """Return the version of each component of the analyzer, by name."""
    return {name: version(name) for name in _LIBRARIES} | {
        "Unicode": unicodedata.unidata_version,
        "stop words": _hash_text(" ".join(sorted(load_stop_words()))),
    }


def hash_analyzer_fingerprint() -> str:
    """Return a digest of the fingerprint, for use in a file name."""
    return _hash_text(repr(get_analyzer_fingerprint()))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
