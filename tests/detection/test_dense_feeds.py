"""Large events, small feeds and daily runs. All stories are made up."""

import random

from support import news

import rmir

HOUR = 3600


def generate_words(rng, count):
    return ["".join(rng.choices("bdfgklmnprtvz", k=8)) for _ in range(count)]


def build_story(story_id, hours, words, source=""):
    return {
        "id": story_id,
        "time": news.MARCH_2026 + hours * HOUR,
        "title": " ".join(words[:6]),
        "text": " ".join(words[6:]),
        "source": source,
    }


def test_wire_reports_with_more_copies_than_neighbors_form_one_event(sqlite_location):
    """Each report's 40 copies fill one another's 20 neighbor slots."""
    rng = random.Random(0)
    event_words = generate_words(rng, 20)
    reports = [rng.sample(event_words, 16) + generate_words(rng, 10) for _ in range(5)]
    stories = [
        build_story(f"{index}-{outlet}", index + outlet / 40, words, f"outlet{outlet}.example")
        for index, words in enumerate(reports)
        for outlet in range(40)
    ]
    with rmir.open(sqlite_location.store) as archive:
        archive.detect([*news.generate_synthetic_stories(200), *stories])
        events = {row["id"]: row["event"] for row in archive.export()}
    assert len({events[story["id"]] for story in stories}) == 1
    assert sum(event == events["0-0"] for event in events.values()) == len(stories)


def test_shared_name_or_phrase_does_not_merge_events_in_a_small_feed(sqlite_location):
    items = [
        ("Dravenia lowers its voting age", "Teenagers in Dravenia can vote from next spring."),
        ("Dravenia's rowers reach the final", "The crew from Dravenia beat the favourites."),
        ("Orbanix cuts jobs as sales slow", "The chip maker is closing its northern office."),
        ("Pellucid Foods cuts jobs", "The bakery chain blamed the price of flour."),
        ("Library extends opening hours", "Readers may stay until ten."),
    ]
    stories = [
        {"id": str(index), "time": news.MARCH_2026 + index * HOUR, "title": title, "text": text}
        | {"source": "Karsk Courier"}
        for index, (title, text) in enumerate(items)
    ]
    with rmir.open(sqlite_location.store) as archive:
        assert len({row["event"] for row in archive.detect(stories)}) == len(items)


def generate_diverging_days():
    """Return two days of stories on two subjects, which day 1's ambiguous reports confuse."""
    rng = random.Random(1)
    shared, subjects = generate_words(rng, 12), {name: generate_words(rng, 30) for name in "ab"}
    first_day = [
        build_story(f"{name}-early-{index}", index / 10, subjects[name][:9] + shared)
        for name, count in (("a", 3), ("b", 2))
        for index in range(count)
    ]
    second_day = [
        build_story(f"{name}-{index}", 2 + index / 10, words[:9] + rng.sample(words[9:], 4))
        for index in range(15)
        for name, words in subjects.items()
    ]
    return first_day, second_day


def test_later_stories_split_a_refined_cluster_and_the_larger_part_keeps_its_id(location):
    first_day, second_day = generate_diverging_days()
    with rmir.open(location.store, location.prefix) as archive:
        [(event, topic)] = {(row["event"], row["topic"]) for row in archive.detect(first_day)}
        second_rows = list(archive.detect(second_day, online=True))
        archive.detect()
        rows = list(archive.export())
        clusters = {
            name: {(row["event"], row["topic"]) for row in rows if row["id"][0] == name}
            for name in "ab"
        }
        assert clusters["a"] == {(event, topic)}
        [(other_event, other_topic)] = clusters["b"]
        assert other_event != event
        assert other_topic != topic
        assert {item.id: item.size for item in archive.events()} == {event: 18, other_event: 17}
        for row in second_rows:
            assert archive.show(row["event"]).event.id in (event, other_event)


def test_renamed_event_is_never_split(sqlite_location):
    first_day, second_day = generate_diverging_days()
    with rmir.open(sqlite_location.store) as archive:
        [event] = {row["event"] for row in archive.detect(first_day)}
        archive.rename(event, "One event")
        archive.detect(second_day)
        assert {row["event"] for row in archive.export() if "early" in row["id"]} == {event}
