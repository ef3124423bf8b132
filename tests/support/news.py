"""Made-up test stories, and helpers to write them and to compare clusterings."""

import json
import random
from collections import defaultdict
from pathlib import Path

import rmir

DAY = 86_400
MARCH_2026 = 1_772_323_200


def load_sample():
    return [json.loads(line) for line in rmir.SAMPLE.read_text(encoding="utf-8").splitlines()]


def filter_sample(*words):
    """Return the sample stories whose title or text contains any of `words`."""
    return [
        story
        for story in load_sample()
        if any(word in story["title"] + story["text"] for word in words)
    ]


def generate_synthetic_stories(count, seed=0):
    """Return `count` stories of pseudo-words in time order, determined by `seed`.

    Each story samples a slice of its event's vocabulary, so the online pass splits some events.
    """
    rng = random.Random(seed)

    def generate_words(word_count):
        return [
            "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aiou") for _ in range(4))
            for _ in range(word_count)
        ]

    background_words = generate_words(200)
    vocabularies = [generate_words(40) for _ in range(count // 10)]
    stories = []
    for index in range(count):
        event = min(len(vocabularies) - 1, index // 10 + rng.randrange(3))
        width = rng.choice([8, 12, 30])
        start = rng.randrange(41 - width)
        tokens = vocabularies[event][start : start + width] * 2 + rng.sample(background_words, 10)
        rng.shuffle(tokens)
        stories.append(
            {
                "id": f"synthetic-{index}",
                "time": MARCH_2026 + index * 600,
                "title": " ".join(tokens[:5]),
                "text": " ".join(tokens[5:]),
            }
        )
    return stories


def write_jsonl(path, stories):
    lines = (json.dumps(story, ensure_ascii=False) + "\n" for story in stories)
    Path(path).write_text("".join(lines), encoding="utf-8")
    return path


def get_partition(rows, level="event"):
    """Return the clusters of `rows` at `level`, as a set of sets of story ids."""
    groups = defaultdict(set)
    for row in rows:
        groups[row[level]].add(row["id"])
    return {frozenset(group) for group in groups.values()}
