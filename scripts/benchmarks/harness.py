"""Measures whole processes, and caches the input files and stores that the benchmarks share."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from rmir.readers.streams import open_decompressed
from rmir.readers.timestamps import TimestampParser

type Row = dict[str, Any]

SMALL_STORY_COUNT = 1000
_SECONDS_PER_DAY = 86_400
_BYTECODE_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has bytecode.
_MEASURE_SCRIPT = Path(__file__).with_name("measure_process.py")


class Measurement(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float  # resident memory
    output: str

    def __str__(self) -> str:
        resources = f"{self.cpu_seconds:.2f} CPU, {self.peak_megabytes:,.0f} MB"
        return f"{self.wall_seconds:.2f} s ({resources})"


def run_python(*arguments: object, **environment: str) -> Measurement:
    return measure_command([sys.executable, *map(str, arguments)], **environment)


def run_rmir(*arguments: object, **environment: str) -> Measurement:
    return run_python("-m", "rmir", *arguments, **environment)


def measure_command(command: list[str], **environment: str) -> Measurement:
    process = subprocess.run(
        [sys.executable, "-S", _MEASURE_SCRIPT, *command],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | _BYTECODE_ENVIRONMENT | environment,
    )
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{process.stderr}")
    output, _, metrics = process.stdout.rpartition("\n")
    return Measurement(*map(float, metrics.split()), output)


def print_result(label: str, result: object) -> None:
    print(f"  {label:<44} {result}", flush=True)  # noqa: T201


def print_comparison(label: str, run: Measurement, reference: Measurement) -> None:
    wall_ratio = run.wall_seconds / reference.wall_seconds
    cpu_ratio = run.cpu_seconds / reference.cpu_seconds
    print_result(label, f"{wall_ratio:.2f}x ({cpu_ratio:.2f}x CPU): {run} against {reference}")


class Benchmark:
    """The benchmark state for one input `file`. Temporary files go in `directory`."""

    def __init__(self, file: Path, directory: Path, options: Namespace) -> None:
        self.file, self.directory, self.options = file, directory, options
        self.story_count = sum(1 for _ in islice(self._iter_lines(), options.stories))
        self.small_story_count = min(SMALL_STORY_COUNT, self.story_count)
        self._populated_stores: dict[int, tuple[Path, Measurement]] = {}
        self._path_counter = count()

    @cached_property
    def history_count(self) -> int:
        """The number of stories before the last day's, which are at most a tenth of the file."""
        rows = self.iter_rows(self.story_count - self.story_count // 10)
        parser = TimestampParser()
        times = [parser.parse_value(row.get("time")) or 0 for row in rows]
        return self.story_count - sum(time > times[-1] - _SECONDS_PER_DAY for time in times)

    def measure_fastest(self, *measures: Callable[[], Measurement]) -> list[Measurement]:
        """Return the fastest result of each of `measures`, interleaved to equalize machine load."""
        rounds = [[measure() for measure in measures] for _ in range(self.options.repeats)]
        return [min(attempts) for attempts in zip(*rounds, strict=True)]

    def iter_rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        return map(json.loads, islice(self._iter_lines(), start, stop or self.story_count))

    def get_prefix_file(self, size: int) -> Path:
        """Return an uncompressed file of the first `size` stories."""
        path = self.directory / f"first-{size}.jsonl"
        if not path.exists():
            with path.open("wb") as file:
                file.writelines(islice(self._iter_lines(), size))
        return path

    def write_rows(self, rows: Iterable[Row]) -> Path:
        path = self.create_path(".jsonl")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        return path

    def create_path(self, suffix: str = ".db") -> Path:
        return self.directory / f"{next(self._path_counter)}{suffix}"

    def run_detect(self, file: Path, store: Path | None = None, **environment: str) -> Measurement:
        """Measure `rmir detect` on `file`, into `store` or a temporary store."""
        self._warm_cache()
        target = store or self.create_path()
        run = run_rmir("detect", file, "--store", target, **environment)
        if not store:
            target.unlink()
        return run

    def get_populated_store(self, size: int) -> tuple[Path, Measurement]:
        """Return a cached store of the first `size` stories, and the measurement of building it."""
        if size not in self._populated_stores:
            store = self.create_path()
            self._populated_stores[size] = store, self.run_detect(self.get_prefix_file(size), store)
        return self._populated_stores[size]

    def _warm_cache(self) -> None:
        """Fill the JIT cache."""
        if not (store := self.directory / "warmup.db").exists():
            run_rmir("detect", "--sample", "--store", store)

    def _iter_lines(self) -> Iterator[bytes]:
        with open_decompressed(self.file) as lines:
            yield from filter(bytes.strip, lines)
