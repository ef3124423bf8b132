"""Sentence boundaries. All the text is made up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.analysis.sentences import split_sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee of the U.S. Navy paid $3.5 million.", '"Why?" he asked.', "It is Lee's.", "Yes."],
        ["他说：“好。”", "台风登陆了！", "1月5日，渡轮停航。", "真的吗?", "是的"],
        ["the storm hit at 5 p.m. on monday.", "it ended."],
        ["Lee left.", "“We won,” she said."],
    ],
)
def test_text_is_split_at_sentence_ends(expected):
    assert split_sentences(" ".join(expected).replace("Navy ", "Navy\n")) == expected


def test_chinese_needs_no_space_after_terminator():
    assert split_sentences("渡轮停航。5日恢复\n记者报道") == ["渡轮停航。", "5日恢复", "记者报道"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text('aB .!?\n。台”"1'))
def test_splitting_preserves_non_whitespace_characters(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
