"""Converts a stream of stories to vectors, and maintains the background model."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rmir.analysis.language import detect_language
from rmir.analysis.tokenizer import SegmentedText, segment_words, tokenize_text
from rmir.facets import encode_language_facet, encode_source_facet
from rmir.index.boilerplate import remove_boilerplate, strip_publisher
from rmir.index.records import VECTOR, Vectors
from rmir.index.term_statistics import SEGMENT_ENTRY, pack_statistics, unpack_statistics
from rmir.index.term_weighting import weight_terms
from rmir.index.window import WINDOW_CLOCK, advance_window
from rmir.story import Story
from rmir.utils.parallel import run_concurrently

MAX_FIELD_CHARACTERS = 8000  # a longer title or text is truncated
_BATCH_CHARACTERS = 200_000  # on average; their code points fit in the CPU cache


class Vectorizer:
    """An online vectorizer: a vector depends on its story and earlier stories, never later ones.

    `packed_statistics` is the output of `serialize_statistics`, or empty for a new stream.
    """

    def __init__(self, packed_statistics: bytes = b"") -> None:
        self._statistics = unpack_statistics(packed_statistics)
        self._segment_table = self._statistics["segment_bytes"][0].view(SEGMENT_ENTRY)
        self._clock = self._statistics["clock_bytes"][0].view(WINDOW_CLOCK)[0]

    def vectorize_stories(self, stories: Sequence[Story]) -> Vectors:
        """Return one vector for each of `stories`, adding each to the background model in turn."""
        return self._build_vectors(stories, update_statistics=True)

    def vectorize_queries(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each of `texts`, without changing the background model."""
        stories = [Story("", text=text) for text in texts]
        return self._build_vectors(stories, update_statistics=False)

    def serialize_statistics(self) -> bytes:
        return pack_statistics(self._statistics)

    def _build_vectors(self, stories: Sequence[Story], *, update_statistics: bool) -> Vectors:
        vectors = np.zeros(len(stories), VECTOR)
        vectors["time"] = [np.nan if story.time is None else story.time for story in stories]
        vectors["source"] = [encode_source_facet(story.source) for story in stories]
        vectors["language"] = [
            encode_language_facet(detect_language(story) or "") for story in stories
        ]
        if update_statistics:
            vectors["window_extension"] = advance_window(self._clock, vectors["time"])
        fields = [
            field[:MAX_FIELD_CHARACTERS]
            for story in stories
            for field in strip_publisher(story.title, story.text, story.source)
        ]

        batch_size = 1 + _BATCH_CHARACTERS * len(stories) // (1 + sum(map(len, fields)))

        def segment_batch(start: int) -> SegmentedText:
            return segment_words(fields[2 * start : 2 * (start + batch_size)])

        def weight_batch(start: int, text: SegmentedText) -> None:
            batch, tokens = vectors[start : start + batch_size], tokenize_text(text)
            if update_statistics:
                remove_boilerplate(tokens, self._segment_table)
            weight_terms(tokens, self._statistics, batch, update_statistics)

        # Segmentation holds the GIL and weighting does not, so the two are pipelined.
        text = segment_batch(0)
        for start in range(0, len(stories), batch_size):
            text, _ = run_concurrently(
                partial(segment_batch, start + batch_size), partial(weight_batch, start, text)
            )
        return vectors
