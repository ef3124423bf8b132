"""The story-by-term count matrix and its TF-IDF weights."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from rmir.analysis.tokenizer import SegmentedText, TokenizedText, tokenize_text
from rmir.index.term_counts import TermCounts, count_story_terms, segment_stories
from rmir.novelty.kernels.weighting import apply_idf_weights
from rmir.progress import Progress
from rmir.story import Story
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_concurrently

_BATCH_SIZE = 200  # stories
# Without a background, general-language frequencies count as this many stories of this length.
_PRIOR_STORY_COUNT, _PRIOR_STORY_LENGTH = 300, 1000


class TermMatrix(NamedTuple):
    """Term counts with one row per story. Columns are in order of first occurrence."""

    counts: csr_array
    postings: csc_array  # the same pattern by term; each value is an index into `counts.data`
    terms: Array  # by column: the term hash
    frequencies: Array  # by column: the term's frequency in general text

    def get_row_indices(self) -> Array:
        """Return the row of each entry of `counts`."""
        return np.arange(self.counts.shape[0], dtype=np.int32).repeat(np.diff(self.counts.indptr))

    def to_entry_order(self, posting_values: Array) -> Array:
        """Reorder `posting_values`, parallel to `postings.data`, to match `counts.data`."""
        values = np.empty_like(posting_values)
        values[self.postings.data] = posting_values
        return values


def build_term_matrix(stories: Sequence[Story], progress: Progress) -> TermMatrix:
    """Count the terms in the titles and texts of `stories`, reporting to `progress`."""
    progress.stage("Counting terms", len(stories))
    batches, text = [count_story_terms(segment_stories(()))], _segment_batch(stories, 0)
    for start in range(0, len(stories), _BATCH_SIZE):
        text, batch = run_concurrently(
            partial(_segment_batch, stories, start + _BATCH_SIZE), partial(count_story_terms, text)
        )
        batches.append(batch)
        progress.advance(len(batch.row_sizes))
    entries = TermCounts(*map(np.concatenate, zip(*batches, strict=True)))
    columns, first_entries = _assign_columns(entries.terms)
    pattern = columns, np.cumulative_sum(entries.row_sizes, dtype=np.int32, include_initial=True)
    shape = len(stories), len(first_entries)
    return TermMatrix(
        csr_array((entries.counts, *pattern), shape),
        csr_array((np.arange(len(columns), dtype=np.int32), *pattern), shape).tocsc(),
        entries.terms[first_entries],
        entries.frequencies[first_entries],
    )


def iter_surface_forms(stories: Sequence[Story]) -> Iterator[list[str]]:
    """Yield the unstemmed words of each of `stories`, without stop words."""
    for start in range(0, len(stories), _BATCH_SIZE):
        yield from _extract_surface_forms(tokenize_text(_segment_batch(stories, start)))


def _extract_surface_forms(text: TokenizedText) -> Iterator[list[str]]:
    characters = text.codes.tobytes().decode("utf-32-le", "surrogatepass")
    for tokens in np.split(text.tokens, text.ends[1::2])[:-1]:
        spans = tokens[["start", "length"]][tokens["term"] != 0].tolist()
        yield [characters[start : start + length] for start, length in spans]


def _segment_batch(stories: Sequence[Story], start: int) -> SegmentedText:
    return segment_stories(stories[start : start + _BATCH_SIZE])


def _assign_columns(terms: Array) -> tuple[Array, Array]:
    """Return the column of each of `terms`, and the index of each column's first occurrence."""
    # Sorting packed keys is several times faster than the stable argsort in `np.unique`.
    keys = np.sort(terms.astype(np.uint64) << 32 | np.arange(len(terms), dtype=np.uint64))
    indices = keys.astype(np.uint32)
    run_starts = np.flatnonzero(np.diff(keys >> 32, prepend=np.uint64(0)))
    first_indices = np.sort(indices[run_starts])
    run_columns = np.searchsorted(first_indices, indices[run_starts]).astype(np.int32)
    columns = np.empty(len(terms), np.int32)
    columns[indices] = run_columns.repeat(np.diff(run_starts, append=len(keys)))
    return columns, first_indices


class PriorStatistics(NamedTuple):
    """The term statistics before the first story of the stream."""

    story_count: float
    document_frequencies: Array  # by column


def estimate_prior_statistics(matrix: TermMatrix) -> PriorStatistics:
    """Estimate df = N (1 - exp(-length * P(w))), a Poisson model, for each term of `matrix`."""
    expected_counts = _PRIOR_STORY_LENGTH * matrix.frequencies.astype(np.float64)
    return PriorStatistics(_PRIOR_STORY_COUNT, _PRIOR_STORY_COUNT * -np.expm1(-expected_counts))


def compute_tf_idf(
    matrix: TermMatrix, prior: PriorStatistics, update_every: int, max_counted: int | None = None
) -> csr_array:
    """Return (1 + ln tf) * (1 + ln((N + 1) / (df + 1))) for each entry, L2-normalized by row.

    Args:
        matrix: The term counts. A row's weights depend only on earlier rows.
        prior: The initial N and df.
        update_every: The interval, in stories, between updates of N and df; 0 for static values.
        max_counted: Only this many leading stories update N and df; None for all.
    """
    row_starts, columns = matrix.counts.indptr, matrix.counts.indices
    rows = np.arange(len(row_starts) - 1)
    visible_counts = rows - rows % update_every if update_every else np.zeros_like(rows)
    weights = 1 + np.log(matrix.counts.data.astype(np.float32))
    apply_idf_weights(
        row_starts,
        columns,
        prior.document_frequencies.astype(np.float64),
        float(prior.story_count),
        visible_counts.clip(0, max_counted),
        weights,
    )
    return csr_array((weights, columns, row_starts), matrix.counts.shape)
