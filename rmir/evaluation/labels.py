"""Parsing of gold labels and of the result rows that are scored against them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rmir.errors import InputError, UsageError
from rmir.readers.conversion import LocatedStory
from rmir.readers.rows import BadRowError, LocatedRow, Row, create_row_error, pop_text
from rmir.storage.id_collisions import resolve_id_collisions
from rmir.storage.records import Level
from rmir.storage.upsert import attach_sort_times
from rmir.story import Story

DEFAULT_LABEL_FIELD = "label"
_TOPIC_LABEL_FIELD = "topic_label"  # read together with the default field
_DISTRACTOR_FIELD = "distractor"
_BOOLEAN_VALUES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class GoldLabels(NamedTuple):
    """The annotations of one dataset at one level."""

    labels: dict[str, str]  # by story id, in stream order; unlabeled stories are absent
    distractor_ids: set[str]  # stories that belong to none of the labels
    chinese_ids: set[str]  # annotated stories whose `lang` is Chinese


class _Annotation(NamedTuple):
    label: str
    topic_label: str = ""
    is_distractor: bool = False


@dataclass
class LabelCollector:
    """Records each story's annotations and removes them, so that detection cannot read them."""

    field_name: str
    judgments: Mapping[str, str] | None = None  # labels by story id; overrides `field_name`
    _annotations: dict[str, tuple[float, _Annotation]] = field(
        default_factory=dict
    )  # with sort time
    _chinese_ids: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.field_name in Story.__struct_fields__:
            raise UsageError(
                f"--label {self.field_name!r} is a story field, so it cannot be the label. "
                "Copy the values to a field with a different name."
            )

    def strip_labels(self, located_stories: Iterable[LocatedStory]) -> Iterator[Story]:
        """Yield `located_stories` without their extra fields, recording each label."""
        location, row_number = "", 0  # of the current story; no step reads ahead

        def iter_stories() -> Iterator[Story]:
            nonlocal location, row_number
            for located_story in located_stories:
                location, row_number, story = located_story
                yield story

        for sort_time, story in attach_sort_times(resolve_id_collisions(iter_stories())):
            try:
                annotation = self._read_annotation(story)
            except BadRowError as error:
                raise create_row_error(location, row_number, error) from None
            if any(annotation):
                if self._annotations.setdefault(story.id, (sort_time, annotation))[1] != annotation:
                    raise InputError(f"Story {story.id!r} has two labels. Remove one of them.")
                if story.lang.startswith("zh"):
                    self._chinese_ids.add(story.id)
            yield replace(story, extra="")
        has_labels = bool(self.get_gold_labels("topic").labels)
        if not has_labels and self.judgments is not None:
            raise InputError(
                "--judgments assigns no input story to exactly one topic. "
                "Check that its docno values match the story ids."
            )
        if not has_labels:
            raise InputError(
                f"No story has a {self.field_name!r} field. Set the label field with --label."
            )

    def _read_annotation(self, story: Story) -> _Annotation:
        if self.judgments is not None:
            return _Annotation(self.judgments.get(story.id, ""))
        fields = msgspec.json.decode(story.extra or "{}")
        is_default_field = self.field_name == DEFAULT_LABEL_FIELD
        return _Annotation(
            _parse_label(fields, self.field_name),
            _parse_label(fields, _TOPIC_LABEL_FIELD) if is_default_field else "",
            bool(parse_boolean_field(fields, _DISTRACTOR_FIELD)),
        )

    def get_gold_labels(self, level: Level = "event") -> GoldLabels:
        """Return the recorded annotations for `level`.

        The topic level takes `topic_label` if any story has one, and the label field otherwise.
        """
        ordered = sorted(self._annotations.items(), key=lambda item: item[1][0])
        annotations = {story_id: annotation for story_id, (_, annotation) in ordered}
        labels = {key: value.label for key, value in annotations.items() if value.label}
        topic_labels = {
            key: value.topic_label for key, value in annotations.items() if value.topic_label
        }
        return GoldLabels(
            topic_labels if level == "topic" and topic_labels else labels,
            {story_id for story_id, annotation in annotations.items() if annotation.is_distractor},
            self._chinese_ids,
        )


def _parse_label(row: Row, name: str) -> str:
    """Return the field `name` of `row` as text, or "" if it is null. The name's case is ignored."""
    matches = (value for key, value in row.items() if key.lower() == name.lower())
    value = row[name] if name in row else next(matches, None)
    if isinstance(value, list | dict):
        raise BadRowError(f"{name!r} has multiple values. Use a single label or null.")
    is_integral = isinstance(value, float) and value.is_integer()  # pandas casts nullable ints
    return "" if value is None else str(int(value) if is_integral else value).strip()


def read_assignments(results: Iterable[LocatedRow], levels: Sequence[Level]) -> dict[str, Row]:
    """Return, by story id, the novelty and the cluster ids at `levels` from `results`."""
    rows_by_id: dict[str, Row] = {}
    for location, row_number, row in results:
        try:
            cluster_ids: Row = {level: _parse_label(row, level) for level in levels if level in row}
            if not cluster_ids:
                raise BadRowError(
                    f"there is no {' or '.join(map(repr, levels))} field. "
                    "Pass the output of `detect` to --results."
                )
            novelty = None if row.get("novelty") is None else parse_number_field(row, "novelty")
            rows_by_id[pop_text(row, "id")] = cluster_ids | {"novelty": novelty}
        except BadRowError as error:
            raise create_row_error(location, row_number, error) from None
    return rows_by_id


def parse_number_field(row: Row, name: str) -> float:
    """Return the field `name` of `row` as a finite float, or raise `BadRowError`."""
    value = row.get(name)
    if isinstance(value, str):  # CSV cells are strings
        with suppress(ValueError):
            value = float(value)
    if not isinstance(value, int | float) or not abs(value) <= 1e300:
        raise BadRowError(f"{name!r} must be a finite number, got {value!r:.60}.")
    return float(value)


def parse_boolean_field(row: Row, name: str) -> bool | None:
    """Return the field `name` of `row` as a boolean, or None if it is null or absent."""
    text = _parse_label(row, name).lower()
    if text and text not in _BOOLEAN_VALUES:
        raise BadRowError(f"{name!r} must be true, false or null, got {text!r:.60}.")
    return _BOOLEAN_VALUES.get(text)
