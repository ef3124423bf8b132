"""Tokenizes a batch of text fields in two stages: word segmentation, then scanning."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rmir.analysis import cached_tables
from rmir.analysis.normalization import to_code_points
from rmir.analysis.scanner import TOKEN, ScannerTables, scan_tokens
from rmir.analysis.word_segmentation import (
    find_han_word_starts,
    has_unspaced_script,
    insert_word_breaks,
)
from rmir.utils.numeric import Array


class SegmentedText(NamedTuple):
    codes: Array  # (character_count,) code points of all fields, each followed by a newline
    han_starts: Array  # (character_count,) mask of Chinese word starts; empty if there is no Han
    ends: Array  # (field_count,) end offsets in `codes`


class TokenizedText(NamedTuple):
    codes: Array  # as in SegmentedText
    tokens: Array  # TOKEN records; those from `ends[-1]` on are uninitialized
    ends: Array  # (field_count,) end offsets in `tokens`


def segment_words(fields: Sequence[str]) -> SegmentedText:
    """Concatenate `fields` and segment the scripts without spaces. This stage holds the GIL."""
    codes = to_code_points("\n".join([*fields, ""]))
    if has_unspaced_script(codes):
        fields = [insert_word_breaks(field) for field in fields]
        codes = to_code_points("\n".join([*fields, ""]))
    ends = np.cumsum([len(field) + 1 for field in fields], dtype=np.int64)
    return SegmentedText(codes, find_han_word_starts(codes), ends)


def tokenize_text(text: SegmentedText) -> TokenizedText:
    """Scan `text` into tokens with term ids. This stage releases the GIL."""
    (codes, han_starts, field_ends), english = text, cached_tables.load_english_table()
    # Without Han characters the Chinese table is never read, so it is not loaded.
    chinese = cached_tables.load_chinese_table() if len(han_starts) else english
    tables = ScannerTables(cached_tables.load_character_table(), english, chinese)
    tokens, token_ends = np.empty(len(codes), TOKEN), np.empty_like(field_ends)
    scan_tokens(codes, han_starts, field_ends, tables, tokens, token_ends)
    return TokenizedText(codes, tokens, token_ends)
