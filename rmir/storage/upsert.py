"""The backend-independent rules of `Store.add_stories`: sort times and edits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from rmir.storage.id_collisions import IdResolver, StoryLookup
from rmir.storage.protocol import Store
from rmir.storage.records import PendingStory, StoreState, UpsertResult
from rmir.story import STORY_FIELDS, InputStory, Story

MIN_SORT_TIME = -1e18  # finite, because JSON has no infinity

_VECTORIZED_FIELDS = set(STORY_FIELDS) - {"extra"}


def attach_sort_times(
    stories: Iterable[Story], *, keep_input_order: bool = False
) -> Iterator[PendingStory]:
    """Pair each of `stories` with its time, or if undated with the preceding sort time.

    With `keep_input_order`, every sort time is MIN_SORT_TIME.
    """
    sort_time = MIN_SORT_TIME
    for story in stories:
        if story.time is not None and not keep_input_order:
            sort_time = story.time
        yield sort_time, story


@dataclass
class UpdatePlan:
    """The writes that apply the edited stories of one `add_stories` call."""

    state: StoreState
    in_place: list[Story] = field(default_factory=list)  # keep their sequence number and event
    requeued: list[PendingStory] = field(default_factory=list)  # had no event; pending again
    tombstoned: list[int] = field(default_factory=list)  # old sequence numbers of `requeued`


class UpsertPlanner:
    """Classifies the stories of one `add_stories` call as new, known or edited."""

    def __init__(self) -> None:
        self.new_count = self._seen_count = 0
        self._resolver = IdResolver()
        self._fallback_ids: dict[int, str] = {}
        self._previous_ids: dict[int, str] = {}
        # Only a story's last version counts, so adding a file with several is idempotent.
        self._edited: dict[str, tuple[PendingStory, set[str]]] = {}

    def select_new_stories(
        self, batch: Sequence[PendingStory], find_stored: StoryLookup
    ) -> list[PendingStory]:
        """Return the new stories of `batch`, and record the edited ones for `plan_updates`.

        `find_stored` must find the stored stories, including the new ones of earlier batches.
        """
        new_stories = []
        resolved = self._resolver.resolve_batch([story for _, story in batch], find_stored)
        for (sort_time, input_story), (story, stored) in zip(batch, resolved, strict=True):
            if isinstance(input_story, InputStory) and story.id in input_story.previous_ids:
                self._previous_ids[self._seen_count] = story.id
            elif story.id != input_story.id:
                self._fallback_ids[self._seen_count] = story.id
            self._seen_count += 1
            if stored is None:
                new_stories.append((sort_time, story))
            elif changed_fields := _find_changed_fields(stored, story):
                self._edited[story.id] = (sort_time, story), changed_fields
            else:
                self._edited.pop(story.id, None)
        self.new_count += len(new_stories)
        return new_stories

    def plan_updates(self, store: Store) -> UpdatePlan | None:
        """Plan the recorded edits against the assignments in `store`; None if there are none."""
        if not self._edited:
            return None
        sequence_numbers = sorted(
            number
            for number in store.get_sequence_numbers(list(self._edited))
            if number is not None
        )
        assignments = {
            story.id: assignment
            for story, assignment in store.iter_assigned_stories(sequence_numbers, text=False)
        }
        plan = UpdatePlan(store.get_state())
        stale_vectors = set(plan.state.edited)
        for (sort_time, story), changed_fields in self._edited.values():
            assignment = assignments.get(story.id)
            if assignment and assignment.event:
                plan.in_place.append(story)
                if changed_fields & _VECTORIZED_FIELDS:
                    stale_vectors.add(assignment.sequence_number)
            else:
                plan.requeued.append((sort_time, story))
                if assignment:
                    plan.tombstoned.append(assignment.sequence_number)
        plan.state = replace(plan.state, edited=tuple(sorted(stale_vectors)))
        return plan

    def get_result(self) -> UpsertResult:
        updated_count = len(self._edited)
        known_count = self._seen_count - self.new_count - updated_count
        return UpsertResult(
            self.new_count, known_count, updated_count, self._fallback_ids, self._previous_ids
        )


def _find_changed_fields(stored: Story, story: Story) -> set[str]:
    if stored == story:
        return set()
    old_fields, new_fields = _to_field_dict(stored), _to_field_dict(story)
    return {name for name in old_fields if old_fields[name] != new_fields[name]}


def _to_field_dict(story: Story) -> dict[str, object]:
    # `extra` is decoded so that its key order does not count as a change.
    return msgspec.structs.asdict(story) | {"extra": msgspec.json.decode(story.extra or "{}")}
