"""`explain`: decodes the decision trace that the online pass stored in a story's vector."""

from collections.abc import Iterator

import numpy as np

from rmir.corrections.results import (
    Candidate,
    Change,
    Decision,
    Explanation,
    Neighbor,
    TranslatedTerm,
    Word,
)
from rmir.errors import UnknownIdError
from rmir.ids import format_public_id
from rmir.index.records import CANDIDATE_SLOTS, COSINE_STEP, DECISION, Vector, decode_surface_forms
from rmir.pipeline.correction_log import HistoryStep, read_history
from rmir.storage.id_resolution import parse_issued_id
from rmir.storage.protocol import Store
from rmir.storage.records import TOMBSTONE_ID, Assignment, Level
from rmir.story import get_headline
from rmir.translation.glossary import load_glossary
from rmir.translation.languages import find_chinese_stories, has_both_languages
from rmir.utils.numeric import Record, compute_sigmoid
from rmir.utils.timestamps import to_datetime
lazy from rmir.translation.evidence import list_term_pairs
lazy from rmir.translation.translator import get_translator

_MAX_ALIGNED_STORIES, _MAX_TRANSLATED_TERMS = 1000, 10


def get_story_sequence_number(store: Store, story_id: str) -> int:
    """Return the sequence number of `story_id`; raise `UnknownIdError` if unknown or pending."""
    # A stored id never contains an unpaired surrogate.
    if story_id.encode(errors="replace").decode() == story_id:
        [sequence_number] = store.get_sequence_numbers([story_id])
        if sequence_number is not None:
            return sequence_number
        if store.get_story(story_id):
            raise UnknownIdError(
                f"The story {story_id!r:.200} has no event yet. Run `rmir detect` first."
            )
    hint = (
        f"That is an event or topic id: `rmir show {story_id}` lists its members."
        if parse_issued_id(store, story_id)
        else "`rmir show` lists the stories of an event, and `rmir export` lists all stories."
    )
    raise UnknownIdError(f"No story has the id {story_id!r:.200}. {hint}")


def explain_story(store: Store, story_id: str) -> Explanation:
    """Return the online decisions for `story_id`, their evidence and later reassignments."""
    sequence_number = get_story_sequence_number(store, story_id)
    settings = store.get_state().settings
    [(story, assignment)] = store.iter_assigned_stories([sequence_number])
    required_fields = story.id, get_headline(story), to_datetime(story.time), settings["method"]
    if assignment.event is None or assignment.topic is None:
        return Explanation(*required_fields)
    [vector] = store.get_vectors(np.array([sequence_number]))
    trace = vector["decision"].view(DECISION)[0]
    has_neighbor = vector["neighbor_offsets"] > 0
    neighbor_numbers = sequence_number - vector["neighbor_offsets"][has_neighbor].astype(np.int64)
    quantized_cosines = vector["cosines"][has_neighbor].tolist()
    history = read_history(store, sequence_number)
    decoder = _TraceDecoder(store, trace, assignment, settings["method"], settings["threshold"])
    return Explanation(
        *required_fields,
        event=format_public_id("event", assignment.event),
        event_name=_get_cluster_name(store, "event", assignment.event),
        topic=format_public_id("topic", assignment.topic),
        topic_name=_get_cluster_name(store, "topic", assignment.topic),
        novelty=assignment.novelty,
        clarity=_round_score(trace["clarity"]),
        words=_decode_top_terms(trace, [vector, *store.get_vectors(np.sort(neighbor_numbers))]),
        neighbours=_load_neighbors(store, neighbor_numbers.tolist(), quantized_cosines),
        event_decision=decoder.decode_event_decision(),
        topic_decision=decoder.decode_topic_decision(),
        later=[
            *_iter_changes(store, "event", history, int(trace["event"]), assignment.event),
            *_iter_changes(store, "topic", history, int(trace["topic"]), assignment.topic),
        ],
        translations=_list_translated_terms(store, assignment.event, sequence_number),
    )


def _list_translated_terms(store: Store, event: int, sequence_number: int) -> list[TranslatedTerm]:
    """Return the heaviest aligned words of `event`, which has the story `sequence_number`."""
    members = {sequence_number, *store.get_first_members("event", event, _MAX_ALIGNED_STORIES)}
    vectors = store.get_vectors(np.array(sorted(members)))
    vectors = vectors[vectors["size"] > 0]
    is_chinese = find_chinese_stories(vectors)
    if not has_both_languages(vectors, is_chinese):
        return []
    translator = get_translator(load_glossary(store))
    pairs = list_term_pairs(translator, vectors[is_chinese], vectors[~is_chinese])
    return [
        TranslatedTerm(chinese, english, _round_score(weight))
        for chinese, english, weight in pairs[:_MAX_TRANSLATED_TERMS]
    ]


