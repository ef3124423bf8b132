"""Two-stage story segmentation.

The first search oversegments the transcript into passages. The second selects among their
boundaries, with a cost that grows with the similarity of the relevance models on the two sides.
"""

from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from rmir.index.records import Vectors
from rmir.index.relevance_model import build_relevance_models, compare_models
from rmir.index.vectorizer import Vectorizer
from rmir.results import Row
from rmir.segmentation.candidates import find_candidate_gaps
from rmir.segmentation.likelihood import build_likelihood_tables, find_best_boundaries
from rmir.story import InputStory, Story
from rmir.utils.numeric import Array
from rmir.utils.timestamps import to_datetime

# Boundary costs, in nats.
_CANDIDATE_COST = 3.0
_BOUNDARY_COST = 4.0
_SIMILARITY_COST = 42.0  # per unit of similarity across the boundary
_BREADTH_COST = 3.0  # per unit of breadth
_BLOCK_SIZE, _BLOCK_MARGIN = 2000, 100  # passages; the scope of the neighbor search


def segment_transcript(transcript: Story, breadth: float) -> Iterator[Row]:
    """Yield one row per story in `transcript`, segmented with `breadth`.

    The rows' texts concatenate to the transcript. Every row inherits the remaining fields.
    """
    # A text file's first line is read as a title, but may be part of the transcript.
    text = "\n".join(filter(None, (transcript.title, transcript.text)))
    if not text.strip():
        return
    # Row-number ids collide across files, so such transcripts use their fallback id.
    fallback_id = transcript.fallback_id if isinstance(transcript, InputStory) else ""
    id_prefix = fallback_id or transcript.id
    time = to_datetime(transcript.time)
    inherited_fields = {
        "time": time and time.isoformat(),
        "source": transcript.source,
        "url": transcript.url,
        "lang": transcript.lang,
    }
    extra: Row = msgspec.json.decode(transcript.extra or "{}")
    for number, (start, end) in enumerate(pairwise(find_story_offsets(text, breadth)), 1):
        row: Row = {"id": f"{id_prefix}-{number}", "transcript": transcript.id}
        row |= {"start": start, "end": end, "text": text[start:end]}
        row |= {name: value for name, value in inherited_fields.items() if value}
        yield row | {name: value for name, value in extra.items() if name not in row}


def find_story_offsets(text: str, breadth: float = 0.0) -> list[int]:
    """Return the character offsets of the story boundaries in `text`, from 0 to `len(text)`.

    A higher `breadth` raises the cost of every boundary, which gives longer stories.
    """
    gaps = find_candidate_gaps(text)
    if len(gaps.term_offsets) < 3:
        return [0, len(text)]
    tables = build_likelihood_tables(gaps.terms, gaps.frequencies)
    costs = np.full(len(gaps.term_offsets), _CANDIDATE_COST + _BREADTH_COST * min(breadth, 0))
    candidates = find_best_boundaries(tables, gaps.term_offsets, costs)
    offsets = gaps.character_offsets[candidates]
    passages = [Story("", text=text[start:end]) for start, end in pairwise(offsets)]
    similarities = _compute_boundary_similarities(Vectorizer().vectorize_stories(passages))
    costs = _BOUNDARY_COST + _BREADTH_COST * breadth + _SIMILARITY_COST * similarities
    return list(
        map(int, offsets[find_best_boundaries(tables, gaps.term_offsets[candidates], costs)])
    )


def _compute_boundary_similarities(passages: Vectors) -> Array:
    """Return the clarity-adjusted similarity, in [0, 1], across each boundary of `passages`."""
    similarities = np.zeros(len(passages) + 1)
    for start in range(1, len(passages), _BLOCK_SIZE):
        block_start, end = max(start - _BLOCK_MARGIN, 0), min(start + _BLOCK_SIZE, len(passages))
        block = passages[block_start : end + _BLOCK_MARGIN]
        models = build_relevance_models(block, np.arange(len(block)), len(block))
        indices = np.arange(start, end) - block_start
        # Also skip one passage on each side, since a quotation can interrupt a story.
        pairs = [(indices - 1, indices), (indices - 2, indices), (indices - 1, indices + 1)]
        scores = [
            compare_models(models, left.clip(min=0), right.clip(max=len(block) - 1))
            for left, right in pairs
        ]
        similarities[start:end] = np.sqrt([score.relative for score in scores]).mean(axis=0)
    return similarities
