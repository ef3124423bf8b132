"""The candidates, scores and relevance model of each online decision, recorded for `explain`."""

from typing import NamedTuple

import numpy as np

from rmir.index.records import DECISION, TOP_TERM_COUNT, TRACED_FEATURES, Vectors
from rmir.utils.jit import jit_inline
from rmir.utils.numeric import Array, Record

# A relevance model's clarity and its most probable terms, in descending order of P(w|R).
MODEL_SUMMARY = np.dtype(
    [("clarity", "f4"), ("terms", "u4", TOP_TERM_COUNT), ("relevance", "f4", TOP_TERM_COUNT)]
)


class DecisionTrace(NamedTuple):
    """The decisions of one batch, with one row for each new story."""

    model_summaries: Array  # (new_count,) MODEL_SUMMARY
    candidates: Array  # (new_count, column_count) labels, or -1
    event_column_count: int  # the remaining columns are topics
    scores: dict[str, Array]  # "score" and TRACED_FEATURES, each shaped like `candidates`

    def to_records(self, event_ids: Array, topic_ids: Array) -> Array:
        """Return (new_count,) DECISION records, with labels translated to cluster ids.

        `event_ids` and `topic_ids` have shape (row_count,); the new stories are the last rows.
        """
        new_count, column_count = self.candidates.shape
        decisions, start = np.zeros(new_count, DECISION), len(event_ids) - new_count
        decisions["event"], decisions["topic"] = event_ids[start:], topic_ids[start:]
        for name in ("clarity", "terms", "relevance"):
            decisions[name] = self.model_summaries[name]
        event_labels, topic_labels = np.hsplit(self.candidates, [self.event_column_count])
        candidate_ids = np.hstack([event_ids[event_labels], topic_ids[topic_labels]])
        decisions["candidates"][:, :column_count] = candidate_ids * (self.candidates >= 0)
        for name in ("score", *TRACED_FEATURES):
            decisions[name][:, :column_count] = self.scores[name]
        return decisions


def get_best_scores(vectors: Vectors, column_count: int) -> Array:
    """Return the best score of the first `column_count` traced candidates of each of `vectors`."""
    decisions = np.ascontiguousarray(vectors["decision"]).view(DECISION)[:, 0]
    scores, ids = (decisions[name][:, :column_count] for name in ("score", "candidates"))
    best_scores: Array = np.where(ids > 0, scores.astype(np.float32), -np.inf).max(axis=1)
    return best_scores


@jit_inline
def record_top_terms(summary: Record, terms: Array, relevance: Array) -> None:
    """Insert the most probable `terms` into `summary`, a zeroed MODEL_SUMMARY record.

    `terms` has shape (term_count,), and `relevance[i]` is P(w|R) of `terms[i]`.
    """
    for term_index in range(len(terms)):
        rank, probability = TOP_TERM_COUNT - 1, relevance[term_index]
        if probability > summary.relevance[rank]:
            while rank > 0 and probability > summary.relevance[rank - 1]:
                summary.terms[rank] = summary.terms[rank - 1]
                summary.relevance[rank] = summary.relevance[rank - 1]
                rank -= 1
            summary.terms[rank], summary.relevance[rank] = terms[term_index], probability
