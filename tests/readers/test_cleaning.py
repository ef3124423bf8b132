"""Removal of markup, truncation markers and placeholder rows."""

import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.readers.cleaning import clean_text, is_placeholder

property_settings = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>Ferry <b>sin</b>ks</p>\n<p>Two\n saved</p>", "Ferry sinks\nTwo saved"),
        ("One<br>two", "One\ntwo"),
        ("One<BR>two", "One\ntwo"),
        ("<style>p {}</style><script>a('<p>b</p>')</script><!-- c -->Ferry", "Ferry"),
        ('<IMG SRC="a.png">渡轮&nbsp;沉没', "渡轮 沉没"),
        (
            "Fish &amp; chips &#8212; it&#x27;s &amp;quot;good&amp;quot;",
            'Fish & chips — it\'s "good"',
        ),
        ("&lt;p&gt;Ferry &amp;amp; tug&lt;/p&gt;", "Ferry & tug"),
        ("<p>GM <GM.N> rose, a < b, ?a=1&copy=2</p>", "GM <GM.N> rose, a < b, ?a=1&copy=2"),
        ("General Motors &lt;GM.N>", "General Motors <GM.N>"),
        ("<ul><li>The ferry sank… [+2795 chars]", "The ferry sank…"),
        ("The ferry sank [&#8230;]", "The ferry sank"),
        ("<p>Ferry <svg><path>sinks</p>", "Ferry sinks"),
    ],
)
def test_clean_text_strips_markup(text, expected):
    assert clean_text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *["a < b and c > d", "AT&T; R&D &notice;", "GM <GM.N>, Barnes <B> and <P>", "<<红楼梦>>"],
        *["  two\n\nlines ", "mail <desk@example.com>", "he said [sic]", "x<y", ""],
    ],
)
def test_clean_text_preserves_plain_text(text):
    assert clean_text(text) == text


def test_placeholder_is_detected_by_text_or_url():
    assert is_placeholder("[Removed]", "[Removed]", "")
    assert is_placeholder("", "[deleted]", "")
    assert is_placeholder("", "", "https://removed.com")
    assert not is_placeholder("Ferry sinks", "[removed]", "")
    assert not is_placeholder("Removed", "", "https://removed.com.example/a")
    assert not is_placeholder("", "", "")


@property_settings
@given(st.text("ab <>&\"'/;é中"))
def test_escaped_text_round_trips(text):
    assert clean_text(f"<p>{html.escape(text)}</p>") == " ".join(text.split())


MARKUP_FRAGMENTS = [
    *'<>/&#;![]-=" \0a9',
    "<p>",
    "</p>",
    "<script>",
    "<![",
    "<!--",
    "&#xd800;",
    "&#0;",
]


@property_settings
@given(st.lists(st.sampled_from(MARKUP_FRAGMENTS)).map("".join))
def test_malformed_markup_yields_encodable_text(text):
    assert len(clean_text(text).encode()) <= 3 * len(text)
