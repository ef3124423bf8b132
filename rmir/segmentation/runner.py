"""Entry point of `Archive.segment`."""

from rmir.errors import UsageError
from rmir.pipeline.inputs import validate_inputs
from rmir.readers.options import Reading
from rmir.readers.reader import Inputs, Reader
from rmir.results import Row
from rmir.storage.context import ArchiveContext
from rmir.writers.output import PathName, write_rows
lazy from rmir.segmentation.segmenter import segment_transcript
lazy from rmir.utils.jit import report_compilation

_COLUMNS = ("id", "transcript", "start", "end", "text")
_MAX_BREADTH = 10


def run_segmentation(
    context: ArchiveContext,
    transcripts: Inputs,
    *,
    breadth: float,
    out: PathName | None,
    reading: Reading | None,
) -> list[Row]:
    """Segment `transcripts` at `breadth`, and write the stories to `out` if it is set."""
    if not abs(breadth) <= _MAX_BREADTH:
        raise UsageError(
            f"breadth must be between -{_MAX_BREADTH} and {_MAX_BREADTH}, got {breadth}."
        )
    transcripts, paths = validate_inputs(transcripts)
    context.validate_output(out, paths)
    rows: list[Row] = []
    context.progress.stage("Segmenting transcripts")
    with report_compilation(context.progress):
        for transcript in Reader(reading, context.progress).read_stories(transcripts):
            rows += segment_transcript(transcript, breadth)
            context.progress.advance(1)
    if out is not None:
        write_rows(rows, out, _COLUMNS)
    return rows
