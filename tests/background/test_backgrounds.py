"""Building, comparing and using backgrounds."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample, write_jsonl

from rmir import open as open_archive
from rmir.background.comparison import compute_manhattan_distance, count_inversions
from rmir.background.corpus import load_background


def build_stories(*lines):
    return [{"text": line} for line in lines]


def build_background(stories, out):
    with open_archive() as archive:
        return archive.background_build(stories, out)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 40)), max_size=60))
def test_distances_match_brute_force(pairs):
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T

    def compute_rank(value, values):
        return sum(values > value) + (sum(values == value) + 1) / 2

    discordant_count = sum((a - c) * (b - d) < 0 for (a, b), (c, d) in combinations(pairs, 2))
    assert count_inversions(first, second) == discordant_count
    assert compute_manhattan_distance(first, second) == sum(
        abs(compute_rank(a, first) - compute_rank(b, second)) for a, b in pairs
    )


def test_counts_sum_across_batches_in_any_order():
    stories = build_stories("The ferry and the ferries", "A ferry in fog", "of the", "台风") * 700
    summary = build_background(stories, "a")
    corpus = load_background("a")
    assert (summary.stories, summary.terms) == (2100, 3)
    counts = sorted(zip(corpus.document_frequencies, corpus.collection_frequencies, strict=True))
    assert counts == [(700, 700), (700, 700), (1400, 2100)]
    assert build_background(stories[::-1], "b") == summary


def test_candidate_ranking_matches_reference_values():
    target = build_stories("ferry fog barley violin", "ferry fog", "ferry")
    write_jsonl(Path("target.jsonl"), target)
    write_jsonl(Path("reversed.jsonl"), build_stories("ferry fog barley", "barley fog", "barley"))
    build_background(target, "same")
    rows = run_cli("background", "compare", "target.jsonl", "reversed.jsonl", "same", "--json").rows
    names = ("background", "overlap_rate", "manhattan_distance", "inversion_count")
    assert [tuple(row[name] for name in names) for row in rows] == [
        ("same", 1, 0, 0),
        ("reversed.jsonl", 3 / 4, 4 / 9, 3 / 9),
    ]
    assert "75.0%" in run_cli("background", "compare", "same", "reversed.jsonl").out
    assert not Path("rmir.db").exists()


def test_distances_are_null_without_common_terms():
    with open_archive() as archive:
        [candidate] = archive.background_compare(
            build_stories("ferry fog"), {"zh": build_stories("台风")}
        )
    assert (candidate.overlap_rate, candidate.manhattan_distance, candidate.inversion_count) == (
        0,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("corrupt_data", "cause"),
    [
        (lambda data: data[:-3], "damaged"),
        (lambda data: data[:-20], "damaged"),
        (lambda data: data[:-1] + b"\x01", "damaged"),
        (lambda data: data.replace(b'"version":1', b'"version":9'), "version 9"),
        (lambda data: b"{}", "not a background file"),
    ],
)
def test_invalid_file_is_rejected_before_store_creation(corrupt_data, cause):
    build_background(load_sample(), "news")
    Path("news").write_bytes(corrupt_data(Path("news").read_bytes()))
    result = run_cli("detect", "--sample", "--store", "s.db", "--background", "news")
    assert result.status == 1
    assert cause in result.err
    assert not Path("s.db").exists()


def test_build_overwrites_only_background_files():
    write_jsonl(Path("news.jsonl"), load_sample())
    Path("notes").write_text("mine")
    output_paths = ("notes", "news.jsonl", "-", "new", "new")
    statuses = [
        run_cli("background", "build", "news.jsonl", "--out", out).status for out in output_paths
    ]
    assert statuses == [2, 2, 2, 0, 0]
    assert Path("notes").read_text() == "mine"


def test_store_retains_background_after_file_is_moved():
    stories = generate_synthetic_stories(120)
    build_background(generate_synthetic_stories(300), "news")

    def detect_novelty(store, batch, **options):
        with open_archive(store) as archive:
            return [row["novelty"] for row in archive.detect(batch, online=True, **options)]

    expected = detect_novelty("whole.db", stories, background=Path("news"))
    assert expected != detect_novelty("plain.db", stories)
    first = detect_novelty("parts.db", stories[:60], background="news")
    Path("news").rename("moved")
    assert first + detect_novelty("parts.db", stories[60:]) == expected

    build_background(load_sample(), "other")
    assert run_cli("detect", "--store", "parts.db", "--background", "moved").status == 0
    for store, cause in (("parts.db", "another background"), ("plain.db", "no background")):
        result = run_cli("detect", "--store", store, "--background", "other")
        assert result.status == 2
        assert cause in result.err
