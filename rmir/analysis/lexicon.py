"""Builds the word tables from NLTK's stems, wordfreq's frequencies, jieba's tags and stop words."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import distribution

import numpy as np
import wordfreq
lazy from nltk.stem.snowball import EnglishStemmer

from rmir.analysis.date_mentions import DATE_CODES
from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.term_flags import IS_LOCATION, IS_NAME, IS_NUMBER
from rmir.analysis.word_table import (
    ADMINISTRATIVE_SUFFIXES,
    MIN_SUFFIXED_LENGTH,
    NUMBER_FREQUENCY,
    UNKNOWN_FREQUENCY,
    WORD_ENTRY,
    build_word_table,
    compute_term_ids,
)
from rmir.utils.numeric import Array

_FREQUENCY_BAND_COUNT = 745  # wordfreq's band n contains the words of frequency 10 ** (-n / 100)
_FLAGS_BY_POS_TAG = {
    **dict.fromkeys(("nr", "nrt", "nrfg", "nt", "nz"), IS_NAME),
    "ns": IS_NAME | IS_LOCATION,
}
_LOCATIVE_PREPOSITIONS = ("in", "at", "near", "outside")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"


def build_english_table() -> Array:
    """Return the English word table. Words map to Snowball stems, and number words to digits."""
    stem_word, frequencies = EnglishStemmer().stem, _load_frequencies("en", r"[a-z]+")
    numbers = {str(value): str(value) for value in range(32)}
    numbers |= {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}
    frequencies |= {word: NUMBER_FREQUENCY / 10 ** len(value) for word, value in numbers.items()}
    stems = {word: numbers.get(word) or stem_word(word) for word in frequencies}
    flags = dict.fromkeys(numbers, IS_NUMBER) | dict.fromkeys(_LOCATIVE_PREPOSITIONS, IS_LOCATION)
    return _build_table(stems, frequencies, flags)


def build_chinese_table() -> Array:
    """Return the Chinese word table. A location's stem omits its administrative suffix."""
    frequencies, flags = _load_frequencies("zh", r"[\u3400-\u9fff]+"), {}
    for word, tag in _read_jieba_dictionary():
        frequencies.setdefault(word, UNKNOWN_FREQUENCY)
        flags[word] = _FLAGS_BY_POS_TAG.get(tag, 0) if len(word) > 1 else 0
    stems = {word: word for word in frequencies}
    for word, word_flags in flags.items():
        has_suffix = len(word) >= MIN_SUFFIXED_LENGTH and word[-1] in ADMINISTRATIVE_SUFFIXES
        if word_flags & IS_LOCATION and has_suffix:
            stems[word] = word[:-1]
    return _build_table(stems, frequencies, flags)


def _build_table(
    stems: Mapping[str, str], frequencies: Mapping[str, float], flags: Mapping[str, int]
) -> Array:
    """Build a word table from `stems`, `frequencies` and `flags`, each keyed by word.

    Stop words and single ASCII letters are inserted last, with term 0, so they take precedence.
    """
    stem_frequencies: dict[str, float] = defaultdict(float)
    for word, stem in stems.items():
        stem_frequencies[stem] += frequencies[word]
    words = [*stems, *sorted(load_stop_words()), *string.ascii_lowercase]
    entries = np.zeros(len(words), WORD_ENTRY)
    entries["term"][: len(stems)] = compute_term_ids(list(stems.values()))
    entries["frequency"][: len(stems)] = [stem_frequencies[stem] for stem in stems.values()]
    entries["flags"] = [flags.get(word, 0) for word in words]
    entries["date_code"] = [DATE_CODES.get(word, 0) for word in words]
    return build_word_table(words, entries)


def _read_jieba_dictionary() -> Iterator[tuple[str, str]]:
    """Yield each non-ASCII word with its part-of-speech tag."""
    # Importing jieba is slow and warns of invalid escape sequences, so only its file is located.
    path = distribution("jieba").locate_file("jieba/dict.txt")
    for line in path.read_text(encoding="utf-8").splitlines():
        word, _, tag = line.split()
        if not word.isascii():
            yield word, tag


def _load_frequencies(language: str, pattern: str) -> dict[str, float]:
    """Return wordfreq's probability for each word of `language` that fully matches `pattern`."""
    bands = wordfreq.get_frequency_list(language, "large")[:_FREQUENCY_BAND_COUNT]
    return {
        word: 10 ** (-band / 100)
        for band, words in enumerate(bands)
        for word in filter(re.compile(pattern).fullmatch, words)
    }
