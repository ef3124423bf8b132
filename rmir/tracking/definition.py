"""Track definitions and scan checkpoints, stored as metadata under their encoded field names.

They refer to stories by sequence number only, so they retain no text of a removed story.
"""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from rmir.errors import StoreError
from rmir.storage.protocol import Store
from rmir.storage.records import FORMAT_VERSION
from rmir.tracking.results import THRESHOLD

_TRACK_KIND, _SCAN_KIND = "track", "scan"  # keyed by the case-folded track name
MODEL_VERSION = 3  # Increment it with any change to the features or weights.json.


class TrackDefinition(msgspec.Struct, frozen=True):
    """The user's description, examples and relevance feedback."""

    name: str
    start: int  # the first sequence number to score
    about: str = ""
    terms: tuple[tuple[int, int], ...] = ()  # (hash bucket, weight) pairs of the description
    examples: tuple[int, ...] = ()
    yes: tuple[int, ...] = ()  # positive feedback
    no: tuple[int, ...] = ()  # negative feedback
    threshold: float = THRESHOLD  # the minimum score of a match; it does not affect scores
    names: tuple[int, ...] = ()  # the hash buckets of the names in the description


class Scan(msgspec.Struct):
    """A checkpoint of scoring the stream against one definition."""

    definition: TrackDefinition
    end: int  # the first sequence number not yet scored
    scores: dict[int, float] = {}  # of the matches, by ascending sequence number
    # Of all scored stories with the track's centroid, in fixed point.
    squared_cosine_sum: int = msgspec.field(default=0, name="echo")
    model_version: int = 1  # of the model that computed `scores`
    translated_scores: dict[int, float] = {}  # of the matches in the other language


def load_definitions(store: Store) -> list[TrackDefinition]:
    records = store.list_metadata(_TRACK_KIND)
    return [msgspec.convert(record.value, TrackDefinition) for record in records]


def load_definition(store: Store, name: str) -> TrackDefinition | None:
    value = store.get_metadata(_TRACK_KIND, name.casefold())
    return None if value is None else msgspec.convert(value, TrackDefinition)


def load_scan(store: Store, definition: TrackDefinition) -> Scan:
    """Return the saved scan of `definition`, or an empty scan if the definition has changed."""
    if (value := store.get_metadata(_SCAN_KIND, definition.name.casefold())) is not None:
        scan = msgspec.convert(value, Scan, str_keys=True)
        if replace(scan.definition, threshold=definition.threshold) == definition:
            return replace(scan, definition=definition)
    return create_scan(definition)


def create_scan(definition: TrackDefinition) -> Scan:
    return Scan(definition, definition.start, model_version=MODEL_VERSION)


def save_definition(store: Store, definition: TrackDefinition) -> None:
    store.put_metadata(_TRACK_KIND, definition.name.casefold(), msgspec.to_builtins(definition))


def try_save_scan(store: Store, scan: Scan) -> None:
    """Save the scores of `scan` that reach THRESHOLD, unless its track has changed.

    The saved scan is only a cache: it justifies no migration, and a locked or read-only store is
    not an error.
    """
    if store.get_format_version() != FORMAT_VERSION:
        return
    name = scan.definition.name
    scores = {
        field: {
            number: score for number, score in getattr(scan, field).items() if score >= THRESHOLD
        }
        for field in ("scores", "translated_scores")
    }
    value = msgspec.to_builtins(replace(scan, **scores), str_keys=True)
    with suppress(StoreError), store.lock_for_writing():
        if load_definition(store, name) == scan.definition:
            store.put_metadata(_SCAN_KIND, name.casefold(), value)


def delete_track(store: Store, name: str) -> None:
    for kind in (_SCAN_KIND, _TRACK_KIND):
        store.delete_metadata(kind, name.casefold())
