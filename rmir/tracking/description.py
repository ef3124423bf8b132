"""The terms of a track's description, and how many of them its first match must contain."""

import math

from rmir.analysis.term_flags import IS_LOCATION, IS_NAME
from rmir.index.vectorizer import Vectorizer
from rmir.storage.protocol import Store
from rmir.tracking.batches import hash_terms

_SHORT_TERM_COUNT, _SHORT_COVERAGE = 4, 0.8  # so a short description is required almost whole


def vectorize_description(
    store: Store, about: str
) -> tuple[tuple[tuple[int, int], ...], tuple[int, ...]]:
    """Return the (hash bucket, weight) pairs of `about`, and the buckets of its names.

    Weights come from the term counts of `store`. Any capitalized word counts as a name, because
    the analyzer does not flag the first word of a text.
    """
    capitalized_words = " ".join(word for word in about.split() if word != word.lower())
    vectors = Vectorizer(store.get_term_counts()).vectorize_queries([about, capitalized_words])
    (buckets, capitalized_buckets), (weights, capitalized_weights) = hash_terms(vectors)
    is_used, is_name = weights > 0, vectors["flags"][0] & (IS_NAME | IS_LOCATION) > 0
    terms = tuple(zip(buckets[is_used].tolist(), weights[is_used].tolist(), strict=True))
    names = {*buckets[is_used & is_name], *capitalized_buckets[capitalized_weights > 0]}
    return terms, tuple(sorted(map(int, names)))


def compute_min_seed_coverage(term_count: int) -> float:
    """Return the fraction of squared weight that the first match must share with a description.

    A story is unlikely to repeat a long description, so the fraction falls with `term_count`.
    """
    return _SHORT_COVERAGE * math.sqrt(_SHORT_TERM_COUNT / max(term_count, _SHORT_TERM_COUNT))
