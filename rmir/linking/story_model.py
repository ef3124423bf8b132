"""The representations that link detection compares: relevance models and Han character sets.

A representation depends only on the story and the store, never on the other pairs in a request.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
lazy import wordfreq

from rmir.analysis.cached_tables import load_character_table
from rmir.analysis.normalization import CODE_POINT_COUNT, HAN, NORMALIZED_MASK, to_code_points
from rmir.errors import MissingStoreError, StoreError
from rmir.index.records import VECTOR, WINDOW_SIZE, Vectors
from rmir.index.relevance_model import RELEVANCE_MODEL, build_relevance_models
from rmir.index.vectorizer import Vectorizer
from rmir.storage.protocol import Store
from rmir.translation.glossary import load_glossary
from rmir.utils.numeric import Array

MAX_PENDING_STORIES = 200_000
_BLOCK_SIZE = WINDOW_SIZE  # neighbors come from a story's block and half a block on either side
_BATCH_SIZE = 3000
_MAX_SHORT_TEXT_LENGTH = 300  # characters

_MAX_FREQUENCY = 0.02  # a character weighs log(_MAX_FREQUENCY / its frequency)
_FREQUENCY_SMOOTHING = 1e-7
_MIN_CHARACTER_WEIGHT = 0.5


class StoryModels(NamedTuple):
    """Parallel sequences, with one row per story or text."""

    relevance_models: Array
    short_texts: list[str]  # empty for a stored story or a text over _MAX_SHORT_TEXT_LENGTH
    topics: Array  # 0 for a text or a pending story
    vectors: Vectors


class Collection:
    """The stories of `store`. Pending stories are vectorized in memory, as `detect` would do it.

    With `missing_ok`, a store that does not exist is an empty collection.
    """

    def __init__(self, store: Store, *, missing_ok: bool) -> None:
        self._store, self._store_exists, self._assigned_count = store, True, 0
        self._pending_indices: dict[str, int] = {}  # by story id
        self._pending_vectors = np.zeros(0, VECTOR)
        try:
            pending_count = store.get_totals().waiting
        except MissingStoreError:
            if not missing_ok:
                raise
            self._vectorizer, self._store_exists = Vectorizer(), False
            return
        if pending_count > MAX_PENDING_STORIES:
            raise StoreError(
                f"Linking supports at most {MAX_PENDING_STORIES:,} pending stories, and the store "
                f"has {pending_count:,}. Run `rmir detect` first."
            )
        self._vectorizer = Vectorizer(store.get_term_counts())
        if pending_count:
            self._vectorize_pending_stories()
        # Read last, so that a story assigned by a concurrent `detect` is not missed.
        self._assigned_count = store.get_state().arrivals

    def load_glossary(self) -> dict[str, str]:
        return load_glossary(self._store) if self._store_exists else {}

    def get_sequence_numbers(self, ids: Sequence[str]) -> list[int | None]:
        """Return the sequence numbers of `ids`: provisional if pending, None if unknown."""

        def resolve_number(story_id: str, number: int | None) -> int | None:
            if story_id in self._pending_indices:
                return self._assigned_count + self._pending_indices[story_id]
            return number if number is not None and number < self._assigned_count else None

        return list(map(resolve_number, ids, self._store.get_sequence_numbers(ids), strict=True))

    def build_story_models(self, sequence_numbers: Array) -> StoryModels:
        """Build the models of the stories at the distinct, ascending `sequence_numbers`."""
        models = np.zeros(len(sequence_numbers), RELEVANCE_MODEL)
        story_vectors = np.zeros(len(sequence_numbers), VECTOR)
        blocks = sequence_numbers // _BLOCK_SIZE
        for block in np.unique(blocks).tolist():
            start = max(block * _BLOCK_SIZE - _BLOCK_SIZE // 2, 0)
            vectors = self._read_vectors(start, (block + 1) * _BLOCK_SIZE + _BLOCK_SIZE // 2)
            in_block = blocks == block
            rows = sequence_numbers[in_block] - start
            models[in_block] = build_relevance_models(vectors, rows, len(vectors))
            story_vectors[in_block] = vectors[rows]
        topics = np.zeros(len(sequence_numbers), np.int64)
        is_assigned = sequence_numbers < self._assigned_count
        topics[is_assigned] = self._store.get_assignments(sequence_numbers[is_assigned])["topic"]
        return StoryModels(models, [""] * len(models), topics, story_vectors)

    def build_text_models(self, texts: Sequence[str]) -> StoryModels:
        """Build the models of `texts`, with neighbors from the collection's latest stories."""
        end = self._assigned_count + len(self._pending_indices)
        latest = self._read_vectors(max(end - 2 * _BLOCK_SIZE, 0), end)
        vectors = np.concatenate([latest, self._vectorizer.vectorize_queries(texts)], dtype=VECTOR)
        models = build_relevance_models(vectors, np.arange(len(latest), len(vectors)), len(latest))
        short_texts = [text if len(text) <= _MAX_SHORT_TEXT_LENGTH else "" for text in texts]
        topics = np.zeros(len(texts), np.int64)
        return StoryModels(models, short_texts, topics, vectors[len(latest) :])

    def _vectorize_pending_stories(self) -> None:
        batches = [self._pending_vectors]
        for stories in self._store.iter_pending_batches(_BATCH_SIZE):
            batches.append(self._vectorizer.vectorize_stories(stories))
            for story in stories:
                self._pending_indices[story.id] = len(self._pending_indices)
        self._pending_vectors = np.concatenate(batches, dtype=VECTOR)

    def _read_vectors(self, start: int, end: int) -> Vectors:
        """Return the vectors with sequence numbers in [`start`, `end`), assigned or pending."""
        boundary = self._assigned_count
        pending = self._pending_vectors[max(start - boundary, 0) : max(end - boundary, 0)]
        if start >= boundary:
            return pending
        assigned = self._store.get_vectors(np.arange(start, min(end, boundary)))
        return np.concatenate([assigned, pending], dtype=VECTOR)


