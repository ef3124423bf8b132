"""File formats, encodings and limits, as common tools export them. All stories are made up."""

import csv
import gzip
import io
import json
import resource
import subprocess
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.command import COMMAND, isolated_directory, run_cli  # noqa: F401

from rmir import InputError, Reading
from rmir.readers.reader import read_stories
from rmir.story import Story

FIRST_TIMESTAMP = 1709596800  # 2024-03-05
ROWS = [
    {"id": "a", "time": "2024-03-05", "title": "Dam, café", "text": 'It "burst".\nAll fled.'},
    {"id": "b", "time": "2024-03-06", "title": "水坝决堤", "text": "救援队伍连夜赶到现场。"},
]
EXPECTED_STORIES = [
    Story(row["id"], FIRST_TIMESTAMP + n * 86400, row["title"], row["text"])
    for n, row in enumerate(ROWS)
]
FRAME = pd.DataFrame(ROWS)


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_content(name, content, **options):
    return list(read_stories(write_file(name, content), Reading(**options)))


def build_workbook(*rows, **cells):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for reference, value in cells.items():
        workbook.active[reference] = value
    workbook.save(file)
    return file.getvalue()


def build_archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


CSV_TEXT = FRAME.to_csv(index=False)
FILES = {
    "plain.csv": CSV_TEXT,
    "title.csv": "My news\n\n" + FRAME.to_csv(index=False, sep=";") + ";;;\n",
    "windows.csv": CSV_TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "names.csv": FRAME.to_csv(index=False, header=["ID", "Published At", "标题", "Body"]),
    "packed.csv.gz": gzip.compress(CSV_TEXT.encode()),
    "packed.zip": build_archive({"news.csv": CSV_TEXT}),
    "array.json": json.dumps(ROWS),
    "keyed.json": json.dumps({"status": "ok", "response": {"docs": ROWS}}, indent=1),
    "columns.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "book.xlsx": build_workbook(
        ["My news"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)
    ),
    "frame.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_all_formats_yield_same_stories(name):
    assert read_content(name, FILES[name]) == EXPECTED_STORIES


@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz", "array.json", "book.xlsx"])
def test_stdin_format_is_detected_from_content(name, monkeypatch):
    with Path(write_file("in", FILES[name])).open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert list(read_stories("-")) == EXPECTED_STORIES


@pytest.mark.parametrize(
    ("encoding", "text", "display_name"),
    [
        ("gbk", "救援队伍连夜赶到现场，转移群众三百人，目前没有人员伤亡的报告。", "GBK"),
        ("big5", "救援隊伍連夜趕到現場，轉移群眾三百人，目前沒有人員傷亡的報告。", "Big5"),
        ("cp1252", "The café’s owner said “never again” after the flood.", "Windows-1252"),
    ],
)
def test_legacy_encoding_is_detected_and_logged(encoding, text, display_name):
    assert read_content("a.csv", f"text\n{text}\n".encode(encoding))[0].text == text
    assert display_name in run_cli("index", "a.csv").err


@pytest.mark.parametrize(
    "document",
    [
        {"title": "T", "text": None, "maintext": "A\n\nB", "date_publish": "2024-03-05 00:00:00",
         "source_domain": "W", "authors": [{"name": "N"}]},
        {"title": "T", "text": "A\n\nB", "date": "2024-03-05", "source": "u",
         "source-hostname": "W"},
        {"articles": [{"source": {"id": None, "name": "W"}, "title": "T", "description": "D",
                       "content": "A\n\nB [+95 chars]", "publishedAt": "2024-03-05T00:00:00Z"}]},
        {"W": [{"title": "T", "publishing_date": "2024-03-05", "body": {
            "summary": ["A"], "sections": [{"headline": [], "paragraphs": ["B"]}]}}]},
    ],
    ids=["news-please", "trafilatura", "NewsAPI", "fundus"],
)  # fmt: skip
def test_scraper_schemas_are_mapped_without_options(document):
    [story] = read_content("a.json", json.dumps(document))
    assert (story.time, story.title, story.text, story.source) == (
        FIRST_TIMESTAMP,
        "T",
        "A\n\nB",
        "W",
    )


def test_trafilatura_tsv_is_mapped_by_column_index():
    [story] = read_content(
        "a.csv", "http://x/1\tnull\tf\tx\tT\tnull\t2024-03-05\tA\tnull\tnull\tnull\n"
    )
    assert (story.url, story.title, story.time, story.text) == (
        "http://x/1",
        "T",
        FIRST_TIMESTAMP,
        "A",
    )


