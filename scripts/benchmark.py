"""Time rmir on story files, as ratios of interleaved runs. docs/speed.md has the method."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import commands, detection, formats, server, watch, worst_case
from benchmarks.harness import Benchmark

BENCHMARKS = {
    "peer": detection.benchmark_against_baseline,
    "threads": detection.benchmark_threads,
    "growth": detection.benchmark_scaling,
    "top-up": detection.benchmark_incremental,
    "listings": commands.benchmark_listings,
    "commands": commands.benchmark_commands,
    "shapes": worst_case.benchmark_worst_cases,
    "formats": formats.benchmark_readers,
    "first-run": commands.benchmark_first_run,
    "server": server.benchmark_against_reference,
    "server-replay": server.benchmark_against_replay,
    "watch": watch.benchmark_sqlite,
    "watch-server": watch.benchmark_server,
    "plot": detection.plot_scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_argument = parser.add_argument
    add_argument(
        "files", nargs="+", type=Path, help="JSON Lines in time order; each is timed separately"
    )
    add_argument(
        "--only", nargs="+", choices=BENCHMARKS, help="default: all but plot and those on a server"
    )
    add_argument("--stories", type=int, help="take only this many from the start of each file")
    add_argument("--repeats", type=int, default=3, help="runs of each command; the fastest counts")
    add_argument(
        "--peer",
        dest="baseline_command",
        help="a baseline that prints JSON with stories_per_s; {} is replaced by the file",
    )
    add_argument(
        "--server", default="http://127.0.0.1:9200", help="a search server with no password"
    )
    add_argument(
        "--stores", nargs="+", choices=("file", "server"), default=["file"], help="for `commands`"
    )
    add_argument("--reference", type=Path, help="another checkout to compare with on the server")
    add_argument("--stages", type=int, default=5, help="store sizes at which watch is timed")
    add_argument("--plots", type=Path, default=Path(), help="the output directory for plots")
    options = parser.parse_args()
    selected_names = options.only or [
        name for name in BENCHMARKS if "server" not in name and name != "plot"
    ]
    print(f"{os.process_cpu_count()} cores, fastest of {options.repeats}")  # noqa: T201
    for file in options.files:
        with tempfile.TemporaryDirectory(prefix="rmir-benchmark-") as directory:
            benchmark = Benchmark(file, Path(directory), options)
            description = f"{file.name}, {benchmark.story_count:,} stories"
            for name in selected_names:
                print(f"\n{name}: {description}", flush=True)  # noqa: T201
                BENCHMARKS[name](benchmark)


if __name__ == "__main__":
    main()
