"""Words and terms as strings, for search, quotations and text comparison.

This module reads the same character table as the compiled scanner, but does not import numba.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from operator import add
from typing import NamedTuple

import Stemmer

from rmir.analysis.cached_tables import load_character_table
from rmir.analysis.normalization import CODE_POINT_COUNT, HAN, IGNORABLE, NORMALIZED_MASK

# Thai, kana and Han are written without spaces, so their terms are character bigrams.
_UNSPACED = "\u0e00-\u0e7f\u3007-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_INNER_PUNCTUATION = {".": ".", ",": ",", "'": "'", "’": "'", "&": "&", "＆": "&"}
_IGNORED_CHARACTER = "\0"
_ALPHANUMERIC = f"[^ .,'&{_UNSPACED}]"
_WORD = re.compile(
    rf"""
    (   [{_UNSPACED}]+
      | [a-z]{{1,3}}&[a-z]{{1,3}}(?![a-z])                 # AT&T
      | (?P<dotted>[a-z](?:\.[a-z](?!{_ALPHANUMERIC}))+)  # U.S
      | (?: {_ALPHANUMERIC}+
          | (?<=\d)[.,](?=\d)                              # 7.8 and 1,000
          | (?<=[a-z])'(?=[a-z])(?!s(?![a-z]))             # O'Brien
        )++
    )(?:'s(?![a-z]))?                                      # a possessive is dropped
    """,
    re.VERBOSE,
)
_OUTER_PUNCTUATION = '.,:;!?()"“”'
_MAX_CACHED_CHUNK_LENGTH = 30
_CACHE_SIZE = 300_000  # chunks


class TextSpan(NamedTuple):
    value: str  # normalized
    start: int  # offsets in the source text; `end` is exclusive
    end: int


class _CharacterMap(dict[int, str]):
    """A `str.translate` table that reads the character table on demand."""

    def __missing__(self, code_point: int) -> str:
        entry = int(load_character_table()[code_point]) if code_point < CODE_POINT_COUNT else 0
        if entry == IGNORABLE:
            self[code_point] = _IGNORED_CHARACTER
        elif entry:
            self[code_point] = chr(entry & NORMALIZED_MASK)
        else:
            self[code_point] = _INNER_PUNCTUATION.get(chr(code_point), " ")
        return self[code_point]


_CHARACTER_MAP = _CharacterMap()


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lowercase, without accents, and in Simplified Chinese.

    A run of an unspaced script is one word. "U.S." becomes "us", and "1,000" becomes "1000".
    """
    normalized = text.translate(_CHARACTER_MAP).replace(_IGNORED_CHARACTER, "")
    return [word.replace("." if dotted else ",", "") for word, dotted in _WORD.findall(normalized)]


def iter_word_spans(text: str) -> Iterator[TextSpan]:
    """Yield the words of `split_words(text)` with their offsets in `text`."""
    normalized = text.translate(_CHARACTER_MAP)
    offsets: list[int] | range = range(len(text) + 1)
    if _IGNORED_CHARACTER in normalized:
        offsets = [
            offset
            for offset, character in enumerate(f"{normalized} ")
            if character != _IGNORED_CHARACTER
        ]
    for match in _WORD.finditer(normalized.replace(_IGNORED_CHARACTER, "")):
        word = match[1].replace("." if match["dotted"] else ",", "")
        yield TextSpan(word, offsets[match.start(1)], offsets[match.end(1)])


def is_unspaced(word: str) -> bool:
    """Return whether `word` starts with a character of a script that is written without spaces."""
    return bool(_UNSPACED_CHARACTER.match(word))


def stem_word(word: str) -> str:
    """Return the Snowball English stem of the normalized `word`."""
    return str(_load_stemmer().stemWord(word))


@cache
def _load_stemmer() -> Stemmer.Stemmer:
    # Snowball's C implementation, because importing NLTK's takes longer than a whole search.
    return Stemmer.Stemmer("english", 0)  # Its cache is slower than stemming.


def to_terms(words: Iterable[str]) -> list[str]:
    """Return the terms of the normalized `words`: the stem of each spaced word.

    An unspaced word has one term per character: the bigram that starts there or, for its last
    character, that character alone.
    """
    terms: list[str] = []
    for word in words:
        if not word.isascii() and is_unspaced(word):
            terms += map(add, word, word[1:], strict=False)
            terms.append(word[-1])
        else:
            terms.append(stem_word(word))
    return terms


def join_terms(text: str) -> str:
    """Return `to_terms(split_words(text))`, separated by spaces."""
    return " ".join(filter(None, map(_CHUNK_TERMS.__getitem__, text.split())))


class _ChunkTerms(dict[str, str]):
    """The joined terms of the chunks between spaces. Short chunks are cached."""

    def __missing__(self, chunk: str) -> str:
        word = chunk.strip(_OUTER_PUNCTUATION)
        if word.isascii() and word.isalpha():
            terms = stem_word(word.lower())
        else:
            terms = " ".join(to_terms(split_words(chunk)))
        if len(chunk) <= _MAX_CACHED_CHUNK_LENGTH:
            if len(self) >= _CACHE_SIZE:
                self.clear()
            self[chunk] = terms
        return terms


_CHUNK_TERMS = _ChunkTerms()


@cache
def get_character_variants(character: str) -> str:
    """Return the normalized `character` and the Traditional characters that normalize to it."""
    (code_points,) = (load_character_table()[:0xA000] == HAN | ord(character)).nonzero()
    return "".join(sorted({character, *map(chr, code_points)}))
