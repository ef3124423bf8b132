"""`rmir link`, by id and by text."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from support import command
from support.command import isolated_directory  # noqa: F401
from support.news import filter_sample, load_sample, write_jsonl

import rmir
from rmir.index.records import VECTOR
from rmir.index.relevance_model import build_relevance_models, compare_models
from rmir.linking import story_model

PAIRS = list(combinations([story["id"] for story in load_sample()[::3]], 2))
TEXTS = [
    ("Earthquake strikes Velmora, killing dozens", "Dozens killed in Velmora earthquake"),
    ("Earthquake strikes Velmora, killing dozens", "Striker signs for a football club"),
    ("青岚市化工厂爆炸造成三人死亡", "青嵐市化工廠發生爆炸，三人遇難"),
    ("青岚市化工厂爆炸造成三人死亡", "女排夺得世界杯冠军"),
    ("", "the"),
]


def ingest_and_link(pairs, store="reference.db", prefix=None, *, texts=False, method="detect"):
    with rmir.open(store, prefix) as archive:
        getattr(archive, method)(load_sample())
        return archive.link(pairs, texts=texts)


def test_clarity_adjusted_score_matches_symmetric_formula():
    vectors = np.zeros(2, VECTOR)
    vectors["size"], vectors["terms"][:, :2] = 2, [[1, 2], [3, 1]]
    vectors["counts"][:, :2], vectors["surprisals"] = [[1, 3], [1, 1]], 50
    models = build_relevance_models(vectors, np.arange(2), 0)
    [score] = compare_models(models, np.array([0]), np.array([1])).clarity_adjusted
    background = math.exp(-5)
    expected = 0.25 * math.log(1 + 0.5 / background) + 0.5 * math.log(1 + 0.25 / background)
    assert score == pytest.approx(expected, rel=1e-5)


def test_linking_texts_neither_requires_nor_creates_store():
    write_jsonl("pairs.jsonl", [{"a": a, "b": b} for a, b in TEXTS])
    rows = command.run_cli("link", "pairs.jsonl", "--texts", "--out", "-").rows
    assert [(row["a"], row["b"]) for row in rows] == TEXTS
    assert [row["linked"] for row in rows] == [True, False, True, False, False]
    assert rows[-1]["score"] == 0
    assert not Path("rmir.db").exists()


def test_query_expansion_links_texts_with_no_common_term():
    pair = [("Zorvath volcano erupts", "Ash grounds flights")]
    bridging_story = {"title": "Zorvath volcano erupts and its ash grounds flights"}
    with rmir.open() as archive:
        [before] = archive.link(pair, texts=True)
        archive.detect([*load_sample(), bridging_story])
        [after] = archive.link(pair, texts=True)
    assert (before["linked"], after["linked"]) == (False, True)


def test_same_topic_pair_is_linked_and_unrelated_pair_is_not():
    first, second = filter_sample("Velmora")[:2]
    unrelated = next(
        story for story in load_sample() if story not in filter_sample("Velmora", "quake")
    )
    rows = ingest_and_link([(first["id"], second["id"]), (first["id"], unrelated["id"])])
    assert [row["linked"] for row in rows] == [True, False]


@pytest.mark.parametrize(("pairs", "texts"), [(PAIRS[:30], False), (TEXTS, True)])
def test_score_is_symmetric_and_independent_of_other_pairs(pairs, texts, monkeypatch):
    monkeypatch.setattr(story_model, "_BLOCK_SIZE", 16)
    batch_scores = [row["score"] for row in ingest_and_link(pairs, texts=texts)]
    with rmir.open("reference.db") as archive:
        assert batch_scores == [archive.link([(b, a)], texts=texts)[0]["score"] for a, b in pairs]


@pytest.mark.parametrize("method", ["index", "detect"])
def test_scores_are_identical_across_store_backends(location, method):
    for pairs, texts in ((PAIRS, False), (TEXTS, True)):
        actual = ingest_and_link(pairs, location.store, location.prefix, texts=texts, method=method)
        assert actual == ingest_and_link(pairs, texts=texts, method=method)


def test_link_decisions_are_unchanged_by_assigning_pending_stories():
    with rmir.open() as archive:
        stories = sorted(load_sample(), key=lambda story: story["time"])
        archive.detect(stories[:30]), archive.index(stories[30:])
        before = archive.link(PAIRS)
        archive.detect()
        after = archive.link(PAIRS)
    assert [row["linked"] for row in before] == [row["linked"] for row in after]
    assert {row["linked"] for row in after} == {True, False}


@pytest.mark.parametrize(
    ("invalid_pair", "expected_message"),
    [
        ({"a": PAIRS[0][0], "b": "nobody"}, "pairs.jsonl, line 2: no story has the id 'nobody'"),
        ({"a": PAIRS[0][0]}, "pairs.jsonl, line 2: there is no 'b'"),
    ],
)
def test_invalid_pair_reports_location_and_writes_no_output(invalid_pair, expected_message):
    command.run_cli("index", rmir.SAMPLE)
    write_jsonl("pairs.jsonl", [dict(zip("ab", PAIRS[0], strict=True)), invalid_pair])
    result = command.run_cli("link", "pairs.jsonl", "--out", "links.csv")
    assert (result.status, Path("links.csv").exists()) == (1, False)
    assert expected_message in result.err
