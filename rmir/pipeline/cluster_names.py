"""Turns a story's headline into the name of an event or topic."""

_MAX_NAME_LENGTH = 160


def format_cluster_name(headline: str) -> str:
    """Shorten `headline` to _MAX_NAME_LENGTH characters, at a word boundary if one is near."""
    name = " ".join(headline.split())
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    space_index = name.rfind(" ", _MAX_NAME_LENGTH - 20, _MAX_NAME_LENGTH)
    return name[: space_index if space_index > 0 else _MAX_NAME_LENGTH - 1] + "…"
