"""Every command through the CLI and through Python, on each store, on a small and a large input."""

import json
import random
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

lazy import pandas

import rmir
from benchmarks.harness import Benchmark, Measurement, Row, print_comparison, print_result, run_rmir
from benchmarks.server import create_prefix, create_temporary_layout
from rmir.novelty.models import MODELS

_MAX_FILE_STORY_COUNT = 20_000
_MAX_SERVER_STORY_COUNT = 5000
_WARMUP_STORY_COUNT = 200
_ADDED_STORY_COUNT = 100
_STORIES_PER_TRANSCRIPT = 100

type Location = tuple[str, str]  # (file or URL, index prefix)


class Case(NamedTuple):
    name: str
    command_line: str  # after "rmir"; empty to time only the call
    call: Callable[[rmir.Archive], object] | None


def benchmark_first_run(benchmark: Benchmark) -> None:
    def measure_detect(cache_directory: str) -> Measurement:
        return run_rmir(
            "detect", "--sample", "--store", benchmark.create_path(), RMIR_CACHE=cache_directory
        )

    cache_directory = str(benchmark.create_path(""))
    print_comparison(
        "empty cache over warm", measure_detect(cache_directory), measure_detect(cache_directory)
    )


def benchmark_listings(benchmark: Benchmark) -> None:
    """Compare the listings on a store of the whole input with those on a small one."""
    stores = [
        benchmark.get_populated_store(size)[0]
        for size in (benchmark.history_count, benchmark.small_story_count)
    ]
    time_sorted = ["events", "--sort", "time"]
    listings = ["events"], ["topics"], time_sorted, [*time_sorted, "--min-size", "50"]
    for store in stores:
        print_result("first search, which indexes", run_rmir("search", "news", "--store", store))
    searches = ["search", "oil prices"], ["search", "government"]
    for arguments in (["briefing"], *listings, *searches):
        runs = benchmark.measure_fastest(
            *(partial(run_rmir, *arguments, "--store", store) for store in stores)
        )
        print_comparison(" ".join(arguments), *runs)
    for level in ("event", "topic"):
        show_commands = []
        for store in stores:
            largest = run_rmir(f"{level}s", "--json", "--limit", 1, "--store", store).output
            show_commands.append(
                partial(run_rmir, "show", json.loads(largest)["id"], "--store", store)
            )
        print_comparison(f"show the largest {level}", *benchmark.measure_fastest(*show_commands))


def benchmark_commands(benchmark: Benchmark) -> None:
    """Print a table of elapsed milliseconds: the CLI process, then the Python call."""
    small_size, available = benchmark.small_story_count, benchmark.story_count - _ADDED_STORY_COUNT
    columns = [
        (kind, size)
        for kind, limit in (("file", _MAX_FILE_STORY_COUNT), ("server", _MAX_SERVER_STORY_COUNT))
        for size in sorted({min(small_size, available), min(limit, available)})
        if kind in benchmark.options.stores
    ]
    # This compiles the code, and imports it into this process.
    for kind in benchmark.options.stores:
        _measure_column(benchmark, kind, min(_WARMUP_STORY_COUNT, available), use_cli=False)
    results = [_measure_column(benchmark, kind, size) for kind, size in columns]
    table = [["command", *(f"{kind}, {size:,}" for kind, size in columns)]]
    table.append(["---"] * len(table[0]))
    table += ([name, *(result.get(name, "") for result in results)] for name in results[0])
    print("\n".join(f"| {' | '.join(cells)} |" for cells in table))  # noqa: T201


def _measure_column(
    benchmark: Benchmark, kind: str, size: int, *, use_cli: bool = True
) -> dict[str, str]:
    """Return a table cell for each case, on `size` stories in stores of `kind`."""
    timings: dict[str, list[str]] = defaultdict(list)
    with ExitStack() as exit_stack:

        def create_location() -> Location:
            prefix, url = create_prefix(), benchmark.options.server
            if kind == "file":
                return str(benchmark.create_path()), prefix
            exit_stack.enter_context(create_temporary_layout(url, prefix))
            return url, prefix

        inputs, original = _Inputs(benchmark, size), create_location()
        with rmir.open(*original) as archive:
            archive.detect(inputs.stories)
        for measure in (_measure_process, _measure_call) if use_cli else (_measure_call,):
            cases = list(_iter_store_cases(inputs, original, create_location))
            if kind == "file":
                cases += [(original, case) for case in _list_storeless_cases(inputs)]
            for location, case in cases:
                seconds = measure(case, location)
                timings[case.name].append("-" if seconds is None else f"{1000 * seconds:,.0f}")
    return {name: " / ".join(cells) for name, cells in timings.items()}


