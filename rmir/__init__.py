"""Event detection for English and Chinese news. Start with `rmir.open(store)`."""

lazy from rmir.archive import Archive
lazy from rmir.archive import open_archive as open
lazy from rmir.errors import InputError, RmirError, StoreError, UnknownIdError, UsageError
lazy from rmir.readers.options import Reading
lazy from rmir.readers.search_index import SearchIndex
lazy from rmir.sample import SAMPLE
lazy from rmir.settings import Settings

__all__ = [
    "SAMPLE",
    "Archive",
    "InputError",
    "Reading",
    "RmirError",
    "SearchIndex",
    "Settings",
    "StoreError",
    "UnknownIdError",
    "UsageError",
    "open",
]
