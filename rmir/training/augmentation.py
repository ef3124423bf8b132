"""Data augmentation: variants of a labeled dataset that imitate real inputs, and hard negatives."""

import codecs
import random
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from rmir.analysis.language import detect_text_language
from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.index.records import COSINE_STEP
from rmir.story import Story
from rmir.training.datasets import DISTRACTOR, LabeledDataset, LabeledStories, LabeledStory

_SMALL_FEED_LABELS = 16
_PERIOD_COUNT = 12
_SUMMARY_CHARACTERS = 240
_LEAD_CHARACTERS = 400
_SENTENCE = re.compile(r"[^.!?。！？]{1,300}\S{0,20}")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = re.compile("|".join(_WEEKDAYS))
_NUMBER = re.compile(r"\d+")
_PROPER_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_WORD = re.compile(r"\w+")


def remove_times(stories: LabeledStories) -> LabeledStories:
    return [LabeledStory(replace(story, time=None), label) for story, label in stories]


def assign_synthetic_times(
    stories: LabeledStories, median_days: float, seed: int
) -> LabeledStories:
    """Return `stories` with random times drawn from `seed`, in time order.

    Each label gets a uniform start and a log-normal duration with the median `median_days`.
    A story's delay after the start is exponential, with that duration as its mean.
    """
    rng, timestamped = random.Random(seed), []
    spans: dict[int, tuple[float, float]] = {}
    for story, label in stories:
        span = rng.uniform(0, 20 * median_days), median_days * rng.lognormvariate(0, 1)
        start_day, duration_days = spans.setdefault(label, span) if label >= 0 else span
        time = (start_day + duration_days * rng.expovariate(1)) * SECONDS_PER_DAY
        timestamped.append(LabeledStory(replace(story, time=time), label))
    return sorted(timestamped, key=lambda labeled: labeled.story.time or 0)


def truncate_to_headlines(stories: LabeledStories) -> LabeledStories:
    return [LabeledStory(replace(story, text=""), label) for story, label in stories]


def truncate_to_summaries(stories: LabeledStories) -> LabeledStories:
    """Truncate the texts of `stories` to the length of a feed summary, and clear the sources."""

    def truncate_story(story: Story) -> Story:
        length = _SUMMARY_CHARACTERS // (1 if story.text[:20].isascii() else 2)
        return replace(story, text=story.text[:length], source="")

    return [LabeledStory(truncate_story(story), label) for story, label in stories]


def subsample_stories(
    stories: LabeledStories, fraction: float, seed: int, distractor_fraction: float | None = None
) -> LabeledStories:
    """Keep each of `stories` with probability `fraction`, using the random `seed`.

    If `distractor_fraction` is set, it is the probability for the stories without a label.
    """
    rng = random.Random(seed)
    other_fraction = fraction if distractor_fraction is None else distractor_fraction
    return [
        story
        for story in stories
        if rng.random() < (fraction if story.label >= 0 else other_fraction)
    ]


def sample_small_feed(
    stories: LabeledStories, seed: int, label_count: int = _SMALL_FEED_LABELS
) -> LabeledStories:
    """Return up to 3 of `stories` for each of `label_count` consecutive labels, using `seed`."""
    rng = random.Random(seed)
    indices_by_label: dict[int, list[int]] = {}
    for index, (_, label) in enumerate(stories):
        if label >= 0:
            indices_by_label.setdefault(label, []).append(index)
    groups = list(indices_by_label.values())
    start = rng.randrange(max(len(groups) - label_count, 1))
    return [
        stories[index]
        for index in sorted(
            index
            for group in groups[start : start + label_count]
            for index in rng.sample(group, min(len(group), rng.randint(2, 3)))
        )
    ]


