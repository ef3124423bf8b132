"""Aligns the terms of Chinese and English rows, and derives the lexical features of each pair."""

from typing import NamedTuple

import numpy as np

from rmir.analysis.term_flags import IS_NAME, IS_NUMBER
from rmir.translation.term_matrix import (
    IS_ALTERNATIVE,
    IS_LATIN,
    IS_LISTED_NAME,
    TERM_BITS,
    TermMatrix,
    expand_ranges,
    find_run_starts,
)
from rmir.translation.translator import Models
from rmir.utils.numeric import Array

type Features = dict[str, Array]  # by name, one value per pair

_MODEL_WEIGHT = 0.5  # lambda, in the smoothing of a model with the background
_PROMINENT_WEIGHT = 0.12  # a term with a lower weight only partly covers its translation


class Alignment(NamedTuple):
    """One-to-one links between the terms of pairs of rows. The arrays are parallel."""

    pairs: Array  # the index of the pair, ascending
    chinese_entries: Array  # indices into the two matrices
    english_entries: Array
    strengths: Array  # the weight of the translation
    products: Array  # the link's contribution to the cosine


def align_terms(models: Models, chinese_rows: Array, english_rows: Array) -> Alignment:
    """Link each word of `chinese_rows[i]` to its best translation in `english_rows[i]`."""
    chinese, english, table = models
    pairs, sources = expand_ranges(chinese.offsets, chinese_rows)
    word_indices = np.searchsorted(table.sources, chinese.terms)
    owners, links = expand_ranges(table.offsets, word_indices[sources])
    keys = english_rows[pairs[owners]].astype(np.int64) << TERM_BITS | table.targets[links]
    english_keys = np.append(english.rows.astype(np.int64) << TERM_BITS | english.terms, 1 << 62)
    targets = np.searchsorted(english_keys, keys)
    matches = np.flatnonzero(english_keys[targets] == keys)
    owners, targets, strengths = owners[matches], targets[matches], table.weights[links[matches]]
    pairs, sources = pairs[owners], sources[owners]
    products = chinese.weights[sources] * strengths * english.weights[targets]
    selected = _select_maxima(owners, products)
    selected = selected[_select_maxima((pairs << 32 | targets)[selected], products[selected])]
    return Alignment(
        *(column[selected] for column in (pairs, sources, targets, strengths, products))
    )


def _select_maxima(groups: Array, values: Array) -> Array:
    """Return the index of the highest of `values` in each of `groups`, by ascending group."""
    order = np.lexsort((-values, groups))
    indices: Array = order[find_run_starts(groups[order])]
    return indices


def compute_cosines(models: Models, chinese_rows: Array, english_rows: Array) -> Array:
    """Return the cosine of each pair of `chinese_rows` and `english_rows`, over aligned terms."""
    alignment = align_terms(models, chinese_rows, english_rows)
    return np.bincount(alignment.pairs, alignment.products, len(chinese_rows))


def compute_aligned_fractions(
    models: Models, chinese_rows: Array, english_rows: Array, *, of_chinese: bool
) -> Array:
    """Return, per pair, the aligned fraction of the Chinese or else the English squared norm."""
    pairs, sources, targets, _, _ = align_terms(models, chinese_rows, english_rows)
    weights = models.chinese.weights[sources] if of_chinese else models.english.weights[targets]
    return np.bincount(pairs, weights**2, len(chinese_rows))


def compute_lexical_features(models: Models, chinese_rows: Array, english_rows: Array) -> Features:
    """Compare `chinese_rows[i]` with `english_rows[i]`. Square roots expand the low range."""
    chinese, english, _ = models
    pairs, sources, targets, strengths, products = align_terms(models, chinese_rows, english_rows)

    def sum_links(values: Array) -> Array:
        return np.bincount(pairs, values, len(chinese_rows)).astype(np.float64)

    def sum_unmatched(matrix: TermMatrix, rows: Array, entries: Array, flag: int) -> Array:
        masses = matrix.weights**2 * (matrix.flags & (flag | IS_ALTERNATIVE) == flag)
        return (matrix.sum_by_row(masses)[rows] - sum_links(masses[entries])).clip(min=0)

    def compute_coverage(matrix: TermMatrix, entries: Array, other_weights: Array) -> Array:
        prominence = np.minimum(other_weights / _PROMINENT_WEIGHT, 1)
        return sum_links(matrix.weights[entries] ** 2 * np.sqrt(strengths) * prominence).clip(max=1)

    # The clarity-adjusted score, sum of P(w|M1) * log(P(w|M2) / P(w)), in both directions.
    chinese_shares = (chinese.weights / chinese.sum_by_row(chinese.weights)[chinese.rows])[sources]
    english_shares = (english.weights / english.sum_by_row(english.weights)[english.rows])[targets]
    odds = _MODEL_WEIGHT / (1 - _MODEL_WEIGHT) * strengths
    clarity_scores = sum_links(
        chinese_shares * np.log1p(odds * english_shares * np.exp(english.surprisals[targets]))
        + english_shares * np.log1p(odds * chinese_shares * np.exp(chinese.surprisals[sources]))
    )
    flags, cosines = chinese.flags[sources], sum_links(products)
    is_name, is_number = flags & IS_NAME != 0, flags & IS_NUMBER != 0
    largest_products = np.zeros(len(chinese_rows))
    np.maximum.at(largest_products, pairs, products)
    unmatched = {
        flag: (
            sum_unmatched(chinese, chinese_rows, sources, flag),
            sum_unmatched(english, english_rows, targets, flag),
        )
        for flag in (IS_NAME, IS_NUMBER)
    }
    features = {
        "cosine": cosines,
        "cosine without the top term": (cosines - largest_products).clip(min=0),
        "clarity-adjusted score": clarity_scores,
        "Chinese coverage": compute_coverage(chinese, sources, english.weights[targets]),
        "English coverage": compute_coverage(english, targets, chinese.weights[sources]),
        "shared terms": sum_links(strengths),
        "shared names": sum_links(products * is_name),
        "shared numbers": sum_links(products * is_number),
        "shared Latin words": sum_links(products * (flags & IS_LATIN != 0)),
        "shared common words": sum_links(products * ~is_name * ~is_number),
        "unmatched Chinese names": unmatched[IS_NAME][0],
        "unmatched English names": unmatched[IS_NAME][1],
        "conflicting names": np.minimum(*unmatched[IS_NAME]),
        "conflicting numbers": np.minimum(*unmatched[IS_NUMBER]),
    }
    features = {name: np.sqrt(values) for name, values in features.items()}

    # Look-alikes share their common words, but not their main name or their numbers.
    top_names, top_shared_names = np.zeros(chinese.row_count), np.zeros(len(chinese_rows))
    is_listed = chinese.flags & IS_LISTED_NAME != 0
    np.maximum.at(top_names, chinese.rows[is_listed], chinese.weights[is_listed])
    np.maximum.at(top_shared_names, pairs, chinese.weights[sources] * is_name)
    number_excess = features["conflicting numbers"] - 2 * features["shared numbers"]
    features["main name missing"] = (top_names[chinese_rows] - top_shared_names).clip(min=0)
    features["numbers differ"] = number_excess.clip(min=0)
    return features
