"""Renders the Jinja templates. Every interpolated value is escaped for HTML or Markdown."""

import hashlib
import re
import tomllib
from base64 import b64encode
from datetime import UTC, datetime, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from rmir.report import charts
from rmir.results import Cluster
from rmir.story import Story, get_headline
from rmir.utils.control_characters import replace_control_characters
from rmir.utils.timestamps import format_period_bound, format_timestamp, to_local_datetime
from rmir.utils.urls import to_safe_http_url

_REPORT_PACKAGE = "rmir.report"
_XML_NONCHARACTER = re.compile("[\ufffe\uffff]")
# Inline syntax, block syntax at the start of a line, and characters that trigger autolinks.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*_\[\]#|~${}@]|(?<=\])\(|^[-+=:]|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE
)
_ORDERED_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
# Some Markdown parsers ignore a backslash before these characters.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class Verbatim(str):
    """Markdown that must not be escaped: template output, or text that is already escaped."""


def render_template(
    template_name: str,
    language: str,
    zone: tzinfo,
    *,
    package: str = _REPORT_PACKAGE,
    **context: Any,
) -> str:
    """Render `template_name` of `package` with the variables in `context`.

    Labels are in `language`, and times in `zone`.
    """
    labels = _load_labels(_REPORT_PACKAGE)[language] | _load_labels(package)[language]

    def format_count(count: int, noun: str) -> str:
        singular, plural = labels["nouns"][noun]
        return str((singular if count == 1 else plural).format(f"{count:,}"))

    environment = _get_environment(package, markup=not template_name.endswith(".md"))
    text = environment.get_template(template_name).render(
        language=language,
        labels=labels,
        format_count=format_count,
        zone=zone,
        zone_name=str(zone),
        **context,
    )
    return _XML_NONCHARACTER.sub("\ufffd", text)


def truncate_line(text: str, max_length: int = 200) -> str:
    """Return `text` as one line of at most `max_length` characters, without control characters."""
    line = " ".join(replace_control_characters(text[: 4 * max_length]).split())
    return line if len(line) <= max_length else f"{line[: max_length - 1].rstrip()}…"


def escape_markdown(value: object) -> str:
    """Escape `value` so that Markdown renders it literally. `Verbatim` passes through."""
    if isinstance(value, Verbatim):
        return value
    line = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", replace_control_characters(str(value)))
    return _ORDERED_LIST_NUMBER.sub(r"\g<0>\\", line).translate(_ENTITIES)


@cache
def _load_labels(package: str) -> dict[str, Any]:
    return tomllib.loads(files(package).joinpath("templates", "labels.toml").read_text("utf-8"))


@cache
def _get_environment(package: str, *, markup: bool) -> Environment:
    """Return the environment for the templates of `package`: HTML and XML if `markup`."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=markup,
        finalize=None if markup else escape_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "truncate_line": truncate_line,
        "sanitize_url": lambda url: Verbatim(to_safe_http_url(url)),
        "verbatim": Verbatim,
        "format_title": _format_title,
        "format_time": _format_time,
        "format_local_time": _format_local_time,
        "format_date_range": _format_date_range,
        "format_date": format_timestamp,
        "format_bound": format_period_bound,
        "format_rfc3339": lambda time: time.astimezone(UTC).isoformat(timespec="seconds"),
        "build_bars": charts.build_bars,
        "build_sparkline_path": charts.build_sparkline_path,
        "build_sparkline_text": charts.build_sparkline_text,
    }
    environment.globals |= {"read_asset": _read_asset, "hash_asset": _hash_asset}
    return environment


def _read_asset(name: str) -> Markup:
    return Markup(files(_REPORT_PACKAGE).joinpath("templates", name).read_text("utf-8"))


def _hash_asset(name: str) -> str:
    """Return the base64 SHA-256 digest of the asset `name`, for the Content Security Policy."""
    return b64encode(hashlib.sha256(_read_asset(name).encode()).digest()).decode()


def _format_title(story: Story) -> str:
    return truncate_line(get_headline(story)) or truncate_line(story.id)


@pass_context
def _format_time(context: Context, story: Story) -> str:
    return _format_local_time(context, story.time)


@pass_context
def _format_local_time(context: Context, time: datetime | float | None) -> str:
    """Format `time`, a datetime or Unix seconds, in the template's zone. Midnight is omitted."""
    if time is None:
        return ""
    seconds = time.timestamp() if isinstance(time, datetime) else time
    local_time = to_local_datetime(seconds, context["zone"])
    return format_timestamp(local_time, include_time=True).removesuffix(" 00:00")


@pass_context
def _format_date_range(context: Context, cluster: Cluster) -> str:
    times = (time.astimezone(context["zone"]) for time in (cluster.start, cluster.end) if time)
    return " – ".join(dict.fromkeys(map(format_timestamp, times)))
