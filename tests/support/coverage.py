"""Made-up stories of pseudo-words, with a chosen subject, day and list of sources."""

import random

from support.news import DAY, MARCH_2026

NOON = MARCH_2026 + DAY // 2


def generate_coverage(subject, day, sources, *, duplicates=False):
    """Yield one story on `subject` per source, a minute apart, until noon on March `day`."""
    rng = random.Random(subject)
    words = ["".join(rng.choices("bdfgklmnprtvzaiou", k=8)) for _ in range(30)]
    for index, source in enumerate(sources):
        rng = random.Random(f"{subject} {day} {0 if duplicates else index}")
        text = rng.sample(words, 21)
        yield {
            "id": f"{subject}-{day}-{index}",
            "time": NOON + (day - 1) * DAY - 60 * index,
            "title": " ".join([subject, *words[:3]]),
            "text": " ".join([subject, *text]),
            "source": source,
        }


def detect_clusters(archive, *topics):
    """Detect `topics`, each a list of events' story lists, and correct the result to match them.

    Returns the event ids, in order. Tests that use it do not depend on the detector's weights.
    """
    topics = [[list(event) for event in topic] for topic in topics]
    archive.detect([story for topic in topics for event in topic for story in event])
    event_ids = []
    for topic in topics:
        topic_event_ids = [
            _form_event(archive, [story["id"] for story in event]) for event in topic
        ]
        _form_topic(archive, topic_event_ids)
        event_ids += topic_event_ids
    return event_ids


def _form_event(archive, story_ids):
    view = archive.show(archive.show(story_ids[0]).event.id)
    if {row["id"] for row in view.stories} == set(story_ids):
        return view.event.id
    return archive.move(story_ids, new=True).id


def _form_topic(archive, event_ids):
    topic_id = archive.show(event_ids[0]).topic.id
    if {event.id for event in archive.events(topic=topic_id)} != set(event_ids):
        archive.split_topic(event_ids)
