"""The `background build` and `background compare` commands."""

from typing import Annotated

import typer
lazy from rich import box
lazy from rich.table import Column, Table

from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import Json, ReadingOptions, format_examples
lazy from rmir.background.comparison import BackgroundCandidate
lazy from rmir.cli.formatting.terminal import (
    format_count,
    format_line,
    print_message,
    print_renderables,
)
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

_BUILD_EXAMPLE = "rmir background build last-year/ --out news.background"
_COMPARE_EXAMPLE = "rmir background compare today.jsonl news.background sport.csv"
_MIN_COMMON_TERMS = 100

commands = typer.Typer()
_group = typer.Typer(no_args_is_help=True, epilog=format_examples(_BUILD_EXAMPLE, _COMPARE_EXAMPLE))
commands.add_typer(_group, name="background")


@_group.callback()
def _describe_group() -> None:
    """Build and compare background corpora of term counts."""


@_group.command(
    "build",
    epilog=format_examples(_BUILD_EXAMPLE, "rmir detect today.jsonl --background news.background"),
)
@expand_option_groups
def build_background(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", description="Input files, as for `detect`.")
    ],
    out: Annotated[str, typer.Option(metavar="FILE", description="The background to write.")],
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Count the terms of a corpus, for `detect` and `novelty`."""
    with open_command_archive() as archive:
        summary = archive.background_build(files, out, reading=reading)
    if as_json:
        print_json_lines([summary])
    else:
        terms, stories = format_count(summary.terms, "term"), format_count(summary.stories, "story")
        print_message(f"Wrote {terms} of {stories} to {out}.")


@_group.command("compare", epilog=format_examples(_COMPARE_EXAMPLE))
@expand_option_groups
def compare_backgrounds(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", description="The corpus to find a background for.")
    ],
    candidates: Annotated[
        list[str], typer.Argument(metavar="CANDIDATE...", description="The corpora to rank.")
    ],
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Rank backgrounds for a target, best first.

    Each argument is a background file, or a file or directory of stories. Higher overlap and
    lower distance are better.
    """
    with open_command_archive() as archive:
        ranking = archive.background_compare(target, candidates, reading=reading)
    if as_json:
        print_json_lines(ranking)
    else:
        print_renderables(_build_ranking_table(ranking))
    common_count = ranking[0].common_terms
    warning = " That is too few to trust: leave out what overlaps least." * (
        common_count < _MIN_COMMON_TERMS
    )
    print_message(
        f"The distances are over the {format_count(common_count, 'term')} that all share.{warning}"
    )


def _build_ranking_table(ranking: list[BackgroundCandidate]) -> Table:
    metric_headers = ("Stories", "Overlap", "Manhattan", "Inversions")
    table = Table(
        "Rank",
        Column("Background", overflow="fold"),
        *(Column(name, justify="right") for name in metric_headers),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for candidate in ranking:
        distances = (candidate.manhattan_distance, candidate.inversion_count)
        table.add_row(
            str(candidate.rank),
            format_line(candidate.background),
            f"{candidate.stories:,}",
            f"{candidate.overlap_rate:.1%}",
            *("-" if distance is None else f"{distance:.4f}" for distance in distances),
        )
    return table
