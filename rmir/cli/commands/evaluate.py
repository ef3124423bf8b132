"""The `link`, `evaluate` and `tune` commands."""

from typing import Annotated, Literal

import typer

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import (
    Json,
    Online,
    Out,
    ReadingOptions,
    Store,
    format_examples,
    merge_setting_options,
)
from rmir.settings import Settings
lazy from rmir.cli.formatting.summaries import build_score_tables
lazy from rmir.cli.formatting.terminal import format_count, print_message, print_renderables
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()
_TUNING_FIELDS = ("level", "fitted_on", "held_back", "before", "after")

Texts = Annotated[
    bool, typer.Option("--texts", description="Pairs contain raw texts instead of story ids.")
]


@commands.command(
    "link",
    epilog=format_examples(
        "rmir link pairs.jsonl --out links.csv", "rmir link --texts headlines.jsonl"
    ),
)
@expand_option_groups
def link_pairs(
    pairs: Annotated[
        str, typer.Argument(metavar="PAIRS", description="A file with the columns a and b.")
    ],
    out: Out = "-",
    texts: Texts = False,
    as_json: Json = False,
    *,
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Score whether two stories are about the same thing.

    Each pair gets a score from 0 to 1, and `linked`. The store is only read. Texts need no store,
    but scores are more accurate with a store of related news.
    """
    with open_command_archive(store) as archive:
        rows = archive.link(pairs, texts=texts, out=out, reading=reading)
    if as_json and out != "-":
        print_json_lines(rows)
    print_message(
        f"Linked {sum(row['linked'] for row in rows):,} of {format_count(len(rows), 'pair')}."
    )


@commands.command(
    "evaluate",
    epilog=format_examples(
        "rmir evaluate labelled.jsonl --level event --plot det.png",
        "rmir evaluate labelled.jsonl --results out.jsonl --json",
        "rmir evaluate pairs.jsonl --store news.db",
    ),
)
@expand_option_groups
def evaluate_accuracy(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", description="Labelled stories or pairs.")
    ],
    label: Annotated[
        str | None,
        typer.Option(
            metavar="FIELD",
            description="The label field.",
            show_default="label and topic_label, or linked for pairs",
        ),
    ] = None,
    judgments: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", description="Take the labels from TDT relevance judgments."),
    ] = None,
    level: Annotated[
        Literal["event", "topic"] | None,
        typer.Option(description="The level that the labels identify.", show_default="score both"),
    ] = None,
    results: Annotated[
        str | None,
        typer.Option(metavar="FILE", description="Score this output of `detect` or `link`."),
    ] = None,
    plot: Annotated[
        str | None,
        typer.Option(metavar="FILE", description="Draw the DET curves: .png, .svg or .pdf."),
    ] = None,
    texts: Texts = False,
    online: Online = False,
    as_json: Json = False,
    *,
    settings: Annotated[Settings, OptionGroup(merge_setting_options, exclude=("background",))],
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Measure accuracy on labelled stories or pairs.

    Each file is scored separately. Stories are detected in a temporary store, without their
    labels. Pairs are linked against your store, which is only read.
    """
    with open_command_archive(store) as archive:
        scores = archive.evaluate(
            files,
            label=label,
            judgments=judgments or (),
            level=level,
            results=results,
            plot=plot,
            texts=texts,
            online=online,
            settings=settings,
            reading=reading,
        )
    if as_json:
        print_json_lines(scores)
    else:
        print_renderables(*build_score_tables(scores))


@commands.command(
    "tune",
    epilog=format_examples(
        "rmir tune labelled.jsonl --level topic --out mine.json",
        "rmir detect news.jsonl --settings mine.json",
    ),
)
@expand_option_groups
def tune_settings(
    files: Annotated[list[str], typer.Argument(metavar="FILE", description="Labelled stories.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", description="The settings file to write.")
    ] = "rmir-settings.json",
    label: Annotated[str, typer.Option(metavar="FIELD", description="The label field.")] = "label",
    level: Annotated[
        Literal["event", "topic"], typer.Option(description="The level that the labels identify.")
    ] = "event",
    as_json: Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Fit the detector to your own labelled stories.

    A third of the labels are held out for validation. If F1 does not improve on those, the
    settings file keeps the defaults.
    """
    with open_command_archive() as archive:
        tuning = archive.tune(files, label=label, level=level, out=out, reading=reading)
    if as_json:
        print_json_lines([{name: getattr(tuning, name) for name in _TUNING_FIELDS}])
    else:
        print_renderables(
            f"F1 on {format_count(tuning.held_back, 'held-back story')}: "
            f"{tuning.before:.3f} before, {tuning.after:.3f} after."
        )
    defaults_message = (
        "" if tuning.settings["weights"] else "Nothing beat the defaults, so they stay. "
    )
    print_message(f"{defaults_message}Use it with `rmir detect --settings {out}`.")
