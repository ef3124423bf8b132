"""The `explain`, `merge`, `move`, `split`, `rename` and `glossary` commands."""

from typing import Annotated

import typer
lazy from rich.text import Text

from rmir.browse.display_time import DisplayTimezone
from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import Json, Store, format_examples
lazy from rmir.cli.formatting.explanation import print_explanation
lazy from rmir.cli.formatting.terminal import (
    format_count,
    format_line,
    print_message,
    print_renderables,
)
lazy from rmir.cli.session import open_command_archive
lazy from rmir.corrections.results import Corrected
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "explain", epilog=format_examples("rmir explain story-17", "rmir explain story-17 --json")
)
@expand_option_groups
def explain_story(
    story: Annotated[str, typer.Argument(metavar="STORY", description="A story id.")],
    timezone: DisplayTimezone = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Explain a story's event and topic assignment.

    Shows the single-pass decision: the neighbours, the relevance model, and each candidate's
    scores. Later reassignments follow.
    """
    with open_command_archive(store) as archive:
        explanation = archive.explain(story, timezone=timezone)
    if as_json:
        print_json_lines([explanation])
    else:
        print_explanation(explanation)


@commands.command("merge", epilog=format_examples("rmir merge e12 e40", "rmir merge t7 t9 t31"))
@expand_option_groups
def merge_clusters(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", description="Two or more events, or topics.")
    ],
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Merge events, or topics, into the first one named.

    The other ids then resolve to it, and no later run splits it.
    """
    with open_command_archive(store) as archive:
        corrected = archive.merge(ids)
    _print_correction(corrected, as_json=as_json)


@commands.command(
    "move",
    epilog=format_examples(
        "rmir move story-17 --to e12",
        "rmir move story-17 story-18 --new",
        "rmir move e12 e40 --to t7",
    ),
)
@expand_option_groups
def move_items(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", description="Story ids, or event ids.")
    ],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="ID", description="An event, or a topic. In a topic, stories start a new event."
        ),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", description="Start a new event in the first story's topic.")
    ] = False,
    events: Annotated[
        bool,
        typer.Option(
            "--events", description="Treat each ID as an event's, even if a story has it."
        ),
    ] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Move stories to another event, or events to another topic.

    Events keep their ids. No later run undoes the move, or merges its source with its target.
    """
    with open_command_archive(store) as archive:
        corrected = archive.move(ids, to, new=new, events=events)
    _print_correction(corrected, as_json=as_json, is_new_cluster=new)


@commands.command("split", epilog=format_examples("rmir split e12", "rmir split e12 e40 e41"))
@expand_option_groups
def split_topic(
    events: Annotated[list[str], typer.Argument(metavar="EVENT...", description="Event ids.")],
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Split events off into a new topic.

    They keep their ids. No later run merges the new topic with a topic that they left.
    """
    with open_command_archive(store) as archive:
        corrected = archive.split_topic(events)
    _print_correction(corrected, as_json=as_json, is_new_cluster=True)


@commands.command(
    "rename",
    epilog=format_examples('rmir rename t7 "Velmora earthquake"', "rmir rename t7 --reset"),
)
@expand_option_groups
def rename_cluster(
    cluster_id: Annotated[str, typer.Argument(metavar="ID", description="An event or a topic.")],
    name: Annotated[str | None, typer.Argument(metavar="NAME", description="The new name.")] = None,
    reset: Annotated[
        bool, typer.Option("--reset", description="Restore the automatic name.")
    ] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Set the name of an event or a topic.

    The name persists through later runs and merges, and `search` finds it.
    """
    with open_command_archive(store) as archive:
        corrected = archive.rename(cluster_id, name, reset=reset)
    if as_json:
        print_json_lines([corrected])
    else:
        print_renderables(
            format_line(f"{corrected.id} is now called: {corrected.name}", max_width=1100)
        )


@commands.command("glossary", epilog=format_examples("rmir glossary names.csv", "rmir glossary"))
@expand_option_groups
def update_glossary(
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", description="Chinese and English, in two columns."),
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", description="Remove the earlier pairs.")
    ] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Add your own Chinese-English name pairs, or list them.

    They override the bundled lexicon in searches, and in detection from the next run on.
    """
    with open_command_archive(store) as archive:
        pairs = archive.glossary(file, clear=clear).items()
    if as_json:
        print_json_lines([{"chinese": chinese, "english": english} for chinese, english in pairs])
    elif file is None and pairs:
        print_renderables(
            Text("\n").join(format_line(f"{chinese}  {english}") for chinese, english in pairs)
        )
    else:
        print_message(f"The glossary has {format_count(len(pairs), 'pair')}.")


def _format_unchanged_reason(corrected: Corrected, *, is_new_cluster: bool) -> str:
    if not is_new_cluster:
        return f"those stories are in {corrected.id} already."
    if corrected.id == corrected.topic:
        return f"{corrected.id} already consists of exactly those events."
    return (
        f"{corrected.id} already consists of exactly those stories. "
        f"`rmir split {corrected.id}` moves it to a new topic."
    )


def _print_correction(corrected: Corrected, *, as_json: bool, is_new_cluster: bool = False) -> None:
    if not corrected.moved:
        reason = _format_unchanged_reason(corrected, is_new_cluster=is_new_cluster)
        print_message(f"Nothing was moved: {reason}")
    if as_json:
        print_json_lines([corrected])
        return
    topic_suffix = "" if corrected.id == corrected.topic else f" (topic {corrected.topic})"
    prefix = f"Moved {format_count(corrected.moved, 'story')}. " if corrected.moved else ""
    lines = [f"{prefix}{corrected.id}{topic_suffix} has {corrected.size:,}: {corrected.name}"]
    if corrected.retired:
        lines.append(f"These ids now lead there: {', '.join(corrected.retired)}.")
    print_renderables(*(format_line(line, max_width=1200) for line in lines))
