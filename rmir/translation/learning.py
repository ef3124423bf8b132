"""Learns the translations of names from the events that are already reported in both languages."""

import numpy as np

from rmir.analysis.term_flags import IS_NAME, IS_NUMBER
from rmir.translation.alignment import align_terms
from rmir.translation.term_matrix import IS_ALTERNATIVE, IS_LATIN, TermMatrix, expand_ranges
from rmir.translation.translator import Models, TranslationTable
from rmir.utils.numeric import Array

_MIN_TERM_WEIGHT = 0.12
_MIN_EVENT_COUNT = 2
_MIN_DICE = 0.65


def learn_translations(
    models: Models, chinese_rows: Array, english_rows: Array
) -> tuple[TranslationTable, Array]:
    """Return the table of `models` with learned pairs added, and the Chinese terms of those pairs.

    `chinese_rows[i]` and `english_rows[i]` report one event, and no row repeats. A Chinese word and
    an English name are a pair if both lack a translation in mostly the same events, by the Dice
    coefficient.
    """
    chinese, english, table = models
    alignment = align_terms(models, chinese_rows, english_rows)
    is_word = chinese.flags & (IS_ALTERNATIVE | IS_LATIN | IS_NUMBER) == 0
    is_name = english.flags & (IS_ALTERNATIVE | IS_NAME) == IS_NAME
    is_word[alignment.chinese_entries] = is_name[alignment.english_entries] = False
    word_events, words, word_counts = _collect_terms(chinese, chinese_rows, is_word)
    name_events, names, name_counts = _collect_terms(english, english_rows, is_name)
    name_offsets = np.searchsorted(name_events, np.arange(len(english_rows) + 1))
    word_indices, name_indices = expand_ranges(name_offsets, word_events)
    keys = words[word_indices].astype(np.uint64) << 32 | names[name_indices].astype(np.uint64)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    word_indices, name_indices = word_indices[first], name_indices[first]
    dice = 2 * counts / (word_counts[word_indices] + name_counts[name_indices])
    is_learned = (counts >= _MIN_EVENT_COUNT) & (dice >= _MIN_DICE)
    sources, targets = words[word_indices[is_learned]], names[name_indices[is_learned]]
    source_indices = np.searchsorted(table.sources, sources)
    positions = table.offsets[source_indices]
    extended = table._replace(
        offsets=table.offsets + np.searchsorted(source_indices, np.arange(len(table.offsets))),
        targets=np.insert(table.targets, positions, targets),
        weights=np.insert(table.weights, positions, 0.8 * dice[is_learned]),
    )
    return extended, sources


def _collect_terms(matrix: TermMatrix, rows: Array, is_eligible: Array) -> tuple[Array, ...]:
    """Return the prominent entries of `rows` within the mask `is_eligible`.

    The three parallel arrays are the index into `rows`, the term, and how many of `rows` have that
    term prominently, eligible or not.
    """
    events, entries = expand_ranges(matrix.offsets, rows)
    is_prominent = matrix.weights[entries] >= _MIN_TERM_WEIGHT
    events, entries = events[is_prominent], entries[is_prominent]
    _, inverse, counts = np.unique(matrix.terms[entries], return_inverse=True, return_counts=True)
    is_kept = is_eligible[entries]
    return events[is_kept], matrix.terms[entries[is_kept]], counts[inverse[is_kept]]
