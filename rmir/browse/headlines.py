"""Selects a headline in each language for an event that is reported in English and Chinese."""

import re
from collections import Counter
from dataclasses import replace
from itertools import batched

from rmir.analysis.language import detect_language
from rmir.results import Event
from rmir.storage.protocol import Store
from rmir.story import get_headline

_LANGUAGES = ("en", "zh")
_PAGE_SIZE = 200  # members per read
_TOKEN = re.compile(r"[\u3400-\u9fff]|\w{4,}", re.ASCII)


def add_headlines(store: Store, event: Event, event_id: int) -> Event:
    """Return `event`, whose internal id is `event_id`, with `headlines` if it is bilingual."""
    if not set(_LANGUAGES) <= set(event.languages):
        return event
    headlines: dict[str, list[str]] = {language: [] for language in _LANGUAGES}
    for page in batched(store.get_first_members("event", event_id, None), _PAGE_SIZE, strict=False):
        for story, _ in store.iter_assigned_stories(page):
            language = (detect_language(story) or "")[:2].lower()
            headlines.get(language, []).append(" ".join(get_headline(story).split()))
        if all(headlines.values()):
            break
    selected = {
        language: event.name if event.name in candidates else _select_typical(candidates)
        for language, candidates in headlines.items()
        if candidates
    }
    return replace(event, headlines=selected)


def _select_typical(headlines: list[str]) -> str:
    """Return the one of `headlines` that shares the most tokens with the others, for its length."""
    tokens = {headline: set(_TOKEN.findall(headline.lower())) for headline in headlines}
    counts = Counter(token for headline_tokens in tokens.values() for token in headline_tokens)

    def compute_overlap(headline: str) -> float:
        return sum(counts[token] - 1 for token in tokens[headline]) / (len(tokens[headline]) + 5)

    return max(tokens, key=compute_overlap)
