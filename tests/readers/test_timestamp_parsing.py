"""Timestamp parsing: formats, time zones and date order inference."""

import calendar
import time
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.errors import UsageError
from rmir.readers.timestamps import DateOrderError, TimestampParser

HOUR, DAY = 3600, 86_400
MIDNIGHT = 1_709_596_800  # 5 March 2024, UTC
TEN_AM = MIDNIGHT + 10 * HOUR
property_settings = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def parse_column(values, **options):
    return [
        seconds
        for _, seconds in TimestampParser(**options).parse_column(values, lambda value: value)
    ]


@pytest.fixture
def china_system_timezone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        yield
    time.tzset()


MIDNIGHT_VALUES = [
    *["2024-03-05", "20240305", 20240305, "2024/3/5", "2024.03.05", "5 March 2024", "05-Mar-24"],
    *["March 5th, 2024", "Tuesday, the 5th of March, 2024", "Mar. 5, 2024", "05MAR2024", 45356],
    *["2024年3月5日", "２０２４年３月５日", "二〇二四年三月五日", "2024年3月5日 星期二", "45356"],
    *["March 5, 2024 12:00 AM", "2024年3月5日 凌晨12点", datetime(2024, 3, 5).date()],
]
TEN_AM_VALUES = [
    *["2024-03-05T10:00:00", " 2024-03-05 10:00 ", "2024-03-05t10:00:00z", "20240305T100000Z"],
    *["2024-03-05T18:00:00+08:00", "2024-03-05 10:00:00 UTC", "2024-03-05 18:00:00 +0800"],
    *["Tue, 05 Mar 2024 10:00:00 GMT", "Tue, 5 Mar 24 05:00 EST", "Tue Mar 05 10:00:00 +0000 2024"],
    *["Tue, 05 Mar 2024 02:00:00 -0800 (PST)", "Tue Mar  5 10:00:00 2024", "10am, 5 March 2024"],
    *["Tue Mar 05 2024 18:00:00 GMT+0800 (China Standard Time)", "March 5, 2024 at 5:00 a.m. ET"],
    *["2024年03月05日 10:00", "2024年3月5日10时00分", "2024/3/5 上午10:00", "2024-3-5 10:00"],
    *["北京时间2024年3月5日下午6点", "发布时间：2024-03-05 10:00", 202403051000, "20240305100000"],
    *[
        TEN_AM,
        TEN_AM * 1000,
        TEN_AM * 10**9,
        str(TEN_AM),
        str(TEN_AM * 1000),
        45356 + 10 / 24,
        "45356,41666667",
    ],
    *[[2024, 3, 5, 10, 0, 0, 1, 65, 0], "[2024, 3, 5, 10, 0, 0, 1, 65, 0]", time.gmtime(TEN_AM)],
    *[str(time.gmtime(TEN_AM)), datetime(2024, 3, 5, 10), "Tue, 05 Mar 2024 04:00:00 CST"],
]


@pytest.mark.usefixtures("china_system_timezone")
@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *[(value, MIDNIGHT) for value in MIDNIGHT_VALUES],
        *[(value, TEN_AM) for value in TEN_AM_VALUES],
        ("2024-03-05t10:00:00.250z", TEN_AM + 0.25),
        (TEN_AM * 1000 + 250, TEN_AM + 0.25),
        ("1969-12-31", -DAY),
    ],
)
def test_parsing_ignores_system_timezone(value, seconds):
    assert parse_column([value]) == [seconds]


@pytest.mark.parametrize(
    "value",
    [
        *["2024", "2024-03", "March 2024", "March 5", "Mar 5 10:00", "(11月20日 18:26)", "10:00"],
        *[
            "3小时前",
            "昨天 10:00",
            "2 days ago",
            "yesterday",
            "Tuesday",
            "2024-02-30",
            "13/13/2024",
        ],
        *["2024-03-05+08:00", "5 March 2024 10:00 XYT", "5 March 2024 25:00", "5-7 March 2024"],
        *[0, 7, 2024, 86_400, 20241305, 13800138000, 10**400, float("inf"), True, [2024, 3, 5]],
        "0001-01-01T00:00:00Z",
    ],
    ids=lambda value: f"{value!r:.24}",
)
def test_incomplete_or_invalid_date_returns_none(value):
    parser = TimestampParser()
    assert parser.parse_value(value) is None
    assert (parser.invalid_count, parser.first_invalid_value) == (1, str(value)[:60])


