"""Turns a story's URL into one that is safe to show as a link."""

import re
from urllib.parse import quote

from rmir.utils.control_characters import replace_control_characters

MAX_URL_LENGTH = 2000

_HTTP_URL = re.compile(r"(https?://)(?:[^/?#\\]*@)?([^/?#\\@\s]+(?:[/?#].*)?)", re.IGNORECASE)


def to_safe_http_url(url: str) -> str:
    """Return `url` percent-encoded and without credentials, or "" unless it is valid HTTP(S)."""
    match = _HTTP_URL.fullmatch(url.strip())
    if not match or replace_control_characters(match[0]) != match[0]:
        return ""
    encoded_url = quote(match[1] + match[2], safe="%/:?#@!&+,;=~")
    return encoded_url if len(encoded_url) <= MAX_URL_LENGTH else ""
