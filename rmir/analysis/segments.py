"""Splits a tokenized field into segments, the units in which boilerplate is recognized.

A title splits at separators such as " - " and " | ", and a text into sentences. In both, a leading
or trailing parenthesis is a segment. `text` is a TokenizedText, and indices are into its tokens.
"""

import numpy as np

from rmir.analysis.scanner import CAPITALIZED
from rmir.analysis.tokenizer import TokenizedText
from rmir.utils.jit import jit_inline
from rmir.utils.numeric import Array

# Classes of punctuation. LABEL_END follows a title's label, as in "Opinion: " or "快讯／".
_TERMINAL, _PERIOD, _BAR, _DASH, _NEWLINE = (1 << bit for bit in range(5))
LABEL_END, OPENING_BRACKET, _CLOSING_BRACKET = (1 << bit for bit in range(5, 8))
_CHARACTERS_BY_CLASS = {
    _TERMINAL: "!?。！？…",
    _PERIOD: ".",
    _BAR: "|｜丨_•»",
    _DASH: "-–—－",
    _NEWLINE: "\n",
    LABEL_END: ":：／》",
    OPENING_BRACKET: "([（［【〔",
    _CLOSING_BRACKET: ")]）］】〕",
}
_SPACE, _DOT = ord(" "), ord(".")
_FIRST_CJK = 0x2E80
_MAX_ABBREVIATION_LENGTH = 3  # as in "Gov." and "p.m."
_MAX_LABEL_TOKENS = 3
_MAX_PARENTHESIS_LENGTH = 60  # in code points


def _build_class_table() -> Array:
    table = np.zeros(0x10000, np.uint8)
    for punctuation_class, characters in _CHARACTERS_BY_CLASS.items():
        table[list(map(ord, characters))] = punctuation_class
    return table


_CLASS_TABLE = _build_class_table()


@jit_inline
def find_segment_end(text: TokenizedText, start: int, end: int, is_title: bool) -> int:
    """Return the end of the segment that begins at token `start`, in a field that ends at `end`."""
    is_parenthesis = classify_gap(text, start) & OPENING_BRACKET != 0
    for index in range(start + 1, end):
        token, previous = text.tokens[np.uint64(index)], text.tokens[np.uint64(index - 1)]
        gap_start = np.int64(previous.start) + previous.length
        if token.start == gap_start + (text.codes[np.uint64(gap_start)] == _SPACE):
            continue
        classes = classify_gap(text, index)
        if classes & (_BAR | _NEWLINE) or (is_parenthesis and classes & _CLOSING_BRACKET):
            return index
        if classes & OPENING_BRACKET and _is_trailing_parenthesis(text, token.start, is_title):
            return index
        is_spaced = token.start > gap_start + 1
        if is_title:
            is_cjk = min(text.codes[token.start], text.codes[gap_start - 1]) >= _FIRST_CJK
            if classes & _DASH and (is_spaced or is_cjk):
                return index
            is_label = index - start <= _MAX_LABEL_TOKENS and classify_gap(text, start) & _NEWLINE
            if classes & LABEL_END and is_label:
                return index
        else:
            is_abbreviation = previous.length <= _MAX_ABBREVIATION_LENGTH and (
                previous.case & CAPITALIZED != 0 or text.codes[gap_start - 2] == _DOT
            )
            if classes & _TERMINAL or (classes & _PERIOD and is_spaced and not is_abbreviation):
                return index
    return end


@jit_inline
def classify_gap(text: TokenizedText, index: int) -> int:
    """Return the classes of the punctuation before token `index`, back to the start of its line."""
    offset, gap_start, classes = np.int64(text.tokens[index].start), np.int64(0), 0
    if index:
        gap_start = np.int64(text.tokens[index - 1].start) + text.tokens[index - 1].length
    while offset > gap_start and not classes & _NEWLINE:
        offset -= 1
        classes |= _classify_code(text.codes[offset])
    return classes if index else classes | _NEWLINE


@jit_inline
def _classify_code(code: int) -> int:
    return np.int64(_CLASS_TABLE[code]) if code < len(_CLASS_TABLE) else 0  # type: ignore[return-value]


@jit_inline
def _is_trailing_parenthesis(text: TokenizedText, start: int, is_title: bool) -> bool:
    """Return whether the parenthesis around code point `start` ends its line or title segment."""
    is_closed = False
    for code in text.codes[start : start + _MAX_PARENTHESIS_LENGTH]:
        classes = _classify_code(code)
        if classes & _NEWLINE:
            return is_closed
        if is_closed and code != _SPACE:
            return is_title and classes & (_BAR | _DASH | OPENING_BRACKET) != 0
        is_closed |= classes & _CLOSING_BRACKET != 0
    return False
