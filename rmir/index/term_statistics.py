"""What the vectorizer has learned from the stream.

That is the background model P(w), from document frequencies and a general-language prior; each
publisher's term counts and time zone; the table of recurring segments; and the window's clock.

Throughout, `statistics` is one TERM_STATISTICS record and `term` is a 32-bit term id.
"""

import math
from compression import zstd

import numpy as np

from rmir.index.window import WINDOW_CLOCK
from rmir.utils.jit import jit_inline
from rmir.utils.numeric import Array, Record

_SLOT_COUNT = 1 << 21  # terms are hashed into a fixed-size table, so memory is constant
_HALF_LIFE_STORIES = 30_000
_PRIOR_STRENGTH = 50_000.0  # Dirichlet prior, in postings
_SOURCE_SLOT_COUNT, _SOURCE_TERM_SLOT_COUNT, _SEGMENT_SLOT_COUNT = 1 << 14, 1 << 17, 1 << 16
_MAX_COUNT = 65_535
CONTEXT_SIZE = 4
_SECONDS_PER_DAY = 86_400
_MEAN_PUBLICATION_SECONDS = 13.5 * 3600  # the assumed mean local time of day of a publisher
_MIN_UTC_OFFSET = -10 * 3600
_UTC_PRIOR_STRENGTH = 5.0  # in stories

# See boilerplate.py.
SEGMENT_ENTRY = np.dtype(
    [
        ("key", "<u4"),
        ("match_count", "u1"),  # repeats that were about their headline
        ("mismatch_count", "u1"),  # repeats that were not, under an unrelated headline
        ("retention", "u1"),  # how many colliding segments it will outlast
        ("is_from_news", "?"),  # whether its text matched a headline, or copied one that did
        ("context", "<u2", CONTEXT_SIZE),  # hashes of that headline's rarest terms
    ]
)

# Stored as bytes. Format 1 ends after `document_frequencies`.
TERM_STATISTICS = np.dtype(
    [
        ("story_count", "<i8"),
        ("posting_count", "<i8"),  # sum of the stories' distinct term counts
        ("document_frequencies", "<u2", _SLOT_COUNT),
        # Collisions only raise a publisher's story count and lower its term counts.
        ("source_story_counts", "<u2", _SOURCE_SLOT_COUNT),
        ("source_term_checksums", "<u2", _SOURCE_TERM_SLOT_COUNT),
        ("source_term_counts", "<u2", _SOURCE_TERM_SLOT_COUNT),
        # The sum of a publisher's publication times, as unit vectors on the 24-hour circle.
        ("source_phases", "<f4", (_SOURCE_SLOT_COUNT, 2)),
        ("segment_bytes", "u1", _SEGMENT_SLOT_COUNT * SEGMENT_ENTRY.itemsize),
        ("clock_bytes", "u1", WINDOW_CLOCK.itemsize),
    ],
    align=True,
)


def unpack_statistics(packed: bytes) -> Array:
    """Decompress `packed` to a (1,) TERM_STATISTICS array. Fields that it lacks are zero."""
    statistics_array = np.zeros(1, TERM_STATISTICS)
    if packed:
        data = np.frombuffer(zstd.decompress(packed), np.uint8)
        statistics_array.view(np.uint8)[: len(data)] = data
    return statistics_array


def pack_statistics(statistics_array: Array) -> bytes:
    """Compress `statistics_array`, a (1,) TERM_STATISTICS array, for storage."""
    return zstd.compress(statistics_array.view(np.uint8).data, level=-1)


@jit_inline
def get_document_frequency(statistics: Record, term: int) -> int:
    return int(statistics.document_frequencies[np.uint64(term & (_SLOT_COUNT - 1))])


@jit_inline
def increment_document_frequency(statistics: Record, term: int) -> None:
    frequency = min(get_document_frequency(statistics, term) + 1, _MAX_COUNT)
    statistics.document_frequencies[np.uint64(term & (_SLOT_COUNT - 1))] = frequency


