"""Text cleanup: strips HTML, entities and truncation markers, and detects placeholder rows."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from html import unescape
from html.entities import html5
from html.parser import HTMLParser
from itertools import pairwise
from typing import override

_BLOCK_TAGS = {
    *("address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd"),
    *("details", "div", "dl", "dt", "figcaption", "figure", "footer", "form", "h1"),
    *("h2", "h3", "h4", "h5", "h6", "head", "header", "hr", "html"),
    *("li", "main", "nav", "ol", "p", "pre", "section", "summary", "table"),
    *("tbody", "td", "tfoot", "th", "thead", "tr", "ul"),
}
_INLINE_TAGS = {
    *("a", "abbr", "audio", "b", "big", "button", "cite", "code", "del"),
    *("em", "embed", "font", "i", "img", "input", "ins", "label", "link"),
    *("mark", "meta", "o:p", "object", "param", "picture", "q", "s", "small"),
    *("source", "span", "strike", "strong", "sub", "sup", "time", "tt", "u"),
    *("video", "wbr"),
}
_HIDDEN_TAGS = frozenset({"script", "style", "noscript", "template", "iframe", "title"})
_VISIBLE_TAG_NAMES = "|".join(sorted(_BLOCK_TAGS | _INLINE_TAGS))
_HIDDEN_TAG_NAMES = "|".join(sorted(_HIDDEN_TAGS))
TAG_NAMES = f"{_VISIBLE_TAG_NAMES}|{_HIDDEN_TAG_NAMES}"

# Newswire text contains tickers such as <B> and <GM.N>, so an opening tag is not sufficient.
# Technology news mentions tags, as in "the <div> element".
_VISIBLE_MARKUP = re.compile(
    rf"<(?:(?i:/(?:{_VISIBLE_TAG_NAMES})\s*>|(?:{_VISIBLE_TAG_NAMES})\s+[\w:-]+=|br\s*/>"
    r"|!doctype html)|(?:br|p|li|hr|div)>|(?<=[^ (]<)BR>)(?! ?(?:tags?\b|elements?\b|标签|元素))"
)
_HIDDEN_START = re.compile(rf"<(?:({_HIDDEN_TAG_NAMES})(?=[\s>])|!--)", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"""(?:[\w,:] ["'“‘`(]?|[\u4e00-\u9fff][“「]?)\Z""")
_WORD_AFTER = re.compile(r"""["'”’`)」]?(?: [a-z]|[,.] |[\u4e00-\u9fff])""")
_TAG_AND_WORD = re.compile(r"<(?:\w+>|!--) \w+ \w")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|([a-zA-Z][a-zA-Z\d]{1,31}));")
_TICKER = re.compile(r"<[A-Z0-9.][\w.=^ -]*>")
_PARAGRAPH_BREAK = "\0"
_ESCAPED_BRACKET = "\ufdd0"  # a noncharacter


def convert_html(text: str) -> str | None:
    """Return the visible text of `text` if it is HTML, or None if it at most mentions tags."""
    has_markup = _VISIBLE_MARKUP.search(text) is not None
    mention_offsets = []
    for start, end in _find_hidden_elements(text):
        follows_word = _WORD_BEFORE.search(text, max(0, start - 3), start)
        if end is None:  # A parser would drop the remainder of the text.
            if follows_word or _TAG_AND_WORD.match(text, start):
                mention_offsets.append(start)
        elif not (follows_word and _WORD_AFTER.match(text, end)):
            has_markup = True
    if not has_markup:
        return None
    bounds = pairwise([-1, *mention_offsets, len(text)])
    markup = _ESCAPED_BRACKET.join(text[start + 1 : end] for start, end in bounds)
    return extract_html_text(markup).replace(_ESCAPED_BRACKET, "<")


def _find_hidden_elements(text: str) -> Iterator[tuple[int, int | None]]:
    """Yield the offsets of each script, comment or similar in `text`. An unclosed end is None."""
    unclosed_names: set[str] = set()
    offset = 0
    while start := _HIDDEN_START.search(text, offset):
        name = (start[1] or "").lower()
        end_pattern = re.compile(rf"</{name}\s*>" if name else "-->", re.IGNORECASE)
        end = None if name in unclosed_names else end_pattern.search(text, start.end())
        if not end:
            unclosed_names.add(name)
        offset = (end or start).end()
        yield start.start(), offset if end else None


