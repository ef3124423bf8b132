"""Word hashing, and hash tables that map a known word to its term without running a stemmer."""

from collections.abc import Sequence

import numpy as np

from rmir.analysis.normalization import to_code_points
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array, Record

WORD_ENTRY = np.dtype(
    [
        ("fingerprint", "u4"),  # term id of the unstemmed word; 0 in an empty slot
        ("term", "u4"),  # term id of the stem; 0 for a stop word
        ("frequency", "f4"),  # probability of the term in general text
        ("flags", "u1"),  # on a stop word, IS_LOCATION denotes a locative preposition
        ("date_code", "u1"),  # see date_mentions.py
    ],
    align=True,
)
UNKNOWN_FREQUENCY = 3e-8
NUMBER_FREQUENCY = 1e-2  # divided by 10 for each digit
# Optional in a Chinese location name: province, city, county, town, township and village.
ADMINISTRATIVE_SUFFIXES = "省市县镇乡村"
MIN_SUFFIXED_LENGTH = 3
EMPTY_HASH, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # 64-bit FNV-1a
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_BITS, _ONE = np.uint64(32), np.uint64(1)


def hash_words(words: Sequence[str]) -> Array:
    """Return the uint64 FNV-1a hash of each of `words`, which must contain no spaces."""
    hashes = np.empty(len(words), np.uint64)
    _fill_hashes(to_code_points(" ".join([*words, ""])), hashes)
    return hashes


def compute_term_ids(words: Sequence[str]) -> Array:
    """Return the uint32 term id of each of `words`, without normalization or stemming."""
    terms = np.empty(len(words), np.uint32)
    _fill_term_ids(hash_words(words), terms)
    return terms


def build_word_table(words: Sequence[str], entries: Array) -> Array:
    """Return a hash table from `words` to their WORD_ENTRY `entries`. The last duplicate wins."""
    table = np.zeros(1 << (2 * len(words)).bit_length(), WORD_ENTRY)
    _insert_entries(hash_words(words), entries, table)
    return table


@jit_inline
def extend_hash(word_hash: np.uint64, code: int) -> np.uint64:
    """Return `word_hash` after one FNV-1a step with the code point `code`."""
    return (word_hash ^ np.uint64(code)) * _FNV_PRIME


@jit_inline
def to_term_id(word_hash: np.uint64) -> int:
    """Reduce `word_hash` to a nonzero 32-bit term id.

    The bits are mixed because hashes of short words differ little and would cluster in a table.
    """
    mixed = (word_hash ^ word_hash >> _HALF_BITS) * _FIBONACCI_MULTIPLIER
    return max(mixed >> _HALF_BITS, _ONE)  # type: ignore[return-value]


@jit_inline
def find_entry(table: Array, word_hash: np.uint64) -> Record:
    """Return the WORD_ENTRY for `word_hash` in `table`, or the empty entry where it belongs."""
    mask, fingerprint = np.uint64(len(table) - 1), to_term_id(word_hash)
    slot = (word_hash ^ word_hash >> _HALF_BITS) & mask
    while table[slot].fingerprint != fingerprint and table[slot].fingerprint != 0:
        slot = (slot + _ONE) & mask
    return table[slot]


@jit_entry_point
def _fill_hashes(codes: Array, hashes: Array) -> None:
    """Hash each space-terminated word in `codes` into `hashes`, (word_count,)."""
    index, word_hash = 0, EMPTY_HASH
    for code in codes:
        if code == 32:
            hashes[index], index, word_hash = word_hash, index + 1, EMPTY_HASH
        else:
            word_hash = extend_hash(word_hash, code)


@jit_entry_point
def _fill_term_ids(hashes: Array, terms: Array) -> None:
    for index in range(len(hashes)):
        terms[index] = to_term_id(hashes[index])


@jit_entry_point
def _insert_entries(hashes: Array, entries: Array, table: Array) -> None:
    for index in range(len(hashes)):
        target, source = find_entry(table, hashes[index]), entries[index]
        target.fingerprint = to_term_id(hashes[index])
        target.term, target.frequency = source.term, source.frequency
        target.flags, target.date_code = source.flags, source.date_code
