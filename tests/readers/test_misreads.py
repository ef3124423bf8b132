"""Inputs with a plausible but wrong reading. All stories are made up."""

import io
import json
import subprocess
import sys
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from support.command import isolated_directory  # noqa: F401
from support.inputs import TEXTS, TITLES, URLS, format_time, read_input, read_with_log

from rmir import InputError
from rmir.readers.cleaning import clean_text
from rmir.readers.reader import read_stories


@pytest.mark.parametrize(
    "text",
    [
        "Shop hit by <script> attack, 90 cards stolen",
        "<style> tags leak data",
        "A stray <!-- hid the page. Police made two arrests.",
        'Thieves added <iframe src="x"> to the page and left.',
        "Typing <script>alert(1)</script> into the form ran code",
        "Code between <script> and </script> was changed",
        "Browsers restyle the <div> element",
        "网站被植入<script>标签，警方已逮捕两人",
    ],
)
def test_mentioned_tag_does_not_cut_text(text):
    assert clean_text(text) == text
    assert clean_text(text.replace("<", "&lt;").replace(">", "&gt;")) == text


def test_unclosed_script_in_html_is_text_only_in_a_sentence():
    assert (
        clean_text("<p>A <script> tag ran.</p><p>Two held</p>") == "A <script> tag ran.\nTwo held"
    )
    assert clean_text("<p>Two held</p><script>var a = 1") == "Two held"


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/Los_Angeles"])
@pytest.mark.parametrize("value", ["2024-03-05", "5 March 2024", 20240305, 45356, date(2024, 3, 5)])
def test_date_without_time_is_independent_of_timezone(value, zone):
    rows = [{"title": "T", "time": value.isoformat() if isinstance(value, date) else value}]
    [story] = read_input("a.json", rows, timezone=zone)
    assert format_time(story) == "2024-03-05 00:00"
    assert story.id == next(read_stories({"title": "T", "time": value})).id


@pytest.mark.parametrize(
    "value",
    ["1970-01-01T00:00:00.000Z", "1969-12-31 19:00", "1970-01-01 08:00", "1900-01-01",
     "1899-12-30", "2099-06-01", "9999-12-31"],
)  # fmt: skip
def test_placeholder_date_is_undated_and_reported(value):
    stories, log = read_with_log("a.csv", f"title,time\nA,2024-03-05\nB,{value}\n")
    assert list(map(format_time, stories)) == ["2024-03-05 00:00", None]
    assert f"placeholder: 1, such as {value!r}" in log


def test_archive_of_1970_keeps_its_dates():
    stories = read_input("a.csv", "title,time\nA,1969-12-30\nB,1970-01-01 12:00\n")
    assert [story.time for story in stories] == [-2 * 86_400, 43_200]


@pytest.mark.parametrize("title", ["Café’s “dam” bursts", "Orlin café shut", "奥林村水坝决堤"])
@pytest.mark.parametrize(("stray", "decoded"), [(b"\x92", "’"), (b"\xe4\xb8", "\ufffd")])
def test_stray_byte_affects_only_its_own_character(title, stray, decoded):
    content = "title\n" + f"{title}\n" * 4
    stories, log = read_with_log("a.csv", content.encode() + b"Mayor" + stray + b"s plan\n")
    assert [story.title for story in stories] == [*[title] * 4, f"Mayor{decoded}s plan"]
    assert "line 6: stray bytes" in log


def test_row_in_another_encoding_is_a_bad_row():
    content = ("title\n" + "奥林村水坝决堤\n" * 9).encode() + "救援队伍赶到".encode("gbk")
    with pytest.raises(InputError, match="line 11: the row contains bytes that are not UTF-8"):
        read_input("a.csv", content)


