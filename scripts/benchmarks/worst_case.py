"""Inputs that tend to make a clusterer quadratic. Each is timed at a quarter and at full size."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice

from benchmarks.harness import Benchmark, Row, print_comparison

_CHARACTERS_PER_STORY = 200  # so 50,000 stories make one of 10 million characters


def benchmark_worst_cases(benchmark: Benchmark) -> None:
    for name, generate_rows, size in (
        ("copies", _generate_copies, benchmark.story_count),
        ("reports of one event", _generate_single_event, benchmark.story_count),
        ("headlines", _generate_headlines, benchmark.story_count * 4),
        (
            "characters in one story",
            _generate_long_story,
            benchmark.story_count * _CHARACTERS_PER_STORY,
        ),
        ("undated", _generate_undated, benchmark.story_count),
    ):
        files = [
            benchmark.write_rows(generate_rows(benchmark, count)) for count in (size, size // 4)
        ]
        runs = benchmark.measure_fastest(*(partial(benchmark.run_detect, file) for file in files))
        print_comparison(f"{size:,} {name} over 1/4", *runs)


def _generate_copies(benchmark: Benchmark, size: int) -> Iterator[Row]:
    story = next(benchmark.iter_rows())
    # Equal rows whose ids may be row numbers would be skipped as repeats.
    return (story | {"id": f"copy-{index}"} for index in range(size))


def _generate_single_event(benchmark: Benchmark, size: int) -> Iterator[Row]:
    """Yield `size` variants of one story, each with a tenth replaced by text from another."""
    story, rng = next(benchmark.iter_rows()), random.Random(0)
    text = _get_text(story)
    span_length = len(text) // 10
    for index, donor in enumerate(benchmark.iter_rows(0, size)):
        offset = rng.randrange(len(text) - span_length + 1)
        spans = text[:offset], _get_text(donor)[:span_length], text[offset + span_length :]
        yield story | {"id": index, "text": " ".join(spans)}


def _generate_headlines(benchmark: Benchmark, size: int) -> Iterator[Row]:
    """Yield `size` headlines: each story's title, and three 70-character spans of its text."""
    for index, story in enumerate(benchmark.iter_rows(0, size // 4)):
        titles = [
            story.get("title"),
            *(_get_text(story)[offset : offset + 70] for offset in (0, 70, 140)),
        ]
        for title_index, title in enumerate(titles):
            yield {"id": f"{index}-{title_index}", "time": story.get("time"), "title": title}


def _generate_long_story(benchmark: Benchmark, size: int) -> Iterator[Row]:
    texts = (_get_text(story)[:_CHARACTERS_PER_STORY] for story in benchmark.iter_rows())
    yield {"text": " ".join(islice(cycle(texts), size // _CHARACTERS_PER_STORY))}


def _generate_undated(benchmark: Benchmark, size: int) -> Iterator[Row]:
    return (story | {"time": None} for story in benchmark.iter_rows(0, size))


def _get_text(story: Row) -> str:
    return story.get("text") or story.get("title") or ""
