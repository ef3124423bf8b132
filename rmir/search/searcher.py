"""Builds the story, event or topic hits of a search."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from rmir.ids import format_public_id
from rmir.pipeline.correction_log import NAME_KIND, iter_cluster_metadata
from rmir.progress import Progress
from rmir.search.matching import build_match_filter, open_query
from rmir.search.options import SearchOptions
from rmir.search.query import format_phrase
from rmir.search.ranking import ScoredStory, StoryRanker, combine_scores
from rmir.search.results import Hit, Hits, ResultLevel
from rmir.search.snippets import extract_snippet, find_highlights
from rmir.search.variants import find_variants
from rmir.storage.full_text import AnalyzedStory, MatchFilter, Phrase
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, Level, Summary
from rmir.story import Story, get_headline
from rmir.utils.timestamps import to_datetime

_MIN_POOL_SIZE, _POOL_STORIES_PER_HIT = 200, 10  # stories that are grouped into clusters
_POOL_GROWTH_FACTOR = 8  # while the pool spans too few clusters
_SUPPORT_WEIGHT = 0.3  # weight of a cluster's additional matches in its score

type _ClusterMatches = dict[int, list[ScoredStory]]  # by cluster id, top story first


def search_store(store: Store, options: SearchOptions, progress: Progress | None = None) -> Hits:
    """Return the hits for `options`. `progress` reports on updating the index of `store`."""
    level, limit = options.level, options.limit
    match_filter = build_match_filter(store, options)
    with open_query(store, str(options.query), progress) as (index, query):
        ranker = StoryRanker(store, index, query, match_filter, options.sort)
        if options.widen:
            ranker.expand_query()
        phrases = query.phrases + ranker.expansion
        name_matches = {name_level: _match_names(ranker, name_level) for name_level in LEVELS}
        if level == "story":
            hits = Hits(_build_hit(match, phrases) for match in ranker.rank_stories(limit))
        else:
            groups = _group_matches(ranker, level, limit)
            if options.sort == "score":
                _add_name_matches(groups, name_matches[level])
                groups = dict(sorted(groups.items(), key=lambda item: -_score_group(item[1])))
            hits = Hits(islice(_iter_cluster_hits(store, level, groups, phrases), limit))
        hits.variants = find_variants(store, index, query)
    hits.words = [term.text for term in query.terms]
    hits.translations = [format_phrase(p) for term in query.terms for p in term.translations]
    hits.added = list(map(format_phrase, ranker.expansion))
    hits.waiting = store.get_totals().waiting
    hits.named = [
        format_public_id(name_level, cluster_id)
        for name_level, match_by_cluster in name_matches.items()
        for cluster_id, match in match_by_cluster.items()
        if match.coverage == 1
    ]
    return hits


def retrieve_stories(
    store: Store, query: str, limit: int = 200, progress: Progress | None = None
) -> list[ScoredStory]:
    """Return the top `limit` stories for `query`, with their full text."""
    with open_query(store, query, progress) as (index, parsed_query):
        return StoryRanker(store, index, parsed_query, MatchFilter()).rank_stories(limit)


def _match_names(ranker: StoryRanker, level: Level) -> dict[int, ScoredStory]:
    """Score the user-assigned cluster names at `level`. The medoid represents each match."""
    store, matches = ranker.store, {}
    for _, (cluster_id, *_), name in iter_cluster_metadata(store, NAME_KIND, level):
        analyzed_name = AnalyzedStory(Story("", title=name))
        coverage = ranker.compute_coverage(analyzed_name)
        is_match = coverage == 1 or (coverage > 0 and ranker.allows_partial_matches)
        if (
            is_match
            and not analyzed_name.has_any(ranker.query.excluded)
            and (summary := store.get_summary(level, cluster_id))
        ):
            for medoid, assignment in store.iter_assigned_stories([summary.lead]):
                if ranker.match_filter.accepts_story(medoid):
                    matches[cluster_id] = ScoredStory(medoid, assignment, coverage, coverage)
    return matches


def _group_matches(ranker: StoryRanker, level: Level, limit: int | None) -> _ClusterMatches:
    """Group the top stories by cluster at `level`, ranking enough to reach `limit` clusters."""
    pool_size = limit and max(_MIN_POOL_SIZE, _POOL_STORIES_PER_HIT * limit)
    while True:
        matches = ranker.rank_stories(pool_size)
        groups: _ClusterMatches = {}
        for match in matches:
            if cluster_id := getattr(match.assignment, level):
                group = groups.setdefault(cluster_id, [])
                if not group or match.coverage >= group[0].coverage:
                    group.append(match)
        if not (pool_size and limit) or len(groups) >= limit or len(matches) < pool_size:
            return groups
        pool_size *= _POOL_GROWTH_FACTOR


def _add_name_matches(groups: _ClusterMatches, name_matches: dict[int, ScoredStory]) -> None:
    """Put each of `name_matches` first in its group, unless the top story has more coverage."""
    for cluster_id, name_match in name_matches.items():
        group = groups.get(cluster_id, [])
        if not group or name_match.coverage >= group[0].coverage:
            story_matches = (
                match
                for match in group
                if match.coverage >= name_match.coverage and match.story != name_match.story
            )
            groups[cluster_id] = [name_match, *story_matches]


def _iter_cluster_hits(
    store: Store, level: Level, groups: _ClusterMatches, phrases: Sequence[Phrase]
) -> Iterator[Hit]:
    for cluster_id, group in groups.items():
        # A concurrent run may not have written the summary yet.
        if summary := store.get_summary(level, cluster_id):
            yield _build_hit(group[0], phrases, (level, summary, group))


def _score_group(group: Sequence[ScoredStory]) -> float:
    """Score a cluster from `group`, its matches with the top story first.

    relevance = (top relevance + s) / (1 + s), where s = 0.3 ln(1 + the other matches' relevance).
    """
    top_match = group[0]
    support = _SUPPORT_WEIGHT * math.log1p(sum(match.relevance for match in group[1:]))
    return combine_scores(top_match.coverage, (top_match.relevance + support) / (1 + support))


def _build_hit(
    top_match: ScoredStory,
    phrases: Sequence[Phrase],
    cluster: tuple[Level, Summary, list[ScoredStory]] | None = None,
) -> Hit:
    """Build the hit for `top_match`, or for its `cluster` if set, with `phrases` highlighted."""
    story, assignment = top_match.story, top_match.assignment
    kind: ResultLevel = "story"
    hit_id, size, group = story.id, 1, [top_match]
    name = get_headline(story)
    if cluster:
        level, summary, group = cluster
        kind, hit_id = level, format_public_id(level, summary.id)
        name, size = summary.name, summary.size
    snippet, highlights = extract_snippet(phrases, story.text)
    if cluster and not highlights and story.title != name:
        snippet, highlights = extract_snippet(phrases, story.title)
    return Hit(
        kind=kind,
        id=hit_id,
        name=name,
        name_marks=find_highlights(phrases, name),
        score=round(_score_group(group), 4),
        coverage=round(top_match.coverage, 4),
        size=size,
        matched=len(group),
        event=format_public_id("event", assignment.event) if assignment.event else None,
        topic=format_public_id("topic", assignment.topic) if assignment.topic else None,
        story=story.id,
        time=to_datetime(story.time),
        source=story.source,
        url=story.url,
        passage=snippet,
        passage_marks=highlights,
    )