def _measure_process(case: Case, location: Location) -> float | None:
    if not case.command_line:
        return None
    arguments = shlex.split(case.command_line)
    return run_rmir(*arguments, RMIR_STORE=location[0], RMIR_PREFIX=location[1]).wall_seconds


def _measure_call(case: Case, location: Location) -> float | None:
    if not case.call:
        return None
    start_time = time.perf_counter()
    with rmir.open(*location) as archive:
        case.call(archive)
    return time.perf_counter() - start_time


class _Inputs:
    """The input files for the first `size` stories of `benchmark`, with ids of their own."""

    def __init__(self, benchmark: Benchmark, size: int) -> None:
        rows: list[Row] = [
            row | {"id": f"story-{index}"}
            for index, row in enumerate(benchmark.iter_rows(0, size + _ADDED_STORY_COUNT))
        ]
        self.create_path = benchmark.create_path
        self.rows = rows[:size]
        self.stories = benchmark.write_rows(self.rows)
        self.added_stories = benchmark.write_rows(rows[size:])
        self.ids, choose = [row["id"] for row in self.rows], random.Random(0).choice
        self.pairs = benchmark.write_rows(
            {"a": choose(self.ids), "b": choose(self.ids)} for _ in self.ids
        )
        # The labels are arbitrary, since only the time matters.
        labeled_rows = [row | {"label": index // 5} for index, row in enumerate(self.rows)]
        self.labeled = benchmark.write_rows(labeled_rows)
        self.is_small = size <= benchmark.small_story_count
        self.transcripts = benchmark.write_rows(
            {"text": " ".join(row.get("text") or "" for row in batch)}
            for batch in batched(self.rows, _STORIES_PER_TRANSCRIPT, strict=False)
        )


def _iter_store_cases(
    inputs: _Inputs, original: Location, create_location: Callable[[], Location]
) -> Iterator[tuple[Location, Case]]:
    """Yield the cases that use a store, in order. They change a copy of `original`."""
    stories, frame, copy = inputs.stories, pandas.DataFrame(inputs.rows), create_location()
    for case in (
        Case("`index`", f"index {_quote(stories)}", lambda archive: archive.index(stories)),
        Case("`index`, dicts", "", lambda archive: archive.index(inputs.rows)),
        Case("`index`, a DataFrame", "", lambda archive: archive.index(frame)),
    ):
        yield create_location(), case
    command_line = f"copy {_quote(copy[0])} --to-prefix {copy[1]}"
    yield (
        original,
        Case("`copy`", command_line, lambda archive: archive.copy(copy[0], prefix=copy[1])),
    )
    with rmir.open(*original) as archive:
        cases = [*_list_read_cases(inputs, archive), *_list_write_cases(inputs, archive)]
    yield from ((copy, case) for case in cases)


def _list_read_cases(inputs: _Inputs, original: rmir.Archive) -> list[Case]:
    [topic] = original.topics(limit=1)
    word, story, pairs = topic.keywords[0], inputs.ids[len(inputs.ids) // 2], inputs.pairs
    page, rows_file = inputs.create_path(".html"), inputs.create_path(".jsonl")

    def create_export_case(suffix: str) -> Case:
        path = inputs.create_path(suffix)
        return Case(
            f"`export`, {suffix}",
            f"export --out {_quote(path)}",
            lambda archive: archive.export(out=path),
        )

    search = f"search {_quote(word)}", lambda archive: archive.search(word)
    track = f"track example --story {story}", lambda archive: archive.track("example", story)
    return [
        Case("`info`", "info", lambda archive: archive.info()),
        Case("`briefing`", "briefing", lambda archive: archive.build_briefing()),
        Case("`events`", "events", lambda archive: archive.events(limit=20)),
        Case(
            "`topics --sort heat`",
            "topics --sort heat",
            lambda archive: archive.topics(sort="heat", limit=20),
        ),
        Case("`show`", f"show {topic.id}", lambda archive: archive.show(topic.id, limit=20)),
        Case("`explain`", f"explain {story}", lambda archive: archive.explain(story)),
        Case("`search`, first", *search),
        Case("`search`, again", *search),
        Case("`report`", f"report --out {_quote(page)}", lambda archive: archive.report(out=page)),
        Case(
            "`report --query`",
            f"report --query {_quote(word)} --out {_quote(page)}",
            lambda archive: archive.report(query=word, out=page),
        ),
        *map(create_export_case, (".jsonl", ".csv", ".xlsx")),
        Case(
            "`link`",
            f"link {_quote(pairs)} --out {_quote(rows_file)}",
            lambda archive: archive.link(pairs, out=rows_file),
        ),
        Case("`track`, first", *track),
    ]


def _list_write_cases(inputs: _Inputs, original: rmir.Archive) -> list[Case]:
    largest, second = (event.id for event in original.events(limit=2))
    story, removed, added = inputs.ids[0], inputs.ids[1], inputs.added_stories
    return [
        Case(
            f"`detect`, {_ADDED_STORY_COUNT} more",
            f"detect {_quote(added)}",
            lambda archive: archive.detect(added),
        ),
        Case("`track`, after those", "track example", lambda archive: archive.track("example")),
        Case("`rename`", f"rename {largest} Name", lambda archive: archive.rename(largest, "Name")),
        Case(
            "`merge`", f"merge {largest} {second}", lambda archive: archive.merge(largest, second)
        ),
        Case("`move`", f"move {story} --new", lambda archive: archive.move(story, new=True)),
        Case("`split`", f"split {largest}", lambda archive: archive.split_topic(largest)),
        Case("`glossary`", "glossary", lambda archive: archive.glossary()),
        Case("`remove`", f"remove {removed} --yes", lambda archive: archive.remove(removed)),
    ]


def _list_storeless_cases(inputs: _Inputs) -> list[Case]:
    stories, labeled, transcripts = inputs.stories, inputs.labeled, inputs.transcripts
    background, out = inputs.create_path(".background"), inputs.create_path(".jsonl")

    def create_novelty_case(model: str) -> Case:
        command_line = f"novelty {_quote(stories)} --out {_quote(out)}"
        return Case(
            f"`novelty --model {model}`",
            command_line if model == "rmir" else "",  # The others have the same startup.
            lambda archive: archive.novelty(stories, model=model, out=out),
        )

    cases = [
        Case("`--help`", "--help", None),
        Case(
            "`evaluate`", f"evaluate {_quote(labeled)}", lambda archive: archive.evaluate(labeled)
        ),
        Case(
            "`segment`",
            f"segment {_quote(transcripts)} --out {_quote(out)}",
            lambda archive: archive.segment(transcripts, out=out),
        ),
        Case(
            "`background build`",
            f"background build {_quote(stories)} --out {_quote(background)}",
            lambda archive: archive.background_build(stories, background),
        ),
        Case(
            "`background compare`",
            f"background compare {_quote(stories)} {_quote(background)}",
            lambda archive: archive.background_compare(stories, background),
        ),
        *(create_novelty_case(model) for model in MODELS if inputs.is_small or model != "p2a"),
    ]
    if inputs.is_small:  # These run many detections, so they take minutes on the large input.
        settings = inputs.create_path(".json")
        cases += [
            Case(
                "`tune`",
                f"tune {_quote(labeled)} --out {_quote(settings)}",
                lambda archive: archive.tune(labeled, out=settings),
            ),
            Case("`thesis`", f"thesis {_quote(labeled)}", lambda archive: archive.thesis(labeled)),
        ]
    return cases


def _quote(argument: str | Path) -> str:
    return shlex.quote(str(argument))
