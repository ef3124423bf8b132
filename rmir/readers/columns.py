"""Maps input columns to story fields by their names."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from unicodedata import normalize

from rmir.readers.limits import MAX_COLUMNS
from rmir.readers.options import STORY_FIELDS

# In priority order. A later column is the fallback where the earlier ones are empty.
# The format 1 release did not know the names with a "+".
_COLUMN_ALIASES = {
    "id": "id story_id stories_id article_id news_id doc_id docno guid uuid _id an "
    "新闻id 文章id +微博id 新闻编号 文章编号 编号 編號",
    "time": "time published_at published publish_date publishing_date date_publish date_published "
    "published_date publication_date pub_date publish_time published_time pub_time "
    "publication_time +web_publication_date +date_time_pub release_time datetime date timestamp "
    "seendate dt pd published_parsed +full_created_at created_at created updated updated_parsed "
    "发布时间 发布日期 发表时间 发表日期 发稿时间 新闻时间 报道时间 +完整日期 日期 时间 "
    "發布時間 發佈時間 發布日期 發佈日期 時間",
    "title": "title headline head_line content_title news_title article_title +web_title "
    "+headline.main +title.rendered hd heading 标题 新闻标题 文章标题 题目 標題 新聞標題",
    "text": "text maintext full_text +fields.body_text body article_body article_text body_text "
    "plaintext content content_text content_html +content.rendered article_content news_content "
    "news_text contents article story td "
    "正文 新闻正文 文章正文 正文内容 新闻内容 文章内容 +微博正文 +微博内容 内容 全文 文本 新聞內容 "
    "內容 內文 description summary abstract snippet lp +lead_paragraph +opening_text "
    "+hit_sentence +standfirst +trail_text +excerpt 摘要 简介",
    "source": "+screen_name +user.screen_name source source_name +source.title source-hostname "
    "publisher +publisher.name publication +publication_name outlet +outlet_name +media_outlet "
    "+news_outlet +newspaper media_name meta_site_name site_name "
    "news_source source_domain domain hostname "
    "+provider +site +site_full +website feed.title source_url sn "
    "+用户昵称 来源 文章来源 新闻来源 信息来源 媒体 媒体名称 +媒体来源 +发布媒体 +来源网站 "
    "來源 媒體",
    "url": "url link canonical_link web_url article_url news_url permalink href "
    "链接 新闻链接 文章链接 原文链接 +微博链接 网址 連結 網址",
    "lang": "lang meta_lang language feed.language la 语种 语言 語言",
}
_ROW_NUMBER = re.compile(r"序号|序號|行号|no|index|row|rownumber|#|unnamed:\d+|column1|")
_NON_STORY_HEADERS = ({"a", "b"}, {"id", "event"}, {"id", "topic"})  # pair and result files
_MAX_LISTED_NAMES = 30

type ColumnMapping = dict[str, list[str]]  # story field to its columns, in priority order


@lru_cache(MAX_COLUMNS)
def normalize_column_name(name: str) -> str:
    """Return `name` in case-folded NFKC, without separators or a parenthesized suffix."""
    return re.sub(r"[\s_.\-\ufeff]|\(.*\)$|:$", "", normalize("NFKC", name[:200]).casefold())


_ALIAS_RANKS = {
    normalize_column_name(name.removeprefix("+")): (field, rank)
    for field, names in _COLUMN_ALIASES.items()
    for rank, name in reversed(list(enumerate(names.split())))
}
_NEWER_ALIASES = frozenset(
    normalize_column_name(name[1:])
    for names in _COLUMN_ALIASES.values()
    for name in names.split()
    if name.startswith("+")
)


def get_alias_rank(column: str) -> tuple[str, int] | None:
    """Return (story field, priority) for the name `column`, or None if it is no known alias."""
    return _ALIAS_RANKS.get(normalize_column_name(column))


def is_summary_column(column: str) -> bool:
    """Return whether the name `column` denotes a summary or excerpt instead of a full text."""
    field, rank = get_alias_rank(column) or ("", 0)
    return field == "text" and rank >= _ALIAS_RANKS["description"][1]


def map_format_1_columns(
    columns: Collection[str], requested_fields: Mapping[str, str]
) -> ColumnMapping:
    """Like `map_columns`, with only the aliases that the format 1 release knew."""
    ignored_names = _NEWER_ALIASES - set(map(normalize_column_name, requested_fields.values()))
    return map_columns(
        [column for column in columns if normalize_column_name(column) not in ignored_names],
        requested_fields,
    )


def map_columns(columns: Collection[str], requested_fields: Mapping[str, str]) -> ColumnMapping:
    """Map each story field to its candidates among `columns`, in priority order.

    `requested_fields` maps a field to a column name or a dotted path, and disables the default
    aliases for that field.
    """
    mapping = {
        field: matches
        for field, path in requested_fields.items()
        if (matches := _resolve_column_path(path, columns))
    }
    requested_columns = {column for matches in mapping.values() for column in matches}
    aliased_columns = [
        column
        for column in columns
        if normalize_column_name(column) in _ALIAS_RANKS and column not in requested_columns
    ]
    for column in sorted(
        aliased_columns,
        key=lambda column: (
            _ALIAS_RANKS[normalize_column_name(column)],
            column not in STORY_FIELDS,
        ),
    ):
        field = _ALIAS_RANKS[normalize_column_name(column)][0]
        if field == "source" and column == "source" and _has_trafilatura_columns(columns):
            field = "url"
        if field not in requested_fields:
            mapping.setdefault(field, []).append(column)
    return {field: mapping[field] for field in STORY_FIELDS if field in mapping}


def _resolve_column_path(path: str, columns: Collection[str]) -> list[str]:
    """Return the column or dotted path in `columns` that `path` refers to, as 0 or 1 items."""
    if not path:
        return []
    if path in columns or path.partition(".")[0] in columns:
        return [path]
    return [
        column for column in columns if normalize_column_name(column) == normalize_column_name(path)
    ][:1]


def _has_trafilatura_columns(columns: Collection[str]) -> bool:
    return "url" not in columns and ("source-hostname" in columns or "hostname" in columns)


def has_story_content(mapping: ColumnMapping) -> bool:
    """Return whether `mapping` has a title or text column."""
    return "text" in mapping or "title" in mapping


def score_header(cells: Iterable[str], requested_fields: Mapping[str, str]) -> int:
    """Return how many fields `cells` would provide as a header, or 0 if it cannot be one.

    `requested_fields` is as in `map_columns`. The header of a pair or result file scores 2.
    """
    names = [cell.strip() for cell in cells]
    mapping = map_columns(names, requested_fields)
    if has_story_content(mapping):
        return len(mapping)
    return 2 * any(
        required <= set(map(normalize_column_name, names)) for required in _NON_STORY_HEADERS
    )


@lru_cache(MAX_COLUMNS)
def is_row_number(column: str) -> bool:
    """Return whether the name `column` denotes a row counter."""
    return bool(_ROW_NUMBER.fullmatch(normalize_column_name(column)))


def format_names(names: Iterable[str]) -> str:
    """Format the first `_MAX_LISTED_NAMES` of `names` as a list for a message."""
    return ", ".join(f"{name!r:.60}" for name in list(names)[:_MAX_LISTED_NAMES]) or "none"
