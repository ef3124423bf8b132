"""Topic labels, from made-up headlines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.coverage import detect_clusters

import rmir
from rmir.pipeline.topic_labels import build_topic_label

MAYOR_HEADLINES = [
    "Ilsa Drenhaus resigns over harbour permits",
    "Velmora mayor Ilsa Drenhaus quits",
    "Why Ilsa Drenhaus signed the harbour permit",
    "Auditors question Drenhaus: harbour permits were backdated",
]


@pytest.mark.parametrize(
    ("keywords", "headlines", "expected"),
    [
        (
            ["Drenhaus", "Ilsa", "permit", "quits"],
            MAYOR_HEADLINES,
            "Ilsa Drenhaus, harbour permits",
        ),
        (
            ["台风", "大桥"],
            ["強烈颱風登陸 大橋封閉", "強烈颱風過境，十萬人撤離", "大橋在強烈颱風中垮塌"],
            "強烈颱風、大橋",
        ),
        (["otters"], MAYOR_HEADLINES, ""),
    ],
)
def test_label_has_the_recurring_phrases(keywords, headlines, expected):
    assert build_topic_label(keywords, headlines) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.text("abAB 台风颱-.'\u200bﬁ1", max_size=20), max_size=6))
def test_label_phrases_occur_in_headlines(headlines):
    label = build_topic_label(["ab", "ba", "台风"], headlines * 2)
    text = " ".join(" ".join(headlines).split())
    assert all(phrase in text for phrase in label.replace("、", ", ").split(", "))


def test_label_lasts_until_the_topic_doubles_or_is_renamed(location):
    def create_story(index, title):
        return {"id": f"story-{index}", "time": 1e9 + index, "title": title}

    first_stories = [create_story(*pair) for pair in enumerate(MAYOR_HEADLINES)]
    later_stories = [
        create_story(index, f"Zorbium bribes trial, day {index}") for index in (4, 5, 6)
    ]
    with rmir.open(location.store, location.prefix) as archive:
        detect_clusters(archive, [first_stories])
        [topic] = archive.topics()
        assert topic.label.startswith(("Ilsa Drenhaus,", "harbour permits,"))
        detect_clusters(archive, [first_stories, later_stories])
        [grown_topic] = archive.topics()
        assert (grown_topic.size, grown_topic.label) == (7, topic.label)
        archive.rename(grown_topic.id, "The permits affair")
        [renamed] = archive.topics(since="2001-09-09T01:46:45")
        assert (renamed.name, renamed.label) == ("The permits affair",) * 2
