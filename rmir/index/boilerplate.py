"""Learns boilerplate from the stream, and removes it from a story's tokens.

Boilerplate is a segment that recurs under unrelated headlines and is about none of them: a
publisher, section, byline or comment count in a title, or a plug or paywall notice in a text.
It is removed from its second occurrence on, so no two unrelated stories share it. A wire copy also
recurs, but it matches its headline.

Throughout, `text` is a TokenizedText, `table` is the array of SEGMENT_ENTRY records, and `story`
is the _STORY workspace. A content term is a term that is neither a stop word nor a number.
"""

import numpy as np

from rmir.analysis.segments import LABEL_END, OPENING_BRACKET, classify_gap, find_segment_end
from rmir.analysis.term_flags import IS_NUMBER
from rmir.analysis.tokenizer import TokenizedText
from rmir.analysis.word_table import EMPTY_HASH, extend_hash, to_term_id
from rmir.index.term_statistics import CONTEXT_SIZE
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array, Record

_TITLE_SEPARATORS = tuple("-–—－|｜_·•")
_MAX_SEGMENTS = 256  # per story; later segments are kept
_MAX_HEADLINE_TERMS = 32
_FULL_HEADLINE_TERMS = 4  # a title segment with this many content terms is a complete headline
_MIN_SHARED_TERMS = 2  # with the headline, for a span to be about it
_MIN_COPIED_FRACTION = 0.8  # of a text's content terms
_COPY_ALLOWANCE = 2  # mismatches that do not count against a segment of a copied text
_MIN_ECHO_TOKENS, _MAX_TOKENS_AFTER_ECHO = 3, 10
_MIN_LEAD_TOKENS, _LEAD_TOKENS = 6, 100
_MAX_COUNT, _MAX_RETENTION = 250, 8

_SEGMENT = np.dtype(
    [
        ("start", "i8"),
        ("end", "i8"),
        ("key", "u4"),  # hash of its content terms, so that counts and dates may vary
        ("term_count", "i4"),  # of content terms
        ("is_repeat", "?"),  # whether the table has its key
        ("match_count", "u1"),  # the entry's counts, including this story
        ("mismatch_count", "u1"),
    ],
    align=True,
)
_STORY = np.dtype(
    [
        ("term_count", "i8"),
        ("terms", "u4", _MAX_HEADLINE_TERMS),  # the headline's distinct content terms, rarest first
        ("frequencies", "f4", _MAX_HEADLINE_TERMS),
    ],
    align=True,
)


def strip_publisher(title: str, text: str, source: str) -> tuple[str, str]:
    """Return `title` and `text` without the signature of the publisher `source`, if they have one.

    This covers the first story of a publisher, from which nothing has been learned yet.
    """
    if source and title.endswith(source):
        headline = title.removesuffix(source).rstrip()
        if len(headline) > 1 and headline.endswith(_TITLE_SEPARATORS):
            title = headline[:-1].rstrip()
    if source and title and text.endswith(source) and text.startswith(title):
        text = text.removesuffix(source)
    return title, text


def remove_boilerplate(text: TokenizedText, table: Array) -> None:
    """Turn the boilerplate tokens of `text` into stop words, and record its segments in `table`.

    `text` has two fields for each story, its title and then its text. Stories are taken in order.
    """
    _filter_stories(text, table, np.zeros(_MAX_SEGMENTS, _SEGMENT), np.zeros(1, _STORY))