def test_list_date_and_long_text_cells_are_parsed():
    long_text = "word " * 100_000 + "end"
    list_story, long_story = read_content("a.csv", f"text,id\n\"['A', 'B']\",a\n{long_text},b\n")
    assert (list_story.text, long_story.text) == ("A\n\nB", long_text)
    workbook = build_workbook(["日期", "标题"], [datetime(2024, 3, 5, 8), "T"])
    assert read_content("a.xlsx", workbook, timezone="Asia/Shanghai")[0].time == FIRST_TIMESTAMP


def test_directory_files_are_read_in_name_order():
    Path("news").mkdir()
    (
        write_file("news/1.txt", "Dam bursts\r\n\r\nAll fled.\r\n"),
        write_file("news/2.json", '{"title": "T"}'),
    )
    write_file("news/photo.jpg", b"\xff\xd8")
    assert [(story.title, story.text) for story in read_stories("news")] == [
        ("Dam bursts", "All fled."),
        ("T", ""),
    ]
    assert run_cli("detect", "news", "--out", "news/out.csv").status == 2


def test_column_errors_list_names_and_mapping_is_logged_once():
    write_file("a.csv", "when,words\n03/05/2024,Dam bursts\n")
    assert "'when', 'words'). Specify it with --field text=" in run_cli("index", "a.csv").err
    field_options = "--field", "text=words", "--field", "time=when"
    assert "a.csv, line 2" in run_cli("index", "a.csv", *field_options).err
    result = run_cli("index", "a.csv", *field_options[:2], "--field", "time=", "--field", "url=x")
    assert "no column 'x'" in result.err
    result = run_cli("index", "a.csv", "a.csv", *field_options, "--day-order", "mdy")
    assert result.err.count("Columns: time = when, text = words.") == 1


def test_colliding_row_number_ids_keep_all_stories(location):
    store_options = "--store", location.store, "--prefix", location.prefix, "--out", "-"
    write_file("a.jsonl", '{"id": 1, "text": "Shares in the port rose by two percent on Monday"}\n')
    write_file(
        "b.csv", "id,text\n1,Shares in the port rose by two cents last Friday\n2,Dam bursts\n"
    )
    assert [row["id"] for row in run_cli("detect", "a.jsonl", *store_options).rows] == ["1"]
    suffixed_row, unchanged_row = run_cli("detect", "b.csv", *store_options).rows
    assert (suffixed_row["id"][:2], suffixed_row["text"][-6:], unchanged_row["id"]) == (
        "1-",
        "Friday",
        "2",
    )
    assert "0 new, 3 already there" in run_cli("detect", "a.jsonl", "b.csv", *store_options).err


def test_invalid_row_aborts_run_or_is_written_to_rejects():
    write_file("a.csv", b'id,text\na,"Dam\nbursts"\nb,Port, shut\nc,[Removed]\nd,caf\xff\n')
    options = "a.csv", "--encoding", "utf-8"
    assert "a.csv, line 4: the row has 3 cells" in run_cli("index", *options).err
    result = run_cli("detect", *options, "--skip-bad")
    assert "1 new, 0 already there, 2 rejected, 1 without usable words" in result.err
    rejected_rows = [
        json.loads(line) for line in Path("rmir-rejected.jsonl").read_text().splitlines()
    ]
    assert [row["place"] for row in rejected_rows] == ["a.csv, line 4", "a.csv, line 6"]
    assert rejected_rows[0]["row"] == "b,Port, shut\n"
    assert "rmir-rejected-2.jsonl" in run_cli("index", *options, "--skip-bad").err


def build_shared_string_workbook():
    """Build an xlsx file in which 100,000 cells refer to one string of 30,000 characters."""
    relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return build_archive(
        {
            "_rels/.rels": '<Relationships><Relationship Id="b" Target="xl/workbook.xml" '
            f'Type="{relationships}/officeDocument"/></Relationships>',
            "xl/workbook.xml": f'<workbook xmlns:r="{relationships}"><sheets>'
            '<sheet name="S" sheetId="1" r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": '<Relationships><Relationship Id="s" '
            f'Target="worksheets/s.xml" Type="{relationships}/worksheet"/></Relationships>',
            "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 30_000}</t></si></sst>",
            "xl/worksheets/s.xml": "<worksheet><sheetData>"
            + '<row><c t="s"><v>0</v></c></row>' * 100_000
            + "</sheetData></worksheet>",
        }
    )


