"""Builds a topic's label from the names and key phrases that recur in its headlines."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from operator import attrgetter

import msgspec
import numpy as np

from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.word_segmentation import split_han_words
from rmir.analysis.words import is_unspaced, iter_word_spans, stem_word
from rmir.utils.numeric import Array

MIN_LABELED_SIZE = 4  # stories; a smaller topic's headline describes it better
MAX_SAMPLED_HEADLINES = 16

_MAX_PHRASES = 3
_MAX_PHRASE_WORDS = 4
_MAX_LABEL_BYTES = 48  # UTF-8, so a Chinese character counts as 3
_MIN_KEYWORD_FRACTION = 0.2  # of the headlines
_MIN_EXTENSION_FRACTION = 0.55  # of a phrase's occurrences
_MAX_HEADLINE_LENGTH = 200
_ROOT_LENGTH = 6
_WORD_SEPARATORS = ("", " ", "-")
_CACHE_SIZE = 100_000


class _Word(msgspec.Struct, gc=False):
    text: str
    stem: str
    root: str  # the start of the stem, which "Romania" and "Romanian" share
    is_content: bool  # neither a stop word nor a number
    prefix: str  # the punctuation and spaces around it; each character belongs to one word
    suffix: str


type _Phrase = tuple[list[_Word], int, int]  # a headline, and a range of its words

_get_stem = attrgetter("stem")


def get_label_story_counts(sizes: Array) -> Array:
    """Return how many of their first stories determine the labels of topics with `sizes`.

    It is the largest power of two, so a label lasts until its topic has doubled.
    """
    exponents = np.log2(np.maximum(sizes, 1)).astype(np.int64)
    return np.where(sizes >= MIN_LABELED_SIZE, 2**exponents, 0)


def build_topic_label(keywords: Sequence[str], headlines: Sequence[str]) -> str:
    """Return up to three phrases of `headlines` around the top `keywords`; "" if none recurs."""
    chunk_lists = dict.fromkeys(tuple(text[:_MAX_HEADLINE_LENGTH].split()) for text in headlines)
    word_lists = [list(chain.from_iterable(map(_parse_chunk, chunks))) for chunks in chunk_lists]
    stem_lists = [list(map(_get_stem, words)) for words in word_lists]
    min_count = max(2, _MIN_KEYWORD_FRACTION * len(word_lists))
    texts: list[str] = []
    used_roots: set[str] = set()
    for stem in map(_stem_keyword, keywords):
        if stem[:_ROOT_LENGTH] in used_roots or len(stem) < 2 or stem[0].isdigit():
            continue
        occurrences = [
            (words, index := stems.index(stem), index + 1)
            for words, stems in zip(word_lists, stem_lists, strict=True)
            if stem in stems
        ]
        if len(occurrences) < min_count:
            continue
        text, (words, start, end) = _select_spelling(_extend_phrase(occurrences, used_roots))
        if texts and len("".join([*texts, text]).encode(errors="replace")) > _MAX_LABEL_BYTES:
            break
        texts.append(text)
        used_roots.update(word.root for word in words[start:end])
        if len(texts) == _MAX_PHRASES:
            break
    return ("、" if any(map(is_unspaced, texts)) else ", ").join(texts)


@lru_cache(_CACHE_SIZE)
def _stem_keyword(keyword: str) -> str:
    return "".join(map(_get_stem, _parse_chunk(keyword)))


@lru_cache(_CACHE_SIZE)
def _parse_chunk(chunk: str) -> tuple[_Word, ...]:
    """Split `chunk`, the text between two spaces, into words; Chinese by dictionary."""
    if chunk.isascii() and chunk.isalpha():
        return (_create_word(chunk, chunk.lower(), "", " "),)
    spans: list[tuple[str, int, int]] = []
    for value, start, end in iter_word_spans(chunk):
        if is_unspaced(value) and len(value) == end - start:
            values = split_han_words(value)
            bounds = list(accumulate(map(len, values), initial=start))
            spans += zip(values, bounds, bounds[1:], strict=False)
        else:
            spans.append((value, start, end))
    if not spans:  # It still separates the words around it.
        return (_Word("", "", "", False, chunk, " "),)
    chunk += " "
    return tuple(
        _create_word(chunk[start:end], value, "" if index else chunk[:start], chunk[end:next_start])
        for index, ((value, start, end), (_, next_start, _)) in enumerate(
            pairwise([*spans, ("", len(chunk), 0)])
        )
    )


@lru_cache(_CACHE_SIZE)
def _create_word(text: str, normalized: str, prefix: str, suffix: str) -> _Word:
    stem = stem_word(normalized)
    is_content = not (normalized in load_stop_words() or normalized.isdigit())
    return _Word(text, stem, stem[:_ROOT_LENGTH], is_content, prefix, suffix)


def _extend_phrase(occurrences: list[_Phrase], used_roots: set[str]) -> list[_Phrase]:
    """Add the words that adjoin most `occurrences`; return the occurrences of the longer phrase."""
    for _ in range(_MAX_PHRASE_WORDS - 1):
        extensions: dict[tuple[bool, str], list[_Phrase]] = {}
        for words, start, end in occurrences:
            if start and _can_extend(word := words[start - 1], word, words[start], used_roots):
                extensions.setdefault((True, word.root), []).append((words, start - 1, end))
            if end < len(words) and _can_extend(
                word := words[end], words[end - 1], word, used_roots
            ):
                extensions.setdefault((False, word.root), []).append((words, start, end + 1))
        best_extension = max(extensions.values(), key=len, default=[])
        if len(best_extension) < max(2, _MIN_EXTENSION_FRACTION * len(occurrences)):
            break
        occurrences = best_extension
    return occurrences


def _can_extend(word: _Word, left: _Word, right: _Word, used_roots: set[str]) -> bool:
    """Return whether `word`, one of the adjacent `left` and `right`, may join the other."""
    return (
        word.is_content
        and left.suffix + right.prefix in _WORD_SEPARATORS
        and word.root not in used_roots
    )


def _select_spelling(occurrences: list[_Phrase]) -> tuple[str, _Phrase]:
    """Return the most common text of `occurrences`, and its first occurrence."""
    texts = []
    for words, start, end in occurrences:
        text = words[start].text
        for index in range(start + 1, end):
            text += words[index - 1].suffix + words[index].prefix + words[index].text
        texts.append(text)
    text = max(texts, key=Counter(texts).__getitem__)
    return text, occurrences[texts.index(text)]
