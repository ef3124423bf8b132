"""Selects the stories that represent an event: its best headline and its first report."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from rmir.analysis.language import detect_text_language
from rmir.browse.quotations import extract_content_terms
from rmir.story import Story, get_headline, get_story_sort_key

MAX_COMPARED_STORIES = 60

_LEAD_LENGTH = 300  # characters of a story's text that are compared
_MIN_HEADLINE_TERMS = 6  # a shorter headline gains nothing from its brevity
_RECENCY_BONUS, _PENALTY = 0.1, 0.7  # factors of a headline's score
_MIN_STORIES_FOR_STRAYS = 4
# A stray's maximum centrality, relative to the median. The bound is higher for an isolated story.
_STRAY_CENTRALITY, _ISOLATED_STRAY_CENTRALITY = 0.4, 0.7
_ISOLATION_SECONDS = 6 * 3600
_MAX_PRECURSORS = 2
_MIN_PRECURSOR_GAP_SECONDS = 30 * 3600


def sample_evenly[T](items: Sequence[T], max_count: int = MAX_COMPARED_STORIES) -> Sequence[T]:
    """Return at most `max_count` evenly spaced `items`, including the first."""
    return items[:: max(1, math.ceil(len(items) / max_count))]


def select_headline_story(stories: Sequence[Story]) -> Story:
    """Return the one of `stories` whose headline has the terms that most publishers use.

    `stories` are in time order. Titled stories come first. A URL, a statement over a question,
    and a later time, which has the outcome rather than a preview, are preferred.
    """
    stories = sample_evenly(stories)
    if len(stories) == 1:
        return stories[0]
    term_sets = [extract_content_terms(get_headline(story)[:_LEAD_LENGTH]) for story in stories]
    publishers = [story.source.casefold() for story in stories]
    story_counts = Counter(publishers)
    votes: defaultdict[str, float] = defaultdict(float)
    for publisher, terms in zip(publishers, term_sets, strict=True):
        for term in terms:
            votes[term] += 1 / story_counts[publisher]

    def score_story(index: int) -> tuple[bool, float]:
        story, terms = stories[index], term_sets[index]
        own_vote = 1 / story_counts[publishers[index]]
        support = math.fsum(votes[term] - own_vote for term in terms)
        score = support / max(len(terms), _MIN_HEADLINE_TERMS) ** 0.5
        score *= 1 + _RECENCY_BONUS * index / len(stories)
        score *= (1 if story.url else _PENALTY) * (_PENALTY if _is_question(story) else 1)
        return bool(story.title), round(score, 9)

    return stories[max(range(len(stories)), key=score_story)]


def select_first_report(stories: Sequence[Story]) -> Story:
    """Return the earliest of an event's `stories` that is not a stray.

    A stray shares much less vocabulary with the other stories than they do with each other, or
    precedes them by a long gap.
    """
    stories = sorted(stories, key=get_story_sort_key)[:MAX_COMPARED_STORIES]
    if len(stories) < _MIN_STORIES_FOR_STRAYS:
        return stories[0]
    stories = stories[_count_precursors(stories) :]
    centralities = _compute_relative_centralities(stories)
    for index, story in enumerate(stories[: len(stories) // 2]):
        # The gap is measured two stories ahead, because strays can come in pairs.
        gap = get_story_sort_key(stories[index + 2]) - get_story_sort_key(story)
        is_isolated = _ISOLATION_SECONDS < gap < math.inf
        if centralities[index] >= (
            _ISOLATED_STRAY_CENTRALITY if is_isolated else _STRAY_CENTRALITY
        ):
            return story
    return stories[0]


def _is_question(story: Story) -> bool:
    return story.title.endswith(("?", "？"))


def _count_precursors(stories: Sequence[Story]) -> int:
    """Count the first `stories` that precede the rest by longer than their coverage lasts."""
    times = [story.time for story in stories if story.time is not None]
    for count in range(min(_MAX_PRECURSORS, len(times) // _MIN_STORIES_FOR_STRAYS), 0, -1):
        coverage_seconds = times[3 * len(times) // 4] - times[count]
        if times[count] - times[count - 1] > max(_MIN_PRECURSOR_GAP_SECONDS, coverage_seconds):
            return count
    return 0


def _compute_relative_centralities(stories: Sequence[Story]) -> list[float]:
    """Return each story's summed cosine with the others in its script, divided by the median."""
    leads = [f"{story.title[:_LEAD_LENGTH]} {story.text[:_LEAD_LENGTH]}" for story in stories]
    indices_by_language = defaultdict(list)
    for index, lead in enumerate(leads):
        indices_by_language[detect_text_language(lead)].append(index)
    centralities = [1.0] * len(stories)
    for indices in indices_by_language.values():
        term_sets = [extract_content_terms(leads[index]) for index in indices]
        sums = [
            sum(
                len(terms & other) / math.sqrt(len(terms) * len(other) or 1)
                for other in term_sets
                if other is not terms
            )
            for terms in term_sets
        ]
        if len(indices) >= _MIN_STORIES_FOR_STRAYS and (typical_sum := median(sums)):
            for index, cosine_sum in zip(indices, sums, strict=True):
                centralities[index] = cosine_sum / typical_sum
    return centralities
