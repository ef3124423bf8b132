"""Scores new stories against tracks and reads the matches."""

from collections.abc import Sequence, Set
from itertools import batched

import numpy as np
from msgspec.structs import replace

from rmir.analysis.language import detect_language
from rmir.facets import encode_language_facet
from rmir.ids import format_public_id
from rmir.storage.protocol import Store
from rmir.story import get_headline
from rmir.tracking.batches import read_scoring_batch
from rmir.tracking.cross_language import TranslatedTrack
from rmir.tracking.definition import (
    MODEL_VERSION,
    Scan,
    TrackDefinition,
    create_scan,
    load_definitions,
    load_scan,
    try_save_scan,
)
from rmir.tracking.model import build_track_model
from rmir.tracking.results import THRESHOLD, Match
from rmir.tracking.scoring import score_batch, select_feedback_stories
from rmir.translation.languages import find_chinese_stories
from rmir.utils.timestamps import to_datetime

_SCORING_BATCH_SIZE, _MATCH_BATCH_SIZE = 20_000, 1000


class TrackMatcher:
    """Matches consecutive ranges of stories against all saved tracks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scans: dict[TrackDefinition, Scan] = {}

    def find_matches(self, sequence_numbers: range) -> list[Match]:
        """Return the matches in `sequence_numbers`, which follow those of the previous call."""
        store, start, end = self._store, sequence_numbers.start, sequence_numbers.stop
        self._scans = {
            track: self._scans.get(track) or resume_scan(store, load_scan(store, track), start)
            for track in load_definitions(store)
        }
        scans = list(self._scans.values())
        for scan_end in {scan.end for scan in scans}:
            extend_scans(store, [scan for scan in scans if scan.end == scan_end < end], end)
        matches = [pair for scan in scans for pair in read_matches(store, scan, start, end)]
        return [match for _, match in sorted(matches, key=lambda pair: pair[0])]

    def save_scans(self) -> None:
        """Save the scans, so that the next run scores only later stories."""
        for scan in self._scans.values():
            try_save_scan(self._store, scan)


def resume_scan(store: Store, saved_scan: Scan, start: int) -> Scan:
    """Return `saved_scan`, or a new scan if it is outdated or may lack matches from `start` on."""
    track = saved_scan.definition
    # A saved scan has no scores below THRESHOLD.
    is_complete = track.threshold >= THRESHOLD or saved_scan.end <= start
    if is_complete and saved_scan.model_version == MODEL_VERSION:
        return saved_scan
    positives = build_track_model(store, saved_scan).positive_examples.tolist()
    if not {*positives} <= {*track.examples, *track.yes}:  # They are fallback examples.
        track = replace(track, yes=tuple(positives))
    return create_scan(track)


def extend_scans(store: Store, scans: Sequence[Scan], end: int) -> None:
    """Advance `scans` in place to sequence number `end`.

    All `scans` must be at the same position, so that they can share batches.
    """
    if not scans or scans[0].end >= end:
        return
    models = [build_track_model(store, scan) for scan in scans]
    translated_tracks = [
        TranslatedTrack(store, model, scan.definition.about)
        for scan, model in zip(scans, models, strict=True)
    ]
    for start in range(scans[0].end, end, _SCORING_BATCH_SIZE):
        stop = min(start + _SCORING_BATCH_SIZE, end)
        feedback = [number for scan in scans for number in select_feedback_stories(scan)]
        vectors = store.get_vectors(np.arange(start, stop))
        batch = read_scoring_batch(store, start, stop, np.array(feedback, np.int64), vectors)
        is_chinese = find_chinese_stories(vectors)
        for scan, model, translated in zip(scans, models, translated_tracks, strict=True):
            scores, _, _, scan.squared_cosine_sum = score_batch(model, batch, scan)
            translated_scores = translated.score_stories(batch, vectors, is_chinese)
            for recorded, values in (
                (scan.scores, scores),
                (scan.translated_scores, translated_scores),
            ):
                rows = np.flatnonzero(values >= min(scan.definition.threshold, THRESHOLD))
                recorded.update(zip((start + rows).tolist(), values[rows].tolist(), strict=True))
            scan.end = stop


def read_matches(
    store: Store, scan: Scan, start: int, end: int, languages: Set[int] = frozenset()
) -> list[tuple[int, Match]]:
    """Return (sequence number, match) for the scores of `scan` that reach its track's threshold.

    Covers the sequence numbers in [`start`, `end`), except the track's examples, its negative
    feedback and removed stories. `languages`, unless empty, has the accepted language facet ids.
    """
    track = scan.definition
    excluded = {*track.examples, *track.no}
    scores = scan.scores | {
        number: max(score, scan.scores.get(number, 0))
        for number, score in scan.translated_scores.items()
    }
    sequence_numbers = [
        number
        for number, score in sorted(scores.items())
        if start <= number < end and score >= track.threshold and number not in excluded
    ]
    matches = []
    for page in batched(sequence_numbers, _MATCH_BATCH_SIZE, strict=False):
        for story, assignment in store.iter_assigned_stories(page):
            if languages and encode_language_facet(detect_language(story) or "") not in languages:
                continue
            match = Match(
                track=track.name,
                id=story.id,
                score=scores[assignment.sequence_number],
                title=get_headline(story),
                time=to_datetime(story.time),
                source=story.source,
                url=story.url,
                event=format_public_id("event", assignment.event) if assignment.event else None,
                topic=format_public_id("topic", assignment.topic) if assignment.topic else None,
            )
            matches.append((assignment.sequence_number, match))
    return matches
