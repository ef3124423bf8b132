"""Stories from JSON Lines files. Every story here is made up."""

import bz2
import gzip
import json
import lzma
import os
import threading
from compression import zstd

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.errors import InputError
from rmir.readers.columns import map_columns
from rmir.readers.reader import read_stories
from rmir.story import Story

CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
VALID_LINE = b'{"id": "a", "text": "fine"}\n'
STORY_FIELDS = {"id", "time", "title", "text", "source", "url", "lang"}

property_settings = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")

    def write_and_read_file(content, name="news.jsonl"):
        (directory / name).write_bytes(content)
        return list(read_stories(directory / name))

    return write_and_read_file


def test_story_fields_are_mapped_and_others_stored_as_extra(read_content):
    row = {
        "label": "quake",
        "id": "a",
        "time": "1970-01-02",
        "title": "地震",
        "text": "One\u2028two\nthree",
        "source": "Wire",
        "url": "https://example.org/a",
        "lang": "zh",
        "tags": [1, {"deep": None}],
    }
    assert read_content(json.dumps(row, ensure_ascii=False).encode()) == [
        Story(
            "a",
            86400.0,
            "地震",
            "One\u2028two\nthree",
            "Wire",
            "https://example.org/a",
            "zh",
            '{"label":"quake","tags":[1,{"deep":null}]}',
        )
    ]


def test_bom_crlf_blank_lines_nulls_and_integer_ids_are_accepted(read_content):
    content = (
        b'\xef\xbb\xbf{"id": 0, "title": "One", "text": null, "time": null, "url": null}\r\n'
        b"\r\n \t\n"
        b'\xef\xbb\xbf{"id": 12345678901234567890123, "text": ""}'
    )
    assert read_content(content) == [Story("0", title="One"), Story("12345678901234567890123")]


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf"])
def test_empty_file_yields_no_stories(read_content, content):
    assert read_content(content) == []


@pytest.mark.parametrize("suffix", CODECS)
def test_all_members_of_compressed_file_are_read(read_content, suffix):
    compress = CODECS[suffix].compress
    stories = read_content(
        compress(VALID_LINE) + compress(b'{"id": "b", "text": "x"}'), f"news.jsonl{suffix.upper()}"
    )
    assert stories == [Story("a", text="fine"), Story("b", text="x")]


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[:-9], lambda data: data[:12] + b"\xff" * 30, lambda data: VALID_LINE * 9],
    ids=["truncated", "corrupted", "not compressed"],
)
def test_corrupt_compressed_file_is_rejected(read_content, suffix, corrupt):
    with pytest.raises(InputError, match=rf"news\{suffix}(, line \d+)?: .*corrupt.*again"):
        read_content(corrupt(CODECS[suffix].compress(VALID_LINE * 50)), f"news{suffix}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "cut', "not a JSON object.*one story on each line"),
        (b'["text"]', "not a JSON object.*array"),
        (b'{"text": "a"} {"text": "b"}', "trailing characters"),
        (b'{"text": "caf\xe9"}', "not UTF-8.*--encoding"),
        (b'{"text": "a", "note": "caf\xe9"}', "not UTF-8"),
        (rb'{"text": "cut \ud83d"}', "unpaired surrogate"),
        (rb'{"text": "a", "note": "\ude00"}', "unpaired surrogate"),
        (rb'{"text": "\ud83d\ude00 \\ud83d", }', "not a JSON object"),
        (b'{"text": "a", "title": NaN}', "Write null"),
        (b'{"text": true}', "'text' is True, which is not text"),
        (b'{"text": "a", "id": true}', "'id' is True"),
        (b'{"text": "a", "id": 1.5}', "'id' is 1.5"),
        (b'{"id": "b", "words": "a"}', "columns seen: 'id', 'words'.*--field"),
        (b"{}", "columns seen: none"),
        pytest.param(b'{"text": "a", "b": ' + b"[" * 1_000_000, "nested too deeply", id="deep"),
    ],
)
def test_invalid_line_error_reports_line_number_and_cause(read_content, line, cause):
    with pytest.raises(InputError, match=rf"news\.jsonl, line 3: .*{cause}"):
        read_content(VALID_LINE + b"\n" + line + b"\n" + VALID_LINE)


@pytest.mark.parametrize("name", ["absent.jsonl", "absent.jsonl.gz", "nul\0"])
def test_open_error_reports_path(tmp_path, name):
    with pytest.raises(InputError, match=f"Cannot open .*{tmp_path.name}.*Specify the path"):
        list(read_stories(tmp_path / name))


def test_stories_are_streamed_before_end_of_file(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    first_story_read = threading.Event()

    def write_lines():
        with pipe.open("wb", buffering=0) as writer:
            writer.write(VALID_LINE)
            if first_story_read.wait(10):
                writer.write(b'{"id": "b", "text": ""}\n')

    threading.Thread(target=write_lines, daemon=True).start()
    stories = read_stories(pipe)
    assert next(stories).id == "a"
    first_story_read.set()
    assert [story.id for story in stories] == ["b"]


def test_content_id_ignores_serialization_and_depends_on_every_field(read_content):
    equivalent_stories = read_content(
        b'{"text": "a", "time": 1709596800, "x": 1, "y": 2}\n'
        b'{"y":2,"x":1,"id":null,"title":"","time":"2024-03-05","text":"\\u0061"}\n'
    )
    assert equivalent_stories[0].id == equivalent_stories[1].id != ""
    rows = [{"text": "a"}, {"title": "a"}, {"title": "a", "text": "b"}, {"text": "ab"}]
    rows += [{"text": "a", name: 1709596800} for name in ("time", "source", "url", "lang", "x")]
    assert len({story.id for story in read_stories(rows)}) == len(rows)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@property_settings
@given(
    st.text(min_size=1),
    st.text().filter(lambda text: not set(text) & set("<&[")),
    st.dictionaries(
        st.text().filter(lambda key: not map_columns([key], {})), json_values, max_size=3
    ),
    st.booleans(),
)
def test_json_round_trip_equals_dict_input(read_content, story_id, text, extra, ensure_ascii):
    row = {"id": story_id, "text": text, **extra}
    [story] = read_content(json.dumps(row, ensure_ascii=ensure_ascii).encode())
    assert (story.id, story.text, json.loads(story.extra or "{}")) == (story_id, text, extra)
    assert list(read_stories(row)) == [story]


@property_settings
@given(
    st.binary().map(lambda random_bytes: b'{"text": "' + random_bytes + b'"}')
    | st.dictionaries(st.sampled_from(sorted(STORY_FIELDS)), json_values).map(
        lambda row: json.dumps(row).encode()
    )
)
def test_arbitrary_line_yields_valid_story_or_input_error(read_content, content):
    try:
        stories = read_content(content)
    except InputError as error:
        assert "news.jsonl, line " in str(error)
    else:
        assert all(story.id.encode() and isinstance(story.text, str) for story in stories)