@jit_entry_point
def _filter_stories(text: TokenizedText, table: Array, buffer: Array, stories: Array) -> None:
    start = 0
    for row in range(len(text.ends) // 2):
        title_end, end = text.ends[2 * row], text.ends[2 * row + 1]
        echo_start = _find_title_echo(text, start, title_end, end)
        echo_end = min(echo_start + title_end - start, end)
        _remove_tokens(text, echo_start, echo_end)
        title_count = count = 0
        for part, (low, high) in enumerate(
            ((start, title_end), (title_end, echo_start), (echo_end, end))
        ):
            count += _split_segments(text, table, low, high, part == 0, buffer[count:])
            title_count = count if part == 0 else title_count
        if count > 1:
            _filter_segments(text, table, buffer[:count], title_count, stories[0])
        start = end


@jit_inline
def _find_title_echo(text: TokenizedText, start: int, title_end: int, end: int) -> int:
    """Return where the title, `start:title_end`, recurs at the end of the text; or else `end`.

    Some feeds have no text but the title and a signature, and others append the title to the text.
    """
    length = title_end - start
    if length >= _MIN_ECHO_TOKENS:
        for first in range(max(end - length - _MAX_TOKENS_AFTER_ECHO, title_end), end - length + 1):
            offset = 0
            while offset < length and (
                text.tokens[first + offset].term == text.tokens[start + offset].term
            ):
                offset += 1
            if offset == length:
                return first
    return end


@jit_inline
def _split_segments(
    text: TokenizedText, table: Array, start: int, end: int, is_title: bool, segments: Array
) -> int:
    """Write the segments of tokens `start:end` that have a term to `segments`; return the count."""
    count = 0
    while start < end and count < len(segments):
        segment, key, has_term = segments[count], EMPTY_HASH, False
        segment.start, segment.end = start, find_segment_end(text, start, end, is_title)
        segment.term_count = 0
        for index in range(start, segment.end):
            token = text.tokens[np.uint64(index)]
            has_term |= token.term != 0
            is_content = _is_content_term(token)
            key = extend_hash(key, token.term) if is_content else key
            segment.term_count += is_content
        segment.key = to_term_id(key)
        entry = _get_entry(table, segment.key)
        segment.is_repeat = entry.key == segment.key
        segment.match_count = entry.match_count * segment.is_repeat
        segment.mismatch_count = entry.mismatch_count * segment.is_repeat
        start, count = segment.end, count + has_term
    return count


@jit_inline
def _filter_segments(
    text: TokenizedText, table: Array, segments: Array, title_count: int, story: Record
) -> None:
    """Remove the boilerplate among one story's `segments`, then record them all in `table`.

    The first `title_count` segments are its title.
    """
    headline_index = _select_headline(text, segments[: title_count or len(segments)])
    headline, body = segments[headline_index], segments[title_count:]
    _collect_headline_terms(text, headline, story)
    lead_start = body[0].start if len(body) else 0
    lead_end = min(lead_start + _LEAD_TOKENS, body[-1].end) if len(body) else 0
    lead_mask = _find_headline_terms(text, lead_start, lead_end, story)
    is_matching_copy, is_whole_copy = _detect_copy(text, table, body, story)
    for index in range(len(segments)):
        segment = segments[index]
        if index == headline_index or not segment.is_repeat:
            continue
        is_prefix = index < min(headline_index, title_count)
        if is_prefix and _may_be_subject(text, segment, headline, lead_start, lead_end):
            continue
        is_copied = (is_matching_copy or is_whole_copy) and index >= title_count
        mask = _find_headline_terms(text, segment.start, segment.end, story)
        if _count_bits(mask) >= _MIN_SHARED_TERMS:
            segment.match_count = min(segment.match_count + 1, _MAX_COUNT)
        elif not (
            (is_copied and is_matching_copy)
            or _has_related_context(_get_entry(table, segment.key), story)
        ):
            segment.mismatch_count = min(segment.mismatch_count + 1, _MAX_COUNT)
        if segment.mismatch_count > segment.match_count + _COPY_ALLOWANCE * is_copied:
            _remove_tokens(text, segment.start, segment.end)
    is_news = is_whole_copy or _covers_headline(lead_mask, story)
    for index in range(len(segments)):
        if index != headline_index:
            _record_segment(table, segments[index], story, is_news)


@jit_inline
def _select_headline(text: TokenizedText, segments: Array) -> int:
    """Return the index of the one of `segments` that says what the story is about.

    That is the first complete headline or, failing that, the first segment of the greatest rank.
    A parenthesis, a label and known boilerplate rank last.
    """
    best_index, best_rank = 0, -1
    for index in range(len(segments)):
        segment = segments[index]
        is_affix = (
            segment.mismatch_count > segment.match_count
            or classify_gap(text, segment.start) & OPENING_BRACKET != 0
            or (index == 0 and len(segments) > 1 and _is_label(text, segment))
        )
        rank = min(segment.term_count, 1 if is_affix else _FULL_HEADLINE_TERMS)
        rank = 2 * (rank if rank == _FULL_HEADLINE_TERMS else min(rank, 2)) - is_affix
        if rank > best_rank:
            best_index, best_rank = index, rank
    return best_index


@jit_inline
def _is_label(text: TokenizedText, segment: Record) -> bool:
    """Return whether `segment`, which is not the last of its story, ends in a colon or the like."""
    return classify_gap(text, segment.end) & LABEL_END != 0


@jit_inline
def _may_be_subject(
    text: TokenizedText, prefix: Record, headline: Record, lead_start: int, lead_end: int
) -> bool:
    """Return whether a title's `prefix` may name the subject, as in "Halvern ferry: crew freed".

    Unlike a section name, a subject recurs in the lead, tokens `lead_start:lead_end`.
    """
    if headline.term_count < _FULL_HEADLINE_TERMS and not (
        classify_gap(text, prefix.start) & OPENING_BRACKET or _is_label(text, prefix)
    ):
        return True
    if lead_end - lead_start < _MIN_LEAD_TOKENS:
        return _is_label(text, prefix)
    for index in range(prefix.start, prefix.end):
        if _is_content_term(text.tokens[index]):
            for lead_index in range(lead_start, lead_end):
                if text.tokens[lead_index].term == text.tokens[index].term:
                    return True
    return False


@jit_inline
def _collect_headline_terms(text: TokenizedText, headline: Record, story: Record) -> None:
    """Insertion-sort the distinct content terms of the segment `headline` into `story`."""
    story.term_count = 0
    for index in range(headline.start, min(headline.end, headline.start + _LEAD_TOKENS)):
        token, rank = text.tokens[index], story.term_count
        is_new = not _find_headline_terms(text, index, index + 1, story)
        if is_new and _is_content_term(token) and rank < _MAX_HEADLINE_TERMS:
            while rank and story.frequencies[rank - 1] > token.frequency:
                story.terms[rank] = story.terms[rank - 1]
                story.frequencies[rank] = story.frequencies[rank - 1]
                rank -= 1
            story.terms[rank], story.frequencies[rank] = token.term, token.frequency
            story.term_count += 1


@jit_inline
def _find_headline_terms(text: TokenizedText, start: int, end: int, story: Record) -> int:
    """Return a mask with one bit for each headline term of `story` among tokens `start:end`."""
    mask = 0
    for index in range(start, end):
        term = text.tokens[np.uint64(index)].term
        if term:
            for rank in range(story.term_count):
                mask |= int(story.terms[np.uint64(rank)] == term) << rank
    return mask


@jit_inline
def _covers_headline(mask: int, story: Record) -> bool:
    """Return whether `mask` has at least a third of the headline terms of `story`."""
    count = _count_bits(mask)
    return bool(count >= _MIN_SHARED_TERMS and 3 * count >= story.term_count)


@jit_inline
def _detect_copy(
    text: TokenizedText, table: Array, body: Array, story: Record
) -> tuple[bool, bool]:
    """Return two signs that the text segments `body` repeat news, whatever each one is about.

    The first is that the repeated part matches the headline. The second is that nearly all of the
    text comes from a story whose text matched its own headline.
    """
    mask = copied_count = term_count = 0
    for index in range(len(body)):
        segment = body[index]
        term_count += segment.term_count
        if segment.is_repeat:
            mask |= _find_headline_terms(text, segment.start, segment.end, story)
            copied_count += segment.term_count * _get_entry(table, segment.key).is_from_news
    return _covers_headline(mask, story), copied_count > _MIN_COPIED_FRACTION * term_count


@jit_inline
def _has_related_context(entry: Record, story: Record) -> bool:
    """Return whether the headline of `story` has a rare term of the last one that had `entry`."""
    for rank in range(story.term_count):
        for context_term in entry.context:
            if context_term == story.terms[rank] >> 16:
                return True
    return False


@jit_inline
def _record_segment(table: Array, segment: Record, story: Record, is_from_news: bool) -> None:
    """Write `segment` to `table`, unless its slot holds boilerplate that has recurred lately."""
    entry = _get_entry(table, segment.key)
    if entry.key != segment.key and entry.retention:
        entry.retention -= 1
        return
    entry.key, entry.is_from_news = segment.key, is_from_news
    entry.match_count, entry.mismatch_count = segment.match_count, segment.mismatch_count
    entry.retention = min(2 * segment.mismatch_count, _MAX_RETENTION)
    for rank in range(CONTEXT_SIZE):
        entry.context[rank] = story.terms[rank] >> 16 if rank < story.term_count else 0


@jit_inline
def _remove_tokens(text: TokenizedText, start: int, end: int) -> None:
    """Make tokens `start:end` stop words. They keep their date codes, which a dateline provides."""
    for index in range(start, end):
        text.tokens[index].term = text.tokens[index].flags = 0


@jit_inline
def _get_entry(table: Array, key: int) -> Record:
    return table[np.uint64(key & (len(table) - 1))]


@jit_inline
def _is_content_term(token: Record) -> bool:
    return bool((token.term != 0) & (token.flags & IS_NUMBER == 0))


@jit_inline
def _count_bits(mask: int) -> int:
    count = 0
    while mask:
        mask, count = mask & (mask - 1), count + 1
    return count
