"""Each model against a brute-force reference implementation of its formula."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import OneClassSVM
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample, write_jsonl

import rmir

WORDS = [f"zq{letter}x" for letter in "abcdefghij"]  # out of vocabulary, so each is a distinct term
PRIOR_STORY_COUNT = 300  # size of the general-language prior, in which WORDS have df = 0
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6), min_size=1, max_size=25)
deterministic_settings = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def build_stories(texts):
    return [{"id": f"s{index}", "text": " ".join(words)} for index, words in enumerate(texts)]


def generate_texts(count, length):
    return np.random.default_rng(0).choice(WORDS, (count, length)).tolist()


def compute_scores(inputs, **options):
    return [row["novelty"] for row in rmir.open().novelty(inputs, **options)]


def normalize_vector(vector):
    return vector / np.linalg.norm(vector)


def iter_tf_idf_vectors(texts, update_interval, background=None):
    for index, words in enumerate(texts):
        counted_texts = (background or []) + (
            texts[: index - index % update_interval] if update_interval else []
        )
        total, counts = (
            len(counted_texts) + (0 if background else PRIOR_STORY_COUNT),
            Counter(words),
        )
        idf = [
            1 + math.log((total + 1) / (sum(word in text for text in counted_texts) + 1))
            for word in WORDS
        ]
        yield normalize_vector(
            np.array([1 + math.log(counts[word]) if counts[word] else 0 for word in WORDS]) * idf
        )


def compute_nearest_distances(vectors, window=2000):
    vectors = list(vectors)
    return [
        1 - max([0, *(vector @ previous for previous in vectors[max(index - window, 0) : index])])
        for index, vector in enumerate(vectors)
    ]


@deterministic_settings
@given(TEXTS, st.integers(1, 30), st.integers(1, 6))
def test_p2p_equals_nearest_neighbor_distance(texts, window, update_interval):
    actual = compute_scores(
        build_stories(texts), model="p2p", window=window, update_every=update_interval
    )
    assert actual == pytest.approx(
        compute_nearest_distances(iter_tf_idf_vectors(texts, update_interval), window), abs=1e-3
    )


@pytest.mark.parametrize("update_interval", [None, 3])
def test_background_statistics_are_static_without_update_interval(update_interval):
    texts = generate_texts(600, 8)
    rmir.open().background_build(build_stories(texts[:10]), out="old.background")
    options = {"background": "old.background", "update_every": update_interval, "window": 50}
    expected = compute_nearest_distances(
        iter_tf_idf_vectors(texts, update_interval, texts[:10]), 50
    )
    assert compute_scores(build_stories(texts), model="p2p", **options) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(("window", "threshold"), [(2000, 0.5), (9, 0.6), (3, 0.3), (20, 1)])
def test_p2c_equals_nearest_centroid_distance(window, threshold):
    texts = generate_texts(60, 6)
    vectors, labels, expected = list(iter_tf_idf_vectors(texts, 1)), [], []
    for index, vector in enumerate(vectors):
        centroids = {}
        for previous in range(max(index - window, 0), index):
            centroids[labels[previous]] = centroids.get(labels[previous], 0) + vectors[previous]
        distance, label = min(
            [
                (1, -1),
                *(
                    (1 - normalize_vector(centroid) @ vector, key)
                    for key, centroid in centroids.items()
                ),
            ]
        )
        labels.append(label if distance < threshold else index)
        expected.append(distance)
    actual = compute_scores(build_stories(texts), model="p2c", window=window, threshold=threshold)
    assert actual == pytest.approx(expected, abs=1e-3)


def test_p2a_matches_rbf_one_class_svm():
    texts = generate_texts(50, 5)
    vectors = np.array(list(iter_tf_idf_vectors(texts, 1)))
    svm = OneClassSVM(gamma=0.5, nu=0.3).fit(vectors[-31:-1])
    expected = svm.offset_ / (svm.offset_ + svm.score_samples(vectors[-1:]))
    actual = compute_scores(build_stories(texts), model="p2a", window=30, nu=0.3, refit_every=1)
    assert actual[-1] == pytest.approx(expected[0], abs=5e-4)


@deterministic_settings
@given(TEXTS, st.integers(1, 8), st.booleans())
def test_ntr_equals_fraction_of_new_terms(texts, history, distinct):
    expected = []
    for index, words in enumerate(texts):
        recent_words = {word for text in texts[max(index - history, 0) : index] for word in text}
        expected.append(
            np.mean([word not in recent_words for word in (set if distinct else list)(words)])
        )
    actual = compute_scores(build_stories(texts), model="ntr", history=history, distinct=distinct)
    assert actual == pytest.approx(expected, abs=1e-6)


def test_rmir_model_matches_online_detection():
    stories = generate_synthetic_stories(4200) + load_sample()
    with rmir.open() as archive:
        detected = [(row["id"], row["novelty"]) for row in archive.detect(stories, online=True)]
        rows = archive.novelty(stories)
    assert [row["id"] for row in rows] == [key for key, _ in detected]
    assert [row["novelty"] for row in rows] == pytest.approx(
        [novelty for _, novelty in detected], abs=1e-6
    )


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_word_vectors_are_averaged(header):
    Path("words.vec").write_text(f"{header}flood 1 0\nrain 1 1 \nvote -1 -1\n洪水 2 0\n", "utf-8")
    stories = build_stories([["Flood"], ["the", "flood", "rain"], ["洪水"], ["zebra"], ["vote"]])
    expected = [1, 1 - 2 / math.sqrt(5), 0, 1, 1]
    assert compute_scores(stories, model="p2p", vectors="words.vec") == pytest.approx(
        expected, abs=1e-6
    )
    for model in ("p2p", "p2c", "p2a"):
        full_scores = compute_scores(stories, model=model, vectors="words.vec")
        assert compute_scores(stories[:3], model=model, vectors="words.vec") == full_scores[:3]


def test_sentence_transformer_from_name_or_directory_detects_paraphrase():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    pytest.importorskip("sentence_transformers").SentenceTransformer(name).save("model")
    texts = ["Doctors go on strike", "Physicians stage walkout", "Comet passes Jupiter"]
    stories = build_stories(map(str.split, texts))
    dense = compute_scores(stories, model="p2p", vectors=name)
    assert compute_scores(stories, model="p2p") == [1, 1, 1]
    assert dense[1] < 0.7 < dense[2]
    assert compute_scores(stories[:2], model="p2p", vectors="model") == pytest.approx(
        dense[:2], abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--model p2p --window 0", 2, "--window"),
        ("--model p2a --nu nan", 2, "--nu"),
        ("--model p2p --nu 0.2", 2, "--nu is for --model p2a"),
        ("--model p2p --distinct", 2, "--alpha"),
        ("--model p2p --out news.jsonl", 2, "one of the inputs"),
        ("--model p2p --vectors missing.vec", 1, "missing.vec does not exist"),
        ("--model p2p --vectors short.vec", 1, "short.vec, line 2"),
        ("--model p2p --background short.vec", 1, "short.vec"),
    ],
)
def test_invalid_option_reports_cause_and_exit_status(options, status, message):
    write_jsonl("news.jsonl", build_stories([["flood"], ["rain"]]))
    Path("short.vec").write_text("flood 1 0\nrain 1\n")
    result = run_cli("novelty", "news.jsonl", *options.split())
    assert (result.status, result.out) == (status, "")
    assert message in result.err


def test_thesis_scores_and_plots_all_comparisons():
    pytest.importorskip("matplotlib")
    stories = build_stories([[word] for word in WORDS for _ in range(3)])
    write_jsonl("news.jsonl", [story | {"label": story["text"]} for story in stories])
    Path("words.vec").write_text("".join(f"{word} 1 1\n" for word in WORDS))
    result = run_cli(
        "thesis", "news.jsonl", "--vectors", "words.vec", "--plot", "det.svg", "--json"
    )
    costs = {(row["comparison"], row["run"]): row["min_cost"] for row in result.rows}
    assert {name for name, _ in costs} == {"models", "multiplier", "statistics", "vectors"}
    assert costs["models", "p2p"] == costs["models", "ntr"] == 0
    assert costs["vectors", "p2p, dense"] == pytest.approx(0.9)  # 9 of 10 targets are missed
    assert "<svg" in Path("det.svg").read_text()
