"""The `segment` command."""

from typing import Annotated

import typer

from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import OUTPUT_FORMATS_HELP, Json, ReadingOptions, format_examples
lazy from rmir.cli.formatting.terminal import format_count, print_message
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "segment",
    epilog=format_examples(
        "rmir segment broadcast.txt --out stories.jsonl", "rmir segment shows.csv | rmir detect -"
    ),
)
@expand_option_groups
def segment_transcripts(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", description="Text files, or files with a transcript in each row."
        ),
    ],
    out: Annotated[
        str,
        typer.Option(metavar="FILE", description=f"Write the stories to {OUTPUT_FORMATS_HELP}."),
    ] = "-",
    breadth: Annotated[
        float,
        typer.Option(
            metavar="X", description="Above 0 for longer stories, below for shorter. Try 1 or -1."
        ),
    ] = 0.0,
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Segment transcripts into stories that `detect` reads.

    They may be in English or Chinese, with or without punctuation and capitals. No text is lost.
    """
    with open_command_archive() as archive:
        rows = archive.segment(files, breadth=breadth, out=out, reading=reading)
    if as_json and out != "-":
        print_json_lines(rows)
    transcript_count = sum(row["start"] == 0 for row in rows)
    story_count = format_count(len(rows), "story")
    print_message(f"Found {story_count} in {format_count(transcript_count, 'transcript')}.")