class _TraceDecoder:
    """Converts `trace`, a `DECISION` record, to `Decision` objects.

    The "fitted" `method` stores log odds, which are converted to probabilities, and divides the
    candidate slots between events and topics. The paper's method uses all slots for events.
    """

    def __init__(
        self, store: Store, trace: Record, assignment: Assignment, method: str, threshold: float
    ) -> None:
        self._store, self._trace, self._assignment = store, trace, assignment
        self._is_fitted, self._threshold = method == "fitted", threshold
        self._event_slot_count = CANDIDATE_SLOTS // 2 if self._is_fitted else CANDIDATE_SLOTS

    def decode_event_decision(self) -> Decision:
        return self._decode_decision("event", range(self._event_slot_count), self._assignment.score)

    def decode_topic_decision(self) -> Decision:
        if self._assignment.first:
            topic_slots = range(self._event_slot_count, CANDIDATE_SLOTS)
            return self._decode_decision("topic", topic_slots, None)
        topic = format_public_id("topic", int(self._trace["topic"]))
        return Decision("followed", topic, None, self._threshold, None, None, [])

    def _decode_decision(self, level: Level, slots: range, top_score: float | None) -> Decision:
        """Decode the candidates in `slots`. `top_score` replaces the first's quantized score."""
        candidate_ids, assigned_id = self._trace["candidates"], int(self._trace[level])
        ranked_slots = sorted(
            (slot for slot in slots if candidate_ids[slot]),
            key=lambda slot: (candidate_ids[slot] != assigned_id, -self._trace["score"][slot]),
        )
        scores = [self._decode_score(slot) for slot in ranked_slots]
        if scores and top_score is not None:
            scores[0] = top_score
        candidates = [
            self._decode_candidate(level, slot, score)
            for slot, score in zip(ranked_slots, scores, strict=True)
        ]
        return Decision(
            outcome="joined" if candidates and candidates[0].chosen else "started",
            id=format_public_id(level, assigned_id),
            score=scores[0] if scores else None,
            threshold=self._threshold,
            margin=round(scores[0] - self._threshold, 6) if scores else None,
            lead=_round_score(max(scores[0] - scores[1], 0)) if scores[1:] else None,
            candidates=candidates,
        )

    def _decode_score(self, slot: int) -> float:
        scores = self._trace["score"].astype(float)
        return _round_score((compute_sigmoid(scores) if self._is_fitted else scores)[slot])

    def _decode_candidate(self, level: Level, slot: int, score: float) -> Candidate:
        trace, recorded_id = self._trace, int(self._trace["candidates"][slot])
        canonical_id = self._store.resolve_cluster_id(level, recorded_id)
        return Candidate(
            id=format_public_id(level, recorded_id),
            now=None if canonical_id == TOMBSTONE_ID else format_public_id(level, canonical_id),
            name=_get_cluster_name(self._store, level, canonical_id),
            chosen=recorded_id == int(trace[level]),
            score=score,
            clarity_score=_round_score(trace["clarity_score"][slot]),
            likelihood=_round_score(trace["likelihood"][slot]),
            # The classifier's feature is the square root of the cosine.
            cosine=_round_score(float(trace["cosine"][slot]) ** 2) if self._is_fitted else None,
        )


def _decode_top_terms(trace: Record, vectors: list[Vector]) -> list[Word]:
    """Map the term hashes of `trace` to surface forms, from the first of `vectors` with each."""
    surface_forms: dict[int, str] = {}
    for vector, words in zip(
        reversed(vectors), decode_surface_forms(reversed(vectors)), strict=True
    ):
        surface_forms |= zip(vector["terms"].tolist(), words, strict=False)
    return [
        Word(surface_forms[term], _round_score(probability))
        for term, probability in zip(
            trace["terms"].tolist(), trace["relevance"].tolist(), strict=True
        )
        if term in surface_forms
    ]


def _load_neighbors(
    store: Store, sequence_numbers: list[int], quantized_cosines: list[int]
) -> list[Neighbor]:
    """Return the stories at `sequence_numbers` by descending cosine.

    `quantized_cosines` has one value per story, in units of `COSINE_STEP`.
    """
    stories = {
        assignment.sequence_number: (story, assignment)
        for story, assignment in store.iter_assigned_stories(sorted(sequence_numbers))
    }
    neighbors = []
    for sequence_number, quantized_cosine in zip(sequence_numbers, quantized_cosines, strict=True):
        cosine = _round_score(min(quantized_cosine * COSINE_STEP, 1))
        if sequence_number not in stories:
            neighbors.append(Neighbor(cosine))
            continue
        story, assignment = stories[sequence_number]
        event = format_public_id("event", assignment.event) if assignment.event else None
        neighbors.append(
            Neighbor(cosine, story.id, get_headline(story), to_datetime(story.time), event)
        )
    return sorted(neighbors, key=lambda neighbor: -neighbor.cosine)


def _iter_changes(
    store: Store, level: Level, history: list[HistoryStep], initial_id: int, current_id: int
) -> Iterator[Change]:
    """Yield the reassignments at `level` that lead from `initial_id` to `current_id`.

    `history` records only user corrections, so any gap is attributed to the retrospective pass.
    """
    previous_id = initial_id
    for operation, ids_by_level in history:
        old_id, new_id = ids_by_level[level]
        if old_id != new_id:
            yield from _infer_retrospective_change(store, level, previous_id, old_id)
            # Merging an event can move it out of a topic that still exists.
            kind = operation if _is_same_cluster(store, level, old_id, new_id) else "moved"
            public_ids = format_public_id(level, old_id), format_public_id(level, new_id)
            yield Change(level, kind, "user", *public_ids)
            previous_id = new_id
    yield from _infer_retrospective_change(store, level, previous_id, current_id)


def _infer_retrospective_change(
    store: Store, level: Level, old_id: int, new_id: int
) -> Iterator[Change]:
    if old_id != new_id:
        public_ids = format_public_id(level, old_id), format_public_id(level, new_id)
        is_merge = _is_same_cluster(store, level, old_id, new_id)
        yield Change(level, "merged" if is_merge else "moved", "retrospective pass", *public_ids)


def _is_same_cluster(store: Store, level: Level, first_id: int, second_id: int) -> bool:
    return store.resolve_cluster_id(level, first_id) == store.resolve_cluster_id(level, second_id)


def _get_cluster_name(store: Store, level: Level, cluster_id: int) -> str | None:
    summary = store.get_summary(level, cluster_id)
    return summary.name if summary else None


def _round_score(value: float) -> float:
    return round(float(value), 4)
