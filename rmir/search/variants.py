"""Suggests other spellings of the names in a query, from the words in the store."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.words import iter_word_spans, stem_word
from rmir.progress import Progress
from rmir.search.matching import find_latest_matches, open_query
from rmir.search.query import SearchQuery
from rmir.storage.full_text import MIN_NAME_LENGTH, Phrase, TextQuery
from rmir.storage.protocol import FullTextIndex, Store

_MAX_QUERY_WORDS = 4
_MAX_CANDIDATES = 6  # per word
_MIN_SIMILARITY = 0.75  # Ratcliff-Obershelp; "kyiv" and "kiev" have exactly this
_MIN_DISTINCTIVE_LENGTH = 7  # shorter names, such as Biden and Baden, may be similar by chance
_TOPIC_SAMPLE_SIZE, _SURFACE_SAMPLE_SIZE = 50, 5  # stories
_MIN_CAPITALIZED_FRACTION = 0.8


class _Usage(NamedTuple):
    name: str | None  # the most frequent surface form; None if the word is often lowercase
    topics: set[int | None]


def suggest_variants(store: Store, query: str, progress: Progress | None = None) -> list[str]:
    """Return other spellings of the names in `query`, as the stories of `store` write them.

    Only names in the Latin script have variants. `progress` reports on updating the index.
    """
    with open_query(store, query, progress) as (index, parsed_query):
        return find_variants(store, index, parsed_query)


def find_variants(store: Store, index: FullTextIndex, query: SearchQuery) -> list[str]:
    """Implement `suggest_variants` for the parsed `query`, on the open `index` of `store`."""
    words = dict.fromkeys(word for phrase in query.phrases for word in phrase.words)
    excluded_words = [word for phrase in query.excluded for word in phrase.words]
    seen_stems = set(map(stem_word, [*words, *excluded_words]))
    return [
        variant
        for word in islice(filter(_is_possible_name, words), _MAX_QUERY_WORDS)
        for variant in _iter_word_variants(store, index, word, seen_stems)
    ]


def _is_possible_name(word: str) -> bool:
    is_latin = word.isascii() and word.isalpha()
    return is_latin and len(word) >= MIN_NAME_LENGTH and word not in load_stop_words()


def _iter_word_variants(
    store: Store, index: FullTextIndex, word: str, seen_stems: set[str]
) -> Iterator[str]:
    """Yield the variants of `word`, most similar first, adding their stems to `seen_stems`."""
    similarities = {
        name: similarity
        for name in sorted(filter(_is_possible_name, index.find_similar_names(word)))
        if (similarity := SequenceMatcher(None, word, name).ratio()) >= _MIN_SIMILARITY
        and stem_word(name) not in seen_stems
    }
    if not similarities:
        return
    usage = _sample_usage(store, index, word)
    if usage.topics and usage.name is None:
        return
    for name in sorted(similarities, key=lambda name: -similarities[name])[:_MAX_CANDIDATES]:
        candidate = _sample_usage(store, index, name)
        is_distinctive = min(len(word), len(name)) >= _MIN_DISTINCTIVE_LENGTH
        # A short name with another ending is usually another word, as with Francis and France.
        shares_context = not usage.topics or usage.topics & candidate.topics
        is_related = is_distinctive or (shares_context and name[-1] == word[-1])
        if candidate.name and is_related and stem_word(name) not in seen_stems:
            seen_stems.add(stem_word(name))
            yield candidate.name


def _sample_usage(store: Store, index: FullTextIndex, word: str) -> _Usage:
    """Describe how the latest stories that contain `word` use it."""
    numbers = find_latest_matches(index, TextQuery(((Phrase((word,)),),)), _TOPIC_SAMPLE_SIZE)
    members = list(store.iter_assigned_stories(sorted(numbers)))
    stem, surface_forms = stem_word(word), Counter[str]()
    for story, _ in members[-_SURFACE_SAMPLE_SIZE:]:
        text = f"{story.title} {story.text}"
        spans = (span for span in iter_word_spans(text) if stem_word(span.value) == stem)
        surface_forms.update(text[span.start : span.end] for span in spans)
    capitalized = Counter({form: n for form, n in surface_forms.items() if form[0].isupper()})
    is_name = capitalized and (
        capitalized.total() >= _MIN_CAPITALIZED_FRACTION * surface_forms.total()
    )
    name = capitalized.most_common(1)[0][0] if is_name else None
    return _Usage(name, {assignment.topic for _, assignment in members})
