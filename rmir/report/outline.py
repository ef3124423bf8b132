"""Parses a report outline: Markdown headings, each with optional keywords and notes."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from charset_normalizer import from_bytes
from markdown_it import MarkdownIt
from markdown_it.token import Token

from rmir.errors import InputError
from rmir.readers.decoding import DETECTABLE_ENCODINGS

MAX_OUTLINE_BYTES = 200_000
MAX_HEADINGS = 200
MAX_KEYWORDS = 50  # per heading

_KEYWORD_LABEL = r"(?:key ?words?|关键[词字]|關鍵[詞字])\s*[:：]"
_KEYWORD_LINE = re.compile(rf"{_KEYWORD_LABEL}(.*)", re.IGNORECASE)
_HEADING_WITH_KEYWORDS = re.compile(
    rf"(.+?)[\s(（\[{{]+{_KEYWORD_LABEL}(.*?)[)）\]}}]?", re.IGNORECASE
)
_KEYWORD_SEPARATOR = re.compile("[,;，；、]")
_SENTENCE_TERMINATORS = tuple(".!?。！？")
# Chinese headings often have full-width number signs, or no space after them.
# A suggested heading pasted from a Markdown draft starts with a backslash.
_HEADING_MARKER = re.compile(r"^(?:\\(?=##))?([#＃]{1,6})(?![#＃])[ \u3000]*", re.MULTILINE)
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass
class Heading:
    text: str
    level: int
    keywords: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    title: Heading | None  # the first heading, if it alone has level 1 and it has no keywords
    headings: list[Heading]


def read_outline(path: Path) -> Outline:
    """Parse the outline at `path`; raise `InputError` if it is unreadable, empty or too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OUTLINE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the outline {path}: {error.strerror}.") from error
    if len(data) > MAX_OUTLINE_BYTES:
        raise InputError(
            f"The outline {path} exceeds {MAX_OUTLINE_BYTES:,} bytes. "
            "Reduce it to headings and keywords."
        )
    decoded = from_bytes(data, cp_isolation=DETECTABLE_ENCODINGS, threshold=1.0).best()
    if decoded is None:
        raise InputError(f"Cannot decode the outline {path}. Save it as Markdown, in UTF-8.")
    headings = _parse_headings(str(decoded).removeprefix("\ufeff"))
    if not headings:
        raise InputError(f"{path} has no headings. Start each heading with #, as in: ## Rescue")
    if len(headings) > MAX_HEADINGS:
        raise InputError(
            f"{path} has {len(headings):,} headings; the maximum is {MAX_HEADINGS}. "
            "Split the outline."
        )
    for heading in headings:
        if len(heading.keywords) > MAX_KEYWORDS:
            raise InputError(
                f"{path} has {len(heading.keywords):,} keywords under {heading.text[:60]!r}; "
                f"the maximum is {MAX_KEYWORDS}. Split that heading."
            )
    first, *rest = headings
    has_title = first.level == 1 and not first.keywords
    if rest and has_title and all(heading.level > 1 for heading in rest):
        return Outline(first, rest)
    return Outline(None, headings)


def _parse_headings(source: str) -> list[Heading]:
    source = _HEADING_MARKER.sub(lambda match: "#" * len(match[1]) + " ", source)
    tokens = MarkdownIt("commonmark", {"html": False}).parse(_HTML_COMMENT.sub("", source))
    headings: list[Heading] = []
    for previous, token in pairwise(tokens):
        if token.type != "inline" or not (text := _extract_plain_text(token).strip()):
            continue
        if previous.type == "heading_open":
            text = " ".join(text.split())
            match = _HEADING_WITH_KEYWORDS.fullmatch(text[:1000])
            name, keywords = (match[1], _split_keywords(match[2])) if match else (text, [])
            headings.append(Heading(name, int(previous.tag[1]), keywords))
        elif headings:
            _add_paragraph(headings[-1], text.splitlines())
    return headings


def _extract_plain_text(inline: Token) -> str:
    children = inline.children or []
    return "".join("\n" if "break" in child.type else child.content for child in children)


def _add_paragraph(heading: Heading, lines: list[str]) -> None:
    """Add `lines` to `heading`. A line with a keyword label holds keywords.

    The other lines form a note if they end with a sentence terminator, and keywords otherwise.
    """
    unlabeled_lines = []
    for line in lines:
        if match := _KEYWORD_LINE.fullmatch(line.strip()):
            heading.keywords += _split_keywords(match[1])
        else:
            unlabeled_lines.append(line.strip())
    if unlabeled_lines and unlabeled_lines[-1].endswith(_SENTENCE_TERMINATORS):
        heading.notes.append(" ".join(unlabeled_lines))
    else:
        heading.keywords += _split_keywords(",".join(unlabeled_lines))


def _split_keywords(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _KEYWORD_SEPARATOR.split(text))))