@jit_inline
def count_story(statistics: Record, term_count: int) -> None:
    """Add a story of `term_count` distinct terms to `statistics`, which halve each half-life."""
    if statistics.story_count == 2 * _HALF_LIFE_STORIES:
        statistics.story_count //= 2
        statistics.posting_count //= 2
        for slot in range(_SLOT_COUNT):
            statistics.document_frequencies[slot] >>= 1
        for slot in range(_SOURCE_TERM_SLOT_COUNT):
            statistics.source_term_counts[slot] >>= 1
        for slot in range(_SOURCE_SLOT_COUNT):
            statistics.source_story_counts[slot] >>= 1
    statistics.story_count += 1
    statistics.posting_count += term_count


@jit_inline
def get_source_story_count(statistics: Record, source: int) -> int:
    return int(statistics.source_story_counts[source & (_SOURCE_SLOT_COUNT - 1)])


@jit_inline
def count_source_story(statistics: Record, source: int, time: float) -> None:
    """Count a story of publisher `source`, at `time` in Unix seconds or NaN."""
    slot = source & (_SOURCE_SLOT_COUNT - 1)
    statistics.source_story_counts[slot] = min(statistics.source_story_counts[slot] + 1, _MAX_COUNT)
    if _has_time_of_day(time):
        angle = (time - _MEAN_PUBLICATION_SECONDS) % _SECONDS_PER_DAY * math.tau / _SECONDS_PER_DAY
        statistics.source_phases[slot, 0] += math.cos(angle)
        statistics.source_phases[slot, 1] += math.sin(angle)


@jit_inline
def estimate_utc_offset(statistics: Record, source: int, time: float) -> float:
    """Return the UTC offset, in seconds, of publisher `source` for a story at `time`.

    A story has no time zone, so this is inferred from the circular mean of the publisher's
    publication times, with a prior on UTC. A date without a time of day has no offset.
    """
    if not _has_time_of_day(time):
        return 0.0
    slot = source & (_SOURCE_SLOT_COUNT - 1)
    cosine = statistics.source_phases[slot, 0] + _UTC_PRIOR_STRENGTH
    offset = -math.atan2(statistics.source_phases[slot, 1], cosine) * _SECONDS_PER_DAY / math.tau
    return offset + _SECONDS_PER_DAY * (offset < _MIN_UTC_OFFSET)


@jit_inline
def _has_time_of_day(time: float) -> bool:
    return time % _SECONDS_PER_DAY > 0


@jit_inline
def get_source_term_count(statistics: Record, source: int, term: int) -> int:
    """Return a lower bound on the number of stories of publisher `source` that have `term`."""
    slot, checksum = _hash_source_term(source, term)
    is_present = statistics.source_term_checksums[slot] == checksum
    return int(statistics.source_term_counts[slot]) if is_present else 0


@jit_inline
def count_source_term(statistics: Record, source: int, term: int) -> None:
    """Count `term` for publisher `source`. A slot keeps its most frequent pair (Misra-Gries)."""
    slot, checksum = _hash_source_term(source, term)
    count = np.int64(statistics.source_term_counts[slot])
    if statistics.source_term_checksums[slot] == checksum:
        statistics.source_term_counts[slot] = min(count + 1, _MAX_COUNT)
    elif count > 1:
        statistics.source_term_counts[slot] = count - 1
    else:
        statistics.source_term_checksums[slot], statistics.source_term_counts[slot] = checksum, 1


@jit_inline
def _hash_source_term(source: int, term: int) -> tuple[np.uint64, int]:
    key = (int(source) * 40503 + int(term)) & 0xFFFFFFFF
    return np.uint64(key & (_SOURCE_TERM_SLOT_COUNT - 1)), key >> 16


@jit_inline
def estimate_background_probability(
    statistics: Record, term: int, general_frequency: float, term_count: int
) -> float:
    """Return P(w) = (df + 1 + mu * general_frequency) / (postings + term_count + mu).

    This is Dirichlet smoothing with mu = _PRIOR_STRENGTH, for a `term` of a story that has
    `term_count` distinct terms and is not yet in `statistics`. `general_frequency` is the term's
    probability in general text.
    """
    frequency = get_document_frequency(statistics, term) + 1 + _PRIOR_STRENGTH * general_frequency
    return float(frequency / (statistics.posting_count + term_count + _PRIOR_STRENGTH))
