"""Full-text search on the stories index, which reflects edits and removals without a sync.

The server's analyzer is coarser than rmir's: it splits "AT&T", lowercases "WHO" and stems "news" to
"new". So the server ranks a superset of the matches, and each hit is verified in process.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product

from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.words import get_character_variants, is_unspaced, split_words
from rmir.facets import decode_language_facets
from rmir.progress import Progress
from rmir.storage.elasticsearch.stories import to_story
from rmir.storage.full_text import (
    HOMOGRAPH_ACRONYMS,
    TITLE_BOOST,
    AnalyzedStory,
    MatchFilter,
    MatchOrder,
    Phrase,
    TextMatch,
    TextQuery,
    compute_name_key,
)
from rmir.transport.connection import Json
from rmir.transport.index_client import (
    PAGE_SIZE,
    IndexClient,
    build_filter_query,
    build_range_query,
)

_FIELDS = ("title", "text")
_MAX_LEAF_COUNT = 900  # a server may limit a query to 1,024
_MAX_PHRASE_LENGTH = 12  # words, and characters of an unspaced word, that are sent
_MAX_DOTTED_LENGTH = 5  # letters in an acronym such as U.S.A.I.D.
_MAX_FILTER_VALUES = 50  # a longer list of sources or languages is only verified
_MIN_PAGE_SIZE = 100
_MAX_MILLISECONDS = 10**15
_FIRST_CJK_CHARACTER = "\u3007"
_THOUSANDS_BOUNDARY = re.compile(r"(?<=\d)(?=(?:\d{3})+(?!\d))")


class ServerFullTextIndex:
    """Implements `rmir.storage.protocol.FullTextIndex` on the index `stories`.

    Only the first `assigned_count` sequence numbers are searched.
    """

    def __init__(self, stories: IndexClient, assigned_count: int) -> None:
        self._stories = stories
        self._committed_filter = build_range_query("arrival", lt=assigned_count)

    def sync_index(self, progress: Progress) -> None:
        """Do nothing: the server indexes stories as they are written."""

    def find_matches(
        self, query: TextQuery, match_filter: MatchFilter, order: MatchOrder, limit: int | None
    ) -> list[TextMatch]:
        filters = [self._committed_filter, *_build_filters(match_filter)]
        sort: list[str | Json] = [{"arrival": "desc"}]
        score_index = None
        if order == "score":
            sort, score_index = ["_score", *sort], 0
        elif order == "time":
            # The default value for a missing date is not valid in `search_after`.
            time_key = {"time": {"order": "desc", "missing": -_MAX_MILLISECONDS}}
            sort, score_index = [time_key, *sort, "_score"], 2
        hits = self._stories.scan_hits(
            {"bool": {"must": _build_clause_queries(query), "filter": filters}},
            sort,
            page_size=min(max(2 * (limit or PAGE_SIZE), _MIN_PAGE_SIZE), PAGE_SIZE),
            _source={"excludes": ["extra"]},
        )
        # Keyed, because a concurrent write changes the scores, and so can repeat a hit.
        scores: dict[int, float] = {}
        for hit in hits:
            story = to_story(hit["_source"])
            if match_filter.accepts_story(story) and AnalyzedStory(story).matches_query(query):
                score = 0.0 if score_index is None else hit["sort"][score_index]
                scores.setdefault(hit["_source"]["arrival"], score)
                if len(scores) == limit:
                    break
        return list(map(TextMatch._make, scores.items()))

    def find_similar_names(self, word: str) -> list[str]:
        key = compute_name_key(word)
        terms = self._stories.suggest_terms(word, _FIELDS)
        names = set()
        # The index has only stems, so each one's words are read from a story that contains it.
        for term in terms:
            if key.startswith(compute_name_key(term)):
                should = [{"term": {field: term}} for field in _FIELDS]
                query = build_filter_query(self._committed_filter, {"bool": {"should": should}})
                for hit in self._stories.search_hits({"query": query, "size": 1}):
                    story = to_story(hit["_source"])
                    names.update(split_words(f"{story.title} {story.text}"))
        return [name for name in names if compute_name_key(name) == key]

    def close(self) -> None:
        """Do nothing: the store owns the connection."""


def _build_filters(match_filter: MatchFilter) -> Iterator[Json]:
    """Yield queries that accept at least the stories that `match_filter` accepts."""
    if match_filter.has_time_range:
        since, until = (
            math.floor(max(-_MAX_MILLISECONDS, min(1000 * seconds, _MAX_MILLISECONDS)))
            for seconds in (match_filter.since, match_filter.until)
        )
        yield {"range": {"time": {"gte": since - 1, "lte": until + 1, "format": "epoch_millis"}}}
    # `case_insensitive` covers only ASCII, so the usual forms of other names are listed.
    source_queries = [
        {"term": {"source": {"value": form, "case_insensitive": True}}}
        for name in match_filter.sources
        for form in ([name] if name.isascii() else {name, name.lower(), name.upper(), name.title()})
    ]
    language_queries = [
        {"prefix": {"language": {"value": code, "case_insensitive": True}}}
        for code in decode_language_facets(match_filter.language_ids)
    ]
    for queries in (source_queries, language_queries):
        if 0 < len(queries) <= _MAX_FILTER_VALUES and all(match_filter.sources):
            yield {"bool": {"should": queries}}


def _build_clause_queries(query: TextQuery) -> list[Json]:
    """Return a query for each clause of `query` that fits in the server's limit."""
    queries, capacity = [], _MAX_LEAF_COUNT
    for clause in query.clauses:
        clause_query = {"bool": {"should": list(map(_build_phrase_query, clause))}}
        if (leaf_count := _count_leaves(clause_query)) <= capacity:
            queries.append(clause_query)
            capacity -= leaf_count
    return queries


