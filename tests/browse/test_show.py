"""The views of `show`: episodes, quotations, source counts and near duplicates."""

import subprocess
import sys
import unicodedata

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import MARCH_2026, filter_sample, load_sample, write_jsonl

import rmir


def test_topic_view_lists_episodes_of_its_members(location):
    originals = [
        filter_sample("Velmora")[0],
        next(story for story in load_sample() if not story["title"].isascii()),
    ]
    copies = [
        story | {"id": f"copy-{story['id']}", "source": "Echo", "url": ""} for story in originals
    ]
    stories = {story["id"]: story for story in load_sample() + copies}
    with rmir.open(location.store, prefix=location.prefix) as archive:
        rows = {row["id"]: row for row in archive.detect(stories.values())}
        for original, copy in zip(originals, copies, strict=True):
            timeline = archive.show(rows[original["id"]]["topic"]).timeline
            assert [episode.event.start for episode in timeline] == sorted(
                episode.event.start for episode in timeline
            )
            for episode in timeline:
                members = [row for row in rows.values() if row["event"] == episode.event.id]
                assert episode.first["time"] == min(row["time"] for row in members)
                assert sum(episode.sources.values()) == len(members)
                assert sum(1 + len(report.reprints) for report in episode.reports) == len(members)
                assert (
                    1 <= len({quote.text for quote in episode.quotes}) == len(episode.quotes) <= 3
                )
                for quote in episode.quotes:
                    assert rows[quote.story]["event"] == episode.event.id
                    assert quote.text in stories[quote.story]["text"]
            duplicate_ids = {
                report.story["id"]: [row["id"] for row in report.reprints]
                for episode in timeline
                for report in episode.reports
            }
            assert duplicate_ids[original["id"]] == [copy["id"]]


def test_show_and_heat_agree_on_near_duplicates():
    text = (
        "A ferry sank off the northern coast on Monday, and 12 people are missing, the coast "
        "guard said. Boats and helicopters will search the bay through the night."
    )
    texts = [text, f"(Wire) {text}", text.replace("12", "31"), f"{text} Rain is forecast."]
    with rmir.open() as archive:
        archive.detect(
            {"id": index, "time": MARCH_2026 + index, "text": text}
            for index, text in enumerate(texts)
        )
        view = archive.show("e1")
    assert [
        [row["id"] for row in (report.story, *report.reprints)] for report in view.episode.reports
    ] == [["0", "1", "3"], ["2"]]
    assert view.event.heat == 1  # two originals and no baseline: 2 / sqrt(1 + 0) - 1


def test_traditional_chinese_copy_is_near_duplicate():
    texts = [
        "台风登陆沿海城市，渡轮全部停航，学校停课。",
        "颱風登陸沿海城市，渡輪全部停航，學校停課。",
    ]
    with rmir.open() as archive:
        archive.detect({"id": index, "text": text} for index, text in enumerate(texts))
        [report] = archive.show("e1").episode.reports
    assert len(report.reprints) == 1


@pytest.mark.parametrize("args", ["show t1", "show e1", "topics --sort heat", "events --new"])
def test_cli_escapes_control_characters_and_markup(args):
    payload = "[red]\x1b]0;owned\x07\x1b[2J\x9b31m\u202e\r[/x]"
    texts = [f"Otters raid the {payload} salmon farm at Loch Venn {day}." for day in (1, 1, 7)]
    stories = [
        {
            "id": f"{index}{payload}",
            "time": MARCH_2026 + index,
            "title": f"Otters raid farm {payload}",
        }
        | {"text": text, "source": f"{index}{payload}", "lang": payload}
        for index, text in enumerate(texts)
    ]
    run_cli("detect", write_jsonl("news.jsonl", stories))
    table_result, json_result = run_cli(*args.split()), run_cli(*args.split(), "--json")
    output = table_result.out + table_result.err + json_result.out
    assert {
        character for character in output if unicodedata.category(character) in ("Cc", "Cf")
    } == {"\n"}
    assert "[red]" in table_result.out
    assert not args.startswith("show") or (
        "“Otters" in table_result.out and "1 reprint" in table_result.out
    )


def test_listings_do_not_import_numpy_and_views_do_not_import_numba():
    run_cli("detect", rmir.SAMPLE)
    code = (
        "import rmir, sys; archive = rmir.open('rmir.db'); archive.timeline();"
        "archive.topics(sort='heat', since='2020-01-01', lang='zh');"
        "print({'numpy', 'numba'} & set(sys.modules));"
        "archive.show('t1'); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\nFalse\n"
