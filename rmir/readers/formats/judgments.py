"""TDT relevance judgments: <ONTOPIC topicid=20001 level=YES docno=APW19980104.0002 ...>."""

import re
from collections.abc import Iterable, Mapping

from rmir.errors import InputError
from rmir.readers.rows import create_row_error

_TAG = re.compile(r"<ONTOPIC\b([^<>]*)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w++)\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s"']*))""")
_LEVELS = ("YES", "BRIEF", "NO")
_EXAMPLE = "<ONTOPIC topicid=20001 level=YES docno=APW19980104.0002>"


def read_judgment_labels(files: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Map each story id to its topic id. `files` maps a file name to its lines.

    Stories with several topics are omitted, because the metrics assume one label per story.
    """
    topics_by_story: dict[str, set[str]] = {}
    for name, lines in files.items():
        judgments = read_judgments(lines, f"{name}, line")
        if not judgments:
            raise InputError(
                f"{name} contains no judgment with level=YES. Expected lines such as {_EXAMPLE}."
            )
        for story_id, topic_ids in judgments.items():
            topics_by_story.setdefault(story_id, set()).update(topic_ids)
    return {
        story_id: topic_ids.pop()
        for story_id, topic_ids in topics_by_story.items()
        if len(topic_ids) == 1
    }


def read_judgments(lines: Iterable[str], location_prefix: str) -> dict[str, set[str]]:
    """Map each story id in `lines` to the topics judged YES. BRIEF is ignored, as in TDT.

    `location_prefix` is for error messages.
    """
    topics_by_story: dict[str, set[str]] = {}
    for line_number, line in enumerate(lines, 1):
        for tag in _TAG.finditer(line):
            # Reversed, so that text in the trailing comments cannot override an attribute.
            pairs = reversed(_ATTRIBUTE.findall(tag[1]))
            attributes = {name.lower(): "".join(value).strip() for name, *value in pairs}
            if missing_names := [name for name in ("topicid", "docno") if not attributes.get(name)]:
                raise create_row_error(
                    location_prefix,
                    line_number,
                    f"there is no {missing_names[0]}. Write {_EXAMPLE}.",
                )
            level = attributes.get("level", "YES").upper()
            if level not in _LEVELS:
                cause = f"level must be YES, BRIEF or NO, got {level!r:.40}."
                raise create_row_error(location_prefix, line_number, cause)
            if level == "YES":
                topics_by_story.setdefault(attributes["docno"], set()).add(attributes["topicid"])
    return topics_by_story