def overlay_periods(stream: Sequence[Story], period_size: int, seed: int) -> LabeledStories:
    """Sample `period_size` stories from each of 12 periods of `stream`, and overlay them in time.

    The label is the period. Stories of two periods share themes but seldom a topic, and a pair that
    shares only a theme comes from one period 1 time in 12. So the period is a usable topic label.
    Times are scaled to keep the stream's story rate. `seed` draws the sample.
    """
    rng, stride, overlaid = random.Random(seed), len(stream) // _PERIOD_COUNT, []
    for label in range(_PERIOD_COUNT):
        period = stream[label * stride :][: stride // 2]
        scale, start = min(_PERIOD_COUNT * period_size / len(period), 1), period[0].time or 0
        overlaid += [
            LabeledStory(replace(story, time=((story.time or 0) - start) * scale), label)
            for story in rng.sample(period, min(period_size, len(period)))
        ]
    return sorted(overlaid, key=lambda labeled: labeled.story.time or 0)


def generate_lookalike_feeds(stories: Sequence[Story]) -> Iterator[LabeledStories]:
    """Yield small feeds of similar pairs of `stories` that are months apart, moved to one day.

    Such a pair shares a name or a stock phrase but no event, so every story has its own label.
    """
    dataset = LabeledDataset([LabeledStory(story, index) for index, story in enumerate(stories)])
    vectors, rng, used = dataset.vectors, random.Random(0), set[int]()
    feed: list[Story] = []
    for row in rng.sample(range(len(vectors)), len(vectors)):
        neighbor = row - int(vectors["neighbor_offsets"][row, 0])
        gap_days = (vectors["time"][row] - vectors["time"][neighbor]) / SECONDS_PER_DAY
        is_lookalike = 0.15 < vectors["cosines"][row, 0] * COSINE_STEP < 0.38 and gap_days > 90
        if is_lookalike and used.isdisjoint((row, neighbor)):
            used |= {row, neighbor}
            feed += [stories[dataset.labels[row]], stories[dataset.labels[neighbor]]]
        if len(feed) == 2 * _SMALL_FEED_LABELS:
            rng.shuffle(feed)
            if rng.random() < 0.5:
                feed = [replace(story, source="") for story in feed]
            yield [
                LabeledStory(replace(story, time=index * SECONDS_PER_DAY / len(feed)), index)
                for index, story in enumerate(feed)
            ]
            feed = []


def find_matching_stream(
    stories: LabeledStories, streams: Sequence[Sequence[Story]]
) -> Sequence[Story]:
    """Return the first of `streams` in the same script as `stories`, or an empty list.

    Lowercased ASCII text matches no stream.
    """
    if all(story.text.isascii() and story.text.islower() for story, _ in stories[:50]):
        return []

    def is_chinese(sample: Sequence[Story]) -> bool:
        text = "".join(story.title + story.text[:100] for story in sample)
        return detect_text_language(text) == "zh"

    expected = is_chinese([story for story, _ in stories[:50]])
    return next((stream for stream in streams if is_chinese(stream[:50]) == expected), [])


def add_distractors(
    stories: LabeledStories, stream: Sequence[Story], ratio: float
) -> LabeledStories:
    """Insert `ratio` distractors from `stream` before each of `stories`, with the same time."""
    distractors = stream[: int(len(stories) * ratio)]
    interleaved: list[LabeledStory] = []
    for index, labeled in enumerate(stories):
        start = index * len(distractors) // len(stories)
        end = (index + 1) * len(distractors) // len(stories)
        interleaved += [
            LabeledStory(replace(story, time=labeled.story.time), DISTRACTOR)
            for story in distractors[start:end]
        ]
        interleaved.append(labeled)
    return interleaved


def split_stories(stories: LabeledStories, seed: int) -> LabeledStories:
    """Distribute the sentences of each of `stories` round-robin over up to 7 new stories.

    This gives larger clusters whose members share no text. `seed` determines the counts and order.
    """
    rng, parts = random.Random(seed), []
    for story, label in stories:
        sentences = _SENTENCE.findall(story.text)
        part_count = max(1, min(len(sentences) // 4, rng.randint(2, 7)))
        for index in range(part_count):
            part = replace(story, title="", text=" ".join(sentences[index::part_count]), source="")
            parts.append(LabeledStory(part, label))
    return _sort_with_jitter(parts, rng)


def add_near_duplicates(stories: LabeledStories, seed: int) -> LabeledStories:
    """Add truncated copies of `stories` from random sources, to imitate syndication.

    The number of copies per story is Pareto-distributed, and drawn from `seed`.
    """
    rng, augmented = random.Random(seed), []
    for story, label in stories:
        augmented.append(LabeledStory(story, label))
        for _ in range(min(int(rng.paretovariate(1.2)) - 1, 25)):
            text = story.text[: int(len(story.text) * rng.uniform(0.5, 1.2))]
            source = story.source and str(rng.randrange(100))
            augmented.append(LabeledStory(replace(story, text=text, source=source), label))
    return _sort_with_jitter(augmented, rng)


def _sort_with_jitter(stories: LabeledStories, rng: random.Random) -> LabeledStories:
    """Sort `stories` by time, breaking ties by index plus uniform noise from `rng`."""

    def draw_sort_key(index: int) -> tuple[float, float]:
        return stories[index].story.time or 0, index + rng.uniform(0, len(stories) / 2)

    return [stories[index] for index in sorted(range(len(stories)), key=draw_sort_key)]


def add_hard_negatives(stories: LabeledStories, seed: int) -> LabeledStories:
    """Add copies of some events of `stories` under new labels, selected with `seed`.

    A copy has the same wording with different names, or with later dates. Such events are common
    in real news and rare in labeled datasets.
    """
    rng, negatives = random.Random(seed), []
    events: dict[int, list[Story]] = {}
    for story, label in stories:
        if label >= 0:
            events.setdefault(label, []).append(story)
    next_label = max(events) + 1
    for members in events.values():
        lead, draw = members[0].text[:_LEAD_CHARACTERS], rng.random()
        is_day_specific = _WEEKDAY.search(lead) or len(_NUMBER.findall(lead)) > 3
        copies = []
        if draw < 0.3 and len(_PROPER_NAME.findall(lead)) > 1:
            copies = [_replace_names(members, rng)]
        elif draw > 0.75 and is_day_specific and _is_single_day(members):
            copies = [_shift_days(members, days) for days in range(1, rng.randint(2, 5))]
        for copy in copies:
            negatives += [LabeledStory(story, next_label) for story in copy]
            next_label += 1
    return sorted([*stories, *negatives], key=lambda labeled: labeled.story.time or 0)


def _is_single_day(stories: list[Story]) -> bool:
    start, end = stories[0].time, stories[-1].time
    return start is not None and end is not None and end - start < SECONDS_PER_DAY


def _replace_names(stories: list[Story], rng: random.Random) -> list[Story]:
    """Apply ROT13 to 90% of the names in `stories`, drawn by `rng`, and change all numbers."""
    names = {
        word
        for story in stories
        for name in _PROPER_NAME.findall(story.text)
        for word in name.split()
    }
    replacements = {
        name: codecs.encode(name, "rot13")
        for name in sorted(names - set(_WEEKDAYS))
        if rng.random() < 0.9
    }

    def rewrite_text(text: str) -> str:
        text = _WORD.sub(lambda match: replacements.get(match[0], match[0]), text)
        return _increment_numbers(text, 3)

    return [_rewrite_story(story, rewrite_text, 0) for story in stories]


def _shift_days(stories: list[Story], days: int) -> list[Story]:
    """Advance the times, weekday mentions and numbers of `stories` by `days`."""

    def rewrite_text(text: str) -> str:
        text = _WEEKDAY.sub(lambda match: _WEEKDAYS[(_WEEKDAYS.index(match[0]) + days) % 7], text)
        return _increment_numbers(text, days)

    return [_rewrite_story(story, rewrite_text, days) for story in stories]


def _increment_numbers(text: str, increment: int) -> str:
    return _NUMBER.sub(lambda match: str(int(match[0][:12]) + increment), text)


def _rewrite_story(story: Story, rewrite_text: Callable[[str], str], delay_days: int) -> Story:
    time = None if story.time is None else story.time + delay_days * SECONDS_PER_DAY
    return replace(story, time=time, title=rewrite_text(story.title), text=rewrite_text(story.text))
