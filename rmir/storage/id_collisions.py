"""The one rule for stories that share an id: is the second a new version, or another story?

Another story is kept under a fallback id, which is its id with a hash of its content. The
thresholds favor precision: a false edit overwrites a story, whereas a missed one adds a duplicate.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from urllib.parse import urlsplit

from msgspec.structs import replace

from rmir.storage.previous_ids import find_previous_versions
from rmir.story import InputStory, Story, compute_content_id, to_base_story
lazy from rmir.analysis.words import is_unspaced, split_words

type StoryLookup = Callable[[list[str]], Mapping[str, Story]]  # has the ids that are stored

_ROUNDED_ID_PATTERN = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{3,}0{6,}(\.0)?")  # by a spreadsheet
_MAX_COMPARED_CHARACTERS = 20_000
_SAME_ISSUE_SECONDS = 20 * 3600  # below the period of a daily column, above any UTC offset
_MIN_DISCRIMINATIVE_TITLE_TOKENS = 3
_MIN_DISCRIMINATIVE_BIGRAMS = 6

# Minimum bigram overlap of an edit.
_SAME_PAGE_OVERLAP = 0.2
_DEFAULT_OVERLAP = 0.5
_STRICT_OVERLAP = 0.8  # less may be a template, or a publisher's boilerplate

_get_content = attrgetter("time", "title", "text", "source", "url", "lang")


class IdResolver:
    """Assigns the final id to each story of one input. Resolving it again gives the same ids."""

    def __init__(self) -> None:
        self._versions: dict[str, list[Story]] = {}  # of each edited story, the latest last

    def resolve_batch(
        self, batch: Sequence[Story], find_stored: StoryLookup
    ) -> Iterator[tuple[Story, Story | None]]:
        """Yield each story of `batch` under its final id, with its stored version or None.

        The caller stores the stories paired with None, for `find_stored` to find in later batches.
        """
        id_counts = Counter(story.id for story in batch)
        stored_by_id = dict(find_stored(list(id_counts)))
        is_plain = not any(isinstance(story, InputStory) for story in batch)
        if is_plain and not stored_by_id and len(id_counts) == len(batch):  # the usual input
            yield from ((story, None) for story in batch)
            return
        # Only a possible collision is hashed.
        fallback_ids = [
            _get_fallback_id(story)
            if id_counts[story.id] > 1
            or _has_row_number_id(story)
            or _get_content(stored_by_id.get(story.id, story)) != _get_content(story)
            else ""
            for story in batch
        ]
        if any(fallback_ids):
            stored_by_id |= find_stored([key for key in fallback_ids if key])
        previous_versions = find_previous_versions(batch, find_stored)
        for index, (input_story, fallback_id) in enumerate(zip(batch, fallback_ids, strict=True)):
            if previous := previous_versions.get(index):
                yield replace(to_base_story(input_story), id=previous.id), previous
                continue
            story = self._resolve_story(input_story, fallback_id, stored_by_id)
            yield story, stored_by_id.get(story.id)
            stored_by_id.setdefault(story.id, story)

    def _resolve_story(
        self, input_story: Story, fallback_id: str, stored_by_id: Mapping[str, Story]
    ) -> Story:
        story = to_base_story(input_story)
        stored, versions = stored_by_id.get(story.id), self._versions.get(story.id, [])
        if stored is None and fallback_id not in stored_by_id:
            return story
        content = _get_content(story)
        if stored and not versions and _get_content(stored) == content:
            return story
        # Similarity is not transitive. Comparing all versions keeps a second add idempotent.
        versions = versions or ([stored] if stored else [])
        is_version = content in map(_get_content, versions)
        if not is_version and fallback_id not in stored_by_id:
            if _has_row_number_id(input_story) or _ROUNDED_ID_PATTERN.fullmatch(story.id):
                is_version = all(_is_same_row(version, story) for version in versions)
            elif worded_versions := list(filter(_has_tokens, versions)):
                if not _has_tokens(story):  # A placeholder never replaces a story.
                    return worded_versions[-1]
                is_version = all(_is_edit(version, story) for version in worded_versions)
            else:
                is_version = True
        if not is_version:
            return replace(story, id=fallback_id)
        other_versions = (version for version in versions if _get_content(version) != content)
        self._versions[story.id] = [*other_versions, story]
        return story


def resolve_id_collisions(stories: Iterable[Story]) -> Iterator[Story]:
    """Yield each of `stories` under the id that it would have in a new store."""
    resolver, first_versions = IdResolver(), dict[str, Story]()

    def find_stored(ids: list[str]) -> dict[str, Story]:
        return {key: first_versions[key] for key in ids if key in first_versions}

    for input_story in stories:
        [(story, _)] = resolver.resolve_batch([input_story], find_stored)
        first_versions.setdefault(story.id, story)
        yield story


def _has_row_number_id(story: Story) -> bool:
    return isinstance(story, InputStory) and bool(story.fallback_id)


def _get_fallback_id(story: Story) -> str:
    if isinstance(story, InputStory) and story.fallback_id:
        return story.fallback_id
    return f"{story.id}-{compute_content_id(story, {})}"


def _is_edit(old: Story, new: Story) -> bool:
    """Return whether `old` and `new`, whose common id should be unique, are one story."""
    is_other_issue = not _is_close_in_time(old, new)
    is_other_page = _has_different_pages(old, new)
    if is_other_page and _has_different_sources(old, new):  # a reprint
        return False
    if (old.title, old.text) == (new.title, new.text):
        return bool(old.text) or not (is_other_issue and is_other_page)
    old_title, new_title = _tokenize_text(old.title), _tokenize_text(new.title)
    is_same_page = bool(_get_page_url(old)) and old.url == new.url
    is_same_title = old_title == new_title and len(old_title) >= _MIN_DISCRIMINATIVE_TITLE_TOKENS
    if is_same_title and not (old.text and new.text):  # a headline gains or loses its text
        return not (is_other_issue or is_other_page)
    if is_same_title and is_same_page and old.time == new.time is not None:
        return True  # one article, such as its summary and then its full text
    overlap = _compute_bigram_overlap(f"{old.title} {old.text}", f"{new.title} {new.text}")
    if old.text and new.text:  # The title may recur, so the texts alone must overlap too.
        overlap = min(overlap, _compute_bigram_overlap(old.text, new.text))
    shared_title_tokens = len(set(old_title) & set(new_title))
    is_retitled = 2 * shared_title_tokens < min(len(set(old_title)), len(set(new_title)))
    if is_same_page and not is_other_issue:  # The items of a bulletin may share one page.
        return overlap >= _SAME_PAGE_OVERLAP
    is_doubtful = is_retitled or is_other_issue or is_other_page
    return overlap >= (_STRICT_OVERLAP if is_doubtful else _DEFAULT_OVERLAP)


def _is_same_row(old: Story, new: Story) -> bool:
    """Like `_is_edit` but stricter, for a common id that is no evidence, such as a row number."""
    if _has_different_pages(old, new) or _has_different_sources(old, new):
        return False
    if (old.title, old.text) == (new.title, new.text):
        return old.time == new.time or None in (old.time, new.time)
    shorter, longer = sorted((old.text, new.text), key=len)
    has_matching_text = shorter and (
        shorter in longer or _compute_bigram_overlap(old.text, new.text) >= _STRICT_OVERLAP
    )
    has_matching_field = (
        (new.title and old.title == new.title)
        or (old.time == new.time and has_matching_text)
        or (_get_page_url(old) and old.url == new.url)
    )
    return bool(has_matching_field) and _is_close_in_time(old, new) and _is_edit(old, new)


def _get_page_url(story: Story) -> str:
    """Return the URL of `story`, or "" if it is invalid or only a site's home page."""
    try:
        url = urlsplit(story.url)
    except ValueError:
        return ""
    return story.url if url.netloc and (url.path.strip("/") or url.query) else ""