@lru_cache(4)  # The format 1 id of a story is computed from the same markup.
def extract_html_text(markup: str) -> str:
    """Return the visible text of the HTML `markup`, one paragraph per line."""
    extractor = _TextExtractor()
    # Escape "&", or the parser would decode "&copy" in "?a=1&copy=2" as an entity.
    extractor.feed(markup.replace(_PARAGRAPH_BREAK, " ").replace("&", "&amp;"))
    extractor.close()
    paragraphs = decode_entities("".join(extractor.fragments)).split(_PARAGRAPH_BREAK)
    return "\n".join(filter(None, (" ".join(paragraph.split()) for paragraph in paragraphs)))


def decode_entities(text: str) -> str:
    """Decode the complete, known HTML entities in `text`. "AT&T" and "R&D;" are unchanged."""
    return _ENTITY.sub(_decode_entity, text)


def _decode_entity(entity: re.Match[str]) -> str:
    character = html5.get(f"{entity[1]};", entity[0]) if entity[1] else unescape(entity[0])
    return " " if character == "\xa0" else character


class _TextExtractor(HTMLParser):
    """Collects visible text fragments, with `_PARAGRAPH_BREAK` at block boundaries."""

    def __init__(self) -> None:
        super().__init__()
        self.fragments: list[str] = []
        self._open_hidden_tag = ""

    @override
    def handle_starttag(self, tag: str, attrs: object) -> None:
        if self._open_hidden_tag:
            return
        if tag in _HIDDEN_TAGS:
            self._open_hidden_tag = tag
        elif tag in _BLOCK_TAGS:
            self.fragments.append(_PARAGRAPH_BREAK)
        elif tag not in _INLINE_TAGS and _TICKER.fullmatch(
            tag_text := self.get_starttag_text() or ""
        ):
            self.fragments.append(tag_text)

    @override
    def handle_endtag(self, tag: str) -> None:
        if tag == self._open_hidden_tag:
            self._open_hidden_tag = ""
        elif tag in _BLOCK_TAGS:
            self.fragments.append(_PARAGRAPH_BREAK)

    @override
    def handle_data(self, data: str) -> None:
        if not self._open_hidden_tag:
            self.fragments.append(data)


_TRUNCATION_MARKER = re.compile(r"\[(?:\+?\d[\d,]* (?:chars|symbols)|…|\.\.\.)\]\s*\Z")
_MAX_MARKER_LENGTH = 40
_PLACEHOLDERS = frozenset({"[removed]", "[deleted]"})
_MAX_PLACEHOLDER_LENGTH = 16
_REMOVED_URLS = frozenset({"https://removed.com", "https://removed.com/"})


def clean_text(text: str, convert: Callable[[str], str | None] = convert_html) -> str:
    """Strip HTML, entities and a trailing marker such as "[+95 chars]" from `text`.

    Text with none of these is returned unchanged. `convert` recognizes and converts HTML.
    """
    if "<" in text and (visible_text := convert(text)) is not None:
        text = visible_text
    elif "&" in text and (decoded := decode_entities(text)) != text:
        # Feeds escape embedded HTML, including its entities.
        visible_text = convert(decoded)
        text = decode_entities(decoded) if visible_text is None else visible_text
    if "]" in text[-4:] and (
        marker := _TRUNCATION_MARKER.search(text, max(0, len(text) - _MAX_MARKER_LENGTH))
    ):
        text = text[: marker.start()].rstrip()
    return text


def may_need_cleaning(text: str) -> bool:
    """Return False only if `clean_text` cannot change `text`, whatever its `convert` is."""
    return "<" in text or ("&" in text and ";" in text) or ("]" in text and "]" in text[-4:])


def is_placeholder(title: str, text: str, url: str) -> bool:
    """Return whether `title`, `text` and `url` only mark a deleted story."""
    if url in _REMOVED_URLS:
        return True
    if len(title) > _MAX_PLACEHOLDER_LENGTH or len(text) > _MAX_PLACEHOLDER_LENGTH:
        return False
    values = {title.strip().lower(), text.strip().lower()} - {""}
    return bool(values) and values <= _PLACEHOLDERS
