"""Size checks that run before calamine loads a workbook, which it does entirely in memory."""

import re
import subprocess
import sys
import zipfile
from io import BytesIO

from rmir.readers.limits import (
    COMPRESSION_RATIO_MESSAGE,
    MAX_SHEET_CELLS,
    MAX_WORKBOOK_BYTES,
    MAX_WORKBOOK_MEMORY_RATIO,
    WORKBOOK_MEMORY_ALLOWANCE_BYTES,
    WORKBOOK_MEMORY_MESSAGE,
    WORKBOOK_SIZE_MESSAGE,
    exceeds_compression_ratio,
)
from rmir.readers.streams import BUFFER_BYTES, UnreadableError

_CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["']""")
_TRIAL_PROGRAM = """
import io, resource, sys
from python_calamine import CalamineWorkbook
data, limit = sys.stdin.buffer.read(), int(sys.argv[1])
hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
if hard_limit == resource.RLIM_INFINITY or limit < hard_limit:
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
"""


def validate_workbook_size(data: bytes) -> None:
    """Raise `UnreadableError` if the workbook `data` exceeds a size limit."""
    if len(data) > MAX_WORKBOOK_BYTES:
        raise UnreadableError(WORKBOOK_SIZE_MESSAGE)
    if data.startswith(b"PK"):
        _validate_archive_size(data)
    if sys.platform == "linux" and sys.executable:  # Other systems do not enforce RLIMIT_DATA.
        _validate_memory_use(data)


def _validate_memory_use(data: bytes) -> None:
    """Load `data` in a subprocess with a memory limit.

    In every workbook format, a few bytes can repeat a long text in many cells. calamine copies the
    text for each cell, and aborts its process when an allocation fails.
    """
    limit = WORKBOOK_MEMORY_ALLOWANCE_BYTES + MAX_WORKBOOK_MEMORY_RATIO * len(data)
    command = [sys.executable, "-P", "-c", _TRIAL_PROGRAM, str(limit)]
    if subprocess.run(command, input=data, capture_output=True, check=False).returncode < 0:
        raise UnreadableError(WORKBOOK_MEMORY_MESSAGE)


def _validate_archive_size(data: bytes) -> None:
    """Raise `UnreadableError` if the zipped workbook `data` exceeds a size limit.

    calamine loads a sheet as a dense grid, so two distant cells could exhaust memory.
    """
    with zipfile.ZipFile(BytesIO(data)) as archive:
        uncompressed_size = sum(member.file_size for member in archive.infolist())
        if uncompressed_size > MAX_WORKBOOK_BYTES or exceeds_compression_ratio(
            uncompressed_size, len(data)
        ):
            raise UnreadableError(
                WORKBOOK_SIZE_MESSAGE
                if uncompressed_size > MAX_WORKBOOK_BYTES
                else COMPRESSION_RATIO_MESSAGE
            )
        for member in archive.infolist():
            row_count, columns, overlap = 0, {b"A"}, b""
            with archive.open(member) as file:
                while chunk := file.read(BUFFER_BYTES):
                    if "worksheets/" in member.filename and (
                        cells := _CELL_REFERENCE.findall(overlap + chunk)
                    ):
                        row_count = max(row_count, *(int(row) for _, row in cells))
                        columns.update(column for column, _ in cells)
                    overlap = chunk[-32:]
            if row_count * max(map(_parse_column_letters, columns)) > MAX_SHEET_CELLS:
                raise UnreadableError(
                    f"a sheet spans over {MAX_SHEET_CELLS:,} cells, which exceeds the limit. "
                    "Delete cells far outside the table, or save it as CSV."
                )


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based number of the column `letters`, such as 27 for AA."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))
