"""Dense story embeddings, from a sentence-transformers model or averaged word vectors."""

import gzip
import zlib
from collections.abc import Iterable, Sequence
from importlib import import_module
from itertools import batched
from pathlib import Path

import numpy as np

from rmir.errors import InputError
from rmir.index.vectorizer import MAX_FIELD_CHARACTERS
from rmir.novelty.term_matrix import iter_surface_forms
from rmir.progress import Progress
from rmir.story import Story
from rmir.utils.numeric import Array
from rmir.utils.optional_dependencies import require_extra

_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin", ".zip")
_BATCH_SIZE = 512
_FORMAT_HINT = "Word vectors must be UTF-8 text, with a word and its components on each line."


def embed_stories(stories: Sequence[Story], name: str, progress: Progress) -> Array:
    """Return a (stories, dimensions) array for `stories`, reporting to `progress`.

    `name` is a word vector file, a model directory or a model name.
    """
    path = Path(name).expanduser()
    if path.is_file():
        progress.stage("Reading word vectors")
        return average_word_vectors(stories, path)
    if path.is_dir():
        return _encode_with_model(stories, str(path), progress)
    # A mistyped path must not be sent to a model hub as a name.
    if name.startswith((".", "~")) or path.is_absolute() or path.suffix in _FILE_SUFFIXES:
        raise InputError(f"--vectors {name} does not exist. Check the path.")
    return _encode_with_model(stories, name, progress)


def _encode_with_model(stories: Sequence[Story], name: str, progress: Progress) -> Array:
    require_extra("dense", f"{name} is not a word vector file, and a model")
    try:
        model = import_module("sentence_transformers").SentenceTransformer(name)
    except Exception as error:  # the hub, torch and the file formats have no common base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the model {name}: {cause} "
            "Set --vectors to a sentence-transformers model or a word vector file."
        ) from error
    progress.stage("Embedding", len(stories))
    parts = []
    for batch in batched(stories, _BATCH_SIZE, strict=False):
        texts = [f"{story.title}\n{story.text}".strip()[:MAX_FIELD_CHARACTERS] for story in batch]
        parts.append(model.encode(texts, show_progress_bar=False))
        progress.advance(len(batch))
    return np.concatenate(parts, dtype=np.float32)


def average_word_vectors(stories: Sequence[Story], path: Path) -> Array:
    """Return the mean word vector of each of `stories`, or zeros if no word is in the file.

    `path` is in the text format of word2vec, GloVe and fastText. Lookup tries the surface form,
    then its lowercase form.
    """
    vocabulary = {word for words in iter_surface_forms(stories) for word in words}
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", newline="\n") as lines:
            vectors = _parse_word_vectors(lines, vocabulary | set(map(str.lower, vocabulary)), path)
    except (UnicodeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. {_FORMAT_HINT}") from None
    if not vectors:
        raise InputError(
            f"{path} contains no word of the input. Check its language. {_FORMAT_HINT}"
        )
    means = np.zeros((len(stories), len(next(iter(vectors.values())))), np.float32)
    for row, words in enumerate(iter_surface_forms(stories)):
        forms = (word if word in vectors else word.lower() for word in words)
        if word_vectors := [vectors[form] for form in forms if form in vectors]:
            means[row] = np.mean(word_vectors, axis=0)
    return means


def _parse_word_vectors(lines: Iterable[str], vocabulary: set[str], path: Path) -> dict[str, Array]:
    """Parse the `lines` of `path` whose word is in `vocabulary`; a file may have millions."""
    vectors: dict[str, Array] = {}
    dimension = 0
    for line_number, line in enumerate(lines, 1):
        word, *rest = line.split(maxsplit=1) or [""]
        is_header = line_number == 1 and word.isdecimal() and "".join(rest).strip().isdecimal()
        if is_header or not word or (dimension and (word not in vocabulary or word in vectors)):
            continue
        fields = "".join(rest).split()
        dimension = dimension or len(fields)
        if len(fields) > dimension and not _is_numeric(fields[:1]):
            continue  # a multi-word entry, as in some GloVe files
        if not dimension or len(fields) != dimension or not _is_numeric(fields):
            raise InputError(
                f"{path}, line {line_number}: expected {dimension or 'one or more'} numbers. "
                f"{_FORMAT_HINT}"
            )
        if word in vocabulary:
            vectors[word] = np.array(fields, np.float32)
    return vectors


def _is_numeric(fields: list[str]) -> bool:
    try:
        return bool((np.abs(np.array(fields, np.float64)) < 1e15).all())
    except ValueError:
        return False
