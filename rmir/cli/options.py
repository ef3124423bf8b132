"""Options shared by several commands. Each is an annotation for a command's parameter.

A command with a group among them needs `@expand_option_groups`.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from rmir.cli.option_groups import OptionGroup
from rmir.errors import UsageError
from rmir.readers.options import DateOrder, Format, Reading
from rmir.settings import Settings, merge_settings
from rmir.utils.parameters import Option

DEFAULT_ROW_LIMIT = 20

Json = Annotated[bool, typer.Option("--json", description="Print JSON Lines.")]
Limit = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        description="List at most N; 0 lists all.",
        show_default=f"{DEFAULT_ROW_LIMIT}, or all with --json",
    ),
]
OUTPUT_FORMATS_HELP = "a .jsonl, .csv or .xlsx file, or - for JSON Lines on standard output"
Out = Annotated[str, typer.Option(metavar="FILE", description=f"Write to {OUTPUT_FORMATS_HELP}.")]
Online = Annotated[
    bool, typer.Option("--online", description="Skip the retrospective pass: no story moves.")
]


def resolve_row_limit(limit: int | None, *, as_json: bool) -> int | None:
    """Convert the --limit value `limit` to a row count, or None for all rows.

    By default a table is limited, but `as_json` output is complete: a script would not notice.
    """
    if limit is None:
        return None if as_json else DEFAULT_ROW_LIMIT
    return limit or None


def format_examples(*commands: str) -> str:
    """Format `commands` as a help epilog. The backspace marker disables line rewrapping."""
    return "\n".join(["\b", "Examples:", *commands])


def create_option(metavar: str, description: str, default: str | bool = False) -> Any:
    """Create a typer option. Help shows the text `default`, or if it is True the actual default."""
    return typer.Option(metavar=metavar, description=description, show_default=default)


@dataclass(frozen=True, repr=False)  # a repr would contain the password
class StoreOptions:
    """The arguments of `open_archive` that locate a store and connect to its server."""

    store: Annotated[
        str | None,
        Option(
            "An SQLite file, or a search server's http(s):// URL.",
            "FILE|URL",
            default_text="$RMIR_STORE, or rmir.db",
        ),
    ] = None
    prefix: Annotated[
        str | None,
        Option("The index name prefix on a server.", "NAME", default_text="$RMIR_PREFIX, or rmir"),
    ] = None
    api_key: Annotated[
        str | None, Option("A server's API key.", "KEY", default_text="$RMIR_API_KEY")
    ] = None
    user: Annotated[
        str | None, Option("A server's user.", "NAME", default_text="$RMIR_USER, or elastic")
    ] = None
    password: Annotated[
        str | None, Option("That user's password.", "TEXT", default_text="$RMIR_PASSWORD")
    ] = None
    ca_file: Annotated[
        str | None,
        Option("A certificate authority to trust.", "FILE", default_text="$RMIR_CA_FILE"),
    ] = None
    timeout: Annotated[
        float | None,
        Option("The timeout of one request.", "SECONDS", default_text="$RMIR_TIMEOUT, or 120"),
    ] = None
    retry_for: Annotated[
        float | None,
        Option(
            "How long to retry a busy or unreachable server.",
            "SECONDS",
            default_text="$RMIR_RETRY_FOR, or 60",
        ),
    ] = None
    shards: Annotated[
        int | None, Option("Shards of each new index.", "N", default_text="$RMIR_SHARDS, or 1")
    ] = None
    replicas: Annotated[
        int | None,
        Option("Replicas of each new index.", "N", default_text="$RMIR_REPLICAS, or up to 1"),
    ] = None


def merge_setting_options(
    *,
    settings_file: Annotated[
        str | None,
        Option("A JSON file of settings. Options override it.", "FILE", flags=("--settings",)),
    ] = None,
    overrides: Annotated[Settings, OptionGroup(Settings)],
) -> Settings:
    """Return the settings in `settings_file`, with the options `overrides` applied."""
    return merge_settings(settings_file, overrides)


def _parse_reading_options(
    field: Annotated[
        list[str] | None,
        create_option(
            "NAME=COLUMN", "The column with the id, time, title, text, source, url or lang."
        ),
    ] = None,
    format: Annotated[
        Format | None,
        create_option(
            "NAME",
            "jsonl, json, csv, excel, parquet, feed, sgml, nexis, text or lines.",
            "detected",
        ),
    ] = None,
    encoding: Annotated[str | None, create_option("NAME", "Such as gb18030.", "detected")] = None,
    sheet: Annotated[
        str | None, create_option("NAME", "Read only this sheet of a workbook.")
    ] = None,
    timezone: Annotated[
        str | None, create_option("ZONE", "For times with no zone: Asia/Shanghai, +08:00.", "UTC")
    ] = None,
    day_order: Annotated[
        DateOrder | None,
        create_option("ORDER", "dmy, mdy or ymd, for dates like 03/04/24.", "detected"),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", description="Skip rows that cannot be parsed.")
    ] = False,
    rejects: Annotated[
        str, create_option("FILE", "Where --skip-bad writes those rows.", True)
    ] = str(Reading().rejects),
) -> Reading:
    fields = {}
    for pair in field or ():
        name, equals, column = pair.partition("=")
        if not equals:
            raise UsageError(f"--field must be NAME=COLUMN, such as text=body, got {pair!r}.")
        fields[name.strip().lower()] = column.strip()
    return Reading(
        fields=fields,
        format=format,
        encoding=encoding,
        sheet=sheet,
        timezone=timezone,
        day_order=day_order,
        skip_bad=skip_bad,
        rejects=rejects,
    )


Store = Annotated[StoreOptions, OptionGroup(StoreOptions)]
ReadingOptions = Annotated[Reading, OptionGroup(_parse_reading_options)]
