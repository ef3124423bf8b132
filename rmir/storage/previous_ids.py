"""Finds input stories that are stored under another id, or as an earlier release read them."""

from collections.abc import Callable, Mapping, Sequence

from rmir.story import InputStory, Story, compute_version_digest


def find_previous_versions(
    batch: Sequence[Story], find_stored: Callable[[list[str]], Mapping[str, Story]]
) -> dict[int, Story]:
    """Map the index of each story in `batch` to its previous version, which `find_stored` finds."""
    stories = {
        index: story
        for index, story in enumerate(batch)
        if isinstance(story, InputStory) and (story.previous_ids or story.previous_digest)
    }
    ids = {key for story in stories.values() for key in (story.id, *story.previous_ids)}
    stored_by_id = find_stored(sorted(ids)) if ids else {}
    return {
        index: version
        for index, story in stories.items()
        if (version := _find_previous_version(story, stored_by_id))
    }


def _find_previous_version(story: InputStory, stored_by_id: Mapping[str, Story]) -> Story | None:
    if stored := stored_by_id.get(story.id):
        if (stored.time, stored.title, stored.text) == (story.time, story.title, story.text):
            return None
        if compute_version_digest(stored) == story.previous_digest:
            return stored
    # A previous id such as a relative link may belong to another story, so it is no evidence.
    for stored in filter(None, map(stored_by_id.get, story.previous_ids)):
        has_same_title = bool(story.title) and stored.title == story.title
        if (
            (stored.title, stored.text) == (story.title, story.text)
            or (has_same_title and stored.time == story.time is not None)
            or compute_version_digest(stored) == story.previous_digest
        ):
            return stored
    return None
