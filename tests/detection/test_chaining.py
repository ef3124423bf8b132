"""A stream of loosely related, made-up stories must not chain into one topic."""

import random
from collections import Counter
from string import ascii_lowercase

import rmir


def generate_business_stories(count):
    """Yield `count` stories, each with one company's names and words from overlapping ranges."""
    rng = random.Random(0)

    def generate_words(word_count):
        return ["".join(rng.choices(ascii_lowercase, k=8)) for _ in range(word_count)]

    vocabulary, companies = generate_words(200), [generate_words(4) for _ in range(count // 4)]
    for index in range(count):
        start = rng.randrange(len(vocabulary) - 30)
        words = rng.choices(vocabulary[start : start + 30], k=30) + rng.choice(companies) * 2
        yield {"time": 1_700_000_000 + index * 3600, "text": " ".join(words)}


def test_largest_online_topic_has_under_a_third_of_the_stream(tmp_path):
    with rmir.open(tmp_path / "store.db") as archive:
        rows = archive.detect(generate_business_stories(2000), online=True)
        sizes = Counter(row["topic"] for row in rows)
    assert max(sizes.values()) < 2000 / 3
