"""Opens the full-text index for a query, and finds every story that matches it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from functools import partial
from itertools import chain

import numpy as np

from rmir.browse.filters import ListingQuery, StoryFilter, build_summary_filter
from rmir.progress import Progress
from rmir.search.query import SearchQuery, check_query, parse_query
from rmir.search.translation import translate_query
from rmir.storage.assignments import AssignmentRecords
from rmir.storage.full_text import MatchFilter, Phrase, TextQuery
from rmir.storage.protocol import FullTextIndex, Store

_COLLOCATION_SAMPLE_SIZE = 50  # stories
_MIN_COLLOCATION_FRACTION = 0.5
_MAX_UNSEEN_NAME_LENGTH = 4  # characters


def find_all_matches(
    store: Store,
    query: str,
    story_filter: StoryFilter | None = None,
    progress: Progress | None = None,
) -> AssignmentRecords:
    """Return the records of all stories that match the whole `query` and `story_filter`.

    The records are in sequence order, with the fields `sequence_number`, `time`, `event` and
    `topic`, so the matching events are the distinct nonzero values of `event`. One story must
    satisfy every condition. `progress` reports on updating the full-text index of `store`.
    """
    match_filter = build_match_filter(store, story_filter or StoryFilter())
    with open_query(store, query, progress) as (index, parsed_query):
        matches = index.find_matches(parsed_query.to_text_query(), match_filter, "sequence", None)
    sequence_numbers = sorted(match.sequence_number for match in matches)
    return store.get_assignments(np.array(sequence_numbers, np.int64))


@contextmanager
def open_query(
    store: Store, text: str, progress: Progress | None
) -> Iterator[tuple[FullTextIndex, SearchQuery]]:
    """Yield the synchronized full-text index of `store`, and `text` parsed and translated."""
    check_query(text)
    with closing(store.open_full_text_index()) as index:
        index.sync_index(progress or Progress())
        yield index, translate_query(store, parse_query(text, partial(_is_collocation, index)))


def build_match_filter(store: Store, story_filter: StoryFilter) -> MatchFilter:
    """Resolve the times and names in `story_filter` as the listings of `store` do."""
    options = {field.name: getattr(story_filter, field.name) for field in fields(StoryFilter)}
    source = options.pop("source") or ()
    summary_filter, _ = build_summary_filter(store, ListingQuery(**options))
    return MatchFilter(
        summary_filter.since,
        summary_filter.until,
        tuple(map(str.strip, [source] if isinstance(source, str) else source)),
        frozenset(chain.from_iterable(summary_filter.facet_groups)),
    )


def find_latest_matches(index: FullTextIndex, query: TextQuery, limit: int) -> list[int]:
    """Return the highest `limit` sequence numbers that match `query`. This reads no others."""
    matches = index.find_matches(query, MatchFilter(), "sequence", limit)
    return [match.sequence_number for match in matches]


def _is_collocation(index: FullTextIndex, left: Phrase, right: Phrase, joined: Phrase) -> bool:
    """Return whether at least half the latest stories with `left` and `right` have `joined`."""
    with_both = find_latest_matches(index, TextQuery(((left,), (right,))), _COLLOCATION_SAMPLE_SIZE)
    if not with_both:  # An absent name must not match stories with a part of it.
        return len("".join(joined.words)) <= _MAX_UNSEEN_NAME_LENGTH
    with_joined = find_latest_matches(index, TextQuery(((joined,),)), _COLLOCATION_SAMPLE_SIZE)
    return len({*with_joined} & {*with_both}) >= _MIN_COLLOCATION_FRACTION * len(with_both)
