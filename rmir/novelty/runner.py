"""Entry points of `Archive.novelty` and `Archive.thesis`."""

import os
from dataclasses import fields
from pathlib import Path

from rmir.novelty.options import NoveltyArguments, NoveltyParameters, parse_novelty_options
from rmir.pipeline.inputs import validate_inputs
from rmir.readers.options import Reading
from rmir.readers.reader import Inputs, Reader
from rmir.results import Row
from rmir.storage.context import ArchiveContext
from rmir.writers.output import PathName, write_rows
lazy from rmir.evaluation.det_plot import PLOT_FORMATS, plot_det_panels, require_plotting
lazy from rmir.evaluation.labels import LabelCollector
lazy from rmir.novelty.experiments import ExperimentRun, run_experiments, summarize_curves
lazy from rmir.novelty.models import NOVELTY_COLUMNS, build_novelty_rows
lazy from rmir.novelty.stream import StoryStream


def run_novelty(context: ArchiveContext, arguments: NoveltyArguments) -> list[Row]:
    """Score the novelty of `arguments.stories`, and write the rows to its `out` if that is set."""
    background, vectors, out = arguments.background, arguments.vectors, arguments.out
    parameters = {field.name: getattr(arguments, field.name) for field in fields(NoveltyParameters)}
    options = parse_novelty_options(
        parameters | {"background": _to_string(background), "vectors": _to_string(vectors)}
    )
    stories, paths = validate_inputs(arguments.stories)
    context.validate_output(out, paths + _filter_existing_paths(background, vectors))
    reader = Reader(arguments.reading, context.progress)
    rows = build_novelty_rows(StoryStream(reader.read_stories(stories), context.progress), options)
    if out is not None:
        write_rows(rows, out, NOVELTY_COLUMNS)
    return rows


def run_thesis(
    context: ArchiveContext,
    stories: Inputs,
    *,
    label: str,
    background: PathName | None,
    vectors: PathName | None,
    plot: PathName | None,
    reading: Reading | None,
) -> list[ExperimentRun]:
    """Compare the models against the field `label` of `stories`. `plot` gets the DET curves.

    `background` supplies the static term statistics, and `vectors` the dense representation.
    """
    stories, paths = validate_inputs(stories)
    if plot is not None:
        inputs = paths + _filter_existing_paths(background, vectors)
        context.validate_output(plot, inputs, PLOT_FORMATS)
        require_plotting()
    reader, labels = Reader(reading, context.progress), LabelCollector(label)
    unlabeled = labels.strip_labels(reader.read_source_stories(reader.open_sources(stories)))
    stream = StoryStream(unlabeled, context.progress)
    curves = run_experiments(
        stream, labels.get_gold_labels().labels, _to_string(background), _to_string(vectors)
    )
    if plot is not None:
        plot_det_panels(curves, plot)
    return summarize_curves(curves)


def _to_string(path: PathName | None) -> str | None:
    return None if path is None else os.fspath(path)


def _filter_existing_paths(*paths: PathName | None) -> list[PathName]:
    return [path for path in paths if path and Path(path).exists()]
