"""A complete detection run: assign the pending stories, refine, and update the summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from rmir.analysis.fingerprint import get_analyzer_fingerprint
from rmir.detection.detector import Detector
from rmir.errors import StoreError
from rmir.index.records import (
    MAX_QUERY_TERMS,
    MAX_TERMS,
    MAX_WINDOW_SIZE,
    NEIGHBOR_COUNT,
    WINDOW_SECONDS,
    WINDOW_SIZE,
)
from rmir.pipeline.detector_factory import (
    AnyDetector,
    create_detector,
    find_obsolete_weights,
    resolve_background,
)
from rmir.pipeline.online import SinglePass
from rmir.pipeline.precompile import start_precompilation
from rmir.pipeline.refine import RefinementCounts, refine_clusters
from rmir.pipeline.summarize import update_summaries
from rmir.pipeline.updates import revectorize_edited_stories
from rmir.progress import Progress
from rmir.settings import Settings, resolve_settings
from rmir.storage.protocol import Store
from rmir.storage.records import RunStart, StoreState
from rmir.utils.jit import report_compilation

# Constants that affect results, and so are recorded in the store with the user's settings.
_FIXED_SETTINGS: dict[str, Any] = {
    "terms": MAX_TERMS,
    "query_terms": MAX_QUERY_TERMS,
    "neighbours": NEIGHBOR_COUNT,
    "window": WINDOW_SIZE,
    "max_window": MAX_WINDOW_SIZE,
    "window_hours": WINDOW_SECONDS // 3600,
}


@dataclass(frozen=True)
class RunPlan:
    detector: AnyDetector
    settings: dict[str, Any]  # in the form that the store records
    term_counts: bytes = b""  # the initial term counts of a new store


@dataclass(frozen=True)
class RunResult:
    sequence_numbers: range  # of the stories that the single pass processed
    empty_story_count: int  # processed stories with no terms
    refined: bool  # whether the retrospective pass ran
    merged_events: int
    merged_topics: int
    moved_stories: int
    threshold: float  # the score above which a story joins an event


def plan_run(requested: Settings, recorded: Mapping[str, Any]) -> RunPlan:
    """Resolve the `requested` settings against those `recorded` in the store.

    Raises UsageError if a setting is invalid or conflicts with the recorded value, and StoreError
    if the store recorded other index constants.
    """
    if conflicts := [
        f"{name} {recorded[name]}, not {value}"
        for name, value in _FIXED_SETTINGS.items()
        if recorded.get(name, value) != value
    ]:
        raise StoreError(
            f"The store was built with {'; '.join(conflicts)}, which this rmir cannot extend. "
            "Use the rmir that built it, or `rmir export --text` it and detect into a new store."
        )
    if requested.weights is not None and find_obsolete_weights(recorded):
        recorded = {name: value for name, value in recorded.items() if name != "weights"}
    resolved = resolve_settings(requested, recorded)
    detector = create_detector(resolved)
    background, term_counts = resolve_background(requested, recorded)
    settings = _FIXED_SETTINGS | resolved | background | {"threshold": detector.threshold}
    return RunPlan(detector, settings, term_counts)


def stamp_state(state: StoreState, plan: RunPlan, progress: Progress) -> StoreState:
    """Return `state` with the settings of `plan` and the analyzer's fingerprint.

    A changed analyzer is reported to `progress`. It is not an error, since a library upgrade
    changes few terms, and only matches with the stories in the window can be affected. Weights that
    no longer apply are reported too.
    """
    if names := find_obsolete_weights(plan.settings):
        progress.note(
            f"The weights {' and '.join(map(repr, names))} were tuned for rmir 0.1.0 and no longer "
            "apply, so the defaults are used. Run `rmir tune --level topic` again, and pass its "
            "file to --settings."
        )
    analyzer = get_analyzer_fingerprint()
    if changes := [
        f"{name} {state.analyzer[name]} is now {version}"
        for name, version in analyzer.items()
        if state.analyzer.get(name, version) != version
    ]:
        progress.note(
            f"The text analyzer has changed since the last run: {'; '.join(changes)}. "
            "Some words of new stories may not match the same words in stored stories."
        )
    return replace(state, settings=plan.settings, analyzer=analyzer)


def run_pipeline(store: Store, plan: RunPlan, *, online: bool, progress: Progress) -> RunResult:
    """Execute `plan` on `store`, whose write lock the caller holds.

    Refinement is skipped if `online` is set, and with the paper's method, which has none.
    """
    pending_count = store.get_totals().waiting
    with report_compilation(progress, is_compiling=pending_count > 0 and start_precompilation()):
        revectorize_edited_stories(store)
        state, detector = stamp_state(store.get_state(), plan, progress), plan.detector
        if state.described == state.arrivals:  # Otherwise this run resumes an interrupted run.
            run_start = RunStart(state.arrivals, state.next_event, state.next_topic)
            state = replace(state, last_run=run_start)  # committed with the first batch, if any
        empty_story_count, get_vectors, refinement = 0, store.get_vectors, None
        if pending_count:
            progress.stage("Assigning", pending_count)
            single_pass = SinglePass(store, state, detector, plan.term_counts)
            empty_story_count = single_pass.assign_stories(state, progress)
            get_vectors = single_pass.get_vectors
        if not online and isinstance(detector, Detector):
            refinement = refine_clusters(store, detector, progress, get_vectors)
        update_summaries(store, progress, get_vectors)
    return RunResult(
        sequence_numbers=range(state.arrivals, store.get_state().arrivals),
        empty_story_count=empty_story_count,
        refined=refinement is not None,
        **vars(refinement or RefinementCounts()),
        threshold=detector.threshold,
    )
