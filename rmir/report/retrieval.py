"""Retrieves the stories that may match an outline heading, with the weights of their terms."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rmir.analysis.tokenizer import segment_words, tokenize_text
from rmir.browse.centrality import sample_evenly
from rmir.errors import UsageError
from rmir.progress import Progress
from rmir.report.scope import Scope, SelectionScope
from rmir.search.matching import find_all_matches
from rmir.search.searcher import retrieve_stories
from rmir.storage.records import Assignment
from rmir.story import Story

type TermSurprisals = dict[int, float]  # term hash -> -log P(w)

MAX_TEXT_LENGTH = 8000  # characters tokenized per field
MIN_SPECIFIC_SURPRISAL = -math.log(2e-5)  # a term this rare can identify a subject
_LEAD_LENGTH = 300  # characters


@dataclass(frozen=True)
class Candidate:
    story: Story
    event_id: int
    # By term: 1 in the title, 0.7 in the lead, 0.6 if it occurs 3 or more times, else 0.3.
    field_weights: dict[int, float]


class CandidateRetriever:
    """Searches the stories of `scope`. `progress` reports on updating the full-text index."""

    def __init__(self, scope: Scope, progress: Progress) -> None:
        self._store, self._progress = scope.store, progress
        self._selected = scope.sources.keys() if isinstance(scope, SelectionScope) else None

    def retrieve_candidates(self, queries: Iterable[str], limit: int) -> list[Candidate]:
        """Return the top `limit` stories for each of `queries`, in sequence order."""
        hits: dict[int, tuple[Story, int]] = {}
        for query in queries:
            try:
                for story, assignment in self._iter_hits(query, limit):
                    if assignment.event:
                        hits[assignment.sequence_number] = story, assignment.event
            except UsageError:  # An invalid query matches nothing.
                continue
        return [_build_candidate(*hits[number]) for number in sorted(hits)]

    def _iter_hits(self, query: str, limit: int) -> Iterator[tuple[Story, Assignment]]:
        hits = retrieve_stories(self._store, query, limit, self._progress)
        numbers = {hit.assignment.sequence_number for hit in hits}
        if self._selected is None:
            yield from ((hit.story, hit.assignment) for hit in hits)
            return
        # The store's top hits may all lie outside the selection.
        matches = find_all_matches(self._store, query)["sequence_number"].tolist()
        numbers.update(sample_evenly(sorted(self._selected & matches), limit))
        yield from self._store.iter_assigned_stories(sorted(self._selected & numbers))


def tokenize_texts(texts: Sequence[str]) -> list[list[tuple[int, float]]]:
    """Return the (term hash, background frequency) tokens of `texts`, without stop words."""
    tokenized = tokenize_text(segment_words(texts))
    offsets = [0, *tokenized.ends.tolist()]
    tokens = tokenized.tokens[: offsets[-1]][["term", "frequency"]].tolist()
    return [[token for token in tokens[start:end] if token[0]] for start, end in pairwise(offsets)]


def find_flagged_terms(text: str, flag: int) -> set[int]:
    """Return the terms of `text` that have the `term_flags` bit `flag` in the dictionary."""
    tokenized = tokenize_text(segment_words([text]))
    tokens = tokenized.tokens[: tokenized.ends[-1]]
    return set(tokens["term"][tokens["flags"] & flag != 0].tolist())


def compute_surprisals(text: str) -> TermSurprisals:
    [tokens] = tokenize_texts([text])
    return {term: -math.log(max(frequency, 1e-9)) for term, frequency in tokens}


def compute_coverage(candidate: Candidate, terms: TermSurprisals, min_weight: float = 0.0) -> float:
    """Return the surprisal-weighted fraction of `terms` that have `min_weight` in `candidate`."""
    weights = candidate.field_weights
    covered = sum(terms[term] for term in terms if weights.get(term, -1) >= min_weight)
    return covered and covered / sum(terms.values())


def _build_candidate(story: Story, event_id: int) -> Candidate:
    story.text = story.text[:MAX_TEXT_LENGTH]
    lead_text = story.text[:_LEAD_LENGTH]
    title, lead, body = tokenize_texts(
        [story.title[:MAX_TEXT_LENGTH] or lead_text, lead_text, story.text]
    )
    counts = Counter(term for term, _ in body)
    weights = {term: 0.6 if count > 2 else 0.3 for term, count in counts.items()}
    weights |= {term: 0.7 for term, _ in lead} | {term: 1.0 for term, _ in title}
    return Candidate(story, event_id, weights)
