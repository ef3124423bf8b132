"""Query parsing: words, "phrases", OR and -exclusions. Any other punctuation separates words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

lazy import rjieba

from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.words import TextSpan, is_unspaced, iter_word_spans
from rmir.errors import UsageError
from rmir.storage.full_text import Clause, Phrase, TextQuery

# Takes two phrases and their concatenation. Returns whether that is a name or a fixed expression.
type CollocationTest = Callable[[Phrase, Phrase, Phrase], bool]

MAX_QUERY_LENGTH = 2000  # characters
_MAX_COLLOCATION_TESTS = 8
_ITEM = re.compile(
    r"""(?P<minus>(?<!\S)-(?=[\w"“]))?(?:["“”](?P<quoted>[^"“”]*)["“”]|(?P<chunk>[^\s"“”]+))"""
)
_COMPOUND_SEPARATORS = ("", "-", "‑", ".", "·")


@dataclass(frozen=True)
class QueryTerm:
    """One condition of a query, which a story satisfies with any of the `alternatives`."""

    alternatives: Clause
    translations: Clause = ()  # those of `alternatives` that the user did not write

    @property
    def text(self) -> str:
        written = (phrase for phrase in self.alternatives if phrase not in self.translations)
        return " OR ".join(map(format_phrase, written))

    def add_translations(self, texts: Iterable[str]) -> Self:
        term = self.add_alternatives(texts)
        return replace(term, translations=term.alternatives[len(self.alternatives) :])

    def add_alternatives(self, texts: Iterable[str]) -> Self:
        """Return a term that also matches each of `texts` as a phrase."""
        phrases = (phrase for phrase in map(Phrase.from_text, texts) if phrase.words)
        return replace(self, alternatives=tuple(dict.fromkeys([*self.alternatives, *phrases])))


@dataclass(frozen=True)
class SearchQuery:
    terms: tuple[QueryTerm, ...]
    excluded: tuple[Phrase, ...] = ()
    has_operators: bool = False  # then a story must match the whole query
    has_only_stop_words: bool = False
    quoted: Clause = ()  # matched as written, never in translation

    @property
    def phrases(self) -> Clause:
        return tuple(dict.fromkeys(phrase for term in self.terms for phrase in term.alternatives))

    def to_text_query(self) -> TextQuery:
        return TextQuery(tuple(term.alternatives for term in self.terms), self.excluded)


def check_query(text: str) -> None:
    """Raise `UsageError` if `text` is too long or has no word to search for."""
    if len(text) > MAX_QUERY_LENGTH:
        raise UsageError(
            f"The query has {len(text):,} characters. Shorten it to {MAX_QUERY_LENGTH:,}."
        )
    groups, excluded = _parse_items(text)
    if not groups and excluded:
        raise UsageError("The query only excludes words. Add a word to search for.")
    if not groups:
        raise UsageError("The query has no words. Use letters, digits or Chinese characters.")


def parse_query(text: str, is_collocation: CollocationTest) -> SearchQuery:
    """Parse `text`, which has passed `check_query`.

    `is_collocation` decides which parts of an unquoted compound or Chinese run stay together.
    """
    groups, excluded = _parse_items(text)
    splitter = _CompoundSplitter(is_collocation)
    terms: list[QueryTerm] = []
    stop_terms: list[QueryTerm] = []
    has_operators = bool(excluded)
    for group in groups:
        if group[1:] or group[0]["quoted"]:
            terms.append(QueryTerm(()).add_alternatives(item[0] for item in group))
            has_operators = True
            continue
        chunk = group[0][0]
        for phrase in splitter.split_chunk(chunk):
            # An uppercase stop word in lowercase surroundings may be a name, such as a ticker.
            is_name = chunk.isupper() and len(chunk) > 1 and not text.isupper()
            is_dropped = _is_stop_word(phrase) and not is_name
            (stop_terms if is_dropped else terms).append(QueryTerm((phrase,)))
    unique_terms: dict[object, QueryTerm] = {}
    for term in terms or stop_terms:
        unique_terms.setdefault(tuple(tuple(phrase.terms) for phrase in term.alternatives), term)
    quoted = tuple(Phrase.from_text(item[0]) for item in _ITEM.finditer(text) if item["quoted"])
    return SearchQuery(tuple(unique_terms.values()), excluded, has_operators, not terms, quoted)


def format_phrase(phrase: Phrase) -> str:
    """Return the normalized text of `phrase`, in query syntax."""
    text = " ".join(phrase.words)
    return f'"{text}"' if phrase.words[1:] else text.upper() if phrase.is_acronym else text


def _parse_items(text: str) -> tuple[list[list[re.Match[str]]], tuple[Phrase, ...]]:
    """Return the `_ITEM` matches of `text`, grouped by OR, and the excluded phrases.

    An operator without its operands is ignored.
    """
    groups: list[list[re.Match[str]]] = []
    excluded = []
    operator, can_extend_group = "", False
    for item in _ITEM.finditer(text):
        phrase = Phrase.from_text(item[0])
        if item[0] in ("AND", "OR", "NOT"):
            operator = item[0]
        elif phrase.words:
            is_excluded = bool(item["minus"]) or operator == "NOT"
            if is_excluded:
                excluded.append(phrase)
            elif operator == "OR" and can_extend_group:
                groups[-1].append(item)
            else:
                groups.append([item])
            operator, can_extend_group = "", not is_excluded
    return groups, tuple(dict.fromkeys(excluded))


def _is_stop_word(phrase: Phrase) -> bool:
    return not phrase.is_acronym and " ".join(phrase.words) in load_stop_words()


class _CompoundSplitter:
    """Splits unquoted text into phrases, keeping the parts that `is_collocation` joins."""

    def __init__(self, is_collocation: CollocationTest) -> None:
        self._is_collocation = is_collocation
        self._remaining_tests = _MAX_COLLOCATION_TESTS

    def split_chunk(self, chunk: str) -> list[Phrase]:
        """Return the phrases of `chunk`, which has no whitespace."""
        phrases: list[Phrase] = []
        previous_end = 0
        for word in iter_word_spans(chunk):
            is_attached = chunk[previous_end : word.start] in _COMPOUND_SEPARATORS
            for index, part in enumerate(_segment_word(word, chunk)):
                if phrases and (index or is_attached):
                    joined = _join_phrases(phrases[-1], part, is_contiguous=index > 0)
                    if self._should_join(phrases[-1], part, joined):
                        phrases[-1] = joined
                        continue
                phrases.append(part)
            previous_end = word.end
        return phrases

    def _should_join(self, left: Phrase, right: Phrase, joined: Phrase) -> bool:
        if _is_designation(left.words[-1], right.words[0]):
            return True
        if _is_stop_word(left) or _is_stop_word(right) or not self._remaining_tests:
            return False
        self._remaining_tests -= 1
        return self._is_collocation(left, right, joined)


def _join_phrases(left: Phrase, right: Phrase, *, is_contiguous: bool) -> Phrase:
    """Concatenate `left` and `right`. With `is_contiguous`, their adjacent words become one."""
    if is_contiguous:
        return Phrase((*left.words[:-1], left.words[-1] + right.words[0], *right.words[1:]))
    return Phrase(left.words + right.words)


def _is_designation(left: str, right: str) -> bool:
    """Return whether attached words are a designation, such as F-16, COVID-19 or A股."""
    return (len(left) == 1 and left.isascii()) or (not is_unspaced(left) and right.isdigit())


def _segment_word(word: TextSpan, chunk: str) -> Iterator[Phrase]:
    """Yield the dictionary words of an unspaced `word`, or else the word of `chunk` itself."""
    if not is_unspaced(word.value):
        yield Phrase((word.value,), Phrase.from_text(chunk[word.start : word.end]).is_acronym)
        return
    segments: Sequence[str] = rjieba.cut(word.value) if len(word.value) > 2 else [word.value]
    # jieba splits an out-of-vocabulary name into single characters, so rejoin those.
    for is_single_character, group in groupby(segments, _is_single_character_word):
        for segment in ["".join(group)] if is_single_character else group:
            yield Phrase((segment,))


def _is_single_character_word(word: str) -> bool:
    return len(word) == 1 and word not in load_stop_words()
