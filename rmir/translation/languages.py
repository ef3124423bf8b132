"""Tells Chinese stories from the rest. This module loads no table, so every run can afford it."""

import numpy as np

from rmir.facets import encode_language_facet
from rmir.index.records import Vectors
from rmir.utils.numeric import Array

LOOKBACK = 12_000  # stories of either language, in which the single pass seeks a counterpart
# A Chinese headline may be mostly Latin product names, and an English story may quote a Han name.
_LETTERS_PER_HAN_CHARACTER = 12


def find_chinese_stories(vectors: Vectors) -> Array:
    """Return a mask of the `vectors` that are declared Chinese, or whose top terms are."""
    units = np.ascontiguousarray(vectors["surface_forms"])
    is_declared: Array = vectors["language"] == encode_language_facet("zh")
    if is_declared.all() or units.max(initial=0) < 0x3400:
        return is_declared
    # Unsigned subtraction wraps the units below a range, so one comparison tests both bounds.
    han_counts = (units - 0x3400 < 0x6C00).sum(axis=1, dtype=np.int16)
    letter_counts = ((units | 0x20) - ord("a") < 26).sum(axis=1, dtype=np.int16)
    is_chinese: Array = _LETTERS_PER_HAN_CHARACTER * han_counts > letter_counts
    is_chinese &= vectors["language"] != encode_language_facet("ja")
    is_chinese |= is_declared
    return is_chinese


def has_both_languages(vectors: Vectors, is_chinese: Array) -> bool:
    """Return whether the `vectors` with terms are both inside and outside the mask `is_chinese`."""
    return bool(is_chinese.any() and (~is_chinese & (vectors["size"] > 0)).any())
