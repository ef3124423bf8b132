"""Nexis text downloads. All stories are made up."""

import json
import zipfile

import pytest
from support.command import isolated_directory  # noqa: F401
from support.inputs import TEXTS, TITLES, format_time, read_input

from rmir import InputError
from rmir.readers.reader import read_stories

CLASSIC = f"""Download Request: All Documents: 1-2

                1 of 2 DOCUMENTS

                  Orlin Post

              March 5, 2024 Tuesday
                  Late Edition

Dam bursts above
Orlin village

BYLINE: A. Writer

LENGTH: 17 words

{TEXTS[0].replace(" and ", "\nand ")}

MAYOR: We are safe.

LOAD-DATE: March 9, 2024

LANGUAGE: ENGLISH

            Copyright 2024 Orlin Post

                2 of 2 DOCUMENTS

                  City Wire

        March 6, 2024 Wednesday 6:10 PM EST

{TITLES[1]}

LENGTH: 16 words

{TEXTS[1]}

LOAD-DATE: March 9, 2024
"""
NEXIS_UNI = f"""Date and Time: Saturday, March 9, 2024 10:00:00 AM
Documents (2)
1. {TITLES[0]}
2. {TITLES[1]}

{TITLES[0]}
Orlin Post
March 5, 2024 Tuesday
Late Edition

Copyright 2024 Orlin Post All Rights Reserved
Length:\xa017 words
Byline:\xa0A. Writer
Body

{TEXTS[0]}
MAYOR: We are safe.

Classification
Language:\xa0ENGLISH
Load-Date:\xa0March 9, 2024

End of Document

{TITLES[1]}
City Wire
March 6, 2024 Wednesday 6:10 PM EST
Length:\xa016 words
Body
{TEXTS[1]}
Load-Date:\xa0March 9, 2024
End of Document
"""


@pytest.mark.parametrize("content", [CLASSIC, NEXIS_UNI], ids=["classic", "Nexis Uni"])
def test_download_yields_one_story_per_document(content):
    stories = read_input("a.TXT", content.replace("\n", "\r\n").encode("utf-8-sig"))
    assert [(story.title, story.text, story.source, format_time(story)) for story in stories] == [
        (TITLES[0], f"{TEXTS[0]}\nMAYOR: We are safe.", "Orlin Post", "2024-03-05 00:00"),
        (TITLES[1], TEXTS[1], "City Wire", "2024-03-06 23:10"),
    ]
    assert (stories[0].lang, json.loads(stories[0].extra)["byline"]) == ("en", "A. Writer")


def test_word_document_error_names_next_step():
    with zipfile.ZipFile("a.docx", "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(InputError, match=r"Word document.*Nexis.*plain text"):
        list(read_stories("a.docx"))
