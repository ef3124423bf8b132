"""Entry points of `Archive.track` and `Archive.drop_track`: argument validation."""

from rmir.errors import UsageError
from rmir.facets import encode_language_facet
from rmir.ids import IdArgument, to_id_list
from rmir.storage.context import ArchiveContext
from rmir.tracking.results import Match
lazy from rmir.readers.cells import normalize_language_code
lazy from rmir.tracking.tracks import (
    add_feedback,
    create_track,
    drop_track,
    find_matches,
    set_threshold,
)


def run_tracking(
    context: ArchiveContext,
    name: str,
    stories: IdArgument,
    *,
    about: str | None,
    yes: IdArgument,
    no: IdArgument,
    threshold: float | None,
    lang: str | None,
) -> list[Match]:
    """Return the matches of the track `name`.

    First create it from `stories` or `about`, and save any feedback (`yes`, `no`) and `threshold`.
    `lang` limits the result to one language.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"threshold must be a score from 0 to 1, got {threshold}.")
    name = _collapse_whitespace(name)
    example_ids, positive_ids, negative_ids = map(_to_unique_ids, (stories, yes, no))
    if example_ids or about is not None:
        create_track(context.store, name, example_ids, about and _collapse_whitespace(about))
    if positive_ids or negative_ids:
        add_feedback(context.store, name, positive_ids, negative_ids)
    if threshold is not None:
        set_threshold(context.store, name, float(threshold))
    languages = {encode_language_facet(normalize_language_code(str(lang)))} if lang else set()
    return find_matches(context.store, name, context.progress, languages)


def run_track_removal(context: ArchiveContext, name: str) -> None:
    """Delete the track `name`."""
    drop_track(context.store, _collapse_whitespace(name))


def _collapse_whitespace(text: str) -> str:
    return " ".join(str(text).split())


def _to_unique_ids(ids: IdArgument) -> list[str]:
    return list(dict.fromkeys(to_id_list(ids)))
