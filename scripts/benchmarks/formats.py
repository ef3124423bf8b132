"""The time to read each input format."""

import csv
import json
from html import escape
from pathlib import Path

from benchmarks.harness import Benchmark, Row, print_result, run_python

_COLUMNS = ("id", "time", "title", "text", "source", "url", "lang")
_STORY_COUNT = 5000
_MAX_CELL_CHARACTERS = 32_767  # Excel's limit
# The first read imports the parser, so only the second is timed.
_READ_PROGRAM = """
import sys, time
from rmir.readers.reader import read_stories
next(read_stories(sys.argv[1]))
started = time.process_time()
count = sum(1 for _ in read_stories(sys.argv[1]))
print(count, time.process_time() - started)
"""


def benchmark_readers(benchmark: Benchmark) -> None:
    rows = [
        {name: row.get(name) for name in _COLUMNS}
        for row in benchmark.iter_rows(0, min(_STORY_COUNT, benchmark.story_count))
    ]
    for suffix, write_file in _WRITERS.items():
        write_file(path := benchmark.create_path(suffix), rows)
        runs = [
            run_python("-c", _READ_PROGRAM, path).output.split()
            for _ in range(benchmark.options.repeats)
        ]
        count, seconds = int(runs[0][0]), min(float(run[1]) for run in runs)
        print_result(
            f"CPU time per story, {suffix}", f"{seconds / count * 1e6:,.0f} µs at {count:,}"
        )


def _write_json_lines(path: Path, rows: list[Row]) -> None:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")


def _write_json(path: Path, rows: list[Row]) -> None:
    path.write_text(json.dumps({"articles": rows}, ensure_ascii=False, indent=1), "utf-8")


def _write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def _write_workbook(path: Path, rows: list[Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(_COLUMNS)
    for row in rows:
        cells = (str(cell or "")[:_MAX_CELL_CHARACTERS] for cell in row.values())
        sheet.append([ILLEGAL_CHARACTERS_RE.sub(" ", cell) for cell in cells])
    workbook.save(path)


def _write_parquet(path: Path, rows: list[Row]) -> None:
    from pyarrow import Table, parquet

    parquet.write_table(Table.from_pylist(rows), path)


def _render_markup(template: str, rows: list[Row]) -> str:
    return "".join(
        template.format(**{name: escape(str(value or "")) for name, value in row.items()})
        for row in rows
    )


def _write_feed(path: Path, rows: list[Row]) -> None:
    template = (
        "<item><guid>{id}</guid><pubDate>{time}</pubDate><title>{title}</title>"
        "<description>{text}</description></item>\n"
    )
    path.write_text(
        f'<rss version="2.0"><channel>{_render_markup(template, rows)}</channel></rss>', "utf-8"
    )


def _write_sgml(path: Path, rows: list[Row]) -> None:
    template = (
        "<DOC>\n<DOCNO>{id}</DOCNO>\n<HEADLINE>{title}</HEADLINE>\n<TEXT>{text}</TEXT>\n</DOC>\n"
    )
    path.write_text(_render_markup(template, rows), "utf-8")


_WRITERS = {
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".csv": _write_csv,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".rss": _write_feed,
    ".sgml": _write_sgml,
}
