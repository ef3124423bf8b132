"""Compares given stories across languages, without retrieval."""

from typing import NamedTuple

import numpy as np

from rmir.index.records import Vectors, decode_surface_forms
from rmir.translation.alignment import (
    Features,
    align_terms,
    compute_aligned_fractions,
    compute_lexical_features,
)
from rmir.translation.candidates import MAX_CHINESE_TERMS, MAX_ENGLISH_TERMS
from rmir.translation.lexicon import PHONETIC_PREFIX
from rmir.translation.term_matrix import merge_rows
from rmir.translation.translator import Models, Translator, find_phonetic_terms
from rmir.utils.numeric import Array


class TermPair(NamedTuple):
    chinese: str
    english: str
    weight: float  # the pair's contribution to the cosine


def list_term_pairs(translator: Translator, chinese: Vectors, english: Vectors) -> list[TermPair]:
    """Return the aligned words of the centroids of `chinese` and `english`, heaviest first."""
    models = _merge_english(_merge_chinese(translator.build_models(chinese, english)))
    alignment = align_terms(models, np.zeros(1, np.int64), np.zeros(1, np.int64))
    english_words: dict[int, str] = {}
    for terms, words in zip(english["terms"].tolist(), decode_surface_forms(english), strict=True):
        english_words |= zip(terms, words, strict=False)
    names = find_phonetic_terms(list(english_words.values()))
    english_words |= {names[name]: name for name in sorted(names)}
    sources = np.searchsorted(models.table.sources, models.chinese.terms[alignment.chinese_entries])
    targets = models.english.terms[alignment.english_entries]
    links = zip(sources.tolist(), targets.tolist(), alignment.products.tolist(), strict=True)
    pairs = [
        TermPair(models.table.words[source].lstrip(PHONETIC_PREFIX), english_words[target], weight)
        for source, target, weight in links
        if target in english_words
    ]
    return sorted(pairs, key=lambda pair: (-pair.weight, pair.chinese))


def compare_stories(
    translator: Translator, vectors: Vectors, is_chinese: Array, rows: Array, targets: Array
) -> Features:
    """Return the lexical features of `vectors[rows[i]]` and `vectors[targets[i]]`.

    Exactly one story of each pair is in the mask `is_chinese`.
    """
    chinese, chinese_rows = np.unique(
        np.where(is_chinese[rows], rows, targets), return_inverse=True
    )
    english, english_rows = np.unique(
        np.where(is_chinese[rows], targets, rows), return_inverse=True
    )
    models = translator.build_models(vectors[chinese], vectors[english])
    return compute_lexical_features(models, chinese_rows, english_rows)


def compare_with_centroid(
    translator: Translator, examples: Vectors, stories: Vectors, *, are_examples_chinese: bool
) -> Features:
    """Compare the centroid of `examples` with each of `stories`, in the other language."""
    pairs = _pair_with_centroid(translator, examples, stories, are_examples_chinese)
    return compute_lexical_features(*pairs)


def measure_centroid_coverage(
    translator: Translator, examples: Vectors, stories: Vectors, *, are_examples_chinese: bool
) -> Array:
    """Return the fraction of the centroid of `examples` that each of `stories` translates."""
    pairs = _pair_with_centroid(translator, examples, stories, are_examples_chinese)
    return compute_aligned_fractions(*pairs, of_chinese=are_examples_chinese)


def _pair_with_centroid(
    translator: Translator, examples: Vectors, stories: Vectors, are_examples_chinese: bool
) -> tuple[Models, Array, Array]:
    rows, centroid_rows = np.arange(len(stories)), np.zeros(len(stories), np.int64)
    if are_examples_chinese:
        return _merge_chinese(translator.build_models(examples, stories)), centroid_rows, rows
    return _merge_english(translator.build_models(stories, examples)), rows, centroid_rows


def _merge_chinese(models: Models) -> Models:
    groups = np.zeros(models.chinese.row_count, np.int64)
    return models._replace(chinese=merge_rows(models.chinese, groups, MAX_CHINESE_TERMS))


def _merge_english(models: Models) -> Models:
    groups = np.zeros(models.english.row_count, np.int64)
    return models._replace(english=merge_rows(models.english, groups, MAX_ENGLISH_TERMS))
