"""The `novelty` and `thesis` commands."""

from typing import Annotated

import typer
lazy from rich import box
lazy from rich.table import Column, Table

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import Json, Out, ReadingOptions, create_option, format_examples
from rmir.novelty.options import BACKGROUND_HELP, VECTORS_HELP, NoveltyParameters
lazy from rmir.cli.formatting.terminal import format_count, print_message, print_renderables
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


Background = Annotated[str | None, create_option("FILE", BACKGROUND_HELP)]
Vectors = Annotated[str | None, create_option("NAME|PATH", VECTORS_HELP)]


@commands.command(
    "novelty",
    epilog=format_examples(
        "rmir novelty news.jsonl --model p2p --out novelty.csv",
        "rmir novelty news.jsonl --model p2c --alpha 3 --distinct",
        "rmir novelty briefs.csv --model p2p --vectors sentence-transformers/all-MiniLM-L6-v2",
    ),
)
@expand_option_groups
def score_novelty(
    files: Annotated[list[str], typer.Argument(metavar="FILE", description="The stories.")],
    parameters: Annotated[NoveltyParameters, OptionGroup(NoveltyParameters)],
    out: Out = "-",
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Score each story's novelty against earlier stories.

    It needs no store. The output is in time order, with each story's id and novelty.
    """
    with open_command_archive() as archive:
        rows = archive.novelty(files, out=out, reading=reading, **vars(parameters))
    if as_json and out != "-":
        print_json_lines(rows)
    unscored_count = sum(row["novelty"] is None for row in rows)
    suffix = f" With no usable words: {unscored_count:,}." if unscored_count else ""
    scored = format_count(len(rows) - unscored_count, "story")
    print_message(f"Scored {scored} with {parameters.model}.{suffix}")


@commands.command(
    "thesis",
    epilog=format_examples("rmir thesis labelled.jsonl --vectors glove.txt --plot det.png"),
)
@expand_option_groups
def run_thesis_experiments(
    files: Annotated[list[str], typer.Argument(metavar="FILE", description="Labelled stories.")],
    label: Annotated[str, create_option("FIELD", "The label field.", True)] = "label",
    background: Background = None,
    vectors: Vectors = None,
    plot: Annotated[
        str | None, create_option("FILE", "Draw the DET curves: .png, .svg or .pdf.")
    ] = None,
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Compare the first story models on labelled stories.

    These are the comparisons of Wang's thesis: the models, the multiplier, static against dynamic
    term statistics and, with --vectors, sparse against dense. The files are one stream.
    """
    with open_command_archive() as archive:
        runs = archive.thesis(
            files,
            label=label,
            background=background,
            vectors=vectors,
            plot=plot,
            reading=reading,
        )
    if as_json:
        print_json_lines(runs)
    else:
        metric_columns = (Column(name, justify="right") for name in ("Minimum cost", "DET area"))
        table = Table("Comparison", "Run", *metric_columns, box=box.SIMPLE_HEAD, show_edge=False)
        for run in runs:
            table.add_row(run.comparison, run.run, f"{run.min_cost:.3f}", f"{run.area:.3f}")
        print_renderables(table)
    if vectors is None:
        print_message("To compare sparse with dense too, pass --vectors.")
