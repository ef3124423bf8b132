"""Measure how often a day's briefing lists that day's most widely reported labelled event.

Each dataset has `time`, `source` and `label` fields. It is detected once, without its labels, into
a store that later runs reuse. Days are in UTC.
"""

import argparse
import sys
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec
from corpus import find_dataset_file

import rmir
from rmir.readers.reader import read_stories
from rmir.story import Story
from rmir.utils.timestamps import to_datetime

TOP_COUNT = 10


class DayResult(NamedTuple):
    day: date
    label: str
    source_count: int
    rank: int | None  # of the event with most of the label's stories of that day
    title_rank: int | None  # of the first entry whose headline story has the label


def get_label(story: Story) -> str | None:
    return msgspec.json.decode(story.extra or "{}").get("label")


def measure_days(archive: rmir.Archive, stories: list[Story]) -> list[DayResult]:
    """Return the result of each day that has a labelled story among `stories`."""
    event_by_id = {row["id"]: row["event"] for row in archive.export()}
    groups: dict[date, dict[str, list[Story]]] = defaultdict(lambda: defaultdict(list))
    for story in stories:
        if (label := get_label(story)) and (time := to_datetime(story.time)):
            groups[time.date()][label].append(story)
    results = []
    for day, stories_by_label in sorted(groups.items()):
        source_count, _, label = max(
            (len({story.source for story in group}), len(group), label)
            for label, group in stories_by_label.items()
        )
        story_ids = [story.id for story in stories_by_label[label]]
        [(event, _)] = Counter(map(event_by_id.get, story_ids)).most_common(1)
        briefing = list(enumerate(archive.build_briefing(at=day, limit=TOP_COUNT), 1))
        rank = next((rank for rank, entry in briefing if entry.event == event), None)
        title_rank = next((rank for rank, entry in briefing if entry.story_id in story_ids), None)
        results.append(DayResult(day, label, source_count, rank, title_rank))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains NAME.jsonl, plain or compressed")
    parser.add_argument("names", nargs="+", metavar="NAME", help="datasets with event labels")
    parser.add_argument("--stores", type=Path, required=True, help="the directory of NAME.db")
    options = parser.parse_args()
    options.stores.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        stories = list(read_stories(find_dataset_file(options.directory, name)))
        store_path = options.stores / f"{name}.db"
        is_new_store = not store_path.exists()
        with rmir.open(store_path) as archive:
            if is_new_store:
                fields = ("id", "time", "title", "text", "source", "url", "lang")
                archive.detect({key: getattr(story, key) for key in fields} for story in stories)
            results = measure_days(archive, stories)
        for result in results:
            sys.stdout.write("\t".join(map(str, (name, *result))) + "\n")
        listed_count = sum(result.rank is not None for result in results)
        headline_count = sum(result.title_rank is not None for result in results)
        sys.stdout.write(
            f"{name}: in the top {TOP_COUNT} on {listed_count} of {len(results)} days, "
            f"and with its own headline on {headline_count}\n"
        )


if __name__ == "__main__":
    main()
