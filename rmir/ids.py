"""Public ids: a store's event 12 is "e12", and its topic 7 is "t7"."""

from collections.abc import Iterable
from typing import Literal

type IdArgument = str | int | Iterable[str | int]


def format_public_id(level: Literal["event", "topic"], number: int) -> str:
    return f"{level[0]}{number}"


def to_id_list(ids: IdArgument) -> list[str]:
    """Convert `ids`, a single id or an iterable of ids, to a list of strings."""
    return [str(ids)] if isinstance(ids, str | int) else list(map(str, ids))
