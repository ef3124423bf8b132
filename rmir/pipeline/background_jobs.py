"""Entry points of `Archive.background_build` and `Archive.background_compare`.

They are not in `rmir.background`, which the pipeline imports, because they open pipeline inputs.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rmir.background.comparison import BackgroundCandidate, BackgroundSummary, rank_backgrounds
from rmir.background.corpus import (
    Corpus,
    count_terms,
    is_background,
    load_background,
    save_background,
)
from rmir.errors import InputError, UsageError
from rmir.pipeline.inputs import validate_inputs
from rmir.progress import Progress
from rmir.readers.options import Reading
from rmir.readers.reader import Inputs, Reader
from rmir.storage.context import ArchiveContext
from rmir.utils.jit import report_compilation
from rmir.writers.output import STANDARD_OUTPUT, PathName


def build_background(
    context: ArchiveContext, stories: Inputs, out: PathName, reading: Reading | None
) -> BackgroundSummary:
    """Count the terms of `stories`, read with the options `reading`, into the file `out`."""
    stories, paths = validate_inputs(stories)
    if os.fspath(out) == STANDARD_OUTPUT:
        raise UsageError("A background cannot go to standard output. Set --out to a file name.")
    path = Path(out)
    context.validate_output(out, paths, [path.suffix.lower()])
    if path.exists() and path.stat().st_size and not is_background(out):
        raise UsageError(
            f"Cannot write {out}: the file exists and is not a background. Choose another name."
        )
    reader = Reader(reading, context.progress)
    corpus = _count_corpus(stories, "the input", reader, context.progress)
    save_background(corpus, out)
    return BackgroundSummary(corpus.story_count, len(corpus.terms), corpus.digest)


def compare_backgrounds(
    target: Inputs,
    candidates: PathName | Iterable[PathName] | Mapping[str, Inputs],
    reading: Reading | None,
    progress: Progress,
) -> list[BackgroundCandidate]:
    """Rank `candidates` as backgrounds for `target`. Each is a background file or stories."""
    if isinstance(candidates, str | os.PathLike):
        candidates = [candidates]
    sources: Mapping[str, Inputs] = (
        candidates
        if isinstance(candidates, Mapping)
        else {os.fspath(path): path for path in candidates}
    )
    if not sources:
        raise UsageError("candidates is empty. Pass at least one background or file of stories.")
    reader = Reader(reading, progress)
    target_corpus = _load_corpus(target, "the target", reader, progress)
    corpora = [_load_corpus(source, name, reader, progress) for name, source in sources.items()]
    return rank_backgrounds(target_corpus, list(sources), corpora)


def _load_corpus(source: Inputs, name: str, reader: Reader, progress: Progress) -> Corpus:
    if isinstance(source, str | os.PathLike) and is_background(source):
        return load_background(source)
    return _count_corpus(validate_inputs(source)[0], name, reader, progress)


def _count_corpus(stories: Inputs, name: str, reader: Reader, progress: Progress) -> Corpus:
    """Count the terms of `stories`. `name` identifies them in an error message."""
    progress.stage("Counting terms")
    with report_compilation(progress):
        corpus = count_terms(reader.read_stories(stories), progress)
    if not corpus.story_count:
        raise InputError(f"No story in {name} has a usable word. Pass files that contain news.")
    return corpus
