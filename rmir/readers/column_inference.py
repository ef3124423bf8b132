"""Completes the name-based column mapping from the contents of a source's first rows."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from rmir.readers.cells import parse_container_literal
from rmir.readers.columns import (
    ColumnMapping,
    get_alias_rank,
    is_summary_column,
    map_columns,
    normalize_column_name,
)
from rmir.readers.options import STORY_FIELDS
from rmir.readers.rows import Row
from rmir.readers.timestamps import extract_clock, is_date

SAMPLE_ROW_COUNT = 50

_MAX_SAMPLED_COLUMNS = 500
_MAX_SAMPLED_LENGTH = 2000  # characters of a cell
_MAX_PATH_DEPTH = 3
_MAX_NAME_LENGTH = 40  # A longer name is probably a cell of a file without a header.
_MIN_MATCHING_FRACTION = 0.6
_MIN_PROSE_WORDS = 4  # Two Han characters count as one word.
_MIN_WORDS_PER_SEPARATOR = 2.5
_MIN_TEXT_WORDS = 12  # for a text beside a title
_MAX_TITLE_WORDS = 30
_MIN_LENGTH_RATIO = 1.5  # of the text to any other prose column
_MIN_SUMMARY_LENGTH_RATIO = 3  # of an unnamed text to a named summary

_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W\d_][^\s,;|\u3400-\u9fff]*")
_LIST_SEPARATOR = re.compile(r"[,;|\n、，；]+")
_URL = re.compile(r"https?://\S+")
_NAME_TOKEN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[\u3400-\u9fff]+")
_PATH_SEPARATOR = re.compile("[./]")
# Columns that describe something other than the story, or that may be a gold label.
_UNRELATED_NAME = re.compile(
    r"\b(?:label|gold|truth|event|topic|cluster|class|categor(?:y|ie)|section|tag|keyword|"
    r"key ?phrase|entit(?:y|ie)|concept|subject|query|comment|note|remark|author|byline|creator|"
    r"user|bio|image|img|photo|picture|thumbnail|media|multimedia|video|audio|enclosure|caption|"
    r"alt|credit|copyright|license|related|quoted|retweet|retweeted|parent|error|location|address|"
    r"duration|length|birth|file|path|source|publisher|feed)s?\b"
    r"|标签|事件|话题|主题|类别|分类|关键[词字]|评论|备注|作者|用户|图片|视频|位置|地址|时长"
)
_PUBLICATION_NAME = re.compile(r"\b(?:pub|post|creat|issue|release|sent)|发布|发表|發[布佈表]")
_RETRIEVAL_NAME = re.compile(
    r"\b(?:crawl|scrap|fetch|download|retriev|collect|access|index|load|ingest|insert|import|"
    r"export|sav|add|modif|updat|edit|expir|last)|[爬抓]取|采集|入库|更新|修改"
)
_TIME_NAME = re.compile(r"time|date|\b(?:ts|utc|epoch|hour|clock)\b|时间|時間|日期|时刻")
_TITLE_NAME = re.compile(r"(?<!sub )\b(?:title|headline)\b|(?<!副)(?:标题|標題)")
_TEXT_NAME = re.compile(r"\b(?:body|text|content)\b|正文|内容|內容")
_URL_NAME = re.compile(r"ur[li]|link|链接|网址|連結|網址")

type _Samples = dict[str, list[Any]]  # the non-empty values of each column or dotted path


@dataclass
class InferredColumns:
    """What the contents of a source add to the mapping by names. Requested fields are exempt."""

    preferred: ColumnMapping = field(default_factory=dict)  # outrank the named columns
    ignored: set[str] = field(default_factory=set)  # named columns with other contents
    clock_column: str | None = None  # the time of day for a column of dates
    ambiguous: ColumnMapping = field(default_factory=dict)  # candidates for the user to choose

    def apply(self, named_mapping: ColumnMapping, columns: Collection[str]) -> ColumnMapping:
        """Return `named_mapping`, the mapping of `columns` by names, with these findings."""
        mapping = {}
        for name in STORY_FIELDS:
            named = [column for column in named_mapping.get(name, ()) if column not in self.ignored]
            preferred = [
                path
                for path in self.preferred.get(name, ())
                if path not in self.ignored
                and (path in columns or path.partition(".")[0] in columns)
            ]
            if candidates := list(dict.fromkeys([*preferred, *named])):
                mapping[name] = candidates
        return mapping

    def format_options(self, name: str) -> str:
        """Return the --field options that would resolve the field `name`, or ""."""
        columns = self.ambiguous.get(name, ())
        return " or ".join(f"--field {shlex.quote(f'{name}={column}')}" for column in columns)


def needs_sample(row: Row, requested_fields: Mapping[str, str]) -> bool:
    """Return whether rows after `row`, the first one, can affect the mapping."""
    mapping = map_columns(row, requested_fields)
    return len(mapping) < len(row) and not requested_fields.keys() >= set(STORY_FIELDS)


def infer_columns(rows: Sequence[Row], requested_fields: Mapping[str, str]) -> InferredColumns:
    """Infer columns from the sample `rows`, for the fields not in `requested_fields`."""
    return _ColumnInference(rows, requested_fields).infer_columns()


class _ColumnInference:
    def __init__(self, rows: Sequence[Row], requested_fields: Mapping[str, str]) -> None:
        self._requested_fields = requested_fields
        self._result = InferredColumns()
        self._columns = columns = dict.fromkeys(chain.from_iterable(rows))
        self._named_mapping = map_columns(columns, requested_fields)
        self._has_header = not any(
            _URL.match(name) or is_date(name) for name in islice(columns, _MAX_SAMPLED_COLUMNS)
        )
        self._samples: _Samples = {}
        for row in rows:
            self._add_sample(row, "", 1)

    def infer_columns(self) -> InferredColumns:
        self._infer_nested_columns()
        for name, infer in (
            ("time", self._infer_time),
            ("title", self._infer_title_by_name),
            ("text", self._infer_text),
            ("title", self._infer_title_by_length),
            ("source", self._infer_source_member),
            ("url", self._infer_url),
        ):
            if name not in self._requested_fields:
                infer()
        return self._result

    def _add_sample(self, row: Row, prefix: str, depth: int) -> None:
        """Add the values of `row`, at the nesting level `depth`, under paths with `prefix`."""
        for key, value in islice(row.items(), _MAX_SAMPLED_COLUMNS):
            path = prefix + key
            if path not in self._samples and len(self._samples) >= _MAX_SAMPLED_COLUMNS:
                continue
            if isinstance(value, str):
                value = value.strip()
                value = value if value[:1] != "[" else parse_container_literal(value)
            if value not in (None, "", [], {}):
                self._samples.setdefault(path, []).append(value)
            if isinstance(value, dict) and depth < _MAX_PATH_DEPTH:
                self._add_sample(value, f"{path}.", depth + 1)

    def _get_columns(self, name: str) -> list[str]:
        """Return the columns that are so far mapped to the field `name`."""
        return self._result.apply(self._named_mapping, self._columns).get(name, [])

    def _list_unmapped_paths(self) -> list[str]:
        """Return the sampled paths that are neither mapped nor inside a mapped column."""
        mapping = self._result.apply(self._named_mapping, self._columns)
        mapped = {column for columns in mapping.values() for column in columns}
        prefixes = tuple(f"{column}." for column in mapped)
        return [path for path in self._samples if not (path in mapped or path.startswith(prefixes))]

    def _list_candidates(self) -> list[str]:
        """Return the unmapped paths whose name does not rule out a story field."""
        return [
            path
            for path in self._list_unmapped_paths()
            if self._has_header and len(path) <= _MAX_NAME_LENGTH and not _is_unrelated(path)
        ]

    def _matches(self, path: str, predicate: Callable[[Any], object]) -> bool:
        """Return whether most sampled values of `path` satisfy `predicate`."""
        values = self._samples.get(path, [])
        count = sum(map(bool, map(predicate, values)))
        return count > 0 and count >= _MIN_MATCHING_FRACTION * len(values)

    def _infer_nested_columns(self) -> None:
        """Map known names inside objects, such as fields.bodyText, and their flattened forms."""
        containers = {
            column
            for name in {"text", "source"} - self._requested_fields.keys()
            for column in self._get_columns(name)
            if self._matches(column, _is_story)
        }
        self._result.ignored |= containers
        ranked_paths: dict[str, list[tuple[tuple[bool, int, int], str]]] = {}
        for path in self._list_unmapped_paths():
            *parents, leaf = _PATH_SEPARATOR.split(path)
            if not parents:
                continue
            parents = parents[parents[0] in containers :]
            if alias := get_alias_rank(".".join([*parents, leaf])):
                depth = 0
            elif not any(map(_is_unrelated, parents)):
                alias, depth = get_alias_rank(leaf), len(parents)
            # An id inside an object, such as a thread's, may not be the story's.
            if alias and alias[0] != "id" and alias[0] not in self._requested_fields:
                rank = is_summary_column(leaf), depth, alias[1]
                ranked_paths.setdefault(alias[0], []).append((rank, path))
        for name, nested in ranked_paths.items():
            named = [
                ((is_summary_column(column), 0, (get_alias_rank(column) or ("", 0))[1]), column)
                for column in self._get_columns(name)
            ]
            best_named = min(named, default=None)
            if better := sorted(item for item in nested if not best_named or item < best_named):
                self._result.preferred[name] = [path for _, path in better]

    def _infer_time(self) -> None:
        """Choose the date column and the clock column."""
        result, named = self._result, self._get_columns("time")
        clocks = [column for column in named if self._matches(column, extract_clock)]
        dates = [column for column in named if self._matches(column, is_date)]
        if not dates and (dates := self._find_unnamed_dates()):
            result.preferred["time"] = dates
        if not dates:
            return
        result.ignored.update(
            column
            for column in named
            if column in self._samples and not any(map(is_date, self._samples[column]))
        )
        clocks = clocks or [
            path
            for path in self._list_candidates()
            if not _RETRIEVAL_NAME.search(_split_name(path))
            and self._matches(path, lambda value: ":" in str(value) and extract_clock(value))
        ]
        if len(clocks) == 1 or (clocks and clocks[0] in named):
            result.clock_column = clocks[0]

    def _find_unnamed_dates(self) -> list[str]:
        """Return the one unnamed column of publication times as a list, or record the options."""
        paths = [
            path
            for path in self._list_candidates()
            if self._matches(path, _is_timestamp if _is_time_name(path) else _is_date_text)
        ]
        eligible = [path for path in paths if not _RETRIEVAL_NAME.search(_split_name(path))]
        eligible = [
            path for path in eligible if _PUBLICATION_NAME.search(_split_name(path))
        ] or eligible
        if len(eligible) == 1:
            return eligible
        self._result.ambiguous["time"] = eligible or paths
        return []

    def _infer_title_by_name(self) -> None:
        """Choose the one column with a name such as "Post Title" as the title."""
        if not self._get_columns("title"):
            paths = filter(
                lambda path: _TITLE_NAME.search(_split_name(path)), self._list_candidates()
            )
            self._prefer_single("title", [path for path in paths if self._matches(path, _is_text)])

    def _infer_text(self) -> None:
        """Choose the one column of long prose as the text, unless a full text is named."""
        named = self._get_columns("text")
        if not all(is_summary_column(column.rpartition(".")[2]) for column in named):
            return
        summary_lengths = (_count_mean_words(self._samples.get(column, ())) for column in named)
        minimum = max(
            _MIN_TEXT_WORDS if self._get_columns("title") else _MIN_PROSE_WORDS,
            _MIN_SUMMARY_LENGTH_RATIO * max(summary_lengths, default=0),
        )
        word_counts = self._measure_prose(self._list_candidates())
        longest = max(word_counts.values(), default=0)
        if longest < minimum:
            if not named and self._has_header:  # Suggest the columns that their names ruled out.
                counts = self._measure_prose(self._list_unmapped_paths())
                self._result.ambiguous["text"] = [key for key in counts if counts[key] >= minimum]
            return
        paths = [path for path in word_counts if word_counts[path] * _MIN_LENGTH_RATIO > longest]
        paths = [path for path in paths if _TEXT_NAME.search(_split_name(path))] or paths
        self._prefer_single("text", paths)
        self._result.preferred.setdefault("text", []).extend(named)

    def _infer_title_by_length(self) -> None:
        """Choose the one column of prose that is much shorter than the text as the title."""
        if self._get_columns("title") or not (text_columns := self._get_columns("text")):
            return
        text_length = _count_mean_words(self._samples.get(text_columns[0], ()))
        maximum = min(_MAX_TITLE_WORDS, text_length / _MIN_LENGTH_RATIO)
        word_counts = self._measure_prose(self._list_candidates())
        self._prefer_single("title", [path for path in word_counts if word_counts[path] <= maximum])

    def _prefer_single(self, name: str, paths: list[str]) -> None:
        """Map the field `name` to the only one of `paths`, or record them as ambiguous."""
        (self._result.preferred if len(paths) == 1 else self._result.ambiguous)[name] = paths

    def _measure_prose(self, paths: Iterable[str]) -> dict[str, float]:
        """Return the mean word count of each of `paths` that contains prose specific to a row."""
        columns = [*self._get_columns("title"), *self._get_columns("text")]
        story_keys = set(map(str, self._samples.get(columns[0], []))) if columns else set()
        word_counts = {}
        for path in paths:
            texts = list(_iter_texts(self._samples[path]))
            # A label or a notice repeats between stories. A repeated scrape repeats its title too.
            story_count = min(len(texts), len(story_keys) or len(texts) // 2)
            if _is_prose(texts) and len(set(texts)) >= 0.8 * story_count:
                word_counts[path] = _count_mean_words(texts)
        return word_counts

    def _infer_source_member(self) -> None:
        """Choose a member such as "domain" of a source object that has no name."""
        for column in self._get_columns("source")[:1]:
            if self._matches(column, _is_unnamed_object):
                members = map_columns(self._samples[column][0], {}).get("source", [])
                self._result.preferred["source"] = [f"{column}.{key}" for key in members]

    def _infer_url(self) -> None:
        if self._get_columns("url"):
            return
        paths = [
            path
            for path in self._list_candidates()
            if _URL_NAME.search(normalize_column_name(path))
            and self._matches(path, lambda value: _URL.fullmatch(str(value)))
        ]
        self._prefer_single("url", paths)


def _split_name(name: str) -> str:
    """Return the lowercase words of `name`, which may be in snake case or camel case."""
    return " ".join(_NAME_TOKEN.findall(name)).lower()


def _is_story(value: object) -> bool:
    """Return whether `value` is an object with a title, and a time or a full text."""
    mapping = map_columns(value, {}) if isinstance(value, dict) else {}
    has_full_text = not all(map(is_summary_column, mapping.get("text", ())))
    return "title" in mapping and (has_full_text or "time" in mapping)


def _is_unnamed_object(value: object) -> bool:
    return isinstance(value, dict) and not (value.get("name") or value.get("title"))


def _is_unrelated(path: str) -> bool:
    return _UNRELATED_NAME.search(_split_name(path)) is not None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not _URL.match(value)


def _is_time_name(path: str) -> bool:
    return _TIME_NAME.search(_split_name(path)) is not None


def _is_date_text(value: object) -> bool:
    """Return whether `value` is a written date. A number may be a count or an id instead."""
    return isinstance(value, str) and not re.fullmatch(r"-?\d+([.,]\d+)?", value) and is_date(value)


def _is_timestamp(value: object) -> bool:
    """Return whether `value` is a written date, or a number that is too large to be a duration."""
    return _is_date_text(value) or (re.match(r"\d{8}", str(value)) is not None and is_date(value))


def _iter_texts(values: Iterable[Any]) -> Iterator[str]:
    """Yield those `values` that are strings or lists of paragraphs, as strings."""
    for value in values:
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield "\n".join(value)
        elif isinstance(value, str):
            yield value


def _count_mean_words(values: Iterable[Any]) -> float:
    word_counts = list(map(_count_words, _iter_texts(values)))
    return sum(word_counts) / (len(word_counts) or 1)


def _count_words(text: str) -> float:
    """Estimate the number of words in `text` from its start, ignoring URLs."""
    head = text[:_MAX_SAMPLED_LENGTH]
    return len(_WORD.findall(_URL.sub("", head))) * len(text) / (len(head) or 1)


def _is_prose(texts: list[str]) -> bool:
    """Return whether `texts` are running text, and no lists of keywords or serialized objects."""
    heads = [text[:_MAX_SAMPLED_LENGTH] for text in texts if not text.startswith("{")]
    separator_count = sum(len(_LIST_SEPARATOR.findall(head)) for head in heads)
    minimum = max(_MIN_PROSE_WORDS * len(texts), _MIN_WORDS_PER_SEPARATOR * separator_count)
    return sum(map(_count_words, heads)) >= minimum > 0
