"""`explain` reports the recorded decision trace. All stories are made up."""

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, load_sample

import rmir


@pytest.mark.parametrize("method", ["fitted", "paper"])
def test_explanation_matches_online_assignment(method):
    with rmir.open() as archive:
        rows = list(archive.detect(load_sample(), online=True, settings={"method": method}))
        texts = {
            story["id"]: f"{story['title']} {story['text']}".lower() for story in load_sample()
        }
        for index, row in enumerate(rows):
            explanation = archive.explain(row["id"])
            event, earlier_events = (
                explanation.event_decision,
                {prior["id"]: prior["event"] for prior in rows[:index]},
            )
            assert (event.id, explanation.topic_decision.id) == (row["event"], row["topic"])
            assert event.outcome == ("started" if row["first"] else "joined")
            assert {candidate.id for candidate in event.candidates} <= {
                earlier_events[neighbor.id] for neighbor in explanation.neighbours
            }
            assert bool(event.candidates) == bool(explanation.neighbours)
            for decision in (event, explanation.topic_decision):
                if decision.candidates:
                    assert (decision.margin > 0) == (decision.outcome == "joined")
                    assert (
                        max(candidate.score for candidate in decision.candidates)
                        <= decision.score + 0.005
                    )
            source_text = "".join(
                texts[story.id] for story in (explanation, *explanation.neighbours)
            )
            assert explanation.words and all(
                word.word.lower() in source_text for word in explanation.words
            )
            assert explanation.clarity > 0 and not explanation.later


def test_decision_trace_is_unchanged_by_retrospective_pass():
    with rmir.open() as archive:
        stories = generate_synthetic_stories(120)
        before = {row["id"]: row["event"] for row in archive.detect(stories, online=True)}
        margins = {story: archive.explain(story).event_decision.margin for story in before}
        archive.detect()
        after = {row["id"]: row["event"] for row in archive.export()}
        assert after != before
        for story, event in before.items():
            explanation = archive.explain(story)
            assert (explanation.event_decision.id, explanation.event_decision.margin) == (
                event,
                margins[story],
            )
            changes = [
                (change.before, change.after)
                for change in explanation.later
                if change.level == "event"
            ]
            assert changes == [(event, after[story])] * (event != after[story])


def test_duplicate_keeps_cosine_after_original_is_removed():
    first = load_sample()[0]
    with rmir.open() as archive:
        archive.detect([first, first | {"id": "reprint"}, {"id": "blank", "title": "?!"}])
        assert archive.explain("reprint").event_decision.candidates[0].cosine > 0.95
        archive.remove(first["id"])
        [neighbor] = archive.explain("reprint").neighbours
        assert (neighbor.id, neighbor.cosine) == (None, pytest.approx(1, abs=0.05))
    assert "(removed)" in run_cli("explain", "reprint").out
    assert "no usable words" in run_cli("explain", "blank").out


def test_cli_escapes_control_characters_and_markup():
    payload = "\x1b]0;x\x07\x9b2J\u202e[red]"
    story = load_sample()[0] | {"title": f"Quake {payload}"}
    with rmir.open() as archive:
        archive.detect([story | {"id": f"{name}{payload}"} for name in "ab"])
        story_id = list(archive.export())[1]["id"]
    for args in (["rename", "e1", payload], ["explain", story_id], ["move", story_id, "--new"]):
        for result in (run_cli(*args), run_cli(*args, "--json")):
            assert result.status == 0 and "[red]" in result.out
            assert not set("\x1b\x07\x9b\u202e") & set(result.out + result.err)
