"""Sentence boundary detection for English and Chinese."""

import re
from collections.abc import Iterator
from itertools import pairwise

_HAN = "\u3400-\u9fff"
_CLOSING_MARKS = "[\"'”’」』》）)]*+"
_BOUNDARY = re.compile(
    rf"(?:[。！？]++|(?<=[{_HAN}])[!?]++){_CLOSING_MARKS}\s*"
    rf"|(?P<terminator>(?<![.!?])[.!?]++){_CLOSING_MARKS}\s+"
    rf"|\n[^\S\n]*+\n\s*|(?<=[{_HAN}）])[^\S\n]*+\n\s*"
)
_ABBREVIATION = re.compile(
    r"\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Col|Lt|Sgt|Capt|Sen|Rep|Gov|Rev"
    r"|Inc|Corp|Co|Ltd|Bros|No|vs|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)(?<!['’].)\.$"
)
_MAX_ABBREVIATION_LENGTH = 6


def iter_sentence_ends(text: str) -> Iterator[int]:
    """Yield the offset in `text` after each sentence terminator and the whitespace that follows.

    A sentence does not start with a lowercase letter, unless `text` has no uppercase at all.
    """
    is_caseless = text.islower()
    for boundary in _BOUNDARY.finditer(text):
        end = boundary.end()
        if boundary["terminator"]:
            terminator_end = boundary.end("terminator")
            search_start = max(terminator_end - _MAX_ABBREVIATION_LENGTH, 0)
            if _ABBREVIATION.search(text, search_start, terminator_end) or (
                not is_caseless and text[end : end + 1].islower()
            ):
                continue
        yield end


def split_sentences(text: str) -> list[str]:
    """Split `text` into sentences, with whitespace collapsed."""
    bounds = pairwise([0, *iter_sentence_ends(text), len(text)])
    return [" ".join(words) for start, end in bounds if (words := text[start:end].split())]
