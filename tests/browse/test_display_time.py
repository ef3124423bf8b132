"""The display time zone of listings and their filters. All stories are made up."""

from datetime import UTC, date, datetime

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir

# New York's clocks go forward on 2026-03-08, so that day ends at 04:00 UTC instead of 05:00.
STORIES = [
    {"id": "a", "title": "Otters raid trout farm", "time": "2026-02-28T20:30:00Z"},
    {"id": "b", "title": "Potters strike over cold kilns", "time": "2026-03-09T03:59:00Z"},
    {"id": "c", "title": "Comet spotted above observatory", "time": "2026-03-09T04:01:00Z"},
    {"id": "d", "title": "Library extends lending period"},
]


@pytest.fixture
def archive():
    with rmir.open() as opened_archive:
        opened_archive.detect(STORIES)
        yield opened_archive


def test_results_express_the_same_instant_in_the_zone(archive):
    view = archive.show("e1", timezone="Asia/Shanghai")
    assert view.event.start == datetime(2026, 2, 28, 20, 30, tzinfo=UTC)
    assert view.event.start.isoformat() == view.stories[0]["time"] == "2026-03-01T04:30:00+08:00"
    assert archive.explain("a", timezone="-05:00").time.hour == 15
    assert archive.show("d", timezone="Asia/Shanghai").story["time"] is None


@pytest.mark.parametrize(
    ("timezone", "period", "expected_ids"),
    [
        (None, "2026-02", ["e1"]),
        ("Asia/Shanghai", "2026-02", []),
        ("Asia/Shanghai", "2026-03-01", ["e1"]),
        ("Asia/Shanghai", "2026-03-01 04:30", ["e1"]),
        ("Asia/Shanghai", "2026-02-28T20:30Z", ["e1"]),
        ("America/New_York", date(2026, 3, 8), ["e2"]),
        ("America/New_York", "2026-03-09", ["e3"]),
    ],
)
def test_filter_dates_refer_to_days_of_the_zone(archive, timezone, period, expected_ids):
    events = archive.events(since=period, until=period, timezone=timezone)
    assert [event.id for event in events] == expected_ids


@pytest.mark.usefixtures("archive")
def test_option_overrides_environment_variable(monkeypatch):
    monkeypatch.setenv("RMIR_TIMEZONE", "Asia/Shanghai")
    assert "2026-03-01" in run_cli("topics").out
    assert "2026-03-01 04:30 UTC+08:00" in run_cli("show", "a").out
    assert "2026-02-28 20:30 UTC" in run_cli("show", "a", "--timezone", "UTC").out


@pytest.mark.usefixtures("archive")
def test_unknown_zone_is_a_usage_error():
    result = run_cli("events", "--timezone", "Mars/Olympus")
    assert result.status == 2
    assert "Mars/Olympus" in result.err