def is_chinese(text: str) -> bool:
    """Return whether `text` contains a Han character."""
    return bool(_extract_han_characters(text))


def compute_character_cosines(texts: list[str], left_rows: Array, right_rows: Array) -> Array:
    """Return the cosine of the Han character sets of `texts[left_rows[i]]`, `texts[right_rows[i]]`.

    Characters are weighted by surprisal. Unlike words, they are unaffected by a name being
    segmented differently in two headlines.
    """
    character_sets = [_extract_han_characters(text) for text in texts]
    if not any(character_sets):
        return np.zeros(len(left_rows))
    norms = np.sqrt([_compute_squared_norm(characters) for characters in character_sets])
    dot_products = [
        _compute_squared_norm(character_sets[left] & character_sets[right])
        for left, right in zip(left_rows, right_rows, strict=True)
    ]
    cosines: Array = dot_products / (norms[left_rows] * norms[right_rows]).clip(min=1e-9)
    return cosines


def _extract_han_characters(text: str) -> frozenset[int]:
    """Return the Han code points in `text`, with Traditional forms normalized to Simplified."""
    if text.isascii():
        return frozenset()
    code_points = to_code_points(text)
    entries = load_character_table()[code_points[code_points < CODE_POINT_COUNT]]
    return frozenset((entries[entries & HAN != 0] & NORMALIZED_MASK).tolist())


def _compute_squared_norm(code_points: frozenset[int]) -> float:
    # fsum is exact, so the result does not depend on the set's iteration order.
    return math.fsum(map(_compute_squared_weight, code_points))


@cache
def _compute_squared_weight(code_point: int) -> float:
    frequency = _load_character_frequencies().get(chr(code_point), 0) + _FREQUENCY_SMOOTHING
    return max(math.log(_MAX_FREQUENCY / frequency), _MIN_CHARACTER_WEIGHT) ** 2


@cache
def _load_character_frequencies() -> dict[str, float]:
    frequencies: dict[str, float] = defaultdict(float)
    for word, frequency in wordfreq.get_frequency_dict("zh", "small").items():
        for character in word:
            frequencies[character] += frequency
    return frequencies
