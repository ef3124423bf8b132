"""Builds a story's vector from its tokens: TF-IDF weights, term flags and sketches."""

import math

import numpy as np

from rmir.analysis.date_mentions import compute_date_bit
from rmir.analysis.scanner import CAPITALIZED, SENTENCE_INITIAL
from rmir.analysis.term_flags import IN_LEAD, IN_TITLE, IS_LOCATION, IS_NAME, IS_NUMBER
from rmir.analysis.tokenizer import TokenizedText
from rmir.index.records import (
    BIGRAM_SKETCH_BLOCKS,
    MAX_QUERY_TERMS,
    MAX_TERMS,
    SURFACE_FORM_UNITS,
    SURPRISAL_STEP,
    WINDOW_SIZE,
    Vector,
    Vectors,
)
from rmir.index.term_statistics import (
    count_source_story,
    count_source_term,
    count_story,
    estimate_background_probability,
    estimate_utc_offset,
    get_document_frequency,
    get_source_story_count,
    get_source_term_count,
    increment_document_frequency,
)
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot, pack_rank_key, sort_top_k, unpack_index
from rmir.utils.numeric import Array, Record

MAX_TOKENS = 4096  # a longer story is truncated
_LEAD_WORDS = 30  # after the title
_OPENING_WORDS = 80  # the prefix that feeds the date mask and the sketches
_TITLE_BOOST, _LEAD_BOOST = 2.0, 1.0  # added to the count for each occurrence
_ZERO_IDF_PROBABILITY = 0.1  # the P(w) at which the unclamped IDF is 0
_SUBLINEAR_TF = 1 + 1.5 * np.log(np.arange(256).clip(min=1))  # by boosted count
_POSTINGS_BUDGET = 40_000  # per query, so that its cost does not grow with the window
_MIN_QUERY_TERMS = 2  # within the budget for WINDOW_SIZE stories, even if every story has both
_SEEN_LOWERCASE = 128  # temporary flag: the term occurs uncapitalized, so it is not a name

# One distinct term of the current story.
_TERM_COUNT = np.dtype(
    [
        ("term", "u4"),
        ("slot", "u4"),
        ("token_index", "u4"),  # the occurrence that provides the surface form
        ("count", "f4"),
        ("boost", "f4"),
        ("frequency", "f4"),  # in general text
        ("surprisal", "f4"),  # -log P(w), in nats
        ("weight", "f4"),
        ("flags", "u1"),
    ],
    align=True,
)
# Hash table from term id to an index into the _TERM_COUNT records.
_TERM_TABLE = np.dtype(
    [
        ("size", "i8"),
        ("rank_keys", "i8", MAX_TOKENS),
        ("terms", "u4", 2 * MAX_TOKENS),
        ("index_by_slot", "u2", 2 * MAX_TOKENS),
    ],
    align=True,
)


def weight_terms(
    text: TokenizedText, statistics: Array, vectors: Vectors, update_statistics: bool
) -> None:
    """Fill in the terms, weights and sketches of `vectors`.

    Args:
        text: Two fields for each story: its title, then its text.
        statistics: (1,) TERM_STATISTICS of the background model.
        vectors: (story_count,) VECTOR records, zero except for time, source, language and
            window_extension.
        update_statistics: Whether each story is added to `statistics` after it is weighted.
    """
    tables, count_buffer = np.zeros(1, _TERM_TABLE), np.zeros(MAX_TOKENS, _TERM_COUNT)
    _fill_vectors(text, statistics, vectors, update_statistics, tables, count_buffer)


@jit_entry_point
def _fill_vectors(
    text: TokenizedText,
    statistics: Array,
    vectors: Vectors,
    update_statistics: bool,
    tables: Array,
    count_buffer: Array,
) -> None:
    table, start = tables[0], 0
    for row in range(len(vectors)):
        vector, title_end, end = vectors[row], text.ends[2 * row], text.ends[2 * row + 1]
        truncated_end = min(end, start + MAX_TOKENS)
        utc_offset = estimate_utc_offset(statistics[0], vector.source, vector.time)
        _count_terms(text, start, title_end, truncated_end, table, count_buffer, vector, utc_offset)
        term_counts = count_buffer[: table.size]
        if len(term_counts):
            vector.new_term_rate = _compute_new_term_rate(statistics[0], term_counts)
            _set_weights(statistics[0], term_counts, table.rank_keys, vector.source)
            top_keys = table.rank_keys[: sort_top_k(table.rank_keys[: len(term_counts)], MAX_TERMS)]
            _write_top_terms(term_counts, top_keys, vector)
            _write_surface_forms(text, term_counts, top_keys, vector)
            _plan_query(statistics[0], vector)
            if update_statistics:
                _add_to_statistics(statistics[0], term_counts, vector)
        for index in range(len(term_counts)):
            table.terms[term_counts[index].slot] = 0
        table.size, start = 0, end