def _count_leaves(value: object) -> int:
    """Return an upper bound on the number of term queries that the request `value` expands to."""
    if isinstance(value, list):
        return sum(map(_count_leaves, value))
    if not isinstance(value, dict):
        return 0
    if isinstance(text := value.get("query"), str):
        return len(_FIELDS) * len(re.split("[ &]", text))
    return 1 if "span_term" in value else _count_leaves(list(value.values()))


def _build_phrase_query(phrase: Phrase) -> Json:
    parts: list[Json] = []
    for unspaced, words in groupby(phrase.words[:_MAX_PHRASE_LENGTH], is_unspaced):
        if unspaced:  # The server does not segment Thai, so those words are only verified.
            parts += [
                _build_span_query(word) for word in words if min(word) >= _FIRST_CJK_CHARACTER
            ]
        else:
            spellings = _list_spellings(list(words))
            parts.append({"dis_max": {"queries": list(map(_build_words_query, spellings))}})
    return {"bool": {"must": parts}}


def _build_words_query(text: str) -> Json:
    if " " in text or "&" in text:  # `combined_fields` cannot match a phrase.
        options = {"type": "phrase", "fields": _FIELDS, "tie_breaker": 1}
        return {"multi_match": {"query": text, **options}}
    # BM25F, as in FTS5. Adding each field's own BM25 would count a repeated word twice.
    fields = [f"title^{TITLE_BOOST}", "text"]
    return {"combined_fields": {"query": text, "fields": fields, "operator": "and"}}


def _list_spellings(words: Sequence[str]) -> list[str]:
    """List the forms of `words` that the server indexes differently: U.S, 1,000 and Amazon.com."""
    spellings = [" ".join(words), *([".".join(words)] if len(words) == 2 else [])]
    for index, word in enumerate(words):
        if word.isalpha() and (word.upper() in HOMOGRAPH_ACRONYMS or word not in load_stop_words()):
            form = ".".join(word) if len(word) <= _MAX_DOTTED_LENGTH else word
        else:
            form = _THOUSANDS_BOUNDARY.sub(",", word)
        spellings.append(" ".join([*words[:index], form, *words[index + 1 :]]))
    return list(dict.fromkeys(spellings))


def _build_span_query(word: str) -> Json:
    """Match the bigrams of the unspaced `word` in sequence, in Simplified or Traditional form."""
    variants = list(map(get_character_variants, word[:_MAX_PHRASE_LENGTH]))
    positions: Sequence[Sequence[str]] = [
        list(map("".join, product(*pair))) for pair in pairwise(variants)
    ] or variants

    def build_field_query(field: str) -> Json:
        clauses = [
            {"span_or": {"clauses": [{"span_term": {field: term}} for term in terms]}}
            for terms in positions
        ]
        span = {"span_near": {"clauses": clauses, "slop": 0, "in_order": True}}
        return span if clauses[1:] else clauses[0]

    return {"bool": {"should": list(map(build_field_query, _FIELDS))}}
