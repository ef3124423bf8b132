"""Properties of the compiled scanner, which runs without bounds checks."""

import re
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.snowball import EnglishStemmer

from rmir.analysis.scanner import MAX_WORD_LENGTH
from rmir.analysis.tokenizer import segment_words, tokenize_text
from rmir.index.records import decode_surface_forms
from rmir.index.vectorizer import Vectorizer
from rmir.story import Story

stem_word = EnglishStemmer().stem
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)
EDGE_CASE_CHARACTERS = st.sampled_from(
    [*"aU.,19 \n\0'é\u0301\u00ad地震機場〇𠮷😀ßİ１", "\U0010ffff"]
)
TEXTS = st.text(EDGE_CASE_CHARACTERS, max_size=40) | st.text(max_size=40)


def scan_fields(fields):
    """Return the tokens of each of `fields` as [start, end, term]."""
    tokenized = tokenize_text(segment_words(fields))
    result, offset = [], 0
    for field, (first, last) in zip(fields, pairwise([0, *tokenized.ends]), strict=True):
        tokens = tokenized.tokens[first:last]
        starts, terms = tokens["start"].astype(int) - offset, tokens["term"]
        result.append(np.column_stack([starts, starts + tokens["length"], terms]).tolist())
        offset += len(field) + 1
    return result


@SEEDED
@given(st.text("abXY019 -!\n", max_size=MAX_WORD_LENGTH))
def test_ascii_tokens_are_alphanumeric_runs(text):
    spans = [(start, end) for start, end, _ in scan_fields([text])[0]]
    assert spans == [match.span() for match in re.finditer(r"\w+", text)]


@SEEDED
@given(TEXTS)
def test_token_spans_are_ordered_and_within_bounds(text):
    text = f"ferry {text} crew"
    spans = [(start, end) for start, end, _ in scan_fields([text])[0]]
    assert (spans[0], spans[-1]) == ((0, 5), (len(text) - 4, len(text)))
    previous_end = 0
    for start, end in spans:
        assert previous_end <= start < end <= len(text)
        assert not any(map(str.isspace, text[start:end]))
        previous_end = end


@SEEDED
@given(st.lists(TEXTS, min_size=2, max_size=4))
def test_field_tokens_are_independent_of_batch(fields):
    assert scan_fields(fields) == [scan_fields([field])[0] for field in fields]


@SEEDED
@given(TEXTS, TEXTS)
def test_vector_invariants_hold_for_any_text(title, text):
    vectors = Vectorizer().vectorize_stories([Story("s", title=title, text=text)])
    size = vectors[0]["size"]
    assert len(set(vectors[0]["terms"][:size].tolist()) - {0}) == size
    weights = vectors[0]["weights"][:size].tolist()
    assert weights == sorted(weights, reverse=True)
    assert 0 not in weights
    assert all(word in title or word in text for word in decode_surface_forms(vectors)[0])


def test_word_over_maximum_length_is_skipped():
    text = f"{'x' * MAX_WORD_LENGTH} {'y' * (MAX_WORD_LENGTH + 1)} ferry"
    assert [text[start] for start, _, _ in scan_fields([text])[0]] == ["x", "f"]


def test_unknown_word_shares_term_with_its_plural():
    singular, plural, unrelated = (
        term for _, _, term in scan_fields(["Velmoran Velmorans Velmorant"])[0]
    )
    assert singular == plural != unrelated


def test_known_words_share_term_exactly_when_nltk_stems_match():
    words = "ferry ferries sail sailed sailing sailor general generally generation die dying died"
    terms, stems = [term for _, _, term in scan_fields([words])[0]], map(stem_word, words.split())
    pairs = set(zip(terms, stems, strict=True))
    assert len(pairs) == len(set(terms)) == len({stem for _, stem in pairs}) < len(terms)
