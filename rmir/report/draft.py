"""Draft reports: assigns events and passages to outline headings, and suggests missing ones."""

from dataclasses import replace
from itertools import takewhile

from rmir.analysis.sentences import split_sentences
from rmir.browse.listing import to_event, to_topic
from rmir.pipeline.near_duplicates import group_near_duplicates
from rmir.progress import Progress
from rmir.report.entries import get_event_sort_key
from rmir.report.matching import HeadingMatches, match_heading
from rmir.report.outline import Outline
from rmir.report.parents import find_subject
from rmir.report.results import Finding, Passage, Section, Suggestion
from rmir.report.retrieval import CandidateRetriever, TermSurprisals, tokenize_texts
from rmir.report.scope import Scope
from rmir.storage.protocol import Store
from rmir.story import Story, get_story_sort_key

_MAX_PASSAGES_PER_EVENT = 3
_MAX_CANDIDATE_STORIES = 12  # per event
_MAX_CANDIDATE_SENTENCES = 60  # per story
_REDUNDANCY_THRESHOLD = 0.7  # fraction of a sentence's terms that occur in a selected sentence
_MAX_SUGGESTIONS = 8
_SUGGESTION_POOL_SIZE = 20  # largest topics considered, in addition to the covered ones


def match_headings(scope: Scope, outline: Outline, progress: Progress) -> list[HeadingMatches]:
    """Return the matches in `scope` of each heading of `outline`, within its ancestors."""
    retriever, matches = CandidateRetriever(scope, progress), []
    levels = [heading.level for heading in outline.headings]
    title_subject = find_subject(retriever, outline.title, is_title=True) if outline.title else None
    subjects_by_level = {0: title_subject}
    for index, heading in enumerate(outline.headings):
        subjects_by_level = {
            level: subject for level, subject in subjects_by_level.items() if level < heading.level
        }
        subjects = list(filter(None, subjects_by_level.values()))
        matches.append(match_heading(retriever, heading, subjects))
        if _get_descendants(levels, index):
            subjects_by_level[heading.level] = find_subject(retriever, heading, is_title=False)
    return matches


def build_sections(
    scope: Scope, outline: Outline, heading_matches: list[HeadingMatches], max_events: int
) -> list[Section]:
    """Return one section per heading of `outline`, each with at most `max_events` events.

    `heading_matches` is parallel to the headings. An event appears only under its best heading.
    """
    levels = [heading.level for heading in outline.headings]
    heading_by_event = _assign_events(levels, heading_matches)
    selector, sections = _PassageSelector(scope.store), []
    for index, (heading, matches) in enumerate(zip(outline.headings, heading_matches, strict=True)):
        event_ids = [event_id for event_id in matches.scores if heading_by_event[event_id] == index]
        event_ids.sort(
            key=lambda event_id: -matches.scores[event_id] * len(matches.stories[event_id]) ** 0.25
        )
        events = scope.get_summaries("event", event_ids[:max_events])
        findings = [
            Finding(
                to_event(event), selector.select_passages(matches.stories[event.id], matches.terms)
            )
            for event in sorted(events, key=get_event_sort_key)
        ]
        # An event has no passages if all its sentences are redundant with earlier ones.
        findings = [finding for finding in findings if finding.passages]
        sections.append(
            Section(
                heading=heading.text,
                level=heading.level,
                keywords=heading.keywords,
                notes=heading.notes,
                findings=findings,
                more=len(event_ids[max_events:]),
                elsewhere=len(matches.scores) - len(event_ids),
                loose=matches.is_relaxed and bool(findings),
                empty=False,
            )
        )
    for index, section in enumerate(sections):
        subtree = [index, *_get_descendants(levels, index)]
        is_empty = not any(sections[node].findings for node in subtree)
        sections[index] = replace(section, empty=is_empty)
    return sections


