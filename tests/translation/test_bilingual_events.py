"""Events and topics across English and Chinese. All stories are made up."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import DAY, MARCH_2026, get_partition, load_sample, write_jsonl

import rmir

CRASH_IDS = {f"sample-{number}" for number in range(60, 64)}  # English, Chinese, English, Chinese


def create_stories(*texts, start=MARCH_2026 + 11 * DAY):
    return [
        {"id": f"story-{index}", "time": start + 3600 * index, "title": title, "text": text}
        for index, (title, text) in enumerate(texts)
    ]


def get_events(archive, level="event"):
    return {row["id"]: row[level] for row in archive.export()}


def load_sample_through(story_id):
    return [story for story in load_sample() if story["id"] <= story_id]


@pytest.fixture
def archive():
    with rmir.open() as archive:
        yield archive


@pytest.mark.parametrize("online", [True, False])
def test_sample_has_exactly_one_bilingual_event(archive, online):
    languages = {story["id"]: story["lang"] for story in load_sample()}
    rows = list(archive.detect(rmir.SAMPLE, online=online))
    for level in ("event", "topic"):
        bilingual = [
            ids for ids in get_partition(rows, level) if len({*map(languages.get, ids)}) > 1
        ]
        assert bilingual == [CRASH_IDS]


def test_online_result_is_independent_of_batches_and_store(location, tmp_path):
    with rmir.open(tmp_path / "whole.db") as archive:
        expected = list(archive.detect(rmir.SAMPLE, online=True))
    stories = load_sample()
    for batch in (stories[:2], stories[2:60], stories[60:61], stories[61:]):
        with rmir.open(location.store, location.prefix) as archive:
            archive.detect(batch, online=True)
            rows = list(archive.export())
    fields = ("id", "event", "topic", "novelty", "first")
    assert [[row[field] for field in fields] for row in rows] == [
        [row[field] for field in fields] for row in expected
    ]


def test_refined_bilingual_event_attracts_both_languages(location):
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(load_sample_through("sample-61"))
        event = get_events(archive)["sample-60"]
        archive.detect(rmir.SAMPLE)
        assert {id for id, other in get_events(archive).items() if other == event} == CRASH_IDS


def test_story_reported_in_the_other_language_is_not_novel(archive):
    rows = {row["id"]: row for row in archive.detect(rmir.SAMPLE)}
    assert (rows["sample-60"]["first"], rows["sample-61"]["first"]) == (True, False)
    assert rows["sample-61"]["novelty"] < 0.5 < rows["sample-60"]["novelty"]
    novelty = {row["id"]: row["novelty"] for row in archive.novelty(rmir.SAMPLE)}
    assert novelty["sample-61"] == pytest.approx(rows["sample-61"]["novelty"], abs=1e-4)


JAPAN_QUAKE = (
    "Magnitude 7.1 earthquake strikes Japan, killing 12",
    "A magnitude 7.1 earthquake struck Hokkaido in northern Japan on Monday, killing 12 people. "
    "Houses collapsed and rescuers searched the rubble.",
)
INTEL_EARNINGS = (
    "Intel quarterly profit rises 18% on strong sales",
    "Intel reported that third-quarter revenue grew to $14.2 billion and net profit rose 18%, "
    "beating analysts' expectations.",
)


@pytest.mark.parametrize(
    ("english", "chinese", "is_same_event"),
    [
        (
            JAPAN_QUAKE,
            (
                "日本发生7.1级地震 12人死亡",
                "日本北海道周一发生7.1级地震，造成12人死亡。房屋倒塌，救援人员在废墟中搜寻。",
            ),
            True,
        ),
        (
            JAPAN_QUAKE,
            (
                "智利发生6.3级地震 45人死亡",
                "智利圣地亚哥周一发生6.3级地震，造成45人死亡。房屋倒塌，救援人员在废墟中搜寻。",
            ),
            False,
        ),
        (
            INTEL_EARNINGS,
            (
                "英特尔季度利润增长18%",
                "英特尔公布第三季度营收增至142亿美元，净利润增长18%，超出分析师预期。",
            ),
            True,
        ),
        (
            INTEL_EARNINGS,
            (
                "丰田季度利润增长31%",
                "丰田公布第三季度营收增至760亿美元，净利润增长31%，超出分析师预期。",
            ),
            False,
        ),
    ],
    ids=["same quake", "other quake", "same earnings", "other earnings"],
)
def test_lookalikes_stay_apart(archive, english, chinese, is_same_event):
    for online in (True, False):
        archive.detect(create_stories(english, chinese), online=online)
        for level in ("event", "topic"):
            assert len(get_partition(archive.export(), level)) == (1 if is_same_event else 2)


def test_correction_outranks_a_match_across_languages(archive):
    archive.detect(load_sample_through("sample-61"))
    moved = archive.move("sample-61", new=True)
    archive.split_topic(moved.id)
    archive.detect(rmir.SAMPLE)
    for level in ("event", "topic"):
        clusters = get_events(archive, level)
        assert clusters["sample-60"] != clusters["sample-61"]


def test_explain_lists_the_translated_terms(archive):
    archive.detect(rmir.SAMPLE)
    explanation = archive.explain("sample-61")
    assert explanation.event_decision.outcome == "joined"
    assert explanation.event_decision.candidates[0].now == explanation.event
    assert ("仓库", "warehouse") in [
        (term.chinese, term.english) for term in explanation.translations
    ]
    assert "仓库 = warehouse" in " ".join(run_cli("explain", "sample-61").out.split())
    assert archive.explain("sample-01").translations == []


def test_bilingual_event_has_a_headline_in_each_language(archive):
    archive.detect(rmir.SAMPLE)
    [event] = [event for event in archive.events() if event.headlines]
    titles = {story["title"]: story["lang"] for story in load_sample() if story["id"] in CRASH_IDS}
    assert {titles[title]: title for title in event.headlines.values()} == event.headlines
    assert event.headlines.keys() == {"en", "zh"}
    header = "".join(run_cli("show", event.id).out.partition("Keywords")[0].split())
    assert all("".join(title.split()) in header for title in event.headlines.values())


def test_track_matches_both_languages_unless_limited_to_one(archive):
    def track_ids(name, *examples, **options):
        return {match.id for match in archive.track(name, examples, **options)}

    archive.detect(rmir.SAMPLE)
    assert track_ids("crash", "sample-60") == CRASH_IDS - {"sample-60"}
    assert track_ids("crash", lang="en") == {"sample-62"}
    assert track_ids("described", about="货机在机场坠毁") == CRASH_IDS


def test_outline_gathers_an_event_from_the_other_language(archive):
    archive.detect(rmir.SAMPLE)
    Path("outline.md").write_text("# Week\n\n## Typhoon\n", encoding="utf-8")
    assert "青鸾" in archive.report(outline="outline.md").text


def test_store_in_one_language_loads_no_lexicon():
    program = (
        "import sys, rmir\n"
        "for name in ('en', 'zh'):\n"
        "    rmir.open(f'{name}.db').detect(f'{name}.jsonl')\n"
        "sys.exit('rmir.translation.lexicon' in sys.modules)"
    )
    for language in ("en", "zh"):
        write_jsonl(f"{language}.jsonl", [s for s in load_sample() if s["lang"] == language])
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
    assert Path("zh.db").exists()
