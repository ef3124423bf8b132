"""Integer facet ids for publishers and languages, stored in vectors and summaries for filters."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

_LANGUAGE_BYTES = 4


@lru_cache(16_384)
def encode_source_facet(source: str) -> int:
    """Return the CRC-32 of the case-folded `source`: positive, or 0 if `source` is empty."""
    return zlib.crc32(source.casefold().encode(errors="replace"))


@lru_cache(256)
def encode_language_facet(code: str) -> int:
    """Pack the language `code` into a negative id, or 0 if it is empty. "zh-CN" encodes as "zh"."""
    letters = re.split("[^a-z]", code.strip().lower(), maxsplit=1)[0]
    return -int.from_bytes(letters[:_LANGUAGE_BYTES].encode(), "little")


def decode_language_facets(facet_ids: Iterable[int]) -> list[str]:
    """Return the sorted language codes among `facet_ids`, ignoring publisher ids."""
    packed = (
        (-facet_id).to_bytes(_LANGUAGE_BYTES, "little") for facet_id in facet_ids if facet_id < 0
    )
    return sorted(code.rstrip(b"\0").decode() for code in packed)
