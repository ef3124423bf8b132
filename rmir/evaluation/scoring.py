"""Scoring of one dataset's results against its gold labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from rmir.errors import InputError
from rmir.evaluation.labels import (
    GoldLabels,
    parse_boolean_field,
    parse_number_field,
    read_assignments,
)
from rmir.evaluation.metrics import (
    DetCurve,
    compute_clustering_metrics,
    compute_cross_language_recall,
    compute_det_curve,
    compute_normalized_cost,
    mark_first_stories,
)
from rmir.readers.rows import BadRowError, LocatedRow, Row, create_row_error
from rmir.results import ClusterScores, Evaluation, LinkScores
from rmir.storage.records import Level


class DatasetScores(NamedTuple):
    scores: Sequence[Evaluation]
    curves: Mapping[str, DetCurve]  # of first story detection or link detection, by task name


def score_stories(
    name: str, gold_by_level: Mapping[Level, GoldLabels], results: Iterable[LocatedRow]
) -> DatasetScores:
    """Score clustering and first story detection for the dataset `name`.

    A level of `gold_by_level` is scored if it has labels and `results`, the rows of `detect`,
    have its field.
    """
    labeled_levels = [level for level, gold in gold_by_level.items() if gold.labels]
    if not labeled_levels:
        raise InputError(f"{name} has only topic labels. Pass --level topic.")
    rows_by_id = read_assignments(results, labeled_levels)
    scores, curves = [], {}
    for level in labeled_levels:
        gold = gold_by_level[level]
        rows = _select_labeled_rows(rows_by_id, gold)
        if level not in rows[0]:
            continue
        labels = _encode_labels(gold.labels.values())
        # An unassigned story counts as a singleton cluster.
        clusters = [row.get(level) or index for index, row in enumerate(rows)]
        distractor_clusters = [rows_by_id.get(key, {}).get(level) for key in gold.distractor_ids]
        codes = _encode_labels([*clusters, *distractor_clusters])
        cluster_codes, distractor_codes = codes[: len(rows)], codes[len(rows) :]
        is_chinese = [story_id in gold.chinese_ids for story_id in gold.labels]
        curve = _compute_first_story_curve(labels, [row["novelty"] for row in rows])
        scores.append(
            ClusterScores(
                name,
                level,
                len(rows),
                **asdict(compute_clustering_metrics(labels, cluster_codes, distractor_codes)),
                first_story_cost=curve.min_cost if curve else None,
                first_story_area=curve.area if curve else None,
                distractors=len(gold.distractor_ids),
                cross_language_recall=compute_cross_language_recall(
                    labels, cluster_codes, is_chinese
                ),
            )
        )
        has_first_labels = gold.labels == gold_by_level[labeled_levels[0]].labels
        if curve:
            curves["first stories" if has_first_labels else f"first stories of {level}s"] = curve
    return DatasetScores(scores, curves)


def _select_labeled_rows(rows_by_id: Mapping[str, Row], gold: GoldLabels) -> list[Row]:
    if missing_ids := [story_id for story_id in gold.labels if story_id not in rows_by_id]:
        raise InputError(
            f"--results is missing {len(missing_ids):,} of the labelled stories, "
            f"such as {missing_ids[0]!r}. Pass results that cover every labelled story."
        )
    return [rows_by_id[story_id] for story_id in gold.labels]


def _compute_first_story_curve(
    labels: Sequence[int], novelty: Sequence[float | None]
) -> DetCurve | None:
    """Return the DET curve of `novelty`, or None if it is all null or no label repeats."""
    is_first = mark_first_stories(labels)
    if is_first.all() or all(value is None for value in novelty):
        return None
    return compute_det_curve(is_first, [value or 0 for value in novelty])


def _encode_labels(values: Iterable[object]) -> list[int]:
    codes: dict[object, int] = {}
    return [codes.setdefault(value, len(codes)) for value in values]


def read_pair_labels(pairs: Iterable[LocatedRow], field_name: str) -> list[bool | None]:
    """Return the field `field_name` of `pairs`: True if linked, None if unlabeled."""
    labels = _parse_column(pairs, parse_boolean_field, field_name)
    if not {True, False} <= set(labels):
        raise InputError(
            f"{field_name!r} must be true for some pairs and false for others. "
            "Set the label field with --label."
        )
    return labels


def score_pairs(
    name: str, labels: Sequence[bool | None], results: Sequence[LocatedRow]
) -> DatasetScores:
    """Score link detection for the dataset `name`. `labels` and `results` are in pair order."""
    if len(labels) != len(results):
        raise InputError(
            f"There are {len(labels):,} pairs but {len(results):,} results. "
            "--results must have one row per pair, in the same order."
        )
    labeled_results = [
        result for result, label in zip(results, labels, strict=True) if label is not None
    ]
    is_linked = np.array([label for label in labels if label is not None])
    curve = compute_det_curve(
        is_linked, _parse_column(labeled_results, parse_number_field, "score")
    )
    decisions, cost = _parse_column(labeled_results, parse_boolean_field, "linked"), None
    if None not in decisions:
        accepted = np.array(decisions)
        cost = float(
            compute_normalized_cost(1 - accepted[is_linked].mean(), accepted[~is_linked].mean())
        )
    return DatasetScores(
        [LinkScores(name, "link", len(is_linked), curve.min_cost, curve.area, cost)],
        {"links": curve},
    )


def _parse_column[T](
    rows: Iterable[LocatedRow], parse_field: Callable[[Row, str], T], name: str
) -> list[T]:
    values = []
    for location, row_number, row in rows:
        try:
            values.append(parse_field(row, name))
        except BadRowError as error:
            raise create_row_error(location, row_number, error) from None
    return values
