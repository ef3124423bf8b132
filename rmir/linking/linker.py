"""Scores pairs of stored stories or of texts, and classifies them as linked or not."""

from collections.abc import Sequence

import numpy as np

from rmir.errors import UnknownIdError
from rmir.linking.scoring import THRESHOLD, PairFeatures, compute_link_scores, compute_pair_features
from rmir.linking.story_model import Collection, StoryModels
from rmir.progress import Progress
from rmir.readers.pairs import Pair
from rmir.results import Row
from rmir.storage.protocol import Store
from rmir.translation.languages import find_chinese_stories
from rmir.utils.jit import report_compilation
from rmir.utils.numeric import Array
lazy from rmir.linking.cross_language import score_translated_pairs
lazy from rmir.translation.translator import get_translator

LINK_COLUMNS = ("a", "b", "score", "linked")


def link_pairs(
    store: Store, pairs: Sequence[Pair], *, texts: bool, progress: Progress
) -> list[Row]:
    """Return a row of LINK_COLUMNS per pair. `pairs` holds texts if `texts`, or else story ids."""
    if not pairs:
        return []
    progress.stage("Linking")
    with report_compilation(progress):
        scores = _score_pairs(Collection(store, missing_ok=texts), pairs, texts=texts).tolist()
    return [
        {"a": pair.row["a"], "b": pair.row["b"], "score": score, "linked": score > THRESHOLD}
        for pair, score in zip(pairs, scores, strict=True)
    ]


def extract_features(store: Store, pairs: Sequence[Pair], *, texts: bool) -> PairFeatures:
    """Compute the features of `pairs`. With `texts`, `store` need not exist."""
    models, rows = _build_models(Collection(store, missing_ok=texts), pairs, texts=texts)
    return compute_pair_features(models, *rows.T.copy())


def _score_pairs(collection: Collection, pairs: Sequence[Pair], *, texts: bool) -> Array:
    models, rows = _build_models(collection, pairs, texts=texts)
    scores = compute_link_scores(compute_pair_features(models, *rows.T.copy()))
    is_chinese, has_terms = find_chinese_stories(models.vectors), models.vectors["size"] > 0
    is_mixed = (is_chinese[rows].sum(axis=1) == 1) & has_terms[rows].all(axis=1)
    if is_mixed.any():
        translator = get_translator(collection.load_glossary())
        translated_scores = score_translated_pairs(translator, models, is_chinese, rows[is_mixed])
        scores[is_mixed] = np.maximum(scores[is_mixed], translated_scores)
    return scores


def _build_models(
    collection: Collection, pairs: Sequence[Pair], *, texts: bool
) -> tuple[StoryModels, Array]:
    """Return the models of the sides of `pairs`, and their (pair_count, 2) rows."""
    values = list(dict.fromkeys(value for pair in pairs for value in (pair.a, pair.b)))
    if texts:
        models, rows = collection.build_text_models(values), np.arange(len(values))
    else:
        sequence_numbers, rows = np.unique(
            _resolve_story_ids(collection, values, pairs), return_inverse=True
        )
        models = collection.build_story_models(sequence_numbers)
    row_by_value = dict(zip(values, rows.tolist(), strict=True))
    return models, np.array([(row_by_value[pair.a], row_by_value[pair.b]) for pair in pairs])


def _resolve_story_ids(collection: Collection, ids: list[str], pairs: Sequence[Pair]) -> list[int]:
    """Return the sequence numbers of `ids`. An unknown id is reported at its line in `pairs`."""
    sequence_numbers = collection.get_sequence_numbers(ids)
    unknown_ids = [
        story_id for story_id, number in zip(ids, sequence_numbers, strict=True) if number is None
    ]
    if unknown_ids:
        location = next(pair.location for pair in pairs if unknown_ids[0] in (pair.a, pair.b))
        total = f" ({len(unknown_ids):,} unknown ids in total)" if len(unknown_ids) > 1 else ""
        raise UnknownIdError(
            f"{location}: no story has the id {unknown_ids[0]!r:.200}{total}. "
            "Add the story with `rmir index`, or pass --texts if the pairs contain texts."
        )
    return [number for number in sequence_numbers if number is not None]
