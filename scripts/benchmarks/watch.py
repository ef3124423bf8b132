"""`rmir watch`: latency from an input line to its alert, and memory as the store grows."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from statistics import median
from threading import Thread

from benchmarks.harness import Benchmark, print_result
from benchmarks.server import create_prefix, create_temporary_layout, list_checkouts

_TIMED_STORY_COUNT = 30  # at the end of each stage, sent one at a time
_INTERVAL_SECONDS = 0.05  # between timed stories
_MAX_TEXT_CHARACTERS = 300


def benchmark_sqlite(benchmark: Benchmark) -> None:
    _measure_latency(benchmark, {}, "--store", str(benchmark.create_path()))


def benchmark_server(benchmark: Benchmark) -> None:
    for name, environment in list_checkouts(benchmark).items():
        print_result(name, "")
        url, prefix = benchmark.options.server, create_prefix()
        with create_temporary_layout(url, prefix):
            _measure_latency(benchmark, environment, "--store", url, "--prefix", prefix)


def _measure_latency(
    benchmark: Benchmark, environment: dict[str, str], *store_options: str
) -> None:
    lines = (
        json.dumps(row | {"text": row.get("text", "")[:_MAX_TEXT_CHARACTERS]}).encode() + b"\n"
        for row in benchmark.iter_rows()
    )
    stage_size = benchmark.story_count // benchmark.options.stages
    with _start_watch(environment, *store_options) as process:
        for stage_number in range(1, benchmark.options.stages + 1):
            _measure_round_trip(process, list(islice(lines, stage_size - _TIMED_STORY_COUNT)))
            latencies_ms = []
            for line in islice(lines, _TIMED_STORY_COUNT):
                time.sleep(_INTERVAL_SECONDS)
                latencies_ms.append(1000 * _measure_round_trip(process, [line]))
            resident_kilobytes = subprocess.check_output(
                ["ps", "-o", "rss=", "-p", str(process.pid)]
            )
            print_result(
                f"after {stage_number * stage_size:,} stories",
                f"median {median(latencies_ms):.0f} ms, max {max(latencies_ms):,.0f} ms, "
                f"{int(resident_kilobytes) / 1024:,.0f} MB",
            )


@contextmanager
def _start_watch(
    environment: dict[str, str], *store_options: str
) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "rmir", "watch", "--all", "--json", *store_options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _measure_round_trip(process: subprocess.Popen[bytes], lines: list[bytes]) -> float:
    def send_lines() -> None:
        process.stdin.writelines(lines)
        process.stdin.flush()

    start_time = time.perf_counter()
    Thread(target=send_lines, daemon=True).start()
    for _ in lines:
        if not process.stdout.readline():
            sys.exit("rmir watch exited before it emitted every alert.")
    return time.perf_counter() - start_time
