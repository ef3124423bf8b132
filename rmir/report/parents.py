"""Restricts a subheading's events to the subjects of the headings above it."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rmir.analysis.term_flags import IS_NAME
from rmir.report.outline import Heading
from rmir.report.retrieval import (
    MIN_SPECIFIC_SURPRISAL,
    Candidate,
    CandidateRetriever,
    TermSurprisals,
    compute_coverage,
    compute_surprisals,
    find_flagged_terms,
)

_MIN_CAPITALIZED_FRACTION = 0.9  # of a name's occurrences
_MIN_PROMINENT_WEIGHT = 0.5  # exceeds the field weight of a passing mention
_MIN_TITLE_COUNT = 2
_SAMPLE_SIZE = 30  # stories
# Headings that structure a document, and name no subject.
_STRUCTURAL_HEADING = re.compile(
    r"\W*(?:appendix|conclusions?|highlights|introduction|miscellaneous|outlook|overview|roundup"
    r"|summary|timeline|附录|结论|引言|前言|概述|概要|综述|摘要|展望|要闻)\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Subject:
    """What the events under a heading must be about."""

    queries: list[str]
    phrases: list[TermSurprisals]  # alternatives; only its names, if a phrase has any
    is_required: bool  # otherwise it is ignored if no event matches it


def find_subject(
    retriever: CandidateRetriever, heading: Heading, *, is_title: bool
) -> Subject | None:
    """Return the subject of `heading`, or None if it is generic, as "Economy" is.

    A subject has keywords, a name or a rare word. A document's title, such as "Monday roundup",
    must also occur in headlines, and is required only if all of it does.
    """
    if _STRUCTURAL_HEADING.fullmatch(heading.text) and not heading.keywords:
        return None
    queries, phrases, is_specific, title_coverages = [], [], bool(heading.keywords), []
    for text in (heading.text, *heading.keywords):
        if not (terms := compute_surprisals(text)):
            continue
        sample = retriever.retrieve_candidates([text], _SAMPLE_SIZE)
        names = _find_names(text, terms, sample)
        is_specific |= bool(names) or max(terms.values()) >= MIN_SPECIFIC_SURPRISAL
        queries.append(text)
        phrases.append(names or terms)
        title_coverages += [compute_coverage(candidate, terms, 1.0) for candidate in sample]
    if not (is_specific and phrases):
        return None
    if not is_title:
        return Subject(queries, phrases, is_required=True)
    title_coverage = [0, 0, *sorted(title_coverages)][-_MIN_TITLE_COUNT]
    if title_coverage < 0.5:
        return None
    return Subject(queries, phrases, is_required=math.isclose(title_coverage, 1))


def filter_by_subject(candidates: Sequence[Candidate], subject: Subject) -> list[Candidate]:
    """Return the `candidates` of the events that mention `subject` more than in passing."""
    scores_by_event = defaultdict(list)
    for candidate in candidates:
        scores_by_event[candidate.event_id].append(
            sum(
                any(compute_coverage(candidate, terms, weight) > 0.5 for terms in subject.phrases)
                for weight in (0.0, _MIN_PROMINENT_WEIGHT)
            )
        )
    # A story scores 1 for a passing mention, and 2 for a prominent one.
    event_ids = {
        event_id
        for event_id, scores in scores_by_event.items()
        if max(scores) == 2 and fmean(scores) >= 1
    }
    return [candidate for candidate in candidates if candidate.event_id in event_ids]


def _find_names(text: str, terms: TermSurprisals, sample: Sequence[Candidate]) -> TermSurprisals:
    """Return the `terms` of `text` that the dictionary tags as names, or `sample` capitalizes."""
    name_terms = find_flagged_terms(text, IS_NAME)
    sample_text = " ".join(candidate.story.text or candidate.story.title for candidate in sample)
    for word in re.findall(r"[A-Za-zÀ-ž]{2,}", text):
        spellings = re.findall(rf"\b{word}\b", sample_text, re.IGNORECASE)
        capitalized = [spelling[0].isupper() for spelling in spellings]
        if capitalized and fmean(capitalized) >= _MIN_CAPITALIZED_FRACTION:
            name_terms |= compute_surprisals(word).keys()
    return {term: surprisal for term, surprisal in terms.items() if term in name_terms}
