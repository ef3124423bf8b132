"""Converts story vectors to term matrices, and Chinese words to weighted English terms."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from rmir.analysis.term_flags import IS_NAME, IS_NUMBER
from rmir.analysis.tokenizer import segment_words, tokenize_text
from rmir.analysis.word_table import compute_term_ids
from rmir.index.records import SURPRISAL_STEP, Vectors, decode_surface_forms
from rmir.translation.lexicon import PHONETIC_PREFIX, Glossary, Lexicon, simplify_text
from rmir.translation.phonetics import compute_latin_keys
from rmir.translation.term_matrix import (
    IS_ALTERNATIVE,
    IS_LATIN,
    IS_LISTED_NAME,
    TermMatrix,
    build_term_matrix,
)
from rmir.utils.numeric import Array

MAX_STORY_TERMS = 32
_CACHE_SIZE = 200_000  # words


class TranslationTable(NamedTuple):
    """The English terms of Chinese words, in CSR form."""

    sources: Array  # (word_count,) ascending term ids of the words
    words: list[str]  # (word_count,)
    offsets: Array  # (word_count + 1,)
    targets: Array  # (entry_count,) English term ids
    weights: Array  # (entry_count,) from 0 to 1


class Models(NamedTuple):
    """The language models of stories or clusters in both languages."""

    chinese: TermMatrix
    english: TermMatrix
    table: TranslationTable


class _WordEntry(NamedTuple):
    targets: list[int]
    weights: list[float]
    flags: int


class Translator:
    """Translates stories with the bundled lexicon and `glossary`, and caches each word.

    A story's result depends on its own vector only, never on the other stories or the cache.
    """

    def __init__(self, glossary: Glossary) -> None:
        self._lexicon = Lexicon(glossary)
        self._entries: dict[str, _WordEntry] = {}
        self._find_names = lru_cache(_CACHE_SIZE)(self._lexicon.find_overlapping_names)
        self._is_fragment = lru_cache(_CACHE_SIZE)(self._lexicon.is_name_fragment)

    def build_models(self, chinese: Vectors, english: Vectors) -> Models:
        """Return the models of the stories `chinese` and `english`, neither of them empty."""
        matrix, table = self.read_chinese_stories(chinese)
        return Models(matrix, read_english_stories(english), table)

    def read_chinese_stories(self, vectors: Vectors) -> tuple[TermMatrix, TranslationTable]:
        """Return the top words of the Chinese `vectors`, and the translations of those words."""
        lines = (" ".join(forms[:MAX_STORY_TERMS]) for forms in decode_surface_forms(vectors))
        stories = [line.split() for line in simplify_text("\n".join(lines)).split("\n")]
        rows, ranks = _locate_words(stories)
        alternatives = [
            (row, rank, word)
            for row, words in enumerate(stories)
            for rank, word in self._repair_names(words)
        ]
        words = [*chain.from_iterable(stories), *(word for _, _, word in alternatives)]
        rows = np.append(rows, np.array([row for row, _, _ in alternatives], int))
        ranks = np.append(ranks, np.array([rank for _, rank, _ in alternatives], int))
        terms = compute_term_ids(words)
        sources, first_indices, inverse = np.unique(terms, return_index=True, return_inverse=True)
        distinct_words = [words[index] for index in first_indices.tolist()]
        entries = self._translate_words(distinct_words)
        table = TranslationTable(
            sources,
            distinct_words,
            np.cumsum([0, *(len(entry.targets) for entry in entries)]),
            np.fromiter(chain.from_iterable(entry.targets for entry in entries), np.int64),
            np.fromiter(chain.from_iterable(entry.weights for entry in entries), np.float64),
        )
        flags = np.array([entry.flags for entry in entries], np.uint8)[inverse]
        return _select_terms(vectors, rows, ranks, terms, flags), table

    def _repair_names(self, words: list[str]) -> list[tuple[int, str]]:
        """Restore in `words` the known names that segmentation cut, as it cuts 泽|连斯基.

        Returns the possible spellings of unknown names, each with the index of one of its parts.
        """
        if any(map(self._find_names, words)):
            characters = set("".join(words))
            for word in list(filter(self._find_names, words)):
                name = next(filter(characters.issuperset, self._find_names(word)), None)
                if name and word in words and name not in words:
                    words[:] = [
                        name if part == word or (part in name and part != name) else part
                        for part in words
                    ]
        if not (fragments := list(filter(self._is_fragment, words))):
            return []
        index = words.index(fragments[0])
        spellings = self._lexicon.join_name_fragments(fragments, words)
        return [(index, PHONETIC_PREFIX + spelling) for spelling in spellings]

    def _translate_words(self, words: Sequence[str]) -> list[_WordEntry]:
        if len(self._entries) > _CACHE_SIZE:
            self._entries = {}
        entries = self._entries  # another thread may replace the cache meanwhile
        translations = {
            word: self._lexicon.translate_sounds(word[1:])
            if word[0] == PHONETIC_PREFIX
            else self._lexicon.translate_word(word)
            for word in words
            if word not in entries
        }
        term_ids = _find_term_ids({key for weights, _ in translations.values() for key in weights})
        for word, (weights, is_name) in translations.items():
            targets = {term_ids[key]: weight for key, weight in weights.items() if term_ids[key]}
            flags = IS_NAME * is_name
            if word[0] == PHONETIC_PREFIX:
                flags |= IS_ALTERNATIVE
            elif word[0].isascii():
                flags |= IS_NUMBER if word[0].isdigit() else IS_LATIN
            elif is_name and len(word) > 1 and self._lexicon.is_known(word):
                flags |= IS_LISTED_NAME
            entries[word] = _WordEntry(list(targets), list(targets.values()), flags)
        return [entries[word] for word in words]


def get_translator(glossary: Glossary) -> Translator:
    """Return a translator for `glossary`. The latest one is reused, with its cache."""
    return _create_translator(tuple(glossary.items()))


@lru_cache(1)
def _create_translator(pairs: tuple[tuple[str, str], ...]) -> Translator:
    return Translator(dict(pairs))


def read_english_stories(vectors: Vectors) -> TermMatrix:
    """Return the top terms of the English `vectors`, and the phonetic keys of their names."""
    rows, ranks = np.nonzero(np.arange(MAX_STORY_TERMS) < vectors["size"][:, None])
    stories = decode_surface_forms(vectors)
    words = list(chain.from_iterable(stories))
    word_rows, word_ranks = _locate_words(stories)
    key_terms = np.fromiter(map(find_phonetic_terms(words).get, words, repeat(0)), np.int64)
    has_key = key_terms != 0
    flags = vectors["flags"][rows, ranks] & (IS_NAME | IS_NUMBER)
    return _select_terms(
        vectors,
        np.append(rows, word_rows[has_key]),
        np.append(ranks, word_ranks[has_key]),
        np.append(vectors["terms"][rows, ranks], key_terms[has_key]),
        np.append(flags, np.full(has_key.sum(), IS_NAME | IS_ALTERNATIVE, np.uint8)),
    )


def find_phonetic_terms(words: Sequence[str]) -> dict[str, int]:
    """Return the term id of the phonetic key of each of the English `words` that may be a name."""
    cached = _get_phonetic_cache()
    if len(cached) > _CACHE_SIZE:
        _get_phonetic_cache.cache_clear()  # `cached` stays valid, here and in other threads
    names = list(filter(str.istitle, set(words)))
    new_names = [name for name in names if name not in cached]
    keys = compute_latin_keys(new_names)
    terms = compute_term_ids([PHONETIC_PREFIX + key for key in keys]).tolist()
    cached.update(
        (name, term if key else 0) for name, key, term in zip(new_names, keys, terms, strict=True)
    )
    return {name: cached[name] for name in names if cached[name]}


@lru_cache(1)
def _get_phonetic_cache() -> dict[str, int]:
    """Return the term id of each name's phonetic key, or 0 if it has none."""
    return {}


