"""Entry point of `Archive.link`."""

from rmir.pipeline.inputs import validate_inputs
from rmir.readers.options import Reading
from rmir.readers.pairs import PairInputs, parse_pairs, read_pair_rows
from rmir.readers.reader import Reader
from rmir.results import Row
from rmir.storage.context import ArchiveContext
from rmir.writers.output import PathName, write_rows
lazy from rmir.linking.linker import LINK_COLUMNS, link_pairs


def run_linking(
    context: ArchiveContext,
    pairs: PairInputs,
    *,
    texts: bool,
    out: PathName | None,
    reading: Reading | None,
) -> list[Row]:
    """Score `pairs` of story ids, or of raw `texts`, and write the rows to `out` if it is set."""
    pairs, paths = validate_inputs(pairs)
    context.validate_output(out, paths)
    reader = Reader(reading, context.progress)
    parsed_pairs = list(parse_pairs(read_pair_rows(pairs, reader), reader))
    rows = link_pairs(context.store, parsed_pairs, texts=texts, progress=context.progress)
    if out is not None:
        write_rows(rows, out, LINK_COLUMNS)
    return rows
