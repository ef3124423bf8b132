"""Builds the detector and loads the background model that the settings specify."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rmir.detection.classifier import ClassifierParameters, load_default_weights
from rmir.detection.detector import Detector
from rmir.detection.features import FEATURE_NAMES
from rmir.errors import UsageError
from rmir.settings import Settings
lazy from rmir.background.corpus import build_initial_counts, load_background
lazy from rmir.detection.paper_method import PaperDetector

type AnyDetector = Detector | PaperDetector

# The topic classifiers of 0.1.0, and those tuned from them, have at least this many hidden units
# and none of the later features. They merge most stories without a penalty that 0.1.0 added.
_OBSOLETE_UNIT_COUNT, _LATER_FEATURE = 24, "corrected_cosine"


def create_detector(settings: Mapping[str, Any]) -> AnyDetector:
    """Build the detector for `settings`, as returned by `resolve_settings`."""
    if settings["method"] == "paper":
        options = (settings[name] for name in ("k", "m", "lambda", "threshold", "shortcut"))
        return PaperDetector(*options)
    obsolete_names = find_obsolete_weights(settings)
    weights = {
        name: _parse_weights(name, fields)
        for name, fields in settings["weights"].items()
        if name not in obsolete_names
    }
    return Detector(weights, settings["event_breadth"], settings["topic_breadth"])


def find_obsolete_weights(settings: Mapping[str, Any]) -> list[str]:
    """Return the names of the classifiers in `settings` that were tuned for 0.1.0's topics."""
    return [
        name
        for name, fields in settings.get("weights", {}).items()
        if name in ("join topic", "merge topics")
        and len((parameters := _parse_weights(name, fields)).output) >= _OBSOLETE_UNIT_COUNT
        and _LATER_FEATURE not in parameters.signals
    ]


def resolve_background(
    requested: Settings, recorded: Mapping[str, Any]
) -> tuple[dict[str, Any], bytes]:
    """Return the background settings to record, and the initial term counts of a new store.

    `requested` holds the caller's settings and `recorded` the store's, empty for a new store.
    Raises UsageError if they specify different backgrounds.
    """
    stored = {name: value for name, value in recorded.items() if name.startswith("background")}
    if requested.background is None:
        return stored, b""
    corpus = load_background(requested.background)
    file_name = Path(requested.background).name
    if not recorded:
        return {
            "background": file_name,
            "background_stories": corpus.story_count,
            "background_digest": corpus.digest,
        }, build_initial_counts(corpus)
    if stored.get("background_digest") != corpus.digest:
        actual = f"another background ({stored['background']})" if stored else "no background"
        raise UsageError(
            f"Cannot use --background {file_name}: the store was built with {actual}. "
            "Omit --background to keep the store's term counts, or use a new store."
        )
    return stored, b""


def _parse_weights(name: str, fields: object) -> ClassifierParameters:
    """Validate and convert `fields`, the JSON parameters of the classifier `name`.

    Compiled code has no bounds checks, so array shapes are checked here.
    """
    try:
        weights = msgspec.convert(fields, ClassifierParameters)
    except msgspec.ValidationError as error:
        reason = str(error)
    else:
        rows = (weights.hidden_bias, *weights.signals.values())
        if name not in load_default_weights():
            reason = f"the classifier names are {', '.join(map(repr, load_default_weights()))}"
        elif unknown_features := weights.signals.keys() - set(FEATURE_NAMES):
            reason = f"there is no signal {min(unknown_features)!r}"
        elif any(len(row) != len(weights.output) for row in rows):
            reason = "the lists in hidden_bias, signals and output differ in length"
        else:
            return weights
    raise UsageError(f"Cannot use the weights {name!r}: {reason}. Fit them again.")