@jit_inline
def _count_terms(
    text: TokenizedText,
    start: int,
    title_end: int,
    end: int,
    table: Record,
    term_counts: Array,
    vector: Vector,
    utc_offset: float,
) -> None:
    """Count `text.tokens[start:end]`, whose title ends at `title_end`, into `term_counts`.

    Also sets the length, the date mask and the sketches of `vector`, whose publisher is
    `utc_offset` seconds ahead of UTC.
    """
    lead_end, previous_term, after_preposition = _LEAD_WORDS, 0, False
    previous_date_code = 0
    for token_index in range(start, end):
        token = text.tokens[np.uint64(token_index)]
        if token.date_code and not vector.date_mask and vector.length <= _OPENING_WORDS:
            vector.date_mask = compute_date_bit(
                token.date_code, previous_date_code, vector.time, utc_offset
            )
        previous_date_code = token.date_code
        if token.term == 0:
            after_preposition = token.flags == IS_LOCATION
            continue
        entry = _find_or_insert_term(table, term_counts, token, token_index)
        entry.count += 1
        vector.length += 1
        if token_index < title_end:
            entry.flags |= IN_TITLE
            entry.boost += _TITLE_BOOST
            lead_end += 1
        elif vector.length <= lead_end:
            entry.flags |= IN_LEAD
            entry.boost += _LEAD_BOOST
        if not token.case & CAPITALIZED:
            entry.flags |= 0 if token.flags & IS_NAME else _SEEN_LOWERCASE
            entry.token_index = token_index
        elif token_index >= title_end and not token.case & SENTENCE_INITIAL:
            entry.flags |= IS_NAME | IS_LOCATION if after_preposition else IS_NAME
        if vector.length <= _OPENING_WORDS:
            is_number = np.uint64(token.flags & IS_NUMBER != 0)
            vector.number_sketch |= is_number << np.uint64(token.term & 63)
            if previous_term and not token.case & SENTENCE_INITIAL:
                _add_bigram(vector, previous_term, token.term)
        previous_term = token.term
        after_preposition = after_preposition and token.case & CAPITALIZED != 0


@jit_inline
def _find_or_insert_term(
    table: Record, term_counts: Array, token: Record, token_index: int
) -> Record:
    slot = find_slot(table.terms, token.term)
    if table.terms[slot] == 0:
        table.terms[slot], table.index_by_slot[slot] = token.term, table.size
        entry = term_counts[table.size]
        entry.term, entry.slot, entry.token_index = token.term, slot, token_index
        entry.frequency, entry.flags = token.frequency, token.flags
        entry.count = entry.boost = 0
        table.size += 1
    return term_counts[table.index_by_slot[slot]]


@jit_inline
def _add_bigram(vector: Vector, first_term: int, second_term: int) -> None:
    bit = ((int(first_term) * 40503 + int(second_term)) >> 8) % (64 * BIGRAM_SKETCH_BLOCKS)
    vector.bigram_sketch[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)


@jit_inline
def _add_to_statistics(statistics: Record, term_counts: Array, vector: Vector) -> None:
    count_source_story(statistics, vector.source, vector.time)
    count_story(statistics, len(term_counts))
    for index in range(len(term_counts)):
        increment_document_frequency(statistics, term_counts[index].term)
    if vector.source:
        for index in range(len(term_counts)):
            count_source_term(statistics, vector.source, term_counts[index].term)


@jit_inline
def _compute_new_term_rate(statistics: Record, term_counts: Array) -> float:
    """Return the fraction of `term_counts` whose document frequency in `statistics` is 0."""
    unseen_count = 0
    for index in range(len(term_counts)):
        unseen_count += get_document_frequency(statistics, term_counts[index].term) == 0
    return unseen_count / len(term_counts)


