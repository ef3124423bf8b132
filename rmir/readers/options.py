"""User options for parsing input."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from rmir.errors import UsageError

STORY_FIELDS = ("id", "time", "title", "text", "source", "url", "lang")

Format = Literal[
    "jsonl", "json", "csv", "excel", "parquet", "feed", "sgml", "nexis", "text", "lines"
]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Options for parsing stories. By default, everything is detected from the input.

    `fields` maps a story field to its column, such as {"text": "article.body"}; "" means no column.
    `format` and `encoding` override detection. `sheet` selects one sheet of a workbook. `timezone`
    applies to times without a zone, and `day_order` to dates such as 03/04/2024. `skip_bad` skips
    invalid rows and writes them to `rejects`, which is never overwritten.
    """

    fields: Mapping[str, str] = field(default_factory=dict)
    format: Format | None = None
    encoding: str | None = None
    sheet: str | None = None
    timezone: str | None = None
    day_order: DateOrder | None = None
    skip_bad: bool = False
    rejects: str | os.PathLike[str] = "rmir-rejected.jsonl"

    def __post_init__(self) -> None:
        validate_field_names(self.fields)
        if self.format not in (None, *get_args(Format)):
            supported_formats = ", ".join(get_args(Format))
            raise UsageError(f"format must be one of {supported_formats}, got {self.format!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise UsageError(
                f"Unknown encoding {self.encoding!r}. Specify a codec name such as utf-8, "
                "gb18030 or big5."
            ) from None


def validate_field_names(fields: Mapping[str, str]) -> None:
    """Raise `UsageError` if a key of `fields` is not a story field."""
    if unknown_fields := fields.keys() - STORY_FIELDS:
        raise UsageError(
            f"A story has no field {min(unknown_fields)!r}. In --field NAME=COLUMN, such as "
            f"--field text=body, NAME must be one of {', '.join(STORY_FIELDS)}."
        )
