"""The language of the template text of reports and briefings."""

from collections.abc import Iterable

from rmir.analysis.language import detect_text_language
from rmir.errors import UsageError


def check_report_language(language: str | None) -> None:
    """Raise `UsageError` unless `language` is None or has template labels."""
    if language not in (None, "en", "zh"):
        raise UsageError(f"language must be en or zh, got {language!r}.")


def detect_report_language(titles: Iterable[str]) -> str:
    """Return "zh" if more than half of `titles` are Chinese, else "en"."""
    is_chinese = [detect_text_language(title) == "zh" for title in titles]
    return "zh" if 2 * sum(is_chinese) > len(is_chinese) else "en"
