"""Fit the weights of `rmir link`, and print each dataset's leave-one-out cost.

    python scripts/fit_link.py rmir/linking/weights.json DATASET...

DATASET is STORIES, a file of labelled stories from which pairs are sampled; STORIES,PAIRS for
labelled pairs of ids; or STORIES,PAIRS,texts for pairs of texts, where STORIES may be empty.
"""

import random
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression

import rmir
from rmir.evaluation.metrics import FALSE_ALARM_WEIGHT, compute_det_curve, compute_normalized_cost
from rmir.linking.linker import extract_features
from rmir.linking.scoring import THRESHOLD, LinkWeights, PairFeatures, compute_link_scores
from rmir.readers.pairs import parse_pairs, read_pair_rows
from rmir.readers.reader import read_rows
from rmir.storage.factory import open_store

LINKED_PAIR_COUNT, UNLINKED_PAIR_COUNT = 1000, 10_000

type Examples = tuple[PairFeatures, np.ndarray]


def sample_pairs(stories: str) -> list[dict[str, object]]:
    """Sample pairs from the file `stories`, uniformly by label so that no label dominates."""
    ids_by_label, rng = defaultdict(list), random.Random(0)
    for _, _, row in read_rows(stories):
        if row.get("label") is not None:
            ids_by_label[row["label"]].append(row["id"])
    groups = list(ids_by_label.values())
    multi_story_groups = [group for group in groups if len(group) > 1]
    linked = [
        (*rng.sample(rng.choice(multi_story_groups), 2), True) for _ in range(LINKED_PAIR_COUNT)
    ]
    unlinked = [
        (*map(rng.choice, rng.sample(groups, 2)), False) for _ in range(UNLINKED_PAIR_COUNT)
    ]
    return [{"a": a, "b": b, "linked": label} for a, b, label in linked + unlinked]


def build_examples(stories: str, pair_file: str = "", texts: str = "") -> Examples:
    """Return features and labels for the DATASET argument `stories`,`pair_file`,`texts`."""
    pairs = list(parse_pairs(read_pair_rows(pair_file or sample_pairs(stories))))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "store.db")
        if stories:
            with rmir.open(path) as archive:
                archive.detect(stories)
        with closing(open_store(path)) as store:
            features = extract_features(store, pairs, texts=bool(texts))
    return features, np.array([pair.row["linked"] for pair in pairs])


def clear_topic_features(examples: Examples) -> Examples:
    """Return `examples` with the topic features zeroed, as they are before detection."""
    features, linked = examples
    return features | dict.fromkeys(("same topic", "other topic"), np.zeros(len(linked))), linked


def fit_weights(datasets: list[Examples]) -> LinkWeights:
    """Fit a logistic regression that weights `datasets` equally, and errors by NIST's cost."""
    datasets = [*datasets, *map(clear_topic_features, datasets)]
    names = list(datasets[0][0])
    values = np.vstack(
        [np.column_stack([features[name] for name in names]) for features, _ in datasets]
    )
    sample_weights = [
        np.where(labels, 1 / labels.sum(), FALSE_ALARM_WEIGHT / (~labels).sum())
        for _, labels in datasets
    ]
    model = LogisticRegression(alpha=1 / 300, max_iter=1000)
    model.fit(
        values, np.concatenate([labels for _, labels in datasets]), np.concatenate(sample_weights)
    )
    weights = dict(zip(names, model.coef_[0].round(3).tolist(), strict=True))
    return LinkWeights(weights, round(float(model.intercept_[0]), 3))


def format_report(
    name: str, examples: Examples, held_out_weights: LinkWeights, final_weights: LinkWeights
) -> str:
    features, linked = examples
    scores = compute_link_scores(features, held_out_weights)
    accepted = scores > THRESHOLD
    costs = {
        "left out": compute_det_curve(linked, scores).min_cost,
        "at the default threshold": compute_normalized_cost(
            1 - accepted[linked].mean(), accepted[~linked].mean()
        ),
        "fitted on all": compute_det_curve(
            linked, compute_link_scores(features, final_weights)
        ).min_cost,
        "before detection": compute_det_curve(
            linked, compute_link_scores(clear_topic_features(examples)[0], final_weights)
        ).min_cost,
    }
    return f"{name}: {', '.join(f'{condition} {cost:.3f}' for condition, cost in costs.items())}\n"


def main(out: str, *names: str) -> None:
    datasets = {name: build_examples(*name.split(",")) for name in names}
    final_weights = fit_weights(list(datasets.values()))
    Path(out).write_bytes(msgspec.json.format(msgspec.json.encode(final_weights)) + b"\n")
    # Datasets with the same pairs are held out together.
    pair_files = {name: name.split(",")[:2][-1] for name in names}
    for name in names:
        if training_datasets := [
            datasets[other_name]
            for other_name in names
            if pair_files[other_name] != pair_files[name]
        ]:
            sys.stdout.write(
                format_report(name, datasets[name], fit_weights(training_datasets), final_weights)
            )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