def suggest_headings(scope: Scope, sections: list[Section]) -> list[Suggestion]:
    """Return headings for the largest topics that have no event in `sections`."""
    covered_ids = {finding.event.topic for section in sections for finding in section.findings}
    pool_size = _SUGGESTION_POOL_SIZE + len(covered_ids)
    topics = map(to_topic, scope.get_largest("topic", pool_size))
    uncovered = [topic for topic in topics if topic.size > 1 and topic.id not in covered_ids]
    return [
        Suggestion(topic.name, " ".join(topic.keywords[:3]), topic)
        for topic in uncovered[:_MAX_SUGGESTIONS]
    ]


def _get_descendants(levels: list[int], index: int) -> list[int]:
    """Return the indices of the headings nested under heading `index`, given all `levels`."""
    following = range(index + 1, len(levels))
    return list(takewhile(lambda candidate: levels[candidate] > levels[index], following))


def _assign_events(levels: list[int], heading_matches: list[HeadingMatches]) -> dict[int, int]:
    """Map each event id in `heading_matches` to the index of its highest-scoring heading.

    A matching descendant, according to `levels`, is more specific and so takes precedence.
    """
    heading_by_event = {}
    for event_id in {event_id for matches in heading_matches for event_id in matches.scores}:
        scores = {
            index: matches.scores[event_id]
            for index, matches in enumerate(heading_matches)
            if event_id in matches.scores
        }
        candidates = list(scores)
        while candidates:
            heading_by_event[event_id] = best = max(candidates, key=scores.__getitem__)
            candidates = [index for index in _get_descendants(levels, best) if index in scores]
    return heading_by_event


class _PassageSelector:
    """Selects and numbers passages, skipping any that is redundant with an earlier selection."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._selected_term_sets: list[set[int]] = []

    def select_passages(self, stories: list[Story], query_terms: TermSurprisals) -> list[Passage]:
        """Return passages about `query_terms` from the ranked `stories`, in time order."""
        first_number = len(self._selected_term_sets) + 1
        rank_by_id = {story.id: rank for rank, story in enumerate(stories)}
        candidates = sorted(stories[:_MAX_CANDIDATE_STORIES], key=get_story_sort_key)
        originals = [group[0] for group in group_near_duplicates(self._store, candidates)]
        selected: list[tuple[Story, str]] = []
        for story in sorted(originals, key=lambda story: rank_by_id[story.id]):
            if len(selected) == _MAX_PASSAGES_PER_EVENT:
                break
            if sentence := self._select_sentence(story, query_terms):
                selected.append((story, sentence))
        selected.sort(key=lambda pair: get_story_sort_key(pair[0]))
        return [
            Passage(sentence, story, number)
            for number, (story, sentence) in enumerate(selected, first_number)
        ]

    def _select_sentence(self, story: Story, query_terms: TermSurprisals) -> str | None:
        """Return the sentence of `story` most relevant to `query_terms`, or None if redundant.

        Late sentences, and those under 8 terms or over 400 characters, are penalized.
        """
        sentences = split_sentences(story.text)[:_MAX_CANDIDATE_SENTENCES] or [story.title]
        term_sets = [{term for term, _ in tokens} for tokens in tokenize_texts(sentences)]

        def score_sentence(index: int) -> float:
            relevance = 2 + sum(query_terms[term] for term in term_sets[index] & query_terms.keys())
            brevity_factor = min(1, len(term_sets[index]) / 8)
            length_penalty = max(1, len(sentences[index]) / 400)
            return relevance * brevity_factor / (1 + index / 10) / length_penalty

        best_index = max(range(len(sentences)), key=score_sentence)
        terms = term_sets[best_index]
        if not terms or any(
            len(terms & selected_terms) >= _REDUNDANCY_THRESHOLD * len(terms)
            for selected_terms in self._selected_term_sets
        ):
            return None
        self._selected_term_sets.append(terms)
        return sentences[best_index]
