"""An external search index as input: the document query and the field mapping."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import msgspec

from rmir.errors import InputError, UsageError
from rmir.readers.cells import get_nested_value, remove_nested_value
from rmir.readers.columns import map_columns
from rmir.readers.options import STORY_FIELDS, Reading, validate_field_names
from rmir.readers.rows import Row
from rmir.story import Story, to_base_story
lazy from rmir.readers.conversion import RowConverter

_MIN_PROSE_LENGTH = 200  # characters; a string this long is probably the story text

type Json = dict[str, Any]


@dataclass(frozen=True)
class SearchIndex:
    """Stories in an index, alias or pattern at `url`, "https://HOST:PORT/INDEX". Read-only.

    `query` is a Lucene query string, or query DSL as a dict or as JSON. `fields` maps a story field
    to its path, such as {"text": "article.body"}; "" means no path. `reread` also fetches stories
    that are already stored, which detects edits to the text alone.
    """

    url: str = field(repr=False)  # may contain a password
    _: KW_ONLY
    query: str | Mapping[str, Any] | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    reread: bool = False

    def __post_init__(self) -> None:
        validate_field_names(self.fields)

    def to_query_dsl(self) -> Json:
        """Return `query` as query DSL. Raises `UsageError` for invalid JSON."""
        query = self.query
        if not query:
            return {"match_all": {}}
        if isinstance(query, str):
            if not query.lstrip().startswith("{"):
                return {"query_string": {"query": query}}
            try:
                query = msgspec.json.decode(query, type=dict)
            except msgspec.DecodeError as error:
                raise UsageError(
                    f"query is not valid JSON ({error}). Correct its syntax."
                ) from None
        return dict(query.get("query", query))  # accepts a complete search request body


class FieldMap:
    """Maps the fields of an index to story fields, according to `options`.

    `field_types` gives the mapped types of each field path. `location` identifies the index in
    messages.
    """

    def __init__(self, options: Reading, field_types: Mapping[str, Json], location: str) -> None:
        requested_fields = self._requested_fields = options.fields
        self._location = location
        self.converter = RowConverter(
            replace(options, fields={name: name for name in STORY_FIELDS})
        )
        mapping = map_columns([path for path in field_types if "." not in path], requested_fields)
        detected_paths = {name: paths[0] for name, paths in mapping.items() if name != "id"}
        self.paths = {name: name for name in STORY_FIELDS} | detected_paths | dict(requested_fields)
        date_fields = sorted(
            path for path, types in field_types.items() if set(types) <= {"date", "date_nanos"}
        )
        if "time" not in requested_fields and "time" not in detected_paths and date_fields:
            if len(date_fields) > 1:
                raise InputError(
                    f"{location} has several date fields "
                    f"({', '.join(map(repr, date_fields[:10]))}). Specify the publication "
                    "time with --field time=FIELD."
                )
            self.paths["time"] = date_fields[0]
        # The server knows each field's date format, and can return ISO 8601.
        self.date_field = self.paths["time"] if self.paths["time"] in date_fields else None
        # An unmapped field can still occur in `_source`, so it is validated against documents.
        self._unmapped_paths = {
            path for path in requested_fields.values() if path and path not in field_types
        }
        self._has_text_field = "text" in requested_fields or "text" in detected_paths

    def convert_hit(self, hit: Json) -> Story:
        """Convert the search `hit`, in place, to a story. Unmapped fields become `extra`.

        Raises `BadRowError`.
        """
        document = hit.get("_source", {})
        row = {name: self._get_field_value(name, document) for name in STORY_FIELDS}
        for path in self.paths.values():
            remove_nested_value(document, path)
        if row["id"] in (None, ""):
            row["id"] = hit["_id"]
        if self.date_field and (times := hit.get("fields", {}).get(self.date_field)):
            row["time"] = times[0]
        # A document id is never a row number.
        return to_base_story(self.converter.convert_row(document | row))

    def validate_mapping(self, documents: list[Json]) -> None:
        """Raise `InputError` if the mapping misses a requested field or the text of `documents`."""
        seen_fields = ", ".join(
            map(repr, sorted({key for document in documents for key in document})[:20])
        )

        def has_path(path: str) -> bool:
            return any(get_nested_value(document, path) is not None for document in documents)

        if missing_paths := [
            path for path in sorted(self._unmapped_paths) if path != "_id" and not has_path(path)
        ]:
            raise InputError(
                f"{self._location} has no field {missing_paths[0]!r} (fields seen: "
                f"{seen_fields}). Check --field."
            )
        if self._has_text_field or has_path("text"):
            return
        title_path = self.paths["title"]
        other_values = [
            value for document in documents for key, value in document.items() if key != title_path
        ]
        has_body_field = any(map(has_path, ("body", "content")))
        if not has_path(title_path) or has_body_field or any(map(_contains_prose, other_values)):
            raise InputError(
                f"{self._location} has no field 'text' (fields seen: {seen_fields}). "
                "Specify the text field with --field text=FIELD, or use --field text= if "
                "there is none."
            )

    def _get_field_value(self, name: str, document: Row) -> Any:
        value = get_nested_value(document, self.paths[name])
        if isinstance(value, list):  # Any index field can be multivalued.
            if name == "text" and all(isinstance(item, str) for item in value):
                return "\n\n".join(value)
            value = value[0] if value else None
        if (
            isinstance(value, dict)
            and name not in self._requested_fields
            and name in ("source", "url")
        ):
            return None  # Elastic Common Schema defines objects with these names.
        return value


def _contains_prose(value: object) -> bool:
    """Return whether `value` contains, at any depth, a long string that is not a URL."""
    if isinstance(value, dict | list):
        return any(map(_contains_prose, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and len(value) >= _MIN_PROSE_LENGTH and "://" not in value[:10]
