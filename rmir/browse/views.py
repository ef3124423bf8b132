"""The detail views that `show` returns for an event, a topic or a story."""

import math
from datetime import datetime

from rmir.browse.burst import BurstScorer, create_burst_scorer
from rmir.browse.centrality import select_first_report
from rmir.browse.coverage import Period, clip_summary
from rmir.browse.filters import check_limit
from rmir.browse.headlines import add_headlines
from rmir.browse.listing import find_visible_range, to_event, to_topic
from rmir.browse.quotations import select_quotations
from rmir.browse.story_facets import count_sources
from rmir.errors import UnknownIdError
from rmir.ids import format_public_id
from rmir.results import EmptiedView, Episode, EventView, Quote, Report, StoryView, TopicView, View
from rmir.storage.id_resolution import get_canonical_summary, parse_issued_id
from rmir.storage.protocol import Store
from rmir.storage.records import TOMBSTONE_ID, Summary
from rmir.storage.rows import build_pending_row, iter_assignment_rows
from rmir.story import get_story_sort_key
lazy from rmir.pipeline.near_duplicates import group_near_duplicates

MAX_EPISODE_STORIES = 200  # earliest stories of an event whose texts are loaded


def build_view(store: Store, requested_id: str, limit: int | None, *, story: bool) -> View:
    """Return the view of the event, topic or story with `requested_id`.

    `limit` caps the stories of an event or the events of a topic. A cluster id takes precedence
    over an equal story id unless `story` is true.
    """
    check_limit(limit)
    match None if story else parse_issued_id(store, requested_id):
        case (level, cluster_id) if store.resolve_cluster_id(level, cluster_id) == TOMBSTONE_ID:
            return EmptiedView(id=requested_id)
        case ("event", cluster_id):
            return _build_event_view(store, cluster_id, limit)
        case ("topic", cluster_id):
            return _build_topic_view(store, cluster_id, limit)
    if view := _build_story_view(store, requested_id):
        return view
    if not story and parse_issued_id(store, normalized_id := requested_id.strip().lower()):
        return build_view(store, normalized_id, limit, story=False)
    raise UnknownIdError(
        f"No {'story' if story else 'event, topic or story'} has the id {requested_id!r}. "
        "`rmir events`, `rmir topics` and `rmir export` list the ids."
    )


def build_episode(
    store: Store,
    event: Summary,
    visible_range: Period,
    *,
    burst_scorer: BurstScorer | None = None,
    quote_count: int = 3,
    limit: int | None = None,
) -> Episode:
    """Summarize `event`: its first report, sources, near duplicates and `quote_count` quotations.

    Only the texts of the earliest max(`MAX_EPISODE_STORIES`, `limit`) stories are loaded.
    `visible_range` excludes date outliers. `burst_scorer`, if set, supplies the event's heat.
    """
    # During a concurrent run, a summary can exist after all its members were reassigned.
    member_numbers = store.get_first_members("event", event.id, None) or [event.lead]
    members = sorted(
        store.iter_assigned_stories(member_numbers, text=False),
        key=lambda member: get_story_sort_key(member[0]),
    )
    earliest_members = members[: max(MAX_EPISODE_STORIES, limit or 0)]
    loaded_numbers = sorted(assignment.sequence_number for _, assignment in earliest_members)
    rows = {row["id"]: row for row in iter_assignment_rows(store, loaded_numbers)}
    stories = [story for story, _ in store.iter_assigned_stories(loaded_numbers)]
    stories.sort(key=get_story_sort_key)
    groups = group_near_duplicates(store, stories)
    visible_stories = [story for story in stories if visible_range.contains(story.time)]
    reports = [
        Report(rows[original.id], [rows[duplicate.id] for duplicate in duplicates])
        for original, *duplicates in groups
    ]
    quotations = select_quotations([group[0] for group in groups], event.keywords, quote_count)
    return Episode(
        event=add_headlines(
            store, to_event(clip_summary(event, visible_range), burst_scorer), event.id
        ),
        first=rows[select_first_report(visible_stories or stories).id],
        quotes=[
            Quote(sentence, story.id, story.source, story.url, rows[story.id]["time"])
            for story, sentence in quotations
        ],
        sources=count_sources(story for story, _ in members),
        reports=reports,
        unread=len(members) - len(loaded_numbers),
    )


def _build_event_view(store: Store, event_id: int, limit: int | None) -> EventView:
    event = get_canonical_summary(store, "event", event_id)
    burst_scorer = create_burst_scorer(store)
    rows = iter_assignment_rows(store, store.get_first_members("event", event.id, limit))
    visible_range = find_visible_range(store)
    episode = build_episode(
        store, event, visible_range, burst_scorer=burst_scorer, limit=limit or event.size
    )
    topic = clip_summary(get_canonical_summary(store, "topic", event.topic), visible_range)
    return EventView(
        event=episode.event,
        topic=to_topic(topic, burst_scorer),
        stories=sorted(rows, key=lambda row: _get_time_sort_key(_parse_time(row["time"]))),
        episode=episode,
        merged_from=None if event.id == event_id else format_public_id("event", event_id),
    )


def _build_topic_view(store: Store, topic_id: int, limit: int | None) -> TopicView:
    visible_range = find_visible_range(store)
    topic = clip_summary(get_canonical_summary(store, "topic", topic_id), visible_range)
    burst_scorer = create_burst_scorer(store)
    events = list(store.iter_summaries("event", limit=limit, topic=topic.id))
    episodes = [
        build_episode(store, event, visible_range, burst_scorer=burst_scorer) for event in events
    ]
    episodes.sort(key=lambda episode: _get_time_sort_key(episode.event.start))
    return TopicView(
        topic=to_topic(topic, burst_scorer),
        events=[episode.event for episode in episodes],
        timeline=episodes,
        merged_from=None if topic.id == topic_id else format_public_id("topic", topic_id),
    )


def _build_story_view(store: Store, story_id: str) -> StoryView | None:
    [sequence_number] = store.get_sequence_numbers([story_id])
    if sequence_number is None:
        story = store.get_story(story_id)
        if story is None:
            return None
        return StoryView(story=build_pending_row(story), waiting=True, event=None, topic=None)
    [row] = iter_assignment_rows(store, [sequence_number], text=True)
    if row["event"] is None or (parsed_id := parse_issued_id(store, row["event"])) is None:
        return StoryView(story=row, waiting=False, event=None, topic=None)
    try:
        event = get_canonical_summary(store, *parsed_id)
        topic = get_canonical_summary(store, "topic", event.topic)
    except UnknownIdError:  # A concurrent run has assigned the story but not written the summary.
        return StoryView(story=row, waiting=True, event=None, topic=None)
    burst_scorer, visible_range = create_burst_scorer(store), find_visible_range(store)
    return StoryView(
        story=row,
        waiting=False,
        event=add_headlines(
            store, to_event(clip_summary(event, visible_range), burst_scorer), event.id
        ),
        topic=to_topic(clip_summary(topic, visible_range), burst_scorer),
    )


def _parse_time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)


def _get_time_sort_key(time: datetime | None) -> float:
    return math.inf if time is None else time.timestamp()
