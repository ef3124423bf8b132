"""Excel output, DataFrames and notebook tables. All stories are made up."""

from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir
from rmir.writers import workbook
from rmir.writers.output import write_rows

STORIES = [
    {"id": "007", "title": "Otters raid <b>trout</b> farm", "time": "2026-03-02T20:30:00Z"},
    {"id": "1e5", "title": "=1+1 颱風青鸞登陸", "time": "1889-05-06", "post": 1234567890123456789},
    {"id": "3-4", "title": "Potters strike", "start": "2026-01-01", "tags": ["a", 1], "rank": 2.5},
]


@pytest.fixture
def archive():
    with rmir.open() as opened_archive:
        opened_archive.detect(STORIES)
        yield opened_archive


def read_workbook(path):
    """Read every sheet with calamine, which shares no code with the writer."""
    book = CalamineWorkbook.from_path(path)
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    ]
    return [dict(zip(header, row, strict=True)) for header, *rows in sheets for row in rows]


@pytest.mark.usefixtures("archive")
def test_export_keeps_types_and_uses_the_display_zone():
    assert run_cli("export", "--out", "rows.xlsx", "--timezone", "+08:00").status == 0
    rows = {row["id"]: row for row in read_workbook("rows.xlsx")}
    assert rows.keys() == {"007", "1e5", "3-4"}
    assert (rows["007"]["time"], rows["007"]["first"]) == (datetime(2026, 3, 3, 4, 30), True)
    assert rows["1e5"]["time"].startswith("1889-05-06")
    assert (rows["1e5"]["title"], rows["1e5"]["post"]) == (
        "=1+1 颱風青鸞登陸",
        "1234567890123456789",
    )
    assert [rows["3-4"][name] for name in ("start", "tags", "rank")] == [
        "2026-01-01",
        '["a",1]',
        2.5,
    ]
    run_cli("export", "--level", "event", "--out", "rows.xlsx", "--timezone", "+08:00")
    assert datetime(2026, 3, 3, 4, 30) in [row["start"] for row in read_workbook("rows.xlsx")]


@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.sampled_from(
            [
                "=",
                "+1",
                "-",
                "@",
                "#N/A",
                "_x0041_",
                "_",
                "007",
                "TRUE",
                "<r>",
                "&",
                "\n",
                " ",
                "风",
                "😀",
            ]
        ),
        min_size=1,
        max_size=4,
    )
    .map("".join)
    .filter(str.strip)
)
def test_any_text_is_a_text_cell_with_the_same_value(text):
    write_rows([{text: text}], "rows.xlsx", [])
    assert read_workbook("rows.xlsx") == [{text: text}]
    sheet = openpyxl.load_workbook("rows.xlsx").active
    assert (sheet["A1"].data_type, sheet["A2"].data_type) == ("s", "s")


def test_content_beyond_excel_limits_continues_in_other_cells_and_sheets(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 2)
    text = "x" * 32_000 + "=1\x00\uffff2"
    write_rows([{"id": number, "text": text} for number in range(5)], "rows.xlsx", ["id"])
    assert openpyxl.load_workbook("rows.xlsx").sheetnames == ["Sheet1", "Sheet2", "Sheet3"]
    assert read_workbook("rows.xlsx") == [
        {"id": number, "text": "x" * 32_000, "text (2)": "=1  2"} for number in range(5)
    ]


def test_workbook_of_another_program_is_not_overwritten(archive):
    archive.topics().to_excel("mine.xlsx")
    edited = openpyxl.load_workbook("mine.xlsx")
    edited.properties.lastModifiedBy = "A user"  # as Excel records on saving
    edited.save("mine.xlsx")
    pd.DataFrame({"budget": [1]}).to_excel("budget.xlsx")
    for name in ("mine.xlsx", "budget.xlsx"):
        content = Path(name).read_bytes()
        with pytest.raises(rmir.UsageError, match="rmir did not write"):
            archive.export(name)
        assert Path(name).read_bytes() == content


@pytest.mark.parametrize(
    ("get_result", "row_count"),
    [
        (lambda archive: archive.topics(), 3),
        (lambda archive: archive.events(timezone="Asia/Shanghai"), 3),
        (lambda archive: archive.export(), 3),
        (lambda archive: archive.export(level="topic"), 3),
        (lambda archive: archive.search("otters"), 1),
        (lambda archive: archive.link([("007", "3-4")]), 1),
        (lambda archive: archive.build_briefing(), 1),
        (lambda archive: archive.tracks(), 0),
    ],
)
def test_results_convert_to_dataframe_workbook_and_html(archive, get_result, row_count):
    result = get_result(archive)
    result.to_pandas().to_excel("pandas.xlsx")
    result.to_excel("direct.xlsx")
    frames = [pd.read_excel(name, engine="openpyxl") for name in ("pandas.xlsx", "direct.xlsx")]
    assert [len(frame) for frame in frames] == [row_count, row_count]
    html = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    assert len(html.findall(".//tbody/tr")) == row_count
    assert not html.findall(".//b")


def test_dataframe_has_local_times_and_joined_keywords(archive):
    [event] = events = archive.events(since="2026", timezone="Asia/Shanghai")
    frame = events.to_pandas()
    assert frame["start"].dt.hour.tolist() == [4]
    assert frame["keywords"][0].split(", ") == event.keywords
    assert "Otters raid" in events._repr_html_()
