"""Story segmentation. The stories are made up."""

import re
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories

from rmir import open as open_archive

ENGLISH = [
    "A ferry ran aground near Velmora harbour in thick fog. Rescuers took the ferry passengers "
    "off in lifeboats. The captain told rescuers that fog hid the harbour lights. Tugs will tow "
    "the ferry into Velmora harbour when the fog lifts. The passengers praised the captain, the "
    "tugs and the lifeboats. ",
    "Growers of barley expect a poor harvest after months of drought. The drought has doubled "
    "barley prices for brewers. Brewers say that beer prices will rise after the harvest. Growers "
    "want irrigation to save the barley from drought. Without irrigation, growers and brewers "
    "fear for beer and the next harvest. ",
    "Violinist Orla Teskin won the concerto prize with the city orchestra. Teskin played a "
    "concerto that the conductor wrote for the orchestra. The conductor called Teskin a rare "
    "violinist. The prize brings the violinist a tour with the orchestra. The conductor will "
    "record the concerto on that tour. ",
]
CHINESE = [
    "一艘渡轮在港口附近因大雾搁浅。救援人员用救生艇转移了渡轮上的乘客。船长告诉救援人员，大雾遮住了港口的灯塔。"
    "拖船将在大雾散去后把渡轮拖回港口。乘客感谢船长、拖船和救生艇。灯塔附近的渡轮仍然搁浅。",
    "持续干旱使大麦减产，农民担心收成。干旱让啤酒厂收购大麦的价格翻倍。啤酒厂表示收成不好，啤酒价格将上涨。"
    "农民希望用灌溉挽救干旱中的大麦。没有灌溉，农民和啤酒厂都担心大麦继续减产。",
]


def segment_text(text, **options):
    with open_archive() as archive:
        return archive.segment({"text": text}, **options)


@pytest.mark.parametrize("stories", [ENGLISH, CHINESE])
def test_boundaries_are_exact_in_punctuated_text(stories):
    assert [row["text"] for row in segment_text("".join(stories))] == stories


@pytest.mark.parametrize(("stories", "tolerance"), [(ENGLISH, 25), (CHINESE, 8)])
def test_boundaries_are_within_tolerance_in_unpunctuated_text(stories, tolerance):
    stories = [re.sub(r"[^\w ]", "", story * 2).lower() for story in stories]
    ends = [row["end"] for row in segment_text("".join(stories))]
    assert ends == pytest.approx(list(accumulate(map(len, stories))), abs=tolerance)


@pytest.mark.parametrize("story", [*ENGLISH, *CHINESE, "Hello", "the of and", "..."])
def test_single_story_is_not_split(story):
    assert [row["text"] for row in segment_text(story)] == [story]


FRAGMENTS = [
    *ENGLISH,
    *CHINESE,
    "barley " * 90,
    "台风" * 90,
    "ภาษาไทย",
    "これは",
    "😀",
    "\n\n",
    ". ",
]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_segments_concatenate_to_input(text):
    rows = segment_text(text)
    assert "".join(row["text"] for row in rows) == (text if text.strip() else "")
    assert all(row["text"] == text[row["start"] : row["end"]] != "" for row in rows)


def test_higher_breadth_gives_fewer_segments():
    text = " ".join(story["text"] for story in generate_synthetic_stories(100))
    fine, default, coarse = (len(segment_text(text, breadth=breadth)) for breadth in (-5, 0, 10))
    assert fine > default > coarse


@pytest.mark.parametrize("out", ["stories.jsonl", "stories.csv"])
def test_output_retains_first_line_and_is_valid_detect_input(out):
    Path("show.txt").write_text("Good evening\n" + "".join(ENGLISH))
    rows = run_cli("segment", "show.txt", "--out", out, "--json").rows
    assert rows[0]["text"].startswith("Good evening\nA ferry")
    assert not Path("rmir.db").exists()
    detected = run_cli("detect", out, "--out", "-").rows
    assert [row["id"] for row in detected] == [row["id"] for row in rows]
    assert len({row["event"] for row in detected}) == 3


def test_segments_inherit_fields_and_get_unique_ids():
    common_fields = {"id": "1", "time": "2026-03-01T19:00:00+08:00", "source": "Radio"}
    with open_archive() as archive:
        rows = archive.segment(
            [common_fields | {"text": "".join(stories)} for stories in (ENGLISH, CHINESE)]
        )
        assert archive.detect(rows).new == 5
    assert {(row["time"], row["source"]) for row in rows} == {
        ("2026-03-01T11:00:00+00:00", "Radio")
    }


@pytest.mark.parametrize("options", [("--breadth", "nan"), ("--out", "show.txt")])
def test_invalid_option_exits_with_usage_error(options):
    Path("show.txt").write_text(ENGLISH[0])
    assert run_cli("segment", "show.txt", *options).status == 2
    assert Path("show.txt").read_text() == ENGLISH[0]
