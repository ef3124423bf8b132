"""Entry point of `Archive.tune`."""

from rmir.pipeline.inputs import validate_inputs
from rmir.readers.options import Reading
from rmir.readers.reader import Inputs
from rmir.results import Tuning
from rmir.settings import write_settings
from rmir.storage.context import ArchiveContext
from rmir.storage.records import Level
from rmir.writers.output import PathName
lazy from rmir.training.tuning import tune_settings


def run_tuning(
    context: ArchiveContext,
    stories: Inputs,
    *,
    label: str,
    level: Level,
    out: PathName | None,
    reading: Reading | None,
) -> Tuning:
    """Fit `level` to the field `label` of `stories`. Write the settings to `out` if it is set."""
    stories, paths = validate_inputs(stories)
    context.validate_output(out, paths, (".json",))
    tuning = tune_settings(stories, label, level, reading, context.progress)
    if out is not None:
        write_settings(tuning.settings, out)
    return tuning
