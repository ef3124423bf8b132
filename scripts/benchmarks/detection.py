"""`rmir detect` on a file store: against a baseline, as the input grows, and incrementally."""

import json
import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

lazy from matplotlib.figure import Figure

from benchmarks.harness import (
    Benchmark,
    Measurement,
    measure_command,
    print_comparison,
    print_result,
    run_rmir,
)


def benchmark_against_baseline(benchmark: Benchmark) -> None:
    rmir_run, baseline_run = _measure_with_baseline(benchmark, benchmark.story_count)
    for label, run in (("rmir, whole process", rmir_run), ("baseline, self-timed", baseline_run)):
        print_result(label, f"{benchmark.story_count / run.wall_seconds:,.0f} stories/s: {run}")
    print_result(
        "rmir's rate over the baseline's",
        f"{baseline_run.wall_seconds / rmir_run.wall_seconds:.2f}x",
    )


def benchmark_threads(benchmark: Benchmark) -> None:
    """Compare all cores with one thread, and fail if their exports differ."""
    file, exports = benchmark.get_prefix_file(benchmark.story_count), set()

    def measure_detect(thread_count: int) -> Measurement:
        store = benchmark.create_path()
        run = benchmark.run_detect(file, store, RMIR_THREADS=str(thread_count))
        exports.add(run_rmir("export", "--store", store).output)
        print_result("store", f"{store.stat().st_size / benchmark.story_count:,.0f} bytes a story")
        store.unlink()
        return run

    core_count = os.process_cpu_count()
    runs = benchmark.measure_fastest(
        partial(measure_detect, core_count), partial(measure_detect, 1)
    )
    print_comparison(f"{core_count} threads over 1", *runs)
    if len(exports) > 1:
        sys.exit("The exports differ between thread counts.")


def benchmark_scaling(benchmark: Benchmark) -> None:
    """Compare all but the last day with a tenth of it. Later benchmarks reuse the large store."""
    store, large_run = benchmark.get_populated_store(benchmark.history_count)
    small_run = benchmark.run_detect(benchmark.get_prefix_file(benchmark.history_count // 10))
    print_comparison("10x the stories", large_run, small_run)
    print_result("store", f"{store.stat().st_size / 1e6:,.0f} MB")


def benchmark_incremental(benchmark: Benchmark) -> None:
    """Add the last day to a store of the days before it, and to an empty store."""
    rows = list(benchmark.iter_rows(benchmark.history_count))
    file = benchmark.write_rows(rows)

    def measure_full_store() -> Measurement:
        copy = shutil.copyfile(
            benchmark.get_populated_store(benchmark.history_count)[0],
            benchmark.directory / "copy.db",
        )
        with copy.open("rb+") as stream:  # Keep the flush of the copy out of the timing.
            os.fsync(stream.fileno())
        return benchmark.run_detect(file, copy)

    full_run, empty_run = benchmark.measure_fastest(
        measure_full_store, partial(benchmark.run_detect, file)
    )
    print_comparison(f"{len(rows)} stories, full over empty", full_run, empty_run)


def plot_scaling(benchmark: Benchmark) -> None:
    sizes = [benchmark.story_count * tenths // 10 for tenths in (1, 2, 5, 10)]
    pairs = [_measure_with_baseline(benchmark, size) for size in sizes]
    for size, (rmir_run, baseline_run) in zip(sizes, pairs, strict=True):
        times = f"rmir {rmir_run.wall_seconds:.2f} s, baseline {baseline_run.wall_seconds:.2f} s"
        print_result(f"{size:,} stories", times)
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    labels = "rmir, whole process", "baseline, without startup or storage"
    for name, runs, style in zip(labels, zip(*pairs, strict=True), ("o-", "s--"), strict=True):
        axes.plot(sizes, [run.wall_seconds for run in runs], style, label=name)
    name = benchmark.file.name.partition(".")[0]
    axes.set(title=name, xlabel="stories", ylabel="seconds", xlim=0, ylim=0)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend()
    path = benchmark.options.plots / f"speed-{name}.svg"
    figure.savefig(path)
    print_result("plot", path)


def _measure_with_baseline(benchmark: Benchmark, size: int) -> list[Measurement]:
    file = benchmark.get_prefix_file(size)
    command = [sys.executable, str(Path(__file__).with_name("baseline.py")), "{}"]
    if benchmark.options.baseline_command:
        command = shlex.split(benchmark.options.baseline_command)

    def measure_baseline() -> Measurement:
        run = measure_command([argument.replace("{}", str(file)) for argument in command])
        return run._replace(
            wall_seconds=size / json.loads(run.output.splitlines()[-1])["stories_per_s"]
        )

    return benchmark.measure_fastest(partial(benchmark.run_detect, file), measure_baseline)
