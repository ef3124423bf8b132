"""RSS and Atom parser. It makes no network requests and expands no declared entities."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any
from urllib.parse import urljoin, urlsplit

lazy import feedparser  # type: ignore[import-untyped, unused-ignore]
lazy from charset_normalizer.utils import any_specified_encoding

from rmir.readers.cells import extract_host
from rmir.readers.decoding import STRAY_BYTE_HANDLER, guess_encoding, is_mostly_utf8
from rmir.readers.rows import AnnotatedRow, Row, create_row_error

_ROOT_ELEMENT = re.compile(r"<((?:\w+:)?(?:rss|feed|RDF))[\s>]")
_CDATA_OR_COMMENT = r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
_ENTRY = re.compile(rf"{_CDATA_OR_COMMENT}|(<(?:atom:)?(?:item|entry)[\s>/])", re.DOTALL)
_MEDIA_NAMESPACE = re.compile(
    r"""xmlns:(\w+)\s*=\s*["']https?://(?:search\.yahoo\.com/mrss|www\.itunes\.com/)""", re.I
)
_CAPTION_ELEMENT = "rmir_caption"
_TAG = re.compile("<[^<>]*>")
_HAN = re.compile("[\u4e00-\u9fff]")
# What feedparser falls back to when no declared encoding decodes the feed.
_FALLBACK_ENCODINGS = ("windows-1252", "iso-8859-2")
_CHINESE_SUPERSETS = {"gb": "gb18030", "bi": "cp950"}  # by prefix, for GB2312, GBK and Big5


def is_feed(head: str) -> bool:
    """Return whether a file that starts with the text `head` is RSS or Atom."""
    return head.lstrip("\ufeff \t\r\n").startswith("<") and _ROOT_ELEMENT.search(head) is not None


def read_feed_rows(
    data: bytes,
    location_prefix: str,
    encoding: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    url: str = "",
) -> Iterator[tuple[int, Row]]:
    """Yield (line number, row) for each entry of the feed `data`. Raises `InputError`.

    Args:
        location_prefix: Precedes the line number in error messages.
        encoding: Overrides the encoding that the feed or `headers` declare.
        headers: The HTTP response headers, if the feed was fetched.
        url: The feed's URL after redirects, against which relative links are resolved. Its user
            information and query are ignored. The default is the link that the feed itself gives.
    """
    text = data.decode(encoding, "replace") if encoding else _decode_feed(data, headers or {})
    if not (root := _ROOT_ELEMENT.search(text)):
        raise create_row_error(
            location_prefix, 1, "the content is not RSS or Atom. Save the feed, not a web page."
        )
    if f"</{root[1]}" not in text:
        raise create_row_error(
            location_prefix, text.count("\n") + 1, "the feed is truncated. Download it again."
        )
    line_numbers = list(_find_entry_lines(text, root.start()))
    document = text[root.start() :]  # Dropping the prolog drops entity declarations.
    try:
        rows = _parse_rows(document, url, len(line_numbers))
    except Exception as error:  # feedparser raises many exception types on malformed XML.
        raise create_row_error(
            location_prefix,
            text.count("\n", 0, root.start()) + 1,
            f"the feed is malformed ({error!s:.80}). Download it again.",
        ) from None
    for index, row in enumerate(rows):
        yield line_numbers[index] if index < len(line_numbers) else 1, row


def _decode_feed(data: bytes, headers: Mapping[str, str]) -> str:
    """Decode `data` as feedparser does, except where that is known to garble the whole feed."""
    if is_mostly_utf8(data):  # A stale declaration may decode UTF-8 without an error.
        return data.decode(errors=STRAY_BYTE_HANDLER)
    declared_encoding = any_specified_encoding(data, 200) or ""
    content_type = {name.lower(): value for name, value in headers.items()}.get("content-type", "")
    # Latin-1 is many servers' default, whatever the actual encoding.
    if declared_encoding and "8859-1" in content_type:
        content_type = ""
    result: dict[str, Any] = {}
    try:
        utf8_data: bytes = feedparser.encodings.convert_to_utf8(
            {"content-type": content_type}, data, result
        )
    except ValueError:  # The name of the declared encoding is malformed.
        return data.decode(errors=STRAY_BYTE_HANDLER)
    is_overridden = isinstance(result.get("bozo_exception"), feedparser.CharacterEncodingOverride)
    encoding = None
    if is_overridden and result["encoding"] in _FALLBACK_ENCODINGS:
        encoding = guess_encoding(data) or _CHINESE_SUPERSETS.get(declared_encoding[:2])
    return data.decode(encoding, "replace") if encoding else utf8_data.decode(errors="replace")


def _find_entry_lines(text: str, start: int) -> Iterator[int]:
    """Yield the line number of each entry element in `text` after the offset `start`."""
    line_number, offset = 1, 0
    for match in _ENTRY.finditer(text, start):
        if match[1]:
            line_number += text.count("\n", offset, match.start())
            offset = match.start()
            yield line_number


