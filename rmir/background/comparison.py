"""Ranking of background corpora by similarity to a target, with the measures of Wang (2019)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import rankdata

from rmir.background.corpus import Corpus
from rmir.utils.numeric import Array


@dataclass(frozen=True, slots=True)
class BackgroundSummary:
    """The result of `Archive.background_build`."""

    stories: int  # with at least one term
    terms: int  # distinct
    digest: str  # identifies the background in a store's settings


@dataclass(frozen=True, slots=True)
class BackgroundCandidate:
    """The similarity of one candidate corpus to the target."""

    rank: int  # 1 is the best
    background: str
    stories: int
    terms: int
    overlap_rate: float  # fraction of the target's distinct terms in the candidate
    common_terms: int  # n, the number of terms in the target and in every candidate
    manhattan_distance: float | None  # divided by n²; None if n < 2
    inversion_count: float | None  # divided by n²; None if n < 2


def rank_backgrounds(
    target: Corpus, names: Sequence[str], corpora: Sequence[Corpus]
) -> list[BackgroundCandidate]:
    """Rank `corpora`, whose names are `names`, as backgrounds for `target`, best first.

    The sort key is the sum of a corpus's ranks on the three measures. Overlap breaks ties.
    """
    frequencies = np.array([corpus.get_document_frequencies(target.terms) for corpus in corpora])
    overlaps, is_common = (frequencies > 0).mean(axis=1), frequencies.all(axis=0)
    common_term_count, target_frequencies = (
        int(is_common.sum()),
        target.document_frequencies[is_common],
    )
    distances = np.array(
        [
            (
                compute_manhattan_distance(target_frequencies, row),
                count_inversions(target_frequencies, row),
            )
            for row in frequencies[:, is_common]
        ]
    ) / max(common_term_count**2, 1)
    rank_sums = rankdata(-overlaps) + rankdata(distances, axis=0).sum(axis=1)
    return [
        BackgroundCandidate(
            rank,
            names[index],
            corpora[index].story_count,
            len(corpora[index].terms),
            float(overlaps[index]),
            common_term_count,
            *(distances[index].tolist() if common_term_count > 1 else (None, None)),
        )
        for rank, index in enumerate(np.lexsort((-overlaps, rank_sums)), 1)
    ]


def compute_manhattan_distance(first: Array, second: Array) -> float:
    """Return Spearman's footrule, the sum of |rank in `first` - rank in `second`|."""
    return float(np.abs(rankdata(first) - rankdata(second)).sum())


def count_inversions(first: Array, second: Array) -> int:
    """Count the discordant pairs of `first` and `second` in O(n log n). Ties are not discordant.

    The most significant differing bit orders two values. Each iteration counts the pairs that one
    bit orders, and a stable partition keeps values with equal higher bits contiguous.
    """
    values = np.unique(second, return_inverse=True)[1][np.lexsort((second, first))]
    inversion_count = 0
    for bit in reversed(range(int(values.max(initial=0)).bit_length())):
        is_set = (values >> bit & 1).astype(np.bool_)
        set_counts = is_set.cumsum() - is_set
        is_group_start = np.diff(values >> bit + 1, prepend=-1) != 0
        group_base_counts = np.maximum.accumulate(set_counts * is_group_start)
        inversion_count += int((set_counts - group_base_counts)[~is_set].sum())
        values = np.concatenate([values[~is_set], values[is_set]])
    return inversion_count
