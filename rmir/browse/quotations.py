"""Extractive summarization: selects verbatim sentences that represent a set of stories."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rmir.analysis.sentences import split_sentences
from rmir.analysis.stop_words import load_stop_words
from rmir.pipeline.cluster_names import format_cluster_name
from rmir.story import Story, get_headline
lazy from rmir.analysis.words import split_words, to_terms

_PREFIX_LENGTH = 1500  # characters of a story's text that are eligible
_MAX_STORIES = 30
_MIN_SENTENCE_BYTES, _MAX_SENTENCE_BYTES = 30, 360  # UTF-8, so a Chinese character counts as 3
_SUMMARY_CANDIDATES = 3
_MAX_SUMMARY_BYTES = 320
_MAX_SUMMARY_OVERLAP = 0.3  # of the terms of the shorter sentence
_SENTENCE_END = re.compile(r"(?<!\.)[.!?。！？][\"'”’」』）)]*$")
_REDUNDANCY_THRESHOLD = 0.6  # fraction of a sentence's terms that occur in a selected sentence

_DATELINE = re.compile(r"^[A-Z]{2}[^.()]{0,60}\([\w ]{2,20}\) ?[-–—]+ ")


class _Candidate(NamedTuple):
    story_index: int
    sentence_index: int
    text: str
    terms: frozenset[str]


def select_quotations(
    stories: Sequence[Story], keywords: Iterable[str], count: int
) -> list[tuple[Story, str]]:
    """Return up to `count` (story, sentence) pairs, in the order of `stories`."""
    indices = {id(story): index for index, story in enumerate(stories)}
    return sorted(_rank_quotations(stories, keywords, count), key=lambda pair: indices[id(pair[0])])


def _rank_quotations(
    stories: Sequence[Story], keywords: Iterable[str], count: int
) -> list[tuple[Story, str]]:
    """Greedily select up to `count` non-redundant sentences, at most one per story, best first.

    A term's weight is the square of the fraction of `stories` that contain it, tripled if it
    is in `keywords` or a title. A sentence scores
    sum(weights) / sqrt(term count + 5) / (1 + sentence index / 4), and selecting it divides its
    terms' weights by 4. An incomplete sentence, or one that repeats its story's title, scores half.
    """
    stories = stories[:: len(stories) // _MAX_STORIES + 1]
    candidates = [
        candidate
        for story_index, story in enumerate(stories)
        for candidate in _extract_candidates(story_index, story)
    ]
    keyword_terms = extract_content_terms(" ".join(keywords))
    # Requiring a keyword excludes the unrelated items of a news digest.
    on_topic = [candidate for candidate in candidates if candidate.terms & keyword_terms]
    candidates = on_topic or candidates
    document_frequencies = Counter(
        term
        for story in stories
        for term in extract_content_terms(f"{story.title} {story.text[:_PREFIX_LENGTH]}")
    )
    weights = {
        term: (frequency / len(stories)) ** 2 for term, frequency in document_frequencies.items()
    }
    for term in keyword_terms | extract_content_terms(" ".join(story.title for story in stories)):
        weights[term] = 3 * weights.get(term, 0)

    def score_candidate(candidate: _Candidate) -> float:
        weight_sum = sum(weights.get(term, 0) for term in sorted(candidate.terms))
        length_norm = (len(candidate.terms) + 5) ** 0.5
        # A feed's footer may repeat the title, whose terms would otherwise make it the best.
        title = stories[candidate.story_index].title
        repeats_title = candidate.text in title or candidate.text.find(title) > 0
        is_defective = not _SENTENCE_END.search(candidate.text) or repeats_title
        penalty = (1 + candidate.sentence_index / 4) * (2 if is_defective else 1)
        return float(weight_sum / length_norm / penalty)

    selected: list[_Candidate] = []
    while candidates and len(selected) < count:
        selected.append(best := max(candidates, key=score_candidate))
        weights |= {term: weights.get(term, 0) / 4 for term in best.terms}
        candidates = [
            candidate
            for candidate in candidates
            if candidate.story_index != best.story_index
            and len(candidate.terms & best.terms) < _REDUNDANCY_THRESHOLD * len(candidate.terms)
        ]
    return [(stories[candidate.story_index], candidate.text) for candidate in selected]


def select_summary(
    headline_story: Story, stories: Sequence[Story], keywords: Iterable[str]
) -> list[tuple[Story, str]]:
    """Select one or two sentences of `stories` that add to the headline of `headline_story`.

    A second sentence must be mostly new, and both short. Without texts, another headline is used.
    """
    headline_terms = extract_content_terms(get_headline(headline_story))
    for candidates in ([story for story in stories if story.text], stories):
        quotations = [
            (story, sentence)
            for story, sentence in _rank_quotations(candidates, keywords, _SUMMARY_CANDIDATES)
            if not extract_content_terms(sentence) <= headline_terms
        ]
        if quotations:
            best, *others = quotations
            return [best, *(other for other in others if _is_complement(other[1], best[1]))][:2]
    lead_sentences = split_sentences(headline_story.text[:_PREFIX_LENGTH])[:1]
    return [(headline_story, format_cluster_name(sentence)) for sentence in lead_sentences]


def _is_complement(sentence: str, first_sentence: str) -> bool:
    terms, first_terms = map(extract_content_terms, (sentence, first_sentence))
    size = len(f"{first_sentence}{sentence}".encode(errors="replace"))
    max_overlap = _MAX_SUMMARY_OVERLAP * min(len(terms), len(first_terms))
    is_complete = bool(_SENTENCE_END.search(sentence))
    return is_complete and size <= _MAX_SUMMARY_BYTES and len(terms & first_terms) <= max_overlap


def _extract_candidates(story_index: int, story: Story) -> list[_Candidate]:
    sentences = split_sentences(story.text[:_PREFIX_LENGTH])
    if len(story.text) > _PREFIX_LENGTH:
        del sentences[-1:]  # The last sentence may be truncated.
    texts = (_DATELINE.sub("", sentence) for sentence in sentences or [story.title])
    return [
        _Candidate(story_index, sentence_index, text, terms)
        for sentence_index, text in enumerate(texts)
        if _MIN_SENTENCE_BYTES <= len(text.encode(errors="replace")) <= _MAX_SENTENCE_BYTES
        and (terms := extract_content_terms(text))
    ]


def extract_content_terms(text: str) -> frozenset[str]:
    """Return the stems and Chinese character bigrams of `text`, without stop words."""
    stop_words = load_stop_words()
    terms = to_terms(word for word in split_words(text) if word not in stop_words)
    return frozenset(term for term in terms if len(term) > 1) - stop_words