def _has_different_pages(old: Story, new: Story) -> bool:
    return old.url != new.url and bool(_get_page_url(old) and _get_page_url(new))


def _has_different_sources(old: Story, new: Story) -> bool:
    return old.source != new.source and bool(old.source and new.source)


def _is_close_in_time(old: Story, new: Story) -> bool:
    """Return whether the times may belong to one issue of a column. A missing time may."""
    return old.time is None or new.time is None or abs(old.time - new.time) < _SAME_ISSUE_SECONDS


def _has_tokens(story: Story) -> bool:
    return bool(_tokenize_text(story.title) or _tokenize_text(story.text))


@lru_cache(maxsize=256)
def _tokenize_text(text: str) -> list[str]:
    """Split `text` into normalized words. In an unspaced script, each character is a word."""
    words = split_words(text[:_MAX_COMPARED_CHARACTERS])
    return [token for word in words for token in (word if is_unspaced(word) else [word])]


def _compute_bigram_overlap(old_text: str, new_text: str) -> float:
    """Return |A & B| / min(|A|, |B|) for the token bigram sets of `old_text` and `new_text`.

    The minimum lets a short story grow into an article. A small intersection may be coincidence,
    so it is divided by the maximum instead.
    """
    old_bigrams, new_bigrams = (
        set[tuple[str, ...]](pairwise(tokens)) or {tuple(tokens)}
        for tokens in map(_tokenize_text, (old_text, new_text))
    )
    shared_count = len(old_bigrams & new_bigrams)
    select_size = min if shared_count >= _MIN_DISCRIMINATIVE_BIGRAMS else max
    return shared_count / select_size(len(old_bigrams), len(new_bigrams))
