"""Language identification by script, for stories that declare no language."""

import re

from rmir.story import Story

_PREFIX_LENGTH = 200  # characters read from the title and from the text
_CHINESE_WORD = re.compile("[\u3400-\u9fff]{1,2}")
_ENGLISH_WORD = re.compile("[A-Za-z]{2,}")


def detect_text_language(text: str) -> str | None:
    """Return "zh" or "en" by the script of most words in `text`, or None if it has neither."""
    if chinese_count := 0 if text.isascii() else len(_CHINESE_WORD.findall(text)):
        return "zh" if chinese_count >= len(_ENGLISH_WORD.findall(text)) else "en"
    return "en" if _ENGLISH_WORD.search(text) else None


def detect_language(story: Story) -> str | None:
    """Return `story.lang`, or else the language of the start of its title and text."""
    return story.lang or detect_text_language(
        f"{story.title[:_PREFIX_LENGTH]} {story.text[:_PREFIX_LENGTH]}"
    )