@pytest.mark.parametrize(
    "content",
    [
        'id,title,text\nn1,Dam,"We ran.\nn2,Trams,Strike ends.\nn3,Tyres,They are 9"\n',
        'title,text\nDam,"We ran.\nTrams stop,Strike ends.\nTyres,They are 9"\n',
        '编号,标题\n1,"水坝决堤\n2,电车停运"\n',
    ],
    ids=range(3),
)
def test_unclosed_quote_does_not_swallow_rows(content):
    with pytest.raises(InputError, match="line 2: a quote in this row is not closed"):
        read_input("a.csv", content)
    assert len(read_input("a.tsv", content.replace(",", "\t"))) == content.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    ["We ran.\nThen, it burst.\nLater, all left.", "记者获悉\n水坝决堤,村民转移\n目前,无人伤亡"],
)
def test_multiline_text_with_commas_is_one_cell(text):
    [story] = read_input("a.csv", f'title,text\nDam,"{text}"\n')
    assert story.text == text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"id,text\n5.11E+15,{TEXTS[0]}\n5.11E+15,{TEXTS[1]}\n"),
        ("a.csv", f"id;text\n5,11E+15;{TEXTS[0]}\n5,11E+15;{TEXTS[1]}\n"),
        ("a.json", [{"id": 1.2345e18, "text": text} for text in TEXTS]),
    ],
    ids=range(3),
)
def test_rounded_ids_are_replaced_and_reported(name, content):
    stories, log = read_with_log(name, content)
    assert len({story.id for story in stories}) == 2
    assert "a spreadsheet rounded theirs: 2" in log


@pytest.mark.parametrize("first_column", ["", "id"])
def test_repeated_scrapes_yield_each_article_once(first_column):
    lines = [f"{n},{TITLES[n % 2]},{URLS[n % 2]},2024-03-05 0{n}:00\n" for n in range(6)]
    stories, log = read_with_log("a.csv", f"{first_column},title,url,time\n" + "".join(lines))
    assert list(map(format_time, stories)) == ["2024-03-05 00:00", "2024-03-05 01:00"]
    assert "same URL, title and text: 4" in log


def test_article_id_depends_only_on_url_and_title():
    rows = [{"title": "T", "url": URLS[0], "rank": rank} for rank in (1, 2)]
    assert next(read_stories(rows[0])).id == next(read_stories(rows[1])).id
    home_page_rows = [row | {"url": "https://post.example/"} for row in rows]
    assert len({story.id for story in read_stories(home_page_rows)}) == 2


def test_serial_date_in_1904_workbook_counts_from_1904():
    workbook = openpyxl.Workbook()
    workbook.epoch = CALENDAR_MAC_1904
    for row in ("title", "date"), ("A", 43894.25), ("B", date(2024, 3, 5)):
        workbook.active.append(row)
    workbook.save("a.xlsx")
    assert list(map(format_time, read_stories("a.xlsx"))) == [
        "2024-03-05 06:00",
        "2024-03-05 00:00",
    ]


def to_parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_parquet_binary_text_is_decoded_and_other_bytes_are_skipped():
    content = to_parquet(
        id=pa.array([b"\xff\x00"], pa.binary(2)),
        text=["水坝决堤".encode()],
        image=[{"bytes": b"\xff", "path": "a.png"}],
        digest=pa.array([b"\xff\xfe"], pa.binary(2)),
    )
    [story], log = read_with_log("a.parquet", content)
    assert (story.id, story.text, story.extra) == ("ff00", "水坝决堤", "")
    assert "binary Parquet columns 'image', 'digest'" in log


def test_parquet_nanoseconds_are_read_without_pandas(tmp_path):
    nanoseconds, data_type = 1_709_596_800_000_000_001, pa.timestamp("ns", "UTC")
    content = to_parquet(
        text=["T"],
        time=pa.array([nanoseconds], data_type),
        seen=pa.array([[{"at": nanoseconds}]], pa.list_(pa.struct([("at", data_type)]))),
    )
    (path := tmp_path / "a.parquet").write_bytes(content)
    code = (
        "import sys; from rmir.readers.reader import read_stories;"
        "[story] = read_stories(sys.argv[1]); print(f'[{story.time}, {story.extra}]')"
    )
    # The current directory precedes site-packages, so this hides the installed pandas.
    (tmp_path / "pandas.py").write_text("raise ImportError")
    output = subprocess.check_output([sys.executable, "-c", code, path], cwd=tmp_path)
    assert json.loads(output) == [1_709_596_800, {"seen": [{"at": "2024-03-05T00:00:00+00:00"}]}]
