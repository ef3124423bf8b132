"""Scores the events that match an outline heading."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rmir.report.outline import Heading
from rmir.report.parents import Subject, filter_by_subject
from rmir.report.retrieval import (
    MIN_SPECIFIC_SURPRISAL,
    Candidate,
    CandidateRetriever,
    TermSurprisals,
    compute_coverage,
    compute_surprisals,
)
from rmir.story import Story

_STORIES_PER_QUERY = 300
_MAX_JOINT_QUERIES = 10  # of a heading's phrases with those of its parent
_MIN_CONTENT_SURPRISAL = -math.log(5e-5)  # excludes "effort", "response" and "情况"


@dataclass(frozen=True)
class HeadingMatches:
    terms: TermSurprisals  # of the heading and its keywords
    scores: dict[int, float]  # by event id
    stories: dict[int, list[Story]]  # by event id, in descending order of score
    is_relaxed: bool  # strict matching failed, so frequent terms were ignored


def match_heading(
    retriever: CandidateRetriever, heading: Heading, subjects: Sequence[Subject]
) -> HeadingMatches:
    """Return the events that match the text of `heading` or any one of its keywords.

    `subjects` are those of the ancestor headings, outermost first. They only filter: "Rescue"
    under "Velmora earthquake" is restricted to events that match both.
    """
    phrases_by_query = {
        text: phrase
        for text in (heading.text, *heading.keywords)
        if (phrase := compute_surprisals(text))
    }
    queries, phrases = list(phrases_by_query), list(phrases_by_query.values())
    parent_queries = subjects[-1].queries if subjects else []
    joint_queries = [f"{query} {parent}" for parent in parent_queries for query in queries]
    candidates = retriever.retrieve_candidates(
        [*queries, *joint_queries[:_MAX_JOINT_QUERIES]], _STORIES_PER_QUERY
    )
    for subject in subjects:
        on_subject = filter_by_subject(candidates, subject)
        if subject.is_required or any(_match_strictly(on_subject, phrase) for phrase in phrases):
            candidates = on_subject
    matches = [match for phrase in phrases for match in _match_strictly(candidates, phrase)]
    is_relaxed = not matches
    if is_relaxed:
        matches = [match for phrase in phrases for match in _match_rare_terms(candidates, phrase)]
    terms = {term: surprisal for phrase in phrases for term, surprisal in phrase.items()}
    context_terms = {
        term: surprisal
        for subject in subjects
        for phrase in subject.phrases
        for term, surprisal in phrase.items()
        if term not in terms
    }

    def score_match(match: Candidate) -> float:
        return _score_terms(match, terms) + _score_terms(match, context_terms) / 4

    scores: dict[int, float] = {}
    stories = defaultdict(list)
    unique_matches = {match.story.id: match for match in matches}.values()
    for match in sorted(unique_matches, key=score_match, reverse=True):
        scores.setdefault(match.event_id, score_match(match) / (4 if is_relaxed else 1))
        stories[match.event_id].append(match.story)
    return HeadingMatches(terms, scores, stories, is_relaxed)


def _match_strictly(candidates: list[Candidate], phrase: TermSurprisals) -> list[Candidate]:
    """Return the `candidates` that cover 60% of `phrase`, with two terms if it has that many.

    Matches that score below 55% of the top match are dropped.
    """
    matches = [
        candidate
        for candidate in candidates
        if compute_coverage(candidate, phrase) >= 0.6
        and len(phrase.keys() & candidate.field_weights) >= min(2, len(phrase))
    ]
    top_score = max((_score_terms(match, phrase) for match in matches), default=0)
    return [match for match in matches if _score_terms(match, phrase) >= 0.55 * top_score]


def _match_rare_terms(candidates: list[Candidate], phrase: TermSurprisals) -> list[Candidate]:
    """Return the `candidates` in which every rare term of `phrase` has a field weight over 0.5."""
    if max(phrase.values(), default=0) < MIN_SPECIFIC_SURPRISAL:
        return []
    rare_terms = [term for term, surprisal in phrase.items() if surprisal >= _MIN_CONTENT_SURPRISAL]
    return [
        candidate
        for candidate in candidates
        if all(candidate.field_weights.get(term, 0) > 0.5 for term in rare_terms)
    ]


def _score_terms(candidate: Candidate, terms: TermSurprisals) -> float:
    """Return the sum over `terms` of surprisal times the field weight in `candidate`."""
    weights = candidate.field_weights
    return sum(surprisal * weights.get(term, 0) for term, surprisal in terms.items())
