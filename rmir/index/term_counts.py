"""Plain term counts of stories, for background corpora and the first story models.

Unlike the detector's vectors, these are neither weighted nor truncated to the top terms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rmir.analysis.tokenizer import SegmentedText, segment_words, tokenize_text
from rmir.index.vectorizer import MAX_FIELD_CHARACTERS
from rmir.story import Story
from rmir.utils.jit import jit_entry_point
from rmir.utils.jit_collections import find_slot
from rmir.utils.numeric import Array


class TermCounts(NamedTuple):
    """One entry for each distinct term of each story, in order of first occurrence."""

    row_sizes: Array  # (story_count,) the number of entries of each story
    terms: Array  # (entry_count,) term hashes
    counts: Array  # (entry_count,)
    frequencies: Array  # (entry_count,) of the term in general text


def segment_stories(stories: Sequence[Story]) -> SegmentedText:
    """Segment two fields for each of `stories`: its title, then its text."""
    return segment_words(
        [field[:MAX_FIELD_CHARACTERS] for story in stories for field in (story.title, story.text)]
    )


def count_story_terms(text: SegmentedText) -> TermCounts:
    """Count the terms of each story in `text`, the result of `segment_stories`."""
    _, tokens, field_ends = tokenize_text(text)
    ends = field_ends[1::2].copy()
    token_counts = np.diff(ends, prepend=0)
    capacity, slot_count = (
        int(token_counts.sum()),
        2 << int(token_counts.max(initial=0)).bit_length(),
    )
    buffers = TermCounts(
        np.empty_like(ends),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.float32),
    )
    entry_count = _fill_counts(tokens, ends, np.zeros((3, slot_count), np.uint32), buffers)
    return TermCounts(buffers.row_sizes, *(column[:entry_count].copy() for column in buffers[1:]))


@jit_entry_point
def _fill_counts(tokens: Array, ends: Array, table: Array, output: TermCounts) -> int:
    """Count `tokens` into `output`, which has an entry per token. Return the number used.

    Args:
        tokens: TOKEN records of all stories. Stop words have term 0.
        ends: (story_count,) end offset of each story in `tokens`.
        table: (3, slot_count) zeroed hash table, with rows of terms, entry indices and used slots.
    """
    terms, entry_indices, used_slots = table[0], table[1], table[2]
    start = entry_count = 0
    for row in range(len(ends)):
        size = 0
        for index in range(start, ends[row]):
            token = tokens[np.uint64(index)]
            if token.term == 0:
                continue
            slot = find_slot(terms, token.term)
            if terms[slot] == 0:
                entry = entry_count + size
                terms[slot], entry_indices[slot], used_slots[size] = token.term, entry, slot
                output.terms[entry], output.frequencies[entry] = token.term, token.frequency
                output.counts[entry] = 0
                size += 1
            output.counts[entry_indices[slot]] += 1
        for index in range(size):
            terms[used_slots[index]] = 0
        output.row_sizes[row], start, entry_count = size, ends[row], entry_count + size
    return entry_count