def _locate_words(stories: list[list[str]]) -> tuple[Array, Array]:
    """Return the row and the rank of each word of `stories`, in order."""
    counts = [len(words) for words in stories]
    rows = np.repeat(np.arange(len(stories)), counts)
    return rows, np.arange(len(rows)) - np.cumsum([0, *counts])[rows]


def _select_terms(
    vectors: Vectors, rows: Array, ranks: Array, terms: Array, flags: Array
) -> TermMatrix:
    """Build a matrix of `terms`, with the weights at `rows` and `ranks` of `vectors`."""
    weights = vectors["weights"][rows, ranks].astype(np.float64)
    surprisals = SURPRISAL_STEP * vectors["surprisals"][rows, ranks]
    return build_term_matrix(len(vectors), rows, terms, weights, flags, surprisals)


def _find_term_ids(keys: set[str]) -> dict[str, int]:
    """Return the term id of each English word or phonetic key in `keys`; 0 for a stop word."""
    phonetic = [key for key in keys if key[0] == PHONETIC_PREFIX]
    words = list(keys.difference(phonetic))
    term_ids = dict(zip(phonetic, compute_term_ids(phonetic).tolist(), strict=True))
    if words:
        _, tokens, ends = tokenize_text(segment_words(words))
        starts = np.append(0, ends[:-1])
        first_terms = np.where(starts < ends, tokens["term"][starts], 0)
        term_ids |= zip(words, first_terms.tolist(), strict=True)
    return term_ids
