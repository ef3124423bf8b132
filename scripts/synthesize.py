"""Generate a long synthetic stream from real ones, for timing only.

The dated stories are repeated in cycles. Each cycle follows the last in time and has different
names, so that the vocabulary and the number of events keep growing.
"""

import argparse
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count, islice
from pathlib import Path

import jieba
import msgspec
import rjieba

from rmir.readers.reader import read_stories
from rmir.story import Story

_CYCLE_GAP_SECONDS = 30 * 86_400
_CAPITALIZED_PATTERN = re.compile(r"\b([A-Z][a-z]{2,})\b")
_LOWERCASE_PATTERN = re.compile(r"\b[a-z]{3,}\b")
_HAN_PATTERN = re.compile(r"[\u4e00-\u9fff]")
_CALENDAR_PATTERN = re.compile(r"\w+day|\w+uary|April|June|July|August|\w+ber")

type Template = list[str]  # literal text at even indices, names at odd ones


class NameMutator:
    """Replaces names: English words never lowercase in `stories`, and jieba's Chinese names."""

    def __init__(self, stories: list[Story]) -> None:
        self._common_words = {
            word for story in stories for word in _LOWERCASE_PATTERN.findall(story.text)
        }
        with jieba.get_dict_file() as lines:
            entries = (line.decode().split() for line in lines)
            self._chinese_names = [
                word for word, _, tag in entries if tag in ("nr", "ns") and len(word) > 1
            ]
        self._index_by_name = {name: index for index, name in enumerate(self._chinese_names)}

    def build_template(self, text: str) -> Template:
        template, literal_tokens = [], []
        for token in (
            rjieba.cut(text) if _HAN_PATTERN.search(text) else _CAPITALIZED_PATTERN.split(text)
        ):
            if self._is_name(token):
                template += ["".join(literal_tokens), token]
                literal_tokens.clear()
            else:
                literal_tokens.append(token)
        return [*template, "".join(literal_tokens)]

    def mutate_name(self, name: str, cycle_index: int) -> str:
        if name in self._index_by_name:
            return self._chinese_names[
                (self._index_by_name[name] + cycle_index * 7919) % len(self._chinese_names)
            ]
        return name + "".join(f"{'bdfgkmnptz'[int(digit)]}o" for digit in str(cycle_index))

    def _is_name(self, token: str) -> bool:
        if not _CAPITALIZED_PATTERN.fullmatch(token):
            return token in self._index_by_name
        return token.lower() not in self._common_words and not _CALENDAR_PATTERN.fullmatch(token)


def generate_cycles(stories: list[Story]) -> Iterator[dict[str, str]]:
    mutator = NameMutator(stories)
    templates = [
        (mutator.build_template(story.title), mutator.build_template(story.text))
        for story in stories
    ]
    cycle_seconds = stories[-1].time - stories[0].time + _CYCLE_GAP_SECONDS
    for cycle_index in count():
        mutate_name = cache(
            lambda name, cycle_index=cycle_index: mutator.mutate_name(name, cycle_index)
        )
        for story, story_templates in zip(stories, templates, strict=True):
            title, text = (
                "".join(
                    [
                        mutate_name(token) if index % 2 else token
                        for index, token in enumerate(template)
                    ]
                )
                for template in story_templates
            )
            time = datetime.fromtimestamp(story.time + cycle_index * cycle_seconds, UTC).isoformat()
            row = {"id": f"{story.id}-{cycle_index}", "time": time, "title": title, "text": text}
            yield row | {"source": story.source, "lang": story.lang}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--stories", type=int, default=1_000_000)
    parser.add_argument("--text-bytes", type=int, default=800, help="maximum length of each text")
    parser.add_argument("--per-day", type=int, help="space the stories evenly at this daily rate")
    options = parser.parse_args()
    stories = []
    for story in read_stories(options.files):
        if story.time is not None:
            story.text = story.text.encode()[: options.text_bytes].decode(errors="ignore")
            stories.append(story)
    if not stories:
        parser.error("no story in the input files has a time")
    stories.sort(key=lambda story: story.time)
    with options.out.open("wb") as file:
        rows = islice(generate_cycles(stories), options.stories)
        if options.per_day:
            start, step = (
                datetime.fromtimestamp(stories[0].time, UTC),
                timedelta(1 / options.per_day),
            )
            rows = (row | {"time": start + index * step} for index, row in enumerate(rows))
        file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


if __name__ == "__main__":
    main()
