"""The indexed documents, as Kibana queries them."""

import json
import re
from pathlib import Path

import pytest
from kibana_queries import find_documents, query_index
from support.news import generate_synthetic_stories

import rmir
from rmir.analysis.language import detect_language
from rmir.story import Story


def test_story_documents_have_current_clusters_after_merges(server_location):
    location, stories, merge_count = server_location, generate_synthetic_stories(400), 0
    with rmir.open(location.store, location.prefix) as archive:
        for batch, online in [(stories[::3], True), (stories[1::3], False), (stories[2::3], False)]:
            run = archive.detect(batch, online=online)
            merge_count += run.merged_events + run.merged_topics
            rows = list(archive.export())
            documents, events, topics = (
                find_documents(location, {"match_all": {}}, index)
                for index in ("stories", "events", "topics")
            )
            assert events.keys() == {row["event"] for row in rows}
            assert topics.keys() == {row["topic"] for row in rows}
            for row in rows:
                document, event = documents[row["id"]], events[row["event"]]
                assert all(document[field] == row[field] for field in ("event", "topic", "first"))
                assert document["novelty"] == pytest.approx(row["novelty"], abs=1e-4)
                assert document["event_name"] == event["name"]
                assert document["topic_name"] == event["topic_name"] == topics[row["topic"]]["name"]
                assert event["topic"] == row["topic"]
    assert merge_count


def test_english_chinese_and_extra_fields_are_searchable_with_fixed_mapping(server_location):
    location = server_location
    many_fields = {f"key.{n}": {"n": n} for n in range(2000)}
    stories = [
        {"id": "en", "text": "The mayor's café was flooded", "desk": "world", "mixed": 1}
        | many_fields,
        {"id": "zh", "text": "澜州发生地震14人受伤，东北虎出没", "mixed": {"a": [1, "b"]}},
        {"id": "decoy", "text": "当地居民感到震惊", "event": "mine", "_id": [], "": None},
    ]
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(stories)
    for query_type, field, query_text, expected in [
        ("match", "text", "floods", "en"),
        ("match_phrase", "text", "Mayor cafe", "en"),
        ("match", "text", "地震", "zh"),
        ("match", "text", "虎", "zh"),
        ("match_phrase", "text", "发生地震14人", "zh"),
        ("match_phrase", "text", "东北虎", "zh"),
        ("match", "topic_name.text", "地震", "zh"),
        ("match_phrase", "extra", "desk world", "en"),
    ]:
        assert set(find_documents(location, {query_type: {field: query_text}})) == {expected}, (
            query_text
        )
    (mapping,) = query_index(location, "stories", endpoint="_mapping").values()
    assert "key" not in json.dumps(mapping).replace("keyword", "")
    # Discover requests `fields`, not `_source`.
    search_body = {"query": {"term": {"id": "zh"}}, "fields": ["*"], "_source": False}
    (extra,) = query_index(location, "stories", search_body)["hits"]["hits"][0]["fields"]["extra"]
    assert json.loads(extra) == {"mixed": {"a": [1, "b"]}}


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (Story("a", title="Le port ferme", lang="fr"), "fr"),
        (Story("a", title="The probe 望舒 lands on the moon"), "en"),
        (Story("a", text="新款 iPhone 今日发售"), "zh"),
        (Story("a", text="12:30 …"), None),
    ],
)
def test_language_is_detected_from_script(story, expected):
    assert detect_language(story) == expected


def test_documented_queries_match_sample_stories(server_location):
    location = server_location
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(rmir.SAMPLE)
        archive.detect([{"title": "Lantern festival opens"}])
    page = (Path(__file__).parents[2] / "docs/elasticsearch.md").read_text(encoding="utf-8")
    examples = re.findall(r"^GET rmir-(\w+)/_search\n(.*?)\n(?:\n|```)", page, re.S | re.M)
    assert len(examples) == page.count("GET rmir-") > 0
    for index, body in examples:
        response = query_index(location, index, json.loads(body))
        assert response["hits"]["total"]["value"], body
        assert all(result["buckets"] for result in response.get("aggregations", {}).values())