@jit_inline
def _set_weights(statistics: Record, term_counts: Array, rank_keys: Array, source: int) -> None:
    """Set the surprisal and weight of each of `term_counts`, and its entry in `rank_keys`.

    weight = (1 + 1.5 * log(count + boost)) * max(log(0.1 / P(w)), 0.5), with P(w) from
    `statistics`, times the discount if the publisher `source` is known (nonzero).
    """
    source_story_count = get_source_story_count(statistics, source)
    for index in range(len(term_counts)):
        entry = term_counts[index]
        probability = estimate_background_probability(
            statistics, entry.term, entry.frequency, len(term_counts)
        )
        entry.surprisal = -math.log(np.float32(probability))
        idf = max(entry.surprisal + math.log(_ZERO_IDF_PROBABILITY), 0.5)
        entry.weight = _SUBLINEAR_TF[min(int(entry.count + entry.boost), 255)] * idf
        if source:
            frequency = get_source_term_count(statistics, source, entry.term)
            entry.weight *= _compute_publisher_discount(frequency, source_story_count)
        rank_keys[index] = pack_rank_key(entry.weight, index)


@jit_inline
def _compute_publisher_discount(document_frequency: int, story_count: int) -> float:
    """Return 1 - r ** 2 for a term in `document_frequency` of a publisher's `story_count` stories.

    r is the smoothed ratio of the two, so a publisher's name or footer gets a factor near 0.
    """
    ratio = min(max(document_frequency - 1, 0) / (story_count + 2), 0.97)
    return 1 - ratio * ratio


@jit_inline
def _write_top_terms(term_counts: Array, top_keys: Array, vector: Vector) -> None:
    """Quantize the `term_counts` that `top_keys` selects, in descending order, into `vector`."""
    scale = 255 / term_counts[unpack_index(top_keys[0])].weight
    vector.size, squared_norm = len(top_keys), 0.0
    for rank in range(len(top_keys)):
        entry = term_counts[unpack_index(top_keys[rank])]
        weight = max(1, int(entry.weight * scale + 0.5))
        vector.terms[rank], vector.weights[rank] = entry.term, weight
        vector.counts[rank] = min(entry.count, 255)
        vector.surprisals[rank] = min(entry.surprisal / SURPRISAL_STEP + 0.5, 255)
        cleared = _SEEN_LOWERCASE | IS_NAME | IS_LOCATION if entry.flags & _SEEN_LOWERCASE else 0
        vector.flags[rank] = entry.flags & ~cleared
        squared_norm += weight * weight
    vector.inverse_norm = 1 / math.sqrt(squared_norm)


@jit_inline
def _write_surface_forms(
    text: TokenizedText, term_counts: Array, top_keys: Array, vector: Vector
) -> None:
    """Copy the tokens that `top_keys` selects from `text` to `vector`, as UTF-16, until full."""
    offset = 0
    for key in top_keys:
        token = text.tokens[term_counts[unpack_index(key)].token_index]
        if offset + 2 * token.length >= SURFACE_FORM_UNITS:
            return
        for code in text.codes[token.start : token.start + token.length]:
            if code > 0xFFFF:  # needs a surrogate pair
                vector.surface_forms[offset] = 0xD7C0 + (code >> 10)
                offset += 1
            vector.surface_forms[offset] = 0xDC00 + (code & 0x3FF) if code > 0xFFFF else code
            offset += 1
        vector.surface_forms[offset] = 32
        offset += 1


@jit_inline
def _plan_query(statistics: Record, vector: Vector) -> None:
    """Set the query terms and lookback of `vector`, so that a search fits _POSTINGS_BUDGET.

    The commonest terms by `statistics` are skipped. Only if the rarest _MIN_QUERY_TERMS still
    exceed the budget is the lookback shorter than the window.
    """
    query_size, story_count = min(vector.size, MAX_QUERY_TERMS), statistics.story_count + 1
    window_size = WINDOW_SIZE + vector.window_extension
    searched_count = window_size if vector.window_extension else min(story_count, WINDOW_SIZE)
    while True:
        total_frequency = max_frequency = commonest = term_count = 0
        for index in range(query_size):
            if not vector.skipped_query_terms >> index & 1:
                frequency = get_document_frequency(statistics, vector.terms[index]) + 1
                total_frequency, term_count = total_frequency + frequency, term_count + 1
                if frequency >= max_frequency:
                    max_frequency, commonest = frequency, index
        max_lookback = _POSTINGS_BUDGET * story_count // total_frequency
        if max_lookback >= searched_count:
            vector.lookback = window_size
            return
        if term_count <= _MIN_QUERY_TERMS:
            vector.lookback = max(max_lookback, WINDOW_SIZE)
            return
        vector.skipped_query_terms |= 1 << commonest
