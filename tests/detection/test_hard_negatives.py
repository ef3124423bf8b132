"""Stories with similar wording about different events stay separate. All stories are made up."""

import random

import pytest
from support import news

import rmir

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


def detect_events(tmp_path, stories, online):
    with rmir.open(tmp_path / "store.db") as archive:
        rows = archive.detect([*news.load_sample(), *stories], online=online)
        return {row["id"]: row["event"] for row in rows}


def build_market_report(day, outlet):
    rng = random.Random(day)
    points, level = rng.randint(20, 300), rng.randint(9000, 9900)
    direction = rng.choice(["rose", "fell"])
    return {
        "id": f"{day}-{outlet}",
        "time": news.MARCH_2026 + (day + 1) * news.DAY + (17 + outlet) * 3600,
        "title": f"Ostmark shares {direction} {points} points at the close",
        "text": f"Shares on the Ostmark exchange {direction} on {WEEKDAYS[day]}, "
        "with the Brandt index "
        f"closing at {level}, a change of {points} points. Banks and miners led the trading, and "
        f"{rng.randint(300, 900)} million shares changed hands. " + "Bonds were steady." * outlet,
    }


def build_shooting_report(town, street, victim, age, outlet):
    return {
        "id": f"{town}-{outlet}",
        "time": news.MARCH_2026 + 3 * news.DAY + outlet * 7200,
        "title": f"Man killed in {town} shooting" if outlet else f"Police probe {town} shooting",
        "text": f"A man was shot and killed in {town} late at night, police said. Officers found "
        f"{victim}, {age}, with gunshot wounds on {street}. "
        + ("No one has been arrested." if outlet else "Detectives are asking for witnesses."),
    }


@pytest.mark.parametrize("online", [True, False])
def test_daily_market_reports_form_one_event_per_day(tmp_path, online):
    event_by_id = detect_events(
        tmp_path,
        [build_market_report(day, outlet) for day in range(5) for outlet in range(2)],
        online,
    )
    assert all(event_by_id[f"{day}-0"] == event_by_id[f"{day}-1"] for day in range(5))
    assert len({event_by_id[f"{day}-0"] for day in range(5)}) == 5


@pytest.mark.parametrize("online", [True, False])
def test_incidents_with_different_names_form_separate_events(tmp_path, online):
    incidents = (
        ("Harrowgate", "Pellam Street", "Dorn Vasker", 34),
        ("Quillby", "Orsen Road", "Tavi Mulk", 22),
    )
    event_by_id = detect_events(
        tmp_path,
        [build_shooting_report(*incident, outlet) for incident in incidents for outlet in range(2)],
        online,
    )
    assert event_by_id["Harrowgate-0"] == event_by_id["Harrowgate-1"] != event_by_id["Quillby-0"]
    assert event_by_id["Quillby-0"] == event_by_id["Quillby-1"]


@pytest.mark.parametrize("online", [True, False])
def test_publisher_boilerplate_does_not_merge_events(tmp_path, online):
    footer = (
        " Subscribe to the Karsk Courier newsletter for breaking alerts, puzzles, recipes and "
        "exclusive columns. Download our app. Copyright Karsk Courier Media, all rights reserved."
    )
    unrelated = [news.generate_synthetic_stories(20, seed)[0] for seed in range(1, 41)]
    stories = [
        story
        | {"id": f"karsk-{index}", "source": "Karsk Courier", "time": news.MARCH_2026 + index * 900}
        | {"text": story["text"] + footer}
        for index, story in enumerate(unrelated)
    ]
    event_by_id = detect_events(tmp_path, stories, online)
    assert len({event_by_id[story["id"]] for story in stories}) >= 36
