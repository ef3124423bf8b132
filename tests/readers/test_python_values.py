"""Stories from dicts and DataFrames. Every story here is made up."""

import json
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest

from rmir.errors import InputError
from rmir.readers.reader import read_stories
from rmir.story import Story


def test_mixed_input_types_preserve_order(tmp_path):
    file = tmp_path / "news.jsonl"
    file.write_text('{"id": "file", "text": ""}')
    row = {"id": "dict", "text": ""}
    inputs = iter([file, row, str(file), pd.DataFrame([{"id": "frame", "text": ""}])])
    assert [story.id for story in read_stories(inputs)] == ["file", "dict", "file", "frame"]
    assert row == {"id": "dict", "text": ""}


@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.set_index("time"),
        lambda frame: frame.set_index("id", drop=False),
    ],
    ids=["frame", "nullable", "records", "time index", "id index"],
)
def test_dataframe_nulls_become_missing_values(transform):
    frame = pd.DataFrame(
        {
            "id": [7, None],
            "time": pd.to_datetime(["1970-01-02T08:00+08:00", None]),
            "title": ["Quake", None],
            "text": [None, "地震"],
            "share": [0.5, None],
        }
    )
    first, second = read_stories(transform(frame))
    assert first == Story("7", 86400.0, "Quake", extra='{"share":0.5}')
    assert second == Story(second.id, None, "", "地震", extra='{"share":null}')
    assert second.id.isalnum() and second.id != "nan"


def test_numpy_and_custom_types_convert_to_json():
    [story] = read_stories(
        {
            "id": np.int64(3),
            "time": np.datetime64("1970-01-02", "ns"),
            "text": np.str_("Quake"),
            "source": np.float32("nan"),
            "seen": [pd.Timestamp("2024-03-05"), np.datetime64("NaT", "s"), pd.NaT],
            "counts": np.arange(2),
            "key": uuid.UUID(int=0),
            0: np.True_,
        }
    )
    assert (story.id, story.time, story.text, story.source) == ("3", 86400, "Quake", "")
    assert json.loads(story.extra) == {
        "seen": ["2024-03-05T00:00:00", None, None],
        "counts": [0, 1],
        "key": "00000000-0000-0000-0000-000000000000",
        "0": True,
    }


def create_cyclic_row():
    row = {"text": "a"}
    row["self"] = row
    return row


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([{"text": "a"}, {"words": "b"}], "Story 2: .*columns seen: 'words'"),
        ({"text": "cut \ud83d"}, "Story 1: .*unpaired surrogate"),
        ({"text": b"bytes"}, "Story 1: 'text' contains a value of type bytes"),
        ({"text": "a", "odd": [object()]}, "Story 1: 'odd' contains a value of type object"),
        (create_cyclic_row(), "Story 1: .*nested too deeply"),
        (pd.DataFrame({"text": ["a", True]}), "DataFrame, row 2: 'text' is"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "two columns named 'text'"),
        ([{"text": "a"}, 5], "Input 2 is of type int"),
        (None, "Input 1 is of type NoneType"),
        (b"news.jsonl", "Input 1 is of type bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_value_error_reports_location_and_cause(inputs, message):
    with pytest.raises(InputError, match=message):
        list(read_stories(inputs))


def test_reading_imports_neither_pandas_nor_numpy():
    code = (
        "import sys; from rmir.readers.reader import read_stories;"
        "print(len(list(read_stories({'text': 'a'}))), {'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 set()\n"
