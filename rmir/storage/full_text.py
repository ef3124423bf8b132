"""The backend-independent form of a full-text query, and the definition of a match.

A query is a structure of normalized words, so no user text reaches an engine as syntax.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

from rmir.analysis.language import detect_language
from rmir.analysis.words import TextSpan, is_unspaced, join_terms, split_words, to_terms
from rmir.facets import encode_language_facet, encode_source_facet
from rmir.story import Story

type MatchOrder = Literal["score", "time", "sequence"]  # all descending; ties by sequence number
type Clause = tuple["Phrase", ...]  # alternatives

TITLE_BOOST = 3
MIN_NAME_LENGTH = 4  # letters in a word that can have spelling variants

# These are also common words, so they have a second term that only their uppercase form yields.
HOMOGRAPH_ACRONYMS = ("AIDS", "ICE", "IS", "IT", "US", "WHO")
_ACRONYM = re.compile(
    "(?:{})(?![A-Za-z0-9&]|\\.[A-Za-z]\\b)".format(
        "|".join(
            re.escape(form)
            for name in HOMOGRAPH_ACRONYMS
            for form in (name, ".".join(name), ".".join(name.lower()))
        )
    )
)
_ACRONYM_PREDECESSOR = re.compile(r"[A-Za-z0-9&]$|\b[A-Za-z]\.$")
_DOUBLED_LETTER = re.compile(r"(.)(?=\1)")
_CONSONANT_CLASSES = str.maketrans("cgqwz", "kkkvs", "aehijouy")


@dataclass(frozen=True)
class Phrase:
    """Consecutive normalized `words` within one field. `is_acronym` requires uppercase."""

    words: tuple[str, ...]
    is_acronym: bool = False

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the phrase of all words in `text`, which may have none."""
        words = tuple(split_words(text))
        return cls(words, len(words) == 1 and bool(find_acronyms(text)))

    @cached_property
    def terms(self) -> list[str]:
        if self.is_acronym:
            return [_to_acronym_term(self.words[0])]
        terms = to_terms(self.words)
        # The last word may end inside a run, where its last character starts another bigram.
        return terms[:-1] if is_unspaced(self.words[-1]) and not self.is_prefix else terms

    @property
    def is_prefix(self) -> bool:
        """Whether the last term is a single character, which matches any bigram that it starts."""
        return len(self.words[-1]) == 1 and is_unspaced(self.words[-1])


@dataclass(frozen=True)
class TextQuery:
    """Matches a story that has a phrase of each of `clauses`, and none of `excluded`."""

    clauses: tuple[Clause, ...]
    excluded: tuple[Phrase, ...] = ()


@dataclass(frozen=True)
class MatchFilter:
    """Conditions that one story must all satisfy. An empty collection accepts any value."""

    since: float = -math.inf  # Unix seconds, inclusive
    until: float = math.inf
    sources: tuple[str, ...] = ()
    language_ids: frozenset[int] = frozenset()  # see `rmir.facets`

    @property
    def has_time_range(self) -> bool:
        return (self.since, self.until) != (-math.inf, math.inf)

    @cached_property
    def facet_groups(self) -> tuple[frozenset[int], frozenset[int]]:
        """The accepted source ids and language ids."""
        return frozenset(map(encode_source_facet, self.sources)), self.language_ids

    def accepts_story(self, story: Story) -> bool:
        if self.has_time_range and (
            story.time is None or not self.since <= story.time <= self.until
        ):
            return False
        pairs = zip(compute_facets(story), self.facet_groups, strict=True)
        return all(not group or facet_id in group for facet_id, group in pairs)


class TextMatch(NamedTuple):
    sequence_number: int
    score: float  # BM25; 0 in "sequence" order


class AnalyzedStory:
    """The terms of `story`, for matching in process exactly as the FTS5 index does."""

    def __init__(self, story: Story) -> None:
        self._terms = f" {to_index_text(story.title)} \n {to_index_text(story.text)} "

    def has_phrase(self, phrase: Phrase) -> bool:
        return f" {' '.join(phrase.terms)}{'' if phrase.is_prefix else ' '}" in self._terms

    def has_any(self, phrases: Sequence[Phrase]) -> bool:
        return any(map(self.has_phrase, phrases))

    def matches_query(self, query: TextQuery) -> bool:
        return all(map(self.has_any, query.clauses)) and not self.has_any(query.excluded)


def to_index_text(text: str) -> str:
    """Return the terms of `text` in order, then its acronym terms, separated by spaces."""
    terms = join_terms(text)
    if not _ACRONYM.search(text):
        return terms
    return " ".join([terms, *(_to_acronym_term(span.value) for span in find_acronyms(text))])


def find_acronyms(text: str) -> list[TextSpan]:
    """Return the uppercase or dotted occurrences of `HOMOGRAPH_ACRONYMS` in `text`."""
    return [
        TextSpan(match[0].replace(".", "").lower(), *match.span())
        for match in _ACRONYM.finditer(text)
        if not _ACRONYM_PREDECESSOR.search(text, max(match.start() - 2, 0), match.start())
    ]


def _to_acronym_term(word: str) -> str:
    return f"{word}_"  # no word contains an underscore


def compute_facets(story: Story) -> tuple[int, int]:
    """Return the source id and the language id of `story`."""
    return encode_source_facet(story.source), encode_language_facet(detect_language(story) or "")


def compute_name_key(word: str) -> str:
    """Return a Soundex-like key of the normalized `word`, which its transliterations share.

    Doubled letters and similar consonants are merged, and vowels, h, j and y are dropped:
    "gaddafi" and "qadhafi" both give "kdf". A leading vowel becomes "a".
    """
    letters = _DOUBLED_LETTER.sub("", word.replace("ph", "f"))
    return "a" * word.startswith(tuple("aeiou")) + letters.translate(_CONSONANT_CLASSES)
