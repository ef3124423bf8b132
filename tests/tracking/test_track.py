"""Topic tracking, through `Archive.track` and `rmir track`."""

from contextlib import closing

import pytest
from support import news
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir
from rmir.storage.factory import open_store
from rmir.tracking.matching import TrackMatcher


def get_ids(matches):
    return [match.id for match in matches]


def load_stories_and_quake_ids():
    stories = sorted(news.load_sample(), key=lambda story: story["time"])
    return stories, [
        story["id"] for story in stories if "Velmora" in story["title"] + story["text"]
    ]


def test_track_persists_and_matches_later_stories(location):
    stories, quake_ids = load_stories_and_quake_ids()
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(stories)
        matches = archive.track("Quake", quake_ids[0])
        assert set(quake_ids[1:]) <= set(get_ids(matches))
        assert len(matches) <= len(quake_ids) + 3
        assert quake_ids[0] not in get_ids(matches)
    with rmir.open(location.store, location.prefix) as archive:
        assert archive.track("quake") == matches
        assert quake_ids[1] not in get_ids(archive.track("quake", no=quake_ids[1]))
        archive.remove([quake_ids[0]])
        assert quake_ids[2] in get_ids(archive.track("quake"))
        [track] = archive.tracks()
        assert (track.name, track.examples, track.no) == ("Quake", [], [quake_ids[1]])
        archive.drop_track("quake")
        assert archive.tracks() == []
        assert not archive.info().notes


def test_description_track_created_on_empty_store_matches_english_and_chinese():
    typhoon_ids = {story["id"] for story in news.filter_sample("台风")}
    with rmir.open() as archive:
        assert archive.track("storm", about="台风登陆") == []
        archive.track("quake", about="Velmora earthquake")
        archive.track("none", about="chess championship")
        archive.detect(rmir.SAMPLE)
        assert len(typhoon_ids & set(get_ids(archive.track("storm")))) >= 0.7 * len(typhoon_ids) > 0
        assert set(load_stories_and_quake_ids()[1][:3]) <= set(get_ids(archive.track("quake")))
        assert archive.track("none") == []


@pytest.mark.parametrize("batch_size", [7, 60])
def test_scores_are_independent_of_batch_size(batch_size):
    stories = news.generate_synthetic_stories(120)
    with rmir.open("whole.db") as archive:
        archive.detect(stories, online=True)
        expected = archive.track("t", stories[1]["id"])
    with rmir.open("parts.db") as archive, closing(open_store("parts.db")) as store:
        archive.detect(stories[:2], online=True)
        archive.track("t", stories[1]["id"])
        matcher, incremental_matches = TrackMatcher(store), []
        for start in range(2, len(stories), batch_size):
            archive.detect(stories[start : start + batch_size], online=True)
            incremental_matches += matcher.find_matches(
                range(start, min(start + batch_size, len(stories)))
            )
            assert archive.track("t") == incremental_matches
    assert incremental_matches == expected != []


def test_feedback_changes_scores_of_similar_stories():
    stories, quake_ids = load_stories_and_quake_ids()
    storm_ids = [story["id"] for story in stories if "台风" in story["title"]]
    with rmir.open() as archive:
        archive.detect(stories)

        def get_score(story_id, **feedback):
            matches = archive.track("t", threshold=0, **feedback)
            return {match.id: match.score for match in matches}[story_id]

        archive.track("t", about="Velmora earthquake")
        assert get_score(storm_ids[1]) < 0.5 < get_score(storm_ids[1], yes=storm_ids[0])
        assert get_score(storm_ids[1], no=storm_ids[0]) < 0.5
        assert get_score(quake_ids[-1]) > get_score(quake_ids[-1], no=quake_ids[1:-1])


HEADLINES = [
    "Chile elects a new president",
    "Gold miners trapped underground after shaft collapse in Ghana",
    "Rescue under way for miners trapped underground in Ghana",
    "Chile copper miners win a pay rise",
    "Tourists trapped by snow in Chile",
    "加纳金矿坍塌 多名矿工被困",
]


@pytest.mark.parametrize(
    ("about", "headline"),
    [
        ("Chile miners trapped", "Thirty miners trapped in Chile"),
        ("chile miners trapped", "Thirty miners trapped in Chile"),
        ("rescue of gold miners trapped underground in Peru", "Peru rescue: gold miners trapped"),
        ("智利矿工被困", "智利三十名矿工被困井下"),
    ],
)
def test_description_matches_nothing_until_its_subject_appears(about, headline):
    with rmir.open() as archive:
        archive.detect([*news.load_sample(), *({"title": title} for title in HEADLINES)])
        assert archive.track("t", about=about) == []
        archive.detect([{"id": "subject", "title": headline}])
        assert get_ids(archive.track("t")) == ["subject"]


def test_scores_saved_by_earlier_model_are_recomputed():
    stories, quake_ids = load_stories_and_quake_ids()
    with rmir.open("rmir.db") as archive, closing(open_store("rmir.db")) as store:
        archive.detect(stories)
        expected = archive.track("t", quake_ids[0])
        scan = store.get_metadata("scan", "t") | {"scores": {str(len(stories) - 1): 0.6}}
        del scan["model_version"]
        with store.lock_for_writing():
            store.put_metadata("scan", "t", scan)
        assert archive.track("t") == expected


def test_track_command_lists_matches_and_rejects_invalid_arguments():
    example_id = load_stories_and_quake_ids()[1][0]
    run_cli("detect", rmir.SAMPLE)
    rows = run_cli("track", "q", "--story", example_id, "--json").rows
    assert rows[-1]["id"] in run_cli("track", "q").out
    assert example_id in run_cli("track").out
    run_cli("copy", "copy.db")
    assert run_cli("track", "q", "--json", "--store", "copy.db").rows == rows
    for arguments, status, expected_message in [
        (["other"], 1, "No track"),
        (["other", "--story", "nope"], 1, "No story"),
        (["other", "--about", "the of"], 2, "no usable words"),
        (["q", "--about", "floods"], 2, "already"),
        (["q", "--yes", example_id, "--no", example_id], 2, "both"),
        (["q", "--no", example_id], 2, "no example"),
        (["q", "--threshold", "nan"], 2, "0 to 1"),
        (["--drop"], 2, "Name the track"),
    ]:
        result = run_cli("track", *arguments)
        assert (result.status, expected_message in result.err) == (status, True), result.err
    assert run_cli("track", "q", "--json").rows == rows
