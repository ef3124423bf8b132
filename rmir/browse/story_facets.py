"""Filters and counts individual stories by source and language."""

from collections import Counter
from collections.abc import Iterable

from rmir.analysis.language import detect_language
from rmir.facets import encode_language_facet, encode_source_facet
from rmir.story import Story

type FacetGroups = tuple[tuple[int, ...], ...]


def has_facets(story: Story, facet_groups: FacetGroups) -> bool:
    """Return whether `story` has a facet id from each of `facet_groups`."""
    if not facet_groups:
        return True
    language = detect_language(story) or ""
    facet_ids = {encode_source_facet(story.source), encode_language_facet(language)}
    return all(not facet_ids.isdisjoint(group) for group in facet_groups)


def count_sources(stories: Iterable[Story]) -> dict[str, int]:
    """Count `stories` by source, ignoring case, under the first spelling, most frequent first."""
    spellings: dict[str, str] = {}
    names = (story.source for story in stories if story.source)
    counts = Counter(spellings.setdefault(name.casefold(), name) for name in names)
    return dict(counts.most_common())
