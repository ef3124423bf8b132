"""Connects both passes to `rmir.translation`, which loads only for stories in two languages."""

from collections.abc import Mapping

import numpy as np

from rmir.detection.detector import Detector
from rmir.detection.languages import Clustering, LanguageEvidence, LanguageMerger, create_evidence
from rmir.index.records import Vectors
from rmir.storage.protocol import Store
from rmir.translation.glossary import load_glossary
from rmir.translation.languages import LOOKBACK, find_chinese_stories, has_both_languages
from rmir.utils.numeric import Array
lazy from rmir.translation.classifier import compute_log_odds, shift_weights
lazy from rmir.translation.online import CounterpartFinder
lazy from rmir.translation.retrospective import merge_across_languages
lazy from rmir.translation.translator import get_translator


class EvidenceCollector:
    """Provides `detector` with the evidence for consecutive batches, translated with `glossary`."""

    def __init__(self, detector: Detector, glossary: Mapping[str, str]) -> None:
        self._detector, self._glossary = detector, glossary
        self._is_chinese = np.zeros(0, np.bool_)  # of the previous call's vectors
        self._finder: CounterpartFinder | None = None

    def collect_evidence(self, vectors: Vectors, start: int) -> LanguageEvidence:
        """Return the evidence for the batch `vectors[start:]`, which follows its window."""
        known = self._is_chinese[max(len(self._is_chinese) - start, 0) :]
        is_chinese = np.append(known, find_chinese_stories(vectors[len(known) :]))
        self._is_chinese, recent = is_chinese, slice(max(start - LOOKBACK, 0), None)
        evidence = create_evidence(is_chinese, len(vectors) - start)
        if not has_both_languages(vectors[recent], is_chinese[recent]):
            return evidence
        self._finder = self._finder or CounterpartFinder(get_translator(self._glossary))
        rows, targets, features = self._finder.find_counterparts(vectors, is_chinese, start)
        if len(rows):
            counterparts, weights = evidence.counterparts, shift_weights(*self._detector.breadths)
            queries = rows - start
            counterparts["row"][queries] = targets
            counterparts["cosine"][queries] = features["cosine"]
            counterparts["clarity_score"][queries] = features["clarity-adjusted score"] ** 2
            for level in ("event", "topic"):
                counterparts[level][queries] = compute_log_odds(weights[f"story {level}"], features)
        return evidence


def create_language_merger(
    store: Store, detector: Detector, vectors: Vectors
) -> LanguageMerger | None:
    """Return the merger for the block `vectors` of `store`, or None if it has one language."""
    is_chinese = find_chinese_stories(vectors)
    if not has_both_languages(vectors, is_chinese):
        return None
    translator, weights = get_translator(load_glossary(store)), shift_weights(*detector.breadths)

    def merge_clusters(clustering: Clustering) -> tuple[Array, Array]:
        return merge_across_languages(vectors, is_chinese, clustering, translator, weights)

    return LanguageMerger(is_chinese, merge_clusters)