def _parse_rows(document: str, url: str, entry_count: int) -> list[AnnotatedRow]:
    """Parse `document`, the feed at `url`, which must have at least `entry_count` entries."""
    renamed_document = _rename_captions(document)
    parsed = _parse_document(renamed_document)
    if entry_count > len(parsed.entries):
        raise ValueError(f"only {len(parsed.entries)} of its {entry_count} entries can be parsed")
    format_1_entries = parsed.entries
    if renamed_document != document:
        format_1_entries = _parse_document(document).entries
    base_url = _find_base_url(url, parsed.feed)
    rows = []
    for index, entry in enumerate(parsed.entries):
        format_1_entry = format_1_entries[index] if index < len(format_1_entries) else entry
        row = _convert_entry(entry, parsed.feed, base_url) | {"text": _select_text(entry)}
        format_1_row = _convert_entry(format_1_entry, parsed.feed, "")
        rows.append(AnnotatedRow(row, format_1_row, has_unstable_id=True))
    # Entries with one id and one title are versions of a story. Otherwise the id identifies none.
    title_counts = Counter(entry_id for entry_id, _ in {(row["id"], row["title"]) for row in rows})
    for row in rows:
        if title_counts[row["id"]] > 1:
            row["id"] = ""
    return rows


def _parse_document(document: str) -> Any:
    # Unlike a string, a stream is never opened as a path or URL.
    stream = BytesIO(document.encode(errors="replace"))
    return feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)


def _rename_captions(document: str) -> str:
    """Rename the media descriptions in `document`, which feedparser takes for entry content."""
    prefixes = "|".join(sorted({"media", "itunes", *_MEDIA_NAMESPACE.findall(document)[:10]}))
    pattern = (
        rf"{_CDATA_OR_COMMENT}|(?P<image><image>(?:(?!<image>|<item[\s>]).)*?</image>)"
        rf"|<(?P<slash>/?)(?:{prefixes}):(?:description|summary)\b[^<>]*?(?P<empty>/?)>"
    )

    def rename(match: re.Match[str]) -> str:
        if match["slash"] is not None:
            return f"<{match['slash']}{_CAPTION_ELEMENT}{match['empty']}>"
        return match[0].replace("description>", "rmir_image>") if match["image"] else match[0]

    return re.sub(pattern, rename, document, flags=re.DOTALL)


def _select_text(entry: Any) -> str:
    """Return the longest of the contents and the summary of `entry`, or else its caption."""
    texts = [content.get("value", "") for content in entry.get("content", ())]
    text = max([*texts, entry.get("summary", "")], key=lambda text: len(_TAG.sub("", text).strip()))
    return text or str(entry.get(_CAPTION_ELEMENT, ""))


def _find_base_url(url: str, feed: Any) -> str:
    """Return `url`, or else an absolute link of `feed`, without user information and query."""
    self_links = [link.get("href") for link in feed.get("links", ()) if link.get("rel") == "self"]
    for candidate in (url, *self_links, feed.get("link")):
        try:
            parts = urlsplit(candidate or "")
        except ValueError:
            continue
        if parts.scheme in ("http", "https") and parts.netloc:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return ""


def _resolve_link(link: str, base_url: str) -> str:
    try:
        return urljoin(base_url, link) if link and "://" not in link[:10] else link
    except ValueError:
        return link


def _convert_entry(entry: Any, feed: Any, base_url: str) -> Row:
    """Convert `entry` of `feed` to a row, resolving a relative link against `base_url`.

    The text is the one that the format 1 release chose.
    """
    title, guid, link = entry.get("title", ""), entry.get("id", ""), entry.get("link", "")
    if guid.startswith("/"):
        guid, link = _resolve_link(guid, base_url), _resolve_link(link, base_url)
    # feedparser uses any guid as the link unless isPermaLink is false.
    url = "" if link == guid and "://" not in link else _resolve_link(link, base_url)
    bodies = [content.get("value", "") for content in entry.get("content", ())]
    source = entry.get("source", {}).get("title") or feed.get("title", "")
    language = entry.get("language") or feed.get("language") or ""
    # Use the raw value, because feedparser's date parser fills in missing components.
    raw_time = entry.get("published") or dict.get(entry, "updated") or entry.get("created")
    if raw_time and (language.lower().startswith("zh") or _HAN.search(title)):
        raw_time = raw_time.replace("CST", "+0800")
    return {
        "id": _qualify_guid(guid, url or feed.get("link", "")) or url,
        "time": raw_time,
        "title": title,
        "text": max(bodies, key=len, default="") or entry.get("summary", ""),
        "source": " ".join(source.split()),
        "url": url,
        "lang": language,
    }


def _qualify_guid(guid: str, url: str) -> str:
    """Prefix a numeric `guid` with the host of `url`: it is unique only within one site."""
    if not guid.isdigit():
        return guid
    return f"{host}/{guid}" if (host := extract_host(url)) else ""
