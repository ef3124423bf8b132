"""Parser for Nexis text downloads: many articles in one file, with labelled metadata."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from rmir.readers.limits import MAX_ROW_BYTES, ROW_SIZE_MESSAGE
from rmir.readers.rows import BadRowError, Row, Rows
from rmir.readers.streams import UnreadableError

# The classic layout numbers each document. Nexis Uni terminates each one instead.
_DOCUMENT_START = re.compile(
    r"(?:FOCUS - )?\d[\d,]* of \d[\d,]* DOCUMENTS?|Do[ck]ument \d+ (?:von|de|van|of) \d+", re.I
)
_DOCUMENT_END = "End of Document"
_BODY_HEADING = "Body"
_TRAILER_START = re.compile("(?:Classification|Graphic|Notes)$|Load-Date:")
_HEADER_LABELS = "byline|section|length|dateline|highlight|source|series|name|edition|show|anchors"
_TRAILER_LABELS = (
    "load-date|language|publication-type|document-type|journal-code|graphic|url|subject|"
    "organization|company|ticker|industry|person|geographic|country|city|state|correction-date"
)
_HEADER_FIELD = re.compile(rf"({_HEADER_LABELS}|guests|headline):\s*(.*)", re.I | re.DOTALL)
_TRAILER_FIELD = re.compile(rf"({_TRAILER_LABELS}):\s*(.*)", re.I | re.DOTALL)
_COPYRIGHT = re.compile(r"Copyright\b|All Rights Reserved", re.I)
_DATE = re.compile(
    r"(?:\w+day,? )?([^\W\d]{3,9}\.? \d\d?,? \d{4}|\d\d?\.? [^\W\d]{3,9},? \d{4})"
    r"(?:,? \w+day)?(,? \d\d?:\d\d(?: ?[AP]M)?(?: (?!AM|PM)[A-Z]{2,4}\b)?)?"
)
_MAX_MASTHEAD_PARAGRAPHS = 4


def is_nexis_download(head: str) -> bool:
    """Return whether a file that starts with the text `head` is a Nexis download."""
    lines = [line.strip() for line in head.splitlines()]
    if _BODY_HEADING in lines and _DOCUMENT_END in lines:
        return True
    has_labels = any(line.upper().startswith(("LENGTH:", "LOAD-DATE:")) for line in lines)
    return has_labels and any(map(_DOCUMENT_START.fullmatch, lines))


def read_nexis_rows(lines: Iterable[str]) -> Rows:
    """Yield (line number, row or `BadRowError`) for each document in `lines`."""
    for line_number, document, is_numbered in _split_documents(lines):
        if is_numbered:
            yield line_number, _parse_numbered_document(document)
        elif _BODY_HEADING in document:
            yield line_number, _parse_terminated_document(document)
        else:
            cause = "this Nexis document has no line 'Body'. Download the full documents again."
            yield line_number, BadRowError(cause, ascii(document))


def _split_documents(lines: Iterable[str]) -> Iterator[tuple[int, list[str], bool]]:
    """Yield (first line number, stripped lines, whether it is numbered) for each document."""
    document: list[str] = []
    start_line, size, is_numbered = 1, 0, False
    for line_number, line in enumerate(lines, 1):
        text = " ".join(line.split())
        is_start = _DOCUMENT_START.fullmatch(text) is not None
        if is_start or (text == _DOCUMENT_END and not is_numbered):
            # The text before the first numbered document is the cover page.
            if any(document) and (is_numbered or not is_start):
                yield start_line, document, is_numbered
            document, start_line, size, is_numbered = [], line_number + (not is_start), 0, is_start
            continue
        document.append(text)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            raise UnreadableError(f"line {start_line}: {ROW_SIZE_MESSAGE}")
    if any(document) and (is_numbered or _BODY_HEADING in document or start_line == 1):
        yield start_line, document, is_numbered


def _parse_numbered_document(lines: list[str]) -> Row:
    """Parse `lines`: the publication, the date, the headline, labels, the text and more labels."""
    paragraphs = [part.strip() for part in re.split(r"\n{2,}", "\n".join(lines)) if part.strip()]
    if len(paragraphs) == 1:  # The blank lines were removed.
        paragraphs = list(filter(None, lines))
    masthead = paragraphs[:_MAX_MASTHEAD_PARAGRAPHS]
    # Without a recognizable date, the second paragraph is reported as an invalid time.
    date_index = next((index for index, part in enumerate(masthead) if _DATE.match(part)), 1)
    sources = [part for part in paragraphs[:date_index] if not _COPYRIGHT.match(part)]
    row: Row = {
        "time": _extract_time("".join(paragraphs[date_index : date_index + 1])),
        "source": sources[0].partition("\n")[0] if sources else "",
    }
    parts = [part.replace("\n", " ") for part in paragraphs[date_index + 1 :]]
    parts = parts[1:] if parts and _COPYRIGHT.match(parts[0]) else parts
    first_parts = enumerate(parts[:_MAX_MASTHEAD_PARAGRAPHS])
    index = next((index for index, part in first_parts if _match_label(_HEADER_FIELD, part)), 1)
    title = " ".join(parts[:index])
    while index < len(parts) and (field := _match_label(_HEADER_FIELD, parts[index])):
        row.setdefault(field[1].lower(), field[2])
        index += 1
    row["title"] = row.pop("headline", title)
    body = [part for part in parts[index:] if part != "BODY:"]
    text = takewhile(lambda part: not _match_label(_TRAILER_FIELD, part), body)
    return _add_body(row, body, len(list(text)))


def _parse_terminated_document(lines: list[str]) -> Row:
    """Parse `lines`: the headline, the publication, the date, labels, "Body" and the text."""
    lines = list(filter(None, lines))
    body_index = lines.index(_BODY_HEADING)
    header = lines[:body_index]
    # The first document follows a cover page, so the header is located from its end.
    starts = [index for index, line in enumerate(header) if _COPYRIGHT.match(line)]
    date_indices = [index for index, line in enumerate(header) if index > 1 and _DATE.match(line)]
    date_index = max(
        (index for index in date_indices if not starts or index < starts[-1]), default=2
    )
    title, source, date_line, *metadata = [*header[date_index - 2 :], "", "", ""]
    fields = filter(None, map(_HEADER_FIELD.fullmatch, metadata))
    row: Row = {field[1].lower(): field[2] for field in fields}
    row |= {"time": _extract_time(date_line), "title": title, "source": source}
    body = lines[body_index + 1 :]
    text = takewhile(lambda line: not _TRAILER_START.match(line), body)
    return _add_body(row, body, len(list(text)))


def _add_body(row: Row, paragraphs: list[str], text_count: int) -> Row:
    """Return `row` with the first `text_count` `paragraphs` as text, and the others' labels."""
    fields = filter(None, map(_TRAILER_FIELD.fullmatch, paragraphs[text_count:]))
    trailer = {field[1].lower(): field[2] for field in fields}
    return trailer | row | {"text": "\n".join(paragraphs[:text_count])}


def _match_label(pattern: re.Pattern[str], paragraph: str) -> re.Match[str] | None:
    """Match `paragraph` with `pattern` if its label is uppercase, as in the classic layout."""
    return match if (match := pattern.fullmatch(paragraph)) and match[1].isupper() else None


def _extract_time(line: str) -> str:
    """Return the date and time at the start of `line`, without the weekday and the edition."""
    return f"{match[1]}{match[2] or ''}" if (match := _DATE.match(line)) else line
