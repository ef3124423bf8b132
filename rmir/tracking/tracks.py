"""The operations on tracks: create, add feedback, find matches, list and drop."""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from rmir.errors import StoreError, UnknownIdError, UsageError
from rmir.index.vectorizer import MAX_FIELD_CHARACTERS
from rmir.progress import Progress
from rmir.storage.protocol import Store
from rmir.tracking.definition import (
    TrackDefinition,
    delete_track,
    load_definition,
    load_definitions,
    load_scan,
    save_definition,
    try_save_scan,
)
from rmir.tracking.description import vectorize_description
from rmir.tracking.matching import extend_scans, read_matches, resume_scan
from rmir.tracking.model import MAX_EXAMPLES, build_track_model
from rmir.tracking.results import Match, Track
from rmir.utils.jit import report_compilation

_MAX_NAME_LENGTH = 200


def create_track(store: Store, name: str, stories: Sequence[str], about: str | None) -> None:
    """Save the track `name`, defined by the story ids `stories` and the description `about`.

    Idempotent. Raises UsageError if the track exists with a different definition.
    """
    if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.isprintable():
        raise UsageError(
            f"The track name must be 1 to {_MAX_NAME_LENGTH} printable characters, "
            f"got {name!r:.200} (length {len(name):,})."
        )
    if len(stories) > MAX_EXAMPLES:
        raise UsageError(
            f"--story accepts at most {MAX_EXAMPLES} examples, got {len(stories):,}. "
            "Pass the rest with --yes."
        )
    if about is not None and (len(about) > MAX_FIELD_CHARACTERS or not about.isprintable()):
        raise UsageError(
            f"--about must be at most {MAX_FIELD_CHARACTERS:,} printable characters, "
            f"got {about!r:.200} (length {len(about):,})."
        )
    if stories:
        _require_store(store)  # Acquiring the write lock would create it.
    with store.lock_for_writing():
        examples = _resolve_story_ids(store, stories)
        terms, names = ((), ()) if about is None else vectorize_description(store, about)
        if about is not None and not terms:
            raise UsageError(
                f"--about {about!r:.200} has no usable words. Describe the topic with keywords."
            )
        start = examples[0] + 1 if examples else 0
        track = TrackDefinition(name, start, about or "", terms, examples, names=names)
        if (existing := load_definition(store, name)) is None:
            save_definition(store, track)
        elif (existing.about, existing.examples) != (track.about, track.examples):
            raise UsageError(
                f"The track {name!r} already exists with a different definition. "
                "Add stories with --yes, or delete it with --drop."
            )


def add_feedback(store: Store, name: str, yes: Sequence[str], no: Sequence[str]) -> None:
    """Mark the story ids in `yes` as relevant to the track `name`, and those in `no` as not.

    A story's latest judgment replaces any earlier judgment.
    """
    if conflicting_ids := set(yes) & set(no):
        raise UsageError(
            f"The story {min(conflicting_ids)!r:.200} is in both --yes and --no. "
            "Pass it to only one of them."
        )
    _require_track(store, name)
    with store.lock_for_writing():
        track = _require_track(store, name)
        positives = set(_resolve_story_ids(store, yes))
        negatives = set(_resolve_story_ids(store, no))
        # This persists any fallback examples, since the change invalidates the scan they came from.
        model = build_track_model(store, load_scan(store, track))
        positives |= set(model.positive_examples.tolist()) - negatives
        track = replace(
            track,
            examples=tuple(sorted({*track.examples} - negatives)),
            yes=tuple(sorted(positives - {*track.examples})),
            no=tuple(sorted({*track.no, *negatives} - positives)),
        )
        if not positives and not track.terms:
            raise UsageError(
                f"--no would leave the track {name!r} with no examples. Add an example with --yes."
            )
        save_definition(store, track)


def set_threshold(store: Store, name: str, threshold: float) -> None:
    """Save `threshold` as the minimum score of the matches of the track `name`."""
    if _require_track(store, name).threshold != threshold:
        with store.lock_for_writing():
            save_definition(store, replace(_require_track(store, name), threshold=threshold))


def find_matches(
    store: Store, name: str, progress: Progress, languages: Set[int] = frozenset()
) -> list[Match]:
    """Return the stories that reach the threshold of the track `name`, in stream order.

    `languages`, unless empty, has the accepted language facet ids.
    """
    track, end = _require_track(store, name), store.get_state().arrivals
    with report_compilation(progress):
        saved_scan = load_scan(store, track)
        if not len(build_track_model(store, saved_scan).positive_examples) and not track.terms:
            progress.note(f"All examples of {name!r} were removed. Add an example with --yes.")
        scan = resume_scan(store, saved_scan, 0)
        if scan.end < end:
            extend_scans(store, [scan], end)
            try_save_scan(store, scan)
    if pending_count := store.get_totals().waiting:
        progress.note(f"Pending stories not scored: {pending_count:,}. Run `rmir detect` first.")
    return [match for _, match in read_matches(store, scan, 0, end, languages)]


def list_tracks(store: Store) -> list[Track]:
    def read_ids(sequence_numbers: Sequence[int]) -> list[str]:
        if not sequence_numbers:
            return []
        return [story.id for story, _ in store.iter_assigned_stories(sequence_numbers, text=False)]

    _require_store(store)
    return [
        Track(
            track.name,
            track.about,
            read_ids(track.examples),
            read_ids(track.yes),
            read_ids(track.no),
            track.threshold,
        )
        for track in load_definitions(store)
    ]


def drop_track(store: Store, name: str) -> None:
    _require_track(store, name)
    with store.lock_for_writing():
        delete_track(store, name)


def _require_store(store: Store) -> None:
    """Raise MissingStoreError if `store` does not exist."""
    store.get_totals()


def _require_track(store: Store, name: str) -> TrackDefinition:
    _require_store(store)
    if not name.isprintable() or (track := load_definition(store, name)) is None:
        raise UnknownIdError(
            f"No track is named {name!r:.200}. Create it with --story or --about, "
            "or list the tracks with `rmir track`."
        )
    return track


def _resolve_story_ids(store: Store, ids: Sequence[str]) -> tuple[int, ...]:
    """Return the sorted sequence numbers of `ids`. The stories must be assigned and have terms."""
    sequence_numbers = []
    for story_id, number in zip(ids, store.get_sequence_numbers(ids), strict=True):
        if number is not None:
            sequence_numbers.append(number)
        elif store.get_story(story_id):
            raise StoreError(f"The story {story_id!r:.200} is pending. Run `rmir detect` first.")
        else:
            raise UnknownIdError(
                f"No story has the id {story_id!r:.200}. Find ids with `rmir search`."
            )
    if not sequence_numbers:
        return ()
    sequence_numbers.sort()
    for story, assignment in store.iter_assigned_stories(sequence_numbers, text=False):
        if assignment.event is None:
            raise UsageError(
                f"The story {story.id!r:.200} has no usable words. Choose a different story."
            )
    return tuple(sequence_numbers)
