"""A corpus's term statistics: counting, serialization, and initialization of a store's counts.

A background file has a signature line, a JSON header line, and one little-endian record per term.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from rmir.errors import InputError
from rmir.index.term_counts import count_story_terms, segment_stories
from rmir.index.term_statistics import pack_statistics, unpack_statistics
from rmir.progress import Progress
from rmir.story import Story
from rmir.utils.numeric import Array
from rmir.writers.output import PathName, open_atomic_output

# Increment this when tokenization changes too, since the file stores only term hashes.
FORMAT_VERSION = 1
_SIGNATURE = b"rmir background\n"
_MAX_HEADER_BYTES = 4096
_RECORD = np.dtype([("term", "<u4"), ("document_frequency", "<i8"), ("count", "<i8")])
_BATCH_SIZE = 1000  # stories
# A store halves its counts at twice this many stories, so a larger corpus is scaled down.
_MAX_INITIAL_STORIES = 30_000


@dataclass(frozen=True, eq=False)
class Corpus:
    story_count: int  # stories with at least one term
    terms: Array  # term hashes, ascending
    document_frequencies: Array  # parallel to `terms`
    collection_frequencies: Array  # parallel to `terms`

    def get_document_frequencies(self, terms: Array) -> Array:
        """Return the document frequency of each hash in `terms`, or 0 if it is absent."""
        if not len(self.terms):
            return np.zeros(len(terms), np.int64)
        indices = np.searchsorted(self.terms, terms).clip(max=len(self.terms) - 1)
        return np.where(self.terms[indices] == terms, self.document_frequencies[indices], 0)

    @cached_property
    def digest(self) -> str:
        """A hash of the counts, independent of story order and file boundaries."""
        return hashlib.sha256(b"%d\n" % self.story_count + _encode_records(self)).hexdigest()[:16]


class _Header(msgspec.Struct):
    version: int
    stories: Annotated[int, msgspec.Meta(ge=1)] = 1
    digest: str = ""


def save_background(corpus: Corpus, out: PathName) -> None:
    """Write `corpus` atomically to the file `out`."""
    header = msgspec.json.encode(_Header(FORMAT_VERSION, corpus.story_count, corpus.digest))
    with open_atomic_output(out) as file:
        file.writelines([_SIGNATURE, header, b"\n", _encode_records(corpus)])


def is_background(path: PathName) -> bool:
    """Return whether `path` is a regular file with the background signature."""
    if not Path(path).is_file():  # a pipe can be read only once
        return False
    with Path(path).open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def load_background(path: PathName) -> Corpus:
    """Read the background file `path`. Raise `InputError` if it is unreadable or invalid."""

    def create_error(cause: str) -> InputError:
        return InputError(
            f"Cannot use the background {path}: {cause}. "
            "Create one with: rmir background build FILE... --out NAME"
        )

    try:
        with Path(path).open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise create_error("it is not a background file")
            header = msgspec.json.decode(file.readline(_MAX_HEADER_BYTES), type=_Header)
            if header.version != FORMAT_VERSION:
                raise create_error(
                    f"it has format version {header.version}, expected {FORMAT_VERSION}"
                )
            records = np.frombuffer(file.read(), _RECORD)
    except OSError as error:
        raise create_error(str(error.strerror).lower()) from None
    except ValueError, RecursionError:
        raise create_error("the file is damaged") from None
    corpus = Corpus(header.stories, *(records[name].copy() for name in _RECORD.names or ()))
    if corpus.digest != header.digest:
        raise create_error("the file is damaged")
    return corpus


def _encode_records(corpus: Corpus) -> bytes:
    columns = [corpus.terms, corpus.document_frequencies, corpus.collection_frequencies]
    return np.rec.fromarrays(columns, dtype=_RECORD).tobytes()


def count_terms(stories: Iterable[Story], progress: Progress | None = None) -> Corpus:
    """Count the terms of `stories` in O(vocabulary) memory, reporting to `progress`."""
    parts = [_count_batch(())]
    for batch in batched(stories, _BATCH_SIZE, strict=False):
        parts.append(_count_batch(batch))
        # Merging only when the new parts exceed the accumulator amortizes to linear time.
        if sum(len(part.terms) for part in parts[1:]) > len(parts[0].terms):
            parts = [_merge_corpora(parts)]
        if progress:
            progress.advance(len(batch))
    return _merge_corpora(parts)


def build_initial_counts(corpus: Corpus) -> bytes:
    """Return serialized term statistics, as for a store that has already counted `corpus`."""
    counts, scale = unpack_statistics(b""), min(_MAX_INITIAL_STORIES / corpus.story_count, 1)
    table = counts["document_frequencies"][0]
    scaled = np.bincount(corpus.terms % len(table), corpus.document_frequencies * scale, len(table))
    table[:] = scaled.round().clip(0, np.iinfo(table.dtype).max)
    counts["story_count"] = min(corpus.story_count, _MAX_INITIAL_STORIES)
    counts["posting_count"] = round(scaled.sum())
    return pack_statistics(counts)


def _count_batch(stories: Sequence[Story]) -> Corpus:
    row_sizes, terms, counts, _ = count_story_terms(segment_stories(stories))
    return _sum_by_term(int(np.count_nonzero(row_sizes)), terms, np.ones_like(counts), counts)


def _merge_corpora(parts: Sequence[Corpus]) -> Corpus:
    return _sum_by_term(
        sum(part.story_count for part in parts),
        np.concatenate([part.terms for part in parts]),
        np.concatenate([part.document_frequencies for part in parts]),
        np.concatenate([part.collection_frequencies for part in parts]),
    )


def _sum_by_term(
    story_count: int, terms: Array, document_frequencies: Array, collection_frequencies: Array
) -> Corpus:
    order = terms.argsort()
    starts = np.flatnonzero(np.diff(terms[order], prepend=0))
    sums = (
        np.add.reduceat(column[order], starts, dtype=np.int64)
        for column in (document_frequencies, collection_frequencies)
    )
    return Corpus(story_count, terms[order[starts]], *sums)