def build_repeated_cell_workbook():
    """Build an ods file that repeats one cell in 1,000 columns and 50,000 rows."""
    return build_archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": '<office:spreadsheet><table:table table:name="S">'
            '<table:table-row table:number-rows-repeated="50000">'
            '<table:table-cell table:number-columns-repeated="1000" office:value-type="string">'
            f"<text:p>{'a' * 100}</text:p></table:table-cell></table:table-row>"
            "</table:table></office:spreadsheet>",
        }
    )


def build_wide_csv(column_count):
    return "text" + "".join(f",c{index}" for index in range(column_count)) + "\na" * 300


OVERSIZED_INPUTS = {
    "shared.xlsx": (build_shared_string_workbook, "memory limit of 300 MB"),
    "repeated.ods": (build_repeated_cell_workbook, "memory limit of 300 MB"),
    "wide.csv": (lambda: build_wide_csv(10**6), "20,000 columns"),
    "ragged.csv": (lambda: build_wide_csv(19_000), "omit over 100,000 cells"),
    "blank.csv.gz": (lambda: gzip.compress(b"\n" * 10**7) * 9, "1,200,000 rows"),
    "null.parquet": (
        lambda: pd.DataFrame({"title": [False] * 3_000_000}).to_parquet(),
        "1,200,000 rows",
    ),
    "long.jsonl.gz": (lambda: gzip.compress(b"a" * 10**7) * 500, "longer than 20 MB"),
    "blank.jsonl.gz": (lambda: gzip.compress(b" " * 10**7 + b"\n") * 500, "500 times"),
    "open.csv": (lambda: b'text\n"' + b"word word word\n" * 2_000_000, "longer than 20 MB"),
    "deep.json": (lambda: b"[" * 10**7, "nested too deeply"),
    "deep.jsonl": (lambda: b'{"text":"a","b":' + b"[" * 200 + b"]" * 200 + b"}", "too deeply"),
    "sparse.xlsx": (lambda: build_workbook(["text"], XFD1048576="x"), "30,000,000 cells"),
}


@pytest.mark.parametrize("name", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected_within_memory_limit(name):
    build_content, cause = OVERSIZED_INPUTS[name]
    with subprocess.Popen(
        [*COMMAND, "index", write_file(name, build_content())], stderr=subprocess.PIPE
    ) as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (10**9, 10**9))
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (15, 15))
        assert cause in process.communicate()[1].decode()
    assert process.returncode == 1


property_settings = settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@property_settings
@given(st.sampled_from(list(FILES)), st.integers(0, 9999), st.integers(0, 9), st.binary(max_size=4))
def test_corrupted_file_yields_stories_or_input_error(name, offset, deleted_length, inserted_bytes):
    data = Path(write_file(name, FILES[name])).read_bytes()
    offset %= len(data)
    try:
        assert all(
            story.id
            for story in read_content(
                name, data[:offset] + inserted_bytes + data[offset + deleted_length :]
            )
        )
    except InputError as error:
        assert name in str(error)


@property_settings
@given(st.lists(st.text('ab,;\t"\n 水'), max_size=4), st.sampled_from(",;\t"))
def test_csv_writer_output_round_trips(texts, delimiter):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(
        [("id", "text"), *(("a", text) for text in texts)]
    )
    stories = read_content("a.csv", file.getvalue(), encoding="utf-8")
    assert [story.text for story in stories] == [text.strip() for text in texts]


@pytest.mark.parametrize("valid_row_count", [1, 200])
def test_out_of_range_date_error_reports_row_number(valid_row_count):
    workbook = openpyxl.Workbook()
    for row in [
        ("title", "time"),
        *[("Dam bursts", "2024-03-05")] * valid_row_count,
        ("Dam", -1e18),
    ]:
        workbook.active.append(row)
    workbook.active.cell(valid_row_count + 2, 2).number_format = "yyyy-mm-dd"
    workbook.save("a.xlsx")
    with pytest.raises(
        InputError, match=rf"^a\.xlsx: row {valid_row_count + 2} of the sheet 'Sheet'"
    ):
        list(read_stories("a.xlsx"))


def test_json_nan_error_reports_line_and_cause():
    with pytest.raises(InputError, match=r"line 4.*JSON has no NaN"):
        read_content(
            "a.json", json.dumps([{"title": "Dam bursts", "text": float("nan")}], indent=1)
        )
