"""Stories that share an id are versions of one story, or are all kept. All are made up."""

import json
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import write_jsonl

import rmir
from rmir.storage.factory import open_store
from rmir.storage.id_collisions import resolve_id_collisions
from rmir.story import Story

FERRY = "The ferry sank off Tessaly on Monday with forty people aboard"
FOOTER = " Copyright Example Wire, all rights reserved, not to be copied without written consent."
COLUMN = {"title": "Evening harbour bulletin", "time": "2026-03-01"}
NEXT_COLUMN = COLUMN | {"time": "2026-03-02"}
PAGE, OTHER_PAGE, HOME_PAGE = ({"url": f"http://x.test/{path}"} for path in ("9", "10", ""))

EDITS = {
    "figure": ({"title": "Quake kills 12 in Velmora"}, {"title": "Quake kills 15 in Velmora"}),
    "chinese figure": ({"title": "青岚市地震致12人遇难"}, {"title": "青岚市地震致15人遇难"}),
    "traditional script": ({"title": "东门车站关闭"}, {"title": "東門車站關閉"}),
    "longer text": ({"text": FERRY}, {"title": "Ferry sinks", "text": FERRY + ". All safe." * 9}),
    "retitled page": (
        {"title": "Ferry sinks off Tessaly", **PAGE},
        {"title": "Ferry sinks, all aboard saved", **PAGE},
    ),
    "text added": (COLUMN, COLUMN | {"text": FERRY}),
    "time corrected": (COLUMN, NEXT_COLUMN),
    "updated a day later": (COLUMN | {"text": FERRY}, NEXT_COLUMN | {"text": FERRY + ". All safe"}),
    "article replaces summary": (
        COLUMN | PAGE | {"text": "A round-up."},
        COLUMN | PAGE | {"text": FERRY},
    ),
    "placeholder replaced": ({"title": "?!"}, {"text": FERRY}),
}
COLLISIONS = {
    "home page": (
        {"title": "Ferry sinks off Tessaly", **HOME_PAGE},
        {"title": "Ferry sinks, all aboard saved", **HOME_PAGE},
    ),
    "bulletin page": ({"title": "Snow falls", **PAGE}, {"title": "Show opens", **PAGE}),
    "phrase": ({"text": "ice fishing guide"}, {"text": "late thaw ends ice fishing up north"}),
    "chinese": ({"title": "青岚市地震致12人遇难"}, {"title": "央行宣布下调存款利率"}),
    "footer": (
        {"title": "Ferry sinks", "text": "Forty are missing." + FOOTER},
        {"title": "Rates cut", "text": "The bank acted." + FOOTER},
    ),
    "title on one day": (COLUMN | {"text": "Fog lifts."}, COLUMN | {"text": "Crane falls."}),
    "title on the next day": (COLUMN | {"text": "Fog lifts."}, NEXT_COLUMN | {"text": FERRY}),
    "title on one page": (
        COLUMN | PAGE | {"text": "Fog lifts."},
        NEXT_COLUMN | PAGE | {"text": FERRY},
    ),
    "title without text": (COLUMN | PAGE, NEXT_COLUMN | OTHER_PAGE),
    "reprint": (PAGE | {"text": FERRY, "source": "A"}, OTHER_PAGE | {"text": FERRY, "source": "B"}),
    "template": (
        COLUMN | {"text": "The tide at the north pier peaked at 3 metres in calm weather"},
        NEXT_COLUMN | {"text": "The tide at the north pier peaked at 5 metres during a gale"},
    ),
}


def index_pair(story_id, first, second):
    """Index `first` and then `second` under `story_id`; return the second result and the total."""
    with rmir.open() as archive:
        archive.index({"id": story_id, **first})
        return archive.index({"id": story_id, **second}), archive.totals().stories


@pytest.mark.parametrize("name", EDITS)
def test_edit_replaces_stored_story(name):
    indexing, story_count = index_pair("a", *EDITS[name])
    assert (indexing.updated, indexing.id_collisions, story_count) == (1, 0, 1)


