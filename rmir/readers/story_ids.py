"""Derives ids for stories that have none. Stores contain these ids, so they must not change."""

import re

from rmir.readers.columns import is_row_number
from rmir.readers.rows import Row
from rmir.story import Story, compute_content_id, compute_digest

_MAX_ROW_NUMBER_DIGITS = 6
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_PAGE_URL = re.compile(r"https?://[^/?#\s]++/*+[^#\s]", re.IGNORECASE)


def may_be_row_number(story_id: str) -> bool:
    """Return whether `story_id` is a number so small that other files probably reuse it."""
    return len(story_id) <= _MAX_ROW_NUMBER_DIGITS and story_id.isdigit()


def is_unique(story_id: str) -> bool:
    """Return whether `story_id` identifies a story beyond its own file."""
    return len(story_id) > _MAX_ROW_NUMBER_DIGITS or not (story_id.isdigit() or story_id == "")


def is_rounded_number(story_id: str) -> bool:
    """Return whether `story_id` is like 5.11E+15: a long id that a spreadsheet has rounded."""
    return "+" in story_id and _ROUNDED_NUMBER.fullmatch(story_id) is not None


def is_article(story: Story) -> bool:
    """Return whether `story` has a title, and a URL other than a home page."""
    return bool(story.title and _PAGE_URL.match(story.url))


def derive_id(story: Story, unmapped: Row) -> str:
    """Hash the URL and title of an article, or else all of `story` and its `unmapped` columns."""
    if is_article(story):
        return compute_digest((story.url, story.title))
    return compute_row_id(story, unmapped)


def compute_row_id(story: Story, unmapped: Row) -> str:
    """Hash all fields of `story` and its `unmapped` columns, except row numbers."""
    extra = {name: value for name, value in unmapped.items() if not is_row_number(name)}
    return compute_content_id(story, extra)
