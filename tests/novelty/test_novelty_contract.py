"""The contract of every first story detection model."""

import json

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample, write_jsonl

import rmir
from rmir.novelty.models import MODELS

pytestmark = pytest.mark.parametrize("model", MODELS)
STORIES = generate_synthetic_stories(240)


def compute_scores(stories, **options):
    return [row["novelty"] for row in rmir.open().novelty(stories, **options)]


def test_cli_matches_python_api_and_creates_no_store(model, tmp_path):
    write_jsonl("news.jsonl", load_sample())
    assert run_cli("novelty", "news.jsonl", "--model", model, "--out", "out.jsonl").status == 0
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert rows == rmir.open().novelty(load_sample(), model=model)
    assert {row["id"] for row in rows} == {story["id"] for story in load_sample()}
    assert all(0 <= row["novelty"] <= 1 for row in rows)
    assert {path.name for path in tmp_path.iterdir()} == {"news.jsonl", "out.jsonl"}


@pytest.mark.parametrize("prefix_length", [1, 7, 120])
@pytest.mark.parametrize("alpha", [None, 3])
def test_scores_are_independent_of_later_stories(model, prefix_length, alpha):
    full_scores = compute_scores(STORIES, model=model, alpha=alpha)
    assert (
        compute_scores(STORIES[:prefix_length], model=model, alpha=alpha)
        == full_scores[:prefix_length]
    )


def test_duplicate_scores_lower_than_unrelated_story(model):
    unrelated = {"id": "new", "text": "Volcano erupts on a remote island, grounding flights."}
    suffix = [STORIES[50] | {"id": "again", "time": None}, unrelated]
    *_, duplicate_score, unrelated_score = compute_scores(STORIES[:70] + suffix, model=model)
    assert duplicate_score < unrelated_score


def test_stories_are_sorted_by_time_and_deduplicated(model):
    assert compute_scores(STORIES[:40][::-1] * 2, model=model) == compute_scores(
        STORIES[:40], model=model
    )


def test_story_without_terms_has_null_score(model):
    empty = {"id": "empty", "text": "the ... of"}
    assert compute_scores([], model=model) == []
    assert compute_scores([empty], model=model) == [None]
    actual = compute_scores([empty, *STORIES[:5]], model=model)
    assert [score is None for score in actual] == [True] + [False] * 5


def test_scores_are_independent_of_thread_count(model, monkeypatch):
    monkeypatch.setenv("RMIR_THREADS", "1")
    single_thread_scores = compute_scores(STORIES, model=model)
    monkeypatch.setenv("RMIR_THREADS", "3")
    assert compute_scores(STORIES, model=model) == single_thread_scores


@pytest.mark.parametrize("distinct", [False, True])
def test_alpha_scales_scores_by_new_term_rate(model, distinct):
    rates = compute_scores(STORIES, model="ntr", history=20, distinct=distinct)
    base_scores = rates if model == "ntr" else compute_scores(STORIES, model=model)
    expected = [score * (1 + 2.6 * rate) for score, rate in zip(base_scores, rates, strict=True)]
    actual = compute_scores(STORIES, model=model, alpha=2.6, history=20, distinct=distinct)
    assert actual == pytest.approx(expected, abs=1e-5)
