"""File helpers and made-up stories for the reader tests."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path

from rmir import Reading
from rmir.progress import Progress
from rmir.readers.reader import Reader

TITLES = ["Dam bursts above Orlin village", "Tram drivers accept a new pay offer"]
TEXTS = [
    "The old dam above Orlin gave way before dawn and forty families were moved to the school.",
    "Drivers on the city trams voted to end their strike after the operator raised its offer.",
]
URLS = ["https://post.example/dam", "https://post.example/trams"]


class MessageLog(Progress):
    def __init__(self):
        super().__init__()
        self.messages = []

    def note(self, message):
        self.messages.append(message)


def write_input(name, content):
    """Write `content` (bytes, text, or a value to encode as JSON) to the file `name`."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_with_log(name, content, **options):
    """Return the stories in `content`, saved as `name`, and the logged messages as one string."""
    log = MessageLog()
    stories = list(Reader(Reading(**options), log).read_stories(write_input(name, content)))
    return stories, "\n".join(log.messages)


def read_input(name, content, **options):
    return read_with_log(name, content, **options)[0]


def format_time(story):
    return story.time and f"{datetime.fromtimestamp(story.time, UTC):%Y-%m-%d %H:%M}"


def build_feed(*items, channel="<title>Orlin Post</title>"):
    namespaces = (
        'xmlns:m="http://search.yahoo.com/mrss/" '
        'xmlns:content="http://purl.org/rss/1.0/modules/content/" '
        'xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    )
    entries = "".join(f"<item>{item}</item>\n" for item in items)
    return f'<rss version="2.0" {namespaces}><channel>{channel}\n{entries}</channel></rss>'


def generate_mutations(text, count):
    """Yield `count` seeded random edits of `text`."""
    rng = random.Random(1)
    for _ in range(count):
        mutated = text
        for _ in range(rng.randint(1, 4)):
            offset, source_offset = rng.randrange(len(mutated)), rng.randrange(len(text))
            fragment = rng.choice(
                ["", *"<>&\"'=\0\n", "&#99999999999;", text[source_offset : source_offset + 30]]
            )
            mutated = mutated[:offset] + fragment + mutated[offset + rng.randrange(12) :]
        yield mutated
