"""TDT and Sogou SGML parser: <DOC> elements with no root, and with nonstandard entities."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from rmir.readers.cells import extract_host
from rmir.readers.rows import BadRowError, Row

MAX_DOCUMENT_LENGTH = 10_000_000  # characters

_DOC_TAG = re.compile(r"<(/?)doc(?:\s[^<>]{0,500})?>", re.IGNORECASE)
_FIELD = re.compile(
    r"<(docno|doctype|date_time|date|headline|title|contenttitle|text|content|url)>", re.IGNORECASE
)
_ATTRIBUTE_ID = re.compile(r"""\bid=["']?([^\s"'>]+)""", re.IGNORECASE)
_ANNOTATION = re.compile(r"<ANNOTATION>[^<]*</ANNOTATION>", re.IGNORECASE)
_INNER_TAG = re.compile(r"</?(?:P|TURN|W|S|ANNOTATION|UNCLEAR)(?:\s[^<>]*)?>", re.IGNORECASE)
# Newswire typesetting codes.
_WIRE_CODE = re.compile(r"&(?:Cx[0-9a-fA-F]{2}|UR|LR|QL|QR|QC|HT|MD);")
_MONTH_FIRST = re.compile(r"(\d\d?)/(\d\d?)/(\d{4})")
_TDT_DOCNO = re.compile(r"([A-Za-z][A-Za-z_]*?)_?((?:19|20)\d{6})[._]")
_NON_NEWS_DOCTYPES = ("MISC", "UNTRANSCRIBED", "TEASER")
_SOGOU_BREAK = "\ue40c"

_UNCLOSED_MESSAGE = (
    "this <DOC> has no </DOC>. Close it, or copy the file again if it was truncated."
)


def is_sgml(head: str) -> bool:
    """Return whether a file that starts with the text `head` is TDT or Sogou SGML."""
    return head.lstrip("\ufeff \t\r\n").startswith("<") and _DOC_TAG.search(head) is not None


def read_sgml_rows(lines: Iterable[str]) -> Iterator[tuple[int, Row | BadRowError]]:
    """Yield (line number of <DOC>, row or `BadRowError`) for each document in `lines`."""
    fragments: list[str] = []
    start_line = size = 0
    for line_number, line in enumerate(lines, 1):
        start = 0
        for tag in _DOC_TAG.finditer(line):
            if not tag[1]:
                if start_line:
                    yield start_line, BadRowError(_UNCLOSED_MESSAGE)
                fragments, start_line, size, start = [], line_number, 0, tag.start()
            elif start_line:
                fragments.append(line[start : tag.start()])
                yield start_line, _parse_document(fragments, size + len(fragments[-1]))
                start_line = 0
            else:
                yield (
                    line_number,
                    BadRowError("this </DOC> has no <DOC>. Add one before the story."),
                )
        if start_line and size <= MAX_DOCUMENT_LENGTH:
            fragments.append(line[start:])
            size += len(line) - start
    if start_line:
        yield start_line, BadRowError(_UNCLOSED_MESSAGE)


def _parse_document(fragments: list[str], size: int) -> Row | BadRowError:
    """Parse one document from its `fragments`, whose total length is `size` characters."""
    if size > MAX_DOCUMENT_LENGTH:
        return BadRowError(f"this <DOC> has over {MAX_DOCUMENT_LENGTH:,} characters. Split it.")
    document = "".join(fragments).replace("\r\n", "\n")
    try:
        fields = _parse_fields(document)
    except BadRowError as error:
        return error
    if "content" in fields or "contenttitle" in fields:
        return _build_sogou_row(fields)
    if "docno" not in fields and (match := _ATTRIBUTE_ID.search(document.partition(">")[0])):
        fields["docno"] = match[1]
    return _build_tdt_row(fields)


def _parse_fields(document: str) -> dict[str, str]:
    """Map each known element of `document` to its content, joining repeated elements."""
    parts: dict[str, list[str]] = {}
    offset = 0
    while opening := _FIELD.search(document, offset):
        name = opening[1].lower()
        closing = re.compile(f"</{name}>", re.IGNORECASE).search(document, opening.end())
        if not closing:
            raise BadRowError(f"{opening[0]} has no </{opening[1]}>. Close it.")
        parts.setdefault(name, []).append(document[opening.end() : closing.start()].strip())
        offset = closing.end()
    return {name: "\n".join(values) for name, values in parts.items()}


def _build_sogou_row(fields: dict[str, str]) -> Row:
    def normalize_field(name: str) -> str:  # Sogou uses full-width letters and digits.
        return unicodedata.normalize("NFKC", fields.get(name, "")).replace(_SOGOU_BREAK, "\n")

    url = fields.get("url", "")
    return {
        "id": fields.get("docno", ""),
        "time": None,
        "title": normalize_field("contenttitle"),
        "text": normalize_field("content"),
        "source": extract_host(url),
        "url": url,
        "lang": "zh",
    }


def _build_tdt_row(fields: dict[str, str]) -> Row:
    docno_match = _TDT_DOCNO.match(fields.get("docno", ""))  # as in APW19980601.0002
    raw_time = (
        fields.get("date_time") or fields.get("date") or (docno_match[2] if docno_match else "")
    )
    # Advertisements and teasers yield a row without text, so that they are still counted.
    is_news = not fields.get("doctype", "").upper().startswith(_NON_NEWS_DOCTYPES)
    title = _strip_tdt_markup(fields.get("headline") or fields.get("title", ""))
    return {
        "id": fields.get("docno", ""),
        "time": _MONTH_FIRST.sub(r"\3-\1-\2", raw_time),
        "title": " ".join(title.split()) if is_news else "",
        "text": _strip_tdt_markup(fields.get("text", "")) if is_news else "",
        "source": docno_match[1] if docno_match else "",
        "url": "",
        "lang": "",
    }


def _strip_tdt_markup(markup: str) -> str:
    text = _INNER_TAG.sub(" ", _ANNOTATION.sub(" ", markup))
    lines = (" ".join(line.split()) for line in _WIRE_CODE.sub(" ", text).splitlines())
    return "\n".join(filter(None, lines))
