"""Validates an output path before any work starts, and writes to it atomically.

An earlier rmir output may be overwritten; a user's input file may not.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rmir.errors import RmirError, UsageError
from rmir.writers.json_lines import encode_json_lines, print_json_lines
lazy from rmir.writers.spreadsheet import Row, write_csv
lazy from rmir.writers.workbook import is_unmodified_output, write_workbook

type PathName = str | os.PathLike[str]

STANDARD_OUTPUT = "-"
ROW_FORMATS = (".jsonl", ".csv", ".xlsx")

_HEAD_BYTES = 1 << 16
_STORY_FIELD_NAMES = "title|headline|text|body|content|标题|標題|正文|内容|內容"
_JSON_FIELD = re.compile(rf'"(?:{_STORY_FIELD_NAMES})"\s*:', re.IGNORECASE)
_CSV_FIELD = re.compile(
    rf'(?:^|[,;\t])[ "]*(?:{_STORY_FIELD_NAMES})[ "]*(?:$|[,;\t\r])', re.I | re.M
)
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
# The first bytes of each kind of rmir output.
_OUTPUT_SIGNATURE = re.compile(
    "|".join(
        (
            r"id,event,topic,novelty\b",  # stories
            rf'\{{"id":{_JSON_STRING},"event":[^,]*,"topic":[^,]*,"novelty":',
            r"id,name,size\b",  # events and topics
            rf'\{{"id":{_JSON_STRING},"name":{_JSON_STRING},"size":',
            r"id,novelty\r?\n",
            r"a,b,score\b",  # links
            r"id,transcript,start,end,text\b",  # segmented transcripts
            rf'\{{"id":{_JSON_STRING},"transcript":{_JSON_STRING},"start":0,',
        )
    )
)


def validate_output_path(
    output_path: PathName,
    *,
    store: str | None = None,
    inputs: Iterable[PathName] = (),
    formats: Sequence[str] = ROW_FORMATS,
) -> None:
    """Raise `UsageError` if `output_path` is not writable or would overwrite user data.

    `store` and `inputs` are paths that must not be overwritten. `formats` lists the allowed
    suffixes.
    """
    allows_stdout = formats == ROW_FORMATS
    if allows_stdout and os.fspath(output_path) == STANDARD_OUTPUT:
        return
    path, suffix = Path(output_path).resolve(), Path(output_path).suffix.lower()
    if store and _is_same_file(path, Path(store)):
        problem = "it is the store. Choose another path."
    elif any(_is_same_file(path, Path(source)) for source in inputs):
        problem = "it is one of the inputs. Choose another path."
    elif any(path.is_relative_to(Path(source).resolve()) for source in inputs):
        problem = "it is inside an input directory. Choose another directory."
    elif suffix not in formats:
        stdout_hint = ", or - for standard output" if allows_stdout else ""
        problem = f"its format is unknown. Use the suffix {' or '.join(formats)}{stdout_hint}."
    elif path.exists() and not path.is_file():
        problem = "it is not a regular file. Choose another path."
    elif not path.parent.is_dir():
        problem = f"there is no directory {path.parent}. Create it first."
    elif not all(os.access(target, os.W_OK) for target in (path, path.parent) if target.exists()):
        problem = "it or its directory is read-only. Choose another path."
    elif path.exists() and (content_type := _describe_user_content(path, suffix, formats)):
        problem = (
            f"it contains {content_type} that rmir did not write. Choose another path, or "
            "delete it."
        )
    else:
        return
    raise UsageError(f"Cannot write {output_path}: {problem}")


def write_rows(rows: Iterable[Row], output_path: PathName, columns: Sequence[str]) -> None:
    """Write `rows` to the validated `output_path`. In a table, `columns` come first."""
    if os.fspath(output_path) == STANDARD_OUTPUT:
        print_json_lines(rows)
        return
    with open_atomic_output(output_path) as file:
        match Path(output_path).suffix.lower():
            case ".csv":
                write_csv(rows, file, columns)
            case ".xlsx":
                write_workbook(rows, file, columns)
            case _:
                file.writelines(encode_json_lines(rows))


@contextmanager
def open_atomic_output(output_path: PathName) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `output_path` if the block raises no exception."""
    path = Path(output_path).resolve()
    temporary_path = path.with_name(f".rmir-{os.urandom(6).hex()}.part")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
        temporary_path.replace(path)
    except OSError as error:
        raise RmirError(
            f"Cannot write {output_path}: {error.strerror}. The output was not modified."
        ) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _describe_user_content(path: Path, suffix: str, formats: Sequence[str]) -> str | None:
    """Return the kind of user content at `path`, or None. `suffix` is one of `formats`."""
    if suffix == ".xlsx":
        return "data" if path.stat().st_size and not is_unmodified_output(path) else None
    if formats == ROW_FORMATS and _contains_input_stories(path):
        return "stories"
    return "data" if formats == (".json",) and _contains_foreign_json(path) else None


def _contains_input_stories(path: Path) -> bool:
    """Return whether the .jsonl or .csv file `path` contains stories not written by rmir."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    field_pattern = _JSON_FIELD if head.lstrip().startswith("{") else _CSV_FIELD
    return not _OUTPUT_SIGNATURE.match(head) and bool(field_pattern.search(head))


def _contains_foreign_json(path: Path) -> bool:
    """Return whether the .json file `path` has content other than the weights from `tune`."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return bool(head.strip()) and not head.startswith(b'{"weights":')


def _is_same_file(path: Path, other_path: Path) -> bool:
    # The store may not exist yet; existing files may be hard links to each other.
    return path == other_path.resolve() or (
        path.exists() and other_path.exists() and path.samefile(other_path)
    )