@pytest.mark.parametrize("story_id", ["a", "7"])
@pytest.mark.parametrize("name", COLLISIONS)
def test_unrelated_story_is_kept(name, story_id):
    indexing, story_count = index_pair(story_id, *COLLISIONS[name])
    assert (indexing.new, indexing.id_collisions, story_count) == (1, 1, 2)


@pytest.mark.parametrize("story_id", ["7", "4.87E+15", "4,87E+15", "4870000000000000"])
@pytest.mark.parametrize("difference", [{"source": "Other"}, {"time": "2026-03-01T00:05"}])
def test_reprint_under_row_number_or_rounded_id_is_kept(story_id, difference):
    story = {"text": FERRY, "source": "Wire", "time": "2026-03-01"}
    assert index_pair(story_id, story, story | difference)[1] == 2


def test_placeholder_does_not_replace_story():
    indexing, story_count = index_pair("a", {"text": FERRY}, {"title": "?!"})
    assert (indexing.known, indexing.updated, story_count) == (1, 0, 1)


def test_shared_id_is_reported_and_second_run_changes_nothing(location):
    titles = ["Crane falls at the dock", "Choir wins a prize", "Bridge reopens to trucks"]
    write_jsonl("a.jsonl", [{"id": "latest", "title": title} for title in titles])
    args = "detect", "a.jsonl", "--store", location.store, "--prefix", location.prefix, "--out", "-"
    first_run, second_run = run_cli(*args), run_cli(*args)
    assert [row["title"] for row in first_run.rows] == titles
    assert f"same id: 2, such as {first_run.rows[1]['id']!r}" in first_run.err
    assert "0 new, 3 already there" in second_run.err and second_run.rows == first_run.rows


def test_novelty_and_evaluate_use_the_ids_of_detect():
    stories = [{"id": "x", "title": "Crane falls"}, {"id": "x", "title": "Choir wins a prize"}]
    write_jsonl("a.jsonl", [story | {"label": story["title"]} for story in stories])
    run_cli("detect", "a.jsonl", "--out", "rows.jsonl")
    ids = [json.loads(line)["id"] for line in Path("rows.jsonl").read_text().splitlines()]
    assert [row["id"] for row in run_cli("novelty", "a.jsonl", "--out", "-").rows] == ids
    scores = run_cli("evaluate", "a.jsonl", "--results", "rows.jsonl", "--json").rows
    assert {(score["stories"], score["f1"]) for score in scores} == {(2, 1.0)}


WORDS = [f"word{letter}" for letter in "abcdefghijklmn"]
STORIES = st.builds(
    Story,
    id=st.sampled_from(["a", "a", "5E+15"]),
    time=st.sampled_from([None, 0.0, 60.0, 86_400.0]),
    title=st.sampled_from(["", "?", "Evening harbour bulletin"]),
    # Overlapping windows, so that similarity is not transitive.
    text=st.sampled_from(["", *(" ".join(WORDS[start : start + 7]) for start in range(8))]),
    url=st.sampled_from(["", PAGE["url"], OTHER_PAGE["url"]]),
)


def test_adding_any_input_twice_changes_nothing():
    store_numbers = count()

    @settings(derandomize=True, max_examples=50, deadline=None, database=None)
    @given(st.lists(STORIES, min_size=2, max_size=8))
    def assert_idempotent(stories):
        with closing(open_store(f"{next(store_numbers)}.db")) as store, store.lock_for_writing():
            store.add_stories(stories)
            stored = list(store.iter_pending_stories())
            result = store.add_stories(stories)
            assert (result.new_count, result.updated_count) == (0, 0)
            assert list(store.iter_pending_stories()) == stored
        resolved_ids = {story.id for story in resolve_id_collisions(stories)}
        assert {story.id for _, story in stored} == resolved_ids

    assert_idempotent()