def test_missing_time_is_not_counted_as_invalid():
    parser = TimestampParser()
    assert {
        parser.parse_value(value) for value in (None, "", " ", "None", "null", float("nan"))
    } == {None}
    assert parser.invalid_count == 0


def test_counter_column_is_not_parsed_as_serial_dates():
    assert set(parse_column(range(1, 21_000))) == {None}


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "asia/shanghai", "+08:00", "UTC+8"])
def test_timezone_applies_only_to_naive_times(zone):
    naive_values = [
        "2024-03-05 18:00",
        "2024年3月5日 18:00",
        45356.75,
        "Tue, 05 Mar 2024 18:00:00 CST",
    ]
    aware_values = [
        "2024-03-05T10:00Z",
        TEN_AM,
        "5 Mar 2024 10:00 GMT",
        [2024, 3, 5, 10, 0, 0, 1, 65, 0],
    ]
    assert set(parse_column(naive_values + aware_values, timezone=zone)) == {TEN_AM}


def test_timezone_observes_daylight_saving_time():
    winter, summer = parse_column(
        ["2024-03-09 12:00", "2024-03-10 12:00"], timezone="America/New_York"
    )
    assert summer - winter == 23 * HOUR


@pytest.mark.parametrize("zone", ["Mars/Olympus", "localtime", "../etc", ""])
def test_unknown_timezone_error_names_option(zone):
    with pytest.raises(UsageError, match="--timezone"):
        TimestampParser(zone)


@pytest.mark.parametrize(
    "values",
    [
        ["05/03/2024", None, "soon", "13/03/2024", "06/03/2024"],
        ["3/5/24", None, "soon", "3/13/24", "3/6/24"],
    ],
)
def test_later_date_determines_column_date_order(values):
    parser = TimestampParser()
    timestamps = [MIDNIGHT, None, None, MIDNIGHT + 8 * DAY, MIDNIGHT + DAY]
    assert list(parser.parse_column(values, lambda value: value)) == list(
        zip(values, timestamps, strict=True)
    )
    assert parser.invalid_count == 1


@pytest.mark.parametrize(
    "values",
    [["03/05/2024", "2024-03-20"], ["13/03/2024", "03/13/2024"], ["24-03-05", "24-03-06"]],
)
def test_ambiguous_or_conflicting_date_order_is_rejected(values):
    error = parse_column(values)[-1]
    assert isinstance(error, DateOrderError)
    assert "--day-order" in str(error)


def test_requested_date_order_overrides_inference():
    assert parse_column(["05/03/2024", "03/13/2024"], order="dmy") == [MIDNIGHT, None]
    assert (
        parse_column(["03/05/2024"], order="mdy")
        == parse_column(["24/03/05"], order="ymd")
        == [MIDNIGHT]
    )
    assert parse_column(["03/03/2024"]) == [MIDNIGHT - 2 * DAY]


@property_settings
@given(st.datetimes(datetime(1977, 1, 1), datetime(2030, 1, 1)), st.integers(-720, 840))
def test_all_formats_parse_to_same_timestamp(date_time, offset_minutes):
    date_time = date_time.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=offset_minutes)))
    seconds = calendar.timegm(date_time.timetuple()) - 60 * offset_minutes
    values = [date_time.isoformat(), format_datetime(date_time), seconds, seconds * 1000]
    values += [f"{date_time:%B %d, %Y %I:%M:%S %p}", f"{date_time:%Y年%m月%d日 %H时%M分%S秒}"]
    assert set(parse_column(values, timezone=date_time.tzinfo)) == {seconds}


DATE_FRAGMENTS = [*"0123456789-/.:+ ,TZ年月日点十〇²٣", "12", "Mar", "pm", "CST", "下午", "10:00"]


@property_settings
@given(st.lists(st.lists(st.sampled_from(DATE_FRAGMENTS)).map("".join) | st.text() | st.floats()))
def test_arbitrary_value_parses_to_timestamp_or_none(values):
    timestamps = parse_column(values, order="dmy", timezone="Asia/Shanghai")
    assert len(timestamps) == len(values)
    assert all(seconds is None or abs(seconds) < 3e11 for seconds in timestamps)
