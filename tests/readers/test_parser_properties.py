"""Seeded mutations of valid input: parsers return a result or an `InputError`, never crash."""

import csv
import io
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from support.command import isolated_directory  # noqa: F401
from support.inputs import TEXTS, TITLES, generate_mutations, read_input, write_input

from rmir import InputError
from rmir.readers import conversion
from rmir.readers.options import Reading
from rmir.readers.reader import Reader
from rmir.report.outline import read_outline

SAMPLES = {
    "columns.csv": "Datum,Zeit,Zeile,Inhalt\n"
    + "".join(f'2024-03-05,06:10,{TITLES[n]},"{TEXTS[n]}\nMore"\n' for n in range(2)),
    "tabs.tsv": f'id\ttitle\ttext\nn1\t"{TITLES[0]}\t{TEXTS[0]}\nn2\tTyres\tThey are 9"\n',
    "classic.txt": f"1 of 1 DOCUMENTS\n\nPost\n\nMarch 5, 2024\n\nDam\n\nLENGTH: 9\n\n{TEXTS[0]}\n",
    "uni.txt": f"Dam\nPost\nMarch 5, 2024\nLength: 9\nBody\n{TEXTS[0]}\nEnd of Document\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_file_yields_stories_or_input_error(name):
    stories = []
    for text in generate_mutations(SAMPLES[name], 100):
        with suppress(InputError):
            stories += read_input(name, text)
    assert len(stories) > 20
    assert all(story.id and story.text == story.text.strip() for story in stories)


def generate_rows(generator):
    """Return rows with some columns, in which most cells are plain and the others need care."""
    prose = ["AT&T", "a &amp; b", "<p>Dam</p>", "Dam [+9 chars]", "[removed]", '["a"]', " a\r\nb "]
    cells = {
        "id": ["story-17", "17", "5.11E+15", 17],
        "time": ["2024-03-05T10:00:00", "2024-03-05", "1970-01-01T00:00:00Z", 1709632800],
        "published": ["2024-03-06 10:00+08:00"],
        "title": [TITLES[0], *prose],
        "content": [TEXTS[0], *prose],
        "description": [TEXTS[1], *prose],
        "source": ["Post", "https://post.example/feed", {"name": "Post"}],
        "url": ["https://post.example/a", "https://removed.com"],
        "language": ["English", "zh"],
        "section": ["world"],
    }
    columns = [name for name in cells if name == "title" or generator.random() < 0.7]
    return [
        {
            name: generator.choice(
                [*cells[name], "", None] if generator.random() < 0.2 else cells[name][:1]
            )
            for name in columns
        }
        for _ in range(30)
    ]


def format_csv(rows):
    writer = csv.DictWriter(output := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def test_fast_path_for_plain_rows_changes_no_story_or_id(monkeypatch):
    generator, paths = random.Random(0), []
    for index in range(25):
        rows = generate_rows(generator)
        paths.append(write_input(f"{index}.jsonl", "\n".join(map(json.dumps, rows))))
        paths.append(write_input(f"{index}.csv", format_csv(rows)))

    def read_files():
        return [list(Reader(Reading(timezone="+08:00")).read_stories(path)) for path in paths]

    stories = read_files()
    monkeypatch.setattr(conversion, "create_plain_extractor", lambda *_, **__: None)
    assert read_files() == stories
    assert sum(map(len, stories)) > 1000


def test_mutated_outline_yields_headings_or_input_error():
    outline = (
        "# Flood\n\n## Rescue (keywords: boat, crew)\nNotes.\n\n##救援\n关键词：船，人\n- *a*\n"
    )
    headings = []
    for text in generate_mutations(outline, 100):
        with suppress(InputError):
            headings += read_outline(Path(write_input("a.md", text))).headings
    assert len(headings) > 20
    assert all(heading.text and all(heading.keywords) for heading in headings)
