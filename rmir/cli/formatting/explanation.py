"""Output of `rmir explain`."""

from collections.abc import Iterator
from datetime import datetime

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table

from rmir.cli.formatting.terminal import format_line, print_renderables
from rmir.corrections.results import Candidate, Change, Decision, Explanation, Neighbor
from rmir.utils.timestamps import format_timestamp


def print_explanation(explanation: Explanation) -> None:
    print_renderables(*_build_sections(explanation))


def _build_sections(explanation: Explanation) -> Iterator[RenderableType]:
    properties = {
        "Story": explanation.id,
        "Title": explanation.title,
        "When": _format_time(explanation.time),
    }
    if explanation.event_decision is None or explanation.topic_decision is None:
        yield _build_property_table(properties | {"Event": "none: it has no usable words"})
        return
    yield _build_property_table(
        properties
        | {
            "Event": f"{explanation.event}: {explanation.event_name or ''}",
            "Topic": f"{explanation.topic}: {explanation.topic_name or ''}",
        }
    )
    words = ", ".join(f"{word.word} {word.probability:.3f}" for word in explanation.words)
    model = {
        "Words": words,
        "Clarity": f"{explanation.clarity:.2f}",
        "Novelty": f"{explanation.novelty:.2f}",
    }
    heading = f"Its relevance model on arrival ({explanation.method} method)"
    yield Group(format_line(heading, "bold"), _build_property_table(model))
    yield _format_decision("event", explanation.event_decision)
    yield _format_decision("topic", explanation.topic_decision)
    changes = [_format_change(change) for change in explanation.later] or ["It has not moved."]
    yield Group(format_line("Since then", "bold"), *map(format_line, changes))
    if terms := explanation.translations:
        pairs = ", ".join(f"{term.chinese} = {term.english} {term.weight:.3f}" for term in terms)
        heading = "The translated terms that join its event's two languages"
        yield Group(format_line(heading, "bold"), format_line(pairs, max_width=1200))
    yield _format_neighbors(explanation.neighbours)


def _format_decision(level: str, decision: Decision) -> RenderableType:
    if decision.outcome == "followed":
        return format_line(f"It followed its event into topic {decision.id}", "bold")
    heading = format_line(f"It {decision.outcome} {level} {decision.id}", "bold")
    if not decision.candidates:
        return Group(heading, format_line("There was no candidate."))
    lead = "" if decision.lead is None else f", {decision.lead:.3f} ahead of the next"
    summary = (
        f"Best score {decision.score:.3f}, threshold {decision.threshold:g}: "
        f"margin {decision.margin:+.3f}{lead}."
    )
    score_columns = (
        _create_number_column(name)
        for name in ("Score", "Clarity\nscore", "Story\nlikel.", "Cosine")
    )
    table = _create_table(
        Column(level.title(), no_wrap=True), *score_columns, Column("Today", overflow="fold")
    )
    for candidate in decision.candidates:
        table.add_row(
            format_line(candidate.id + " *" * candidate.chosen, "cyan"),
            f"{candidate.score:.3f}",
            f"{candidate.clarity_score:.2f}",
            f"{candidate.likelihood:.2f}",
            "" if candidate.cosine is None else f"{candidate.cosine:.2f}",
            format_line(_format_current_name(candidate), max_width=120),
        )
    return Group(heading, format_line(summary), table)


def _format_current_name(candidate: Candidate) -> str:
    if candidate.now is None:
        return "(its stories were removed)"
    prefix = "" if candidate.now == candidate.id else f"now {candidate.now}: "
    return prefix + (candidate.name or "")


def _format_change(change: Change) -> str:
    actor = "A user" if change.by == "user" else "The retrospective pass"
    if change.kind == "merged":
        return f"{actor} merged {change.level} {change.before} into {change.after}."
    return f"{actor} moved it from {change.level} {change.before} to {change.after}."


def _format_neighbors(neighbors: list[Neighbor]) -> RenderableType:
    heading = format_line("Its neighbours on arrival", "bold")
    if not neighbors:
        return Group(heading, format_line("No recent story had any of its main words."))
    table = _create_table(
        Column("Story", overflow="fold", max_width=40),
        _create_number_column("Cosine"),
        Column("Now in", no_wrap=True),
        Column("When", no_wrap=True),
        Column("What", overflow="fold"),
    )
    for neighbor in neighbors:
        table.add_row(
            format_line(neighbor.id or "(removed)", "cyan", max_width=1000),
            f"{neighbor.cosine:.2f}",
            neighbor.event,
            _format_time(neighbor.time) if neighbor.id else "",
            format_line(neighbor.title or "", max_width=120),
        )
    return Group(heading, table)


def _format_time(time: datetime | None) -> str:
    return format_timestamp(time, include_time=True) if time else "undated"


def _build_property_table(properties: dict[str, str]) -> Table:
    table = Table.grid(Column(min_width=8, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in properties.items():
        table.add_row(label, format_line(value, max_width=2000))
    return table


def _create_number_column(header: str) -> Column:
    return Column(header, no_wrap=True, justify="right")


def _create_table(*columns: Column) -> Table:
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
