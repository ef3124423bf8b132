"""`rmir evaluate`: scores the detector, or existing results, on labeled stories or pairs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rmir.errors import InputError, RmirError, UsageError
from rmir.evaluation.det_plot import PLOT_FORMATS, plot_det_curves, require_plotting
from rmir.evaluation.labels import DEFAULT_LABEL_FIELD, LabelCollector
from rmir.evaluation.metrics import DetCurve
from rmir.evaluation.scoring import DatasetScores, read_pair_labels, score_pairs, score_stories
from rmir.pipeline.ingest import detect_events
from rmir.pipeline.inputs import validate_inputs
from rmir.progress import Progress
from rmir.readers.columns import has_story_content, map_columns
from rmir.readers.conversion import LocatedStory
from rmir.readers.formats.judgments import read_judgment_labels
from rmir.readers.pairs import parse_pairs
from rmir.readers.reader import Inputs, Reader, peek_first_row, read_rows
from rmir.readers.rows import LocatedRow, Row, Source
from rmir.results import Evaluation
from rmir.settings import Settings
from rmir.storage.context import ArchiveContext
from rmir.storage.factory import open_store
from rmir.storage.records import Level
from rmir.writers.output import PathName
lazy from rmir.linking.linker import link_pairs


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """One evaluation run. The option fields match the keywords of `Archive.evaluate`."""

    context: ArchiveContext  # its store is only read, to resolve the story ids of pairs
    progress: Progress
    label: str | None
    judgments: Sequence[PathName]
    level: Level | None
    results: Inputs | None
    online: bool
    settings: Settings
    texts: bool
    reader: Reader

    def evaluate(self, labeled_inputs: Inputs, plot: PathName | None) -> list[Evaluation]:
        """Score `labeled_inputs`, and write the DET curves to `plot` if it is set.

        Each file is a separate dataset. In-memory inputs, or files with judgments, form one.
        """
        labeled_inputs, paths = validate_inputs(labeled_inputs)
        self._validate_options(len(paths))
        if plot is not None:
            self.context.validate_output(plot, [*paths, *self.judgments], PLOT_FORMATS)
            require_plotting()
        scores: list[Evaluation] = []
        curves: dict[str, DetCurve] = {}
        only_files = (
            isinstance(labeled_inputs, list | tuple | set) and len(paths) == len(labeled_inputs) > 0
        )
        datasets = (
            [(os.fspath(path), path) for path in paths]
            if only_files
            else [("input", labeled_inputs)]
        )
        if self.judgments and len(datasets) > 1:
            datasets = [("input", labeled_inputs)]
        for name, inputs in datasets:
            dataset_scores = self._score_dataset(name, self.reader.open_sources(inputs))
            scores += dataset_scores.scores
            curves |= {f"{name}: {task}": curve for task, curve in dataset_scores.curves.items()}
        if plot is not None:
            if not curves:
                raise RmirError(
                    "There is no DET curve to plot: it requires novelty scores and two stories "
                    "with the same label. Omit --plot."
                )
            plot_det_curves(curves, plot)
        return scores

    def _validate_options(self, file_count: int) -> None:
        if self.level not in (None, "event", "topic"):
            raise UsageError(f"level must be 'event' or 'topic', got {self.level!r}.")
        if self.judgments and self.label:
            raise UsageError("--judgments and --label are mutually exclusive. Omit one.")
        if self.results is not None and file_count > 1 and not self.judgments:
            raise UsageError(f"--results requires exactly one labelled file, got {file_count}.")
        if self.results is not None and (self.online or self.settings != Settings()):
            raise UsageError("--results skips detection. Omit --online and detector settings.")

    def _score_dataset(self, name: str, sources: Iterator[Source]) -> DatasetScores:
        first_row, sources = peek_first_row(sources)
        if first_row is None:
            list(self.reader.read_source_rows(sources))  # raises on a malformed row
            raise InputError(f"{name} is empty. Pass labelled stories or pairs.")
        column_mapping = map_columns(first_row, self.reader.options.fields)
        if {"a", "b"} & set(map(str.lower, first_row)) and not has_story_content(column_mapping):
            return self._score_pairs(name, list(self.reader.read_source_rows(sources)))
        return self._score_stories(name, self.reader.read_source_stories(sources))

    def _score_pairs(self, name: str, rows: list[LocatedRow]) -> DatasetScores:
        labels = read_pair_labels(rows, self.label or "linked")
        if self.results is not None:
            return score_pairs(name, labels, list(read_rows(self.results)))
        links = link_pairs(
            self.context.store, list(parse_pairs(rows)), texts=self.texts, progress=self.progress
        )
        return score_pairs(name, labels, list(_number_rows(links)))

    def _score_stories(self, name: str, stories: Iterable[LocatedStory]) -> DatasetScores:
        judgment_lines = {
            os.fspath(path): self.reader.file_reader.read_lines(path) for path in self.judgments
        }
        collector = LabelCollector(
            self.label or DEFAULT_LABEL_FIELD,
            read_judgment_labels(judgment_lines) if judgment_lines else None,
        )
        levels: list[Level] = [self.level] if self.level else ["event", "topic"]

        def score_results(results: Iterable[LocatedRow]) -> DatasetScores:
            gold_by_level = {level: collector.get_gold_labels(level) for level in levels}
            return score_stories(name, gold_by_level, results)

        if self.results is not None:
            for _ in collector.strip_labels(stories):
                pass
            return score_results(read_rows(self.results))
        with TemporaryDirectory(prefix="rmir-") as directory:
            reopen = partial(open_store, Path(directory, "store.db"))
            with closing(reopen()) as store:
                detection = detect_events(
                    store,
                    collector.strip_labels(stories),
                    online=self.online,
                    settings=self.settings,
                    progress=self.progress,
                    reopen=reopen,
                )
            return score_results(_number_rows(detection))


def _number_rows(rows: Iterable[Row]) -> Iterator[LocatedRow]:
    return (("Result", number, row) for number, row in enumerate(rows, 1))
