"""Date mentions in a story's opening words, which separate the issues of a recurring report."""

import math

from rmir.utils.jit import jit_inline

# Date codes: 0 for none, 1 to 7 for Monday to Sunday, 8 to 38 for the days of the month, and these.
_FIRST_MONTH_DAY = 8
_TODAY, _YESTERDAY, _CHINESE_TODAY, _CHINESE_YESTERDAY, _MONTH_DAY_SUFFIX = range(40, 45)
_CHINESE_UTC_OFFSET = 8 * 3600  # the mainland, Taiwan, Hong Kong, Macau, Singapore and Malaysia
_SECONDS_PER_DAY = 86_400
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday

_ENGLISH_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
DATE_CODES = {
    **{name: day for day, name in enumerate(_ENGLISH_WEEKDAYS.split(), 1)},
    **{week + name: day for week in ("周", "星期") for day, name in enumerate("一二三四五六日", 1)},
    **{str(day): _FIRST_MONTH_DAY + day - 1 for day in range(1, 32)},
    **dict.fromkeys(("today", "tonight"), _TODAY),
    "yesterday": _YESTERDAY,
    **dict.fromkeys(("今天", "今日", "今晚"), _CHINESE_TODAY),
    **dict.fromkeys(("昨天", "昨日", "昨晚"), _CHINESE_YESTERDAY),
    "日": _MONTH_DAY_SUFFIX,
}


@jit_inline
def compute_date_bit(code: int, previous_code: int, time: float, utc_offset: float) -> int:
    """Return the date mask bit that a token mentions, or 0.

    Args:
        code: The token's date code.
        previous_code: The preceding token's. A number is a day of the month only before 日.
        time: The story's time in Unix seconds, or NaN. It resolves "today" to a local weekday.
        utc_offset: The publisher's, in seconds. Chinese words are always resolved in UTC+8.
    """
    if code < _FIRST_MONTH_DAY:
        return (1 << code) >> 1
    if code == _MONTH_DAY_SUFFIX and _FIRST_MONTH_DAY <= previous_code < _TODAY:
        return 1 << (previous_code - 1)
    if _TODAY <= code <= _CHINESE_YESTERDAY and not math.isnan(time):
        local_time = time + (_CHINESE_UTC_OFFSET if code >= _CHINESE_TODAY else utc_offset)
        day = math.floor(local_time) // _SECONDS_PER_DAY - (code - _TODAY) % 2
        return 1 << (day + _EPOCH_WEEKDAY) % 7
    return 0
