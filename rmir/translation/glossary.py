"""A store's glossary: the user's Chinese-English pairs, which override the bundled lexicon."""

import csv
import os
import re
from collections.abc import Iterator, Mapping

from rmir.errors import InputError, UsageError
from rmir.storage.context import ArchiveContext
from rmir.storage.protocol import Store
from rmir.writers.output import PathName
lazy from rmir.readers.decoding import UNDECODABLE_MARKER
lazy from rmir.readers.reader import Reader
lazy from rmir.translation.lexicon import simplify_text, split_forms

MAX_PAIR_COUNT = 100_000
_MAX_CELL_LENGTH = 200
_METADATA_KEY = "glossary", "pairs"
_CHINESE_WORD = re.compile("[\u3400-\u9fff]+")
_NAME_SEPARATOR = re.compile(r"[\s·•‧・．.]")  # as in 唐纳德·特朗普
_HEADERS = ("chinese", "zh", "中文")


def load_glossary(store: Store) -> dict[str, str]:
    """Return the English forms by Simplified Chinese word."""
    return dict(store.get_metadata(*_METADATA_KEY) or ())


def run_glossary(
    context: ArchiveContext, pairs: PathName | Mapping[str, str] | None, *, clear: bool
) -> dict[str, str]:
    """Add `pairs`, a file or a mapping, to the glossary, which `clear` empties first. Return it."""
    store = context.store
    if pairs is None:
        store.get_totals()  # raises for a missing store, which the lock would create
        if not clear:
            return load_glossary(store)
    new_pairs: dict[str, str] = {}
    for location, cells in _iter_rows(context, {} if pairs is None else pairs):
        chinese, english = _parse_pair(location, cells)
        # A repeated word has several spellings.
        forms = split_forms(f"{new_pairs.get(chinese, '')},{english}")
        new_pairs[chinese] = ", ".join(dict.fromkeys(forms))
        _check_pair_count(len(new_pairs))
    with store.lock_for_writing():
        glossary = dict(sorted((({} if clear else load_glossary(store)) | new_pairs).items()))
        _check_pair_count(len(glossary))
        store.put_metadata(*_METADATA_KEY, [list(pair) for pair in glossary.items()])
    return glossary


def _check_pair_count(count: int) -> None:
    if count > MAX_PAIR_COUNT:
        raise UsageError(
            f"A glossary holds at most {MAX_PAIR_COUNT:,} pairs. "
            "Pass --clear with a shorter file to replace it."
        )


def _iter_rows(
    context: ArchiveContext, pairs: PathName | Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield the location and the nonempty cells of each row of `pairs`."""
    if isinstance(pairs, Mapping):
        for key, value in pairs.items():
            yield f"The pair for {key!r:.200}", [str(key), str(value)]
        return
    lines = Reader(None, context.progress).file_reader.read_lines(pairs)
    for line_number, line in enumerate(lines, 1):
        text = line.strip()[: 3 * _MAX_CELL_LENGTH].replace("\r", " ")
        delimiter = next((character for character in "\t,;，" if character in text), ",")
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter))]
        is_header = line_number == 1 and any(cell.lower() in _HEADERS for cell in cells)
        if any(cells) and not text.startswith("#") and not is_header:
            yield f"{os.fspath(pairs)}, line {line_number}", list(filter(None, cells))


def _parse_pair(location: str, cells: list[str]) -> tuple[str, str]:
    """Return the Chinese word and the English words in `cells`, which may be in either order."""
    if any(UNDECODABLE_MARKER in cell for cell in cells):
        raise InputError(f"{location}: the line has undecodable bytes. Save the file as UTF-8.")
    if len(cells) == 2 and all(len(cell) <= _MAX_CELL_LENGTH for cell in cells):
        for first, second in (cells, cells[::-1]):
            chinese, english = _NAME_SEPARATOR.sub("", first), " ".join(second.split())
            is_english = re.search("[A-Za-z]", english) and not _CHINESE_WORD.search(english)
            if _CHINESE_WORD.fullmatch(chinese) and is_english and english.isprintable():
                return simplify_text(chinese), english
    raise InputError(
        f"{location}: expected two columns of at most {_MAX_CELL_LENGTH} characters, one in "
        f"Chinese characters and one in English, got {cells!r:.200}. "
        "Write a pair as 黄仁勋,Jensen Huang."
    )
