"""The string tokenizer and the stemmer."""

import pytest
import wordfreq
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.snowball import EnglishStemmer

from rmir.analysis.words import iter_word_spans, join_terms, split_words, stem_word, to_terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AT&T's deal, S&P500", "at&t deal s&p 500"),
        ("Smith&Wesson, rock & roll", "smith wesson rock roll"),
        ("The U.S. paid 1,000.50. Then W.H.O.", "the us paid 1000.50 then who"),
        ("O’Brien's Café, cafe\u0301 'quoted'", "o'brien cafe cafe quoted"),
        ("颱風登陸，５Ｇ網絡", "台风登陆 5g 网络"),
        ("co\u00adoperate end.Next", "cooperate end next"),
    ],
)
def test_words_are_normalized(text, expected):
    assert split_words(text) == expected.split()


def test_terms_are_stems_and_bigrams():
    assert join_terms("News of farms, 宁德时代") == "news of farm 宁德 德时 时代 代"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("aSs1 .,(“'&\n\0\u00ad\u0301\ud800é颱。😀"))
def test_spans_and_cached_terms_agree_with_words(text):
    words, spans = split_words(text), list(iter_word_spans(text))
    assert [span.value for span in spans] == words
    assert [split_words(text[span.start : span.end]) for span in spans] == [[w] for w in words]
    assert join_terms(text) == " ".join(to_terms(words))


def test_stemmer_agrees_with_nltk():
    # NLTK has an older revision of the algorithm, which conflates "university" and "universe".
    words = [word for word in wordfreq.top_n_list("en", 5000) if word.isalpha()]
    nltk_stemmer = EnglishStemmer()
    assert sum(stem_word(word) == nltk_stemmer.stem(word) for word in words) > 0.99 * len(words)
