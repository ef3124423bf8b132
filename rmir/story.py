"""The story record, shared by every layer."""

import hashlib
import math
from collections.abc import Mapping

import msgspec

MAX_HEADLINE_LENGTH = 300
_CONTENT_ID_BYTES = 10


class Story(msgspec.Struct, gc=False):
    """An article, brief or post. Missing text fields are empty strings."""

    id: str
    time: float | None = None  # seconds since 1970, UTC
    title: str = ""
    text: str = ""
    source: str = ""
    url: str = ""
    lang: str = ""
    extra: str = ""  # the input's other fields as a JSON object; detection never reads it


# Both backends derive their reads and writes from this. schema.sql and the stories index template
# declare only each field's storage type.
STORY_FIELDS = Story.__struct_fields__


class InputStory(Story, gc=False):
    """A story as read from an input, with the other ids under which it may be stored."""

    fallback_id: str = ""  # set if `id` may be a row number; replaces it on a collision
    previous_ids: tuple[str, ...] = ()  # from an earlier release, or an earlier state of a feed
    previous_digest: str = ""  # of the version that an earlier release read, if that differs


def get_headline(story: Story) -> str:
    """Return the title of `story` or, if it has none, the start of its text."""
    return story.title or story.text[:MAX_HEADLINE_LENGTH]


def get_story_sort_key(story: Story) -> float:
    """Return a key that orders `story` by time, with undated stories last."""
    return math.inf if story.time is None else story.time


def to_base_story(story: Story) -> Story:
    """Return `story` without the additional fields of an `InputStory`."""
    if type(story) is InputStory:
        return Story(*msgspec.structs.astuple(story)[: len(STORY_FIELDS)])
    return story


def compute_content_id(story: Story, extra: Mapping[str, object]) -> str:
    """Hash the content of `story` and the fields `extra` into a hexadecimal id. It is stored."""
    return compute_digest(
        (story.time, story.title, story.text, story.source, story.url, story.lang, extra)
    )


def compute_version_digest(story: Story) -> str:
    """Hash the time, title and text of `story`."""
    return compute_digest((story.time, story.title, story.text))


def compute_digest(value: object) -> str:
    """Hash the JSON encoding of `value` into a hexadecimal string."""
    digest = hashlib.sha256(msgspec.json.encode(value, order="sorted")).digest()
    return digest[:_CONTENT_ID_BYTES].hex()
