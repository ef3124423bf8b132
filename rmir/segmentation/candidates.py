"""Candidate boundaries: the gaps between a transcript's terms where a story may begin."""

import re
from typing import NamedTuple

import numpy as np

from rmir.analysis.sentences import iter_sentence_ends
from rmir.analysis.tokenizer import segment_words, tokenize_text
from rmir.utils.numeric import Array

# Word segmentation inserts spaces into Thai and hiragana, which would shift character offsets.
_UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0e7f\u3040-\u309f]")
_WORD_SEPARATOR = re.compile(r"[^\w\s]{0,3}\s+")
_MAX_SENTENCE_TERMS = 80  # a longer span is treated as unpunctuated
_GAP_STRIDE = 2  # terms between candidate gaps in an unpunctuated span


class CandidateGaps(NamedTuple):
    terms: Array  # term hashes in text order, without stop words
    frequencies: Array  # general-language probability of each term
    term_offsets: Array  # per gap, ascending from 0 to len(terms)
    character_offsets: Array  # per gap


def find_candidate_gaps(text: str) -> CandidateGaps:
    """Return the terms of `text`, with gaps at sentence ends and inside unpunctuated spans."""
    tokenized = tokenize_text(segment_words([_UNSPACED_SCRIPTS.sub(" ", text)]))
    tokens = tokenized.tokens[: tokenized.ends[-1]]
    tokens = tokens[tokens["term"] != 0]
    starts = tokens["start"].astype(np.int64)

    offsets = np.full(len(tokens) + 1, -1)
    sentence_ends = np.fromiter(iter_sentence_ends(text), np.int64)
    gaps, first_indices = np.unique(np.searchsorted(starts, sentence_ends), return_index=True)
    offsets[gaps] = sentence_ends[first_indices]
    offsets[0], offsets[-1] = 0, len(text)

    gaps = np.flatnonzero(offsets >= 0)
    for index in np.flatnonzero(np.diff(gaps) > _MAX_SENTENCE_TERMS):
        # Stop words start sentences more often than they end them, so gaps precede stop words.
        inner_gaps = np.arange(gaps[index] + _GAP_STRIDE, gaps[index + 1], _GAP_STRIDE)
        ends = (starts[inner_gaps - 1] + tokens["length"][inner_gaps - 1]).tolist()
        offsets[inner_gaps] = [
            match.end() if (match := _WORD_SEPARATOR.match(text, end)) else end for end in ends
        ]
    gaps = np.flatnonzero(offsets >= 0)
    return CandidateGaps(tokens["term"], tokens["frequency"], gaps, offsets[gaps])
