"""Highlights and query-biased snippets."""

from collections.abc import Iterator, Sequence

from rmir.analysis.words import TextSpan, is_unspaced, iter_word_spans, to_terms
from rmir.storage.full_text import Phrase, find_acronyms

type Span = tuple[int, int]  # start and exclusive end, in characters

_SNIPPET_WIDTH = 200  # characters; halved for Chinese, whose characters are double-width
_MAX_HIGHLIGHTS = 200


def find_highlights(phrases: Sequence[Phrase], text: str) -> list[Span]:
    """Return the spans of `text` that match `phrases`, merging adjacent spans."""
    term_spans = list(_iter_term_spans(text))
    spans = (span for phrase in phrases for span in _iter_occurrences(phrase, text, term_spans))
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _iter_term_spans(text: str) -> Iterator[TextSpan]:
    for word in iter_word_spans(text):
        terms = to_terms([word.value])
        if is_unspaced(word.value):
            for start, term in enumerate(terms, word.start):
                yield TextSpan(term, start, start + len(term))
        else:
            yield TextSpan(terms[0], word.start, word.end)


def _iter_occurrences(phrase: Phrase, text: str, term_spans: Sequence[TextSpan]) -> Iterator[Span]:
    """Yield the spans of `phrase` in `text`, whose terms are `term_spans`."""
    if phrase.is_acronym:
        yield from (span[1:] for span in find_acronyms(text) if span.value == phrase.words[0])
        return
    *leading_terms, last_term = phrase.terms
    is_prefix = phrase.is_prefix
    for first_index, last in enumerate(term_spans[len(leading_terms) :]):
        if (last.value[0] if is_prefix else last.value) == last_term:
            leading = term_spans[first_index : first_index + len(leading_terms)]
            if [span.value for span in leading] == leading_terms:
                yield term_spans[first_index].start, last.start + 1 if is_prefix else last.end


def extract_snippet(phrases: Sequence[Phrase], text: str) -> tuple[str, list[Span]]:
    """Return the earliest window of `text` with the most distinct matches of `phrases`.

    The result is a single-line snippet and the highlights within it.
    """
    text = " ".join(text.split())
    width = _SNIPPET_WIDTH // 2 if sum(map(is_unspaced, text[:40])) > 10 else _SNIPPET_WIDTH
    spans = find_highlights(phrases, text)[:_MAX_HIGHLIGHTS]

    def count_distinct_matches(anchor: Span) -> int:
        lower, upper = anchor[0], anchor[0] + width * 3 // 4
        matches = (text[left:right] for left, right in spans if lower <= left and right <= upper)
        return len(set(map(str.casefold, matches)))

    anchor_start, anchor_end = max(spans, key=count_distinct_matches, default=(0, 0))
    start = max(0, min(anchor_start - width // 4, len(text) - width))
    end = max(start + width, anchor_end)
    # Move both ends inward to a word boundary, if there is one.
    if start:
        start = text.find(" ", start - 1, anchor_start) + 1 or start
    if end < len(text) and (space := text.rfind(" ", max(anchor_end, end - 20), end + 1)) > 0:
        end = space
    prefix, suffix = "…" * (start > 0), "…" * (end < len(text))
    shift = len(prefix) - start
    highlights = [
        (left + shift, right + shift) for left, right in spans if start <= left and right <= end
    ]
    return f"{prefix}{text[start:end]}{suffix}", highlights
