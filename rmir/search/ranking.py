"""Ranks stories by the store's own BM25: full matches first, then partial ones."""

import math
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmir.search.expansion import compute_expansion
from rmir.search.matching import find_latest_matches
from rmir.search.query import SearchQuery
from rmir.search.results import SearchOrder
from rmir.storage.full_text import (
    AnalyzedStory,
    Clause,
    MatchFilter,
    MatchOrder,
    TextMatch,
    TextQuery,
)
from rmir.storage.protocol import FullTextIndex, Store
from rmir.storage.records import Assignment
from rmir.story import Story

_IDF_SAMPLE_SIZE = 100  # stories
_MAX_PARTIAL_TERMS = 32  # a longer query finds partial matches by its terms with the highest IDF
_FEEDBACK_STORY_COUNT = 10
_MIN_EXPANSION_MATCHES = 3  # for a story that contains no query term
_EXPANSION_POOL_FACTOR = 5  # candidates per hit, since some have too few expansion terms
_MIN_RELEVANCE = 0.001  # keeps a full match's rounded score above 0.5


@dataclass(frozen=True, slots=True)
class ScoredStory:
    story: Story
    assignment: Assignment
    coverage: float  # IDF-weighted fraction of the query terms that the story contains
    relevance: float  # in (0, 1]

    @property
    def score(self) -> float:
        return combine_scores(self.coverage, self.relevance)


def combine_scores(coverage: float, relevance: float) -> float:
    """Map `relevance` to [0.5, 1] if `coverage` is 1, and to [0, 0.5] otherwise."""
    return ((coverage == 1) + relevance) / 2


@dataclass
class StoryRanker:
    """Runs `query` on the full-text `index` of `store`."""

    store: Store
    index: FullTextIndex
    query: SearchQuery
    match_filter: MatchFilter
    order: SearchOrder = "score"
    expansion: Clause = ()

    @property
    def allows_partial_matches(self) -> bool:
        query = self.query
        return self.order == "score" and not (query.has_operators or query.has_only_stop_words)

    def expand_query(self) -> None:
        """Set `expansion` from the top-ranked stories."""
        matches = replace(self, order="score").rank_stories(_FEEDBACK_STORY_COUNT)
        feedback_scores = {
            match.assignment.sequence_number: match.relevance
            for match in matches
            if match.coverage >= matches[0].coverage
        }
        if sequence_numbers := sorted(feedback_scores):
            self.expansion = compute_expansion(
                self.store.get_vectors(np.array(sequence_numbers, np.int64)),
                [feedback_scores[number] for number in sequence_numbers],
                self.query.phrases,
            )

    def rank_stories(self, limit: int | None) -> list[ScoredStory]:
        """Return the top `limit` stories, or all of them if `limit` is None."""
        text_query = self.query.to_text_query()
        if self.expansion:
            # Every full match satisfies this clause, so it only adds to the score.
            scoring_clause = self.query.phrases + self.expansion
            text_query = replace(text_query, clauses=(*text_query.clauses, scoring_clause))
        order: MatchOrder = self.order
        if order == "score" and self.query.has_only_stop_words:
            order = "sequence"  # Their IDF is about 0, so scoring every story would rank nothing.
        matches = self.index.find_matches(text_query, self.match_filter, order, limit)
        ranked = self._load_stories(matches)
        can_match_partly = len(self.query.terms) > 1 or self.expansion
        if self.allows_partial_matches and can_match_partly and len(matches) != limit:
            ranked += self._rank_partial_matches(matches, limit)
        return ranked[:limit]

    def compute_coverage(self, story: AnalyzedStory) -> float:
        """Return the IDF-weighted fraction of the query terms that `story` contains."""
        is_covered = [story.has_any(term.alternatives) for term in self.query.terms]
        if all(is_covered) or not any(is_covered):
            return float(is_covered[0])
        return math.sumprod(is_covered, self._idfs) / sum(self._idfs)

    def _rank_partial_matches(
        self, full_matches: Sequence[TextMatch], limit: int | None
    ) -> list[ScoredStory]:
        terms = self.query.terms
        if len(terms) > _MAX_PARTIAL_TERMS:
            indices = sorted(range(len(terms)), key=lambda index: -self._idfs[index])
            terms = tuple(terms[index] for index in indices[:_MAX_PARTIAL_TERMS])
        disjunction = replace(self.query, terms=terms).phrases + self.expansion
        pool_size = limit and limit * (_EXPANSION_POOL_FACTOR if self.expansion else 1)
        pool = self.index.find_matches(
            TextQuery((disjunction,)), self.match_filter, "score", pool_size
        )
        full_numbers = {match.sequence_number for match in full_matches}
        ranked = []
        for match in self._load_stories([m for m in pool if m.sequence_number not in full_numbers]):
            story = AnalyzedStory(match.story)
            coverage = self.compute_coverage(story)
            if coverage or sum(map(story.has_phrase, self.expansion)) >= _MIN_EXPANSION_MATCHES:
                ranked.append(replace(match, coverage=coverage))
        return ranked

    def _load_stories(self, matches: Sequence[TextMatch]) -> list[ScoredStory]:
        """Load `matches` in order, as full matches whose relevance is relative to the best."""
        sequence_numbers = sorted(match.sequence_number for match in matches)
        members = {
            assignment.sequence_number: (story, assignment)
            for story, assignment in self.store.iter_assigned_stories(sequence_numbers)
        }
        max_score = max((match.score for match in matches), default=0)
        return [
            ScoredStory(
                *members[number], 1.0, max(score / max_score, _MIN_RELEVANCE) if max_score else 1.0
            )
            for number, score in matches
            if number in members  # A concurrent run may have removed the story.
        ]

    @cached_property
    def _idfs(self) -> list[float]:
        """BM25's IDF, ln((N + 1) / (df + 0.5)), of each query term, from its latest matches.

        N is the story count or, if the sample is full, the count since its oldest story.
        """
        story_count, idfs = self.store.get_state().arrivals, []
        for term in self.query.terms:
            sample = find_latest_matches(
                self.index, TextQuery((term.alternatives,)), _IDF_SAMPLE_SIZE
            )
            count = story_count - sample[-1] if len(sample) == _IDF_SAMPLE_SIZE else story_count
            idfs.append(math.log((max(count, len(sample)) + 1) / (len(sample) + 0.5)))
        return idfs
