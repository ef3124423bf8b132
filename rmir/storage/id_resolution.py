"""Resolves public cluster ids, such as "e12" or "t7", against a store."""

import re

from rmir.errors import UnknownIdError
from rmir.ids import format_public_id
from rmir.storage.protocol import Store
from rmir.storage.records import Level, Summary

# 18 digits always fit the stores' 64-bit integers.
_PUBLIC_ID_PATTERN = re.compile(r"([et])([1-9][0-9]{0,17})")


def parse_issued_id(store: Store, text: str) -> tuple[Level, int] | None:
    """Parse `text` into (level, cluster id), or return None if `store` never issued that id."""
    if not (match := _PUBLIC_ID_PATTERN.fullmatch(text)):
        return None
    cluster_id, state = int(match[2]), store.get_state()
    if match[1] == "e":
        return ("event", cluster_id) if cluster_id < state.next_event else None
    return ("topic", cluster_id) if cluster_id < state.next_topic else None


def get_canonical_summary(store: Store, level: Level, cluster_id: int) -> Summary:
    """Return the summary of the issued `cluster_id` at `level` in `store`, following merges."""
    summary = store.get_summary(level, store.resolve_cluster_id(level, cluster_id))
    if summary is None:
        raise UnknownIdError(
            f"The {level} {format_public_id(level, cluster_id)} belongs to a run that has not "
            "finished. Wait for the run, or resume it with `rmir detect`."
        )
    return summary
