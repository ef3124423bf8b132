"""Word translation, name matching and query translation. The names in stories are made up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.index.vectorizer import Vectorizer
from rmir.story import Story
from rmir.translation.evidence import list_term_pairs
from rmir.translation.languages import find_chinese_stories
from rmir.translation.lexicon import read_sections
from rmir.translation.phonetics import compute_latin_keys, compute_pinyin_keys
from rmir.translation.queries import QueryTranslator
from rmir.translation.translator import get_translator


def align_texts(chinese, english, glossary=None):
    vectors = Vectorizer().vectorize_queries([chinese, english])
    pairs = list_term_pairs(get_translator(glossary or {}), vectors[:1], vectors[1:])
    return {pair.english: pair.chinese for pair in pairs}


@pytest.mark.parametrize(
    ("chinese", "english", "expected"),
    [
        (
            "地震造成桥梁倒塌",
            "earthquake collapses bridge",
            {"earthquake": "地震", "bridge": "桥梁"},
        ),
        ("泽连斯基抵达", "Zelensky arrives", {"Zelensky": "泽连斯基"}),
        ("澤倫斯基抵達", "Zelenskyy arrives", {"Zelenskyy": "泽伦斯基"}),
        ("高市早苗称将访问", "Takaichi to visit", {"Takaichi": "高市早苗"}),
        ("黃仁勳發表演講", "Jensen Huang speaks", {"Huang": "黄仁勋"}),
        ("特朗普签署", "Trump signs", {"Trump": "特朗普"}),
        ("川普簽署", "Trump signs", {"Trump": "川普"}),
        ("英伟达发布", "Nvidia launches", {"Nvidia": "英伟达"}),
        ("马姆达尼当选", "Mamdani elected", {"Mamdani": "马姆达尼"}),
        ("韩德昭辞职", "Han Dezhao resigns", {"Dezhao": "韩德昭"}),
        ("澜州遭遇洪水", "Floods hit Lanzhou", {"Lanzhou": "澜州"}),
        ("蓝鹊（Quorvex）宣布裁员", "Quorvex cuts staff", {"Quorvex": "Quorvex"}),
        ("签署380亿美元协议", "signs $38 billion deal", {"38": "380"}),
    ],
)
def test_words_align_with_their_translations(chinese, english, expected):
    assert align_texts(chinese, english).items() >= expected.items()


def test_different_names_do_not_align():
    assert "Petrakis" not in align_texts("马姆达尼当选", "Petrakis elected")


def test_glossary_name_aligns_although_segmentation_splits_it():
    texts = "青云时代宣布裁员", "Quorvex cuts staff"
    assert "Quorvex" not in align_texts(*texts)
    assert align_texts(*texts, {"青云时代": "Quorvex"})["Quorvex"] == "青云时代"


@pytest.mark.parametrize(
    ("name", "pinyin"),
    [
        ("Zelensky", "ze lian si ji"),
        ("Trump", "te lang pu"),
        ("Hamilton", "han mi er dun"),
        ("Sheinbaum", "xie yin bao mu"),
    ],
)
def test_transliteration_shares_a_key_with_its_name(name, pinyin):
    [key] = compute_latin_keys([name])
    keys = compute_pinyin_keys(pinyin.split())
    assert key in keys


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=12), max_size=5))
def test_latin_key_is_independent_of_the_other_names(names):
    assert compute_latin_keys(names) == [compute_latin_keys([name])[0] for name in names]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("地震马姆达尼斯基英伟泽连省市万亿 019.,aZ·\U00020000", max_size=30))
def test_any_chinese_text_aligns_with_its_own_latin_words(text):
    assert align_texts(f"地震 Quorvex {text}", "Quorvex")["Quorvex"] == "Quorvex"


def test_declared_language_holds_in_any_batch():
    stories = [Story("a", title="iPhone 17 Pro", lang="zh-TW"), Story("b", title="地震")]
    vectors = Vectorizer().vectorize_stories(stories)
    assert find_chinese_stories(vectors).tolist() == [True, True]
    assert find_chinese_stories(vectors[:1]).tolist() == [True]


def test_language_follows_the_script_of_most_of_a_story():
    texts = [
        "iPhone 17 Pro Max 降价",
        "Talks resumed in the capital after the delegation met Zhou Enlai (周恩来) and his aides",
        "Otters raid a trout farm",
    ]
    vectors = Vectorizer().vectorize_queries(texts)
    assert find_chinese_stories(vectors).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("earthquakes", {"地震"}),
        ("trump", {"特朗普", "川普"}),
        ("jensen", {"黄仁勋"}),
        ("quorvex", {"青云时代"}),
    ],
)
def test_english_query_word_translates_to_chinese(word, expected):
    translator = QueryTranslator({"青云时代": "Quorvex"})
    assert set(translator.translate_english(word, {word, "huang"})) >= expected


@pytest.mark.parametrize(
    ("word", "expected"), [("台风", "typhoon"), ("川普", "Trump"), ("李家超", "John Lee")]
)
def test_chinese_query_word_translates_to_english(word, expected):
    assert expected in QueryTranslator({}).translate_chinese(word)


def test_part_of_a_name_does_not_stand_for_the_name():
    assert "李家超" not in QueryTranslator({}).translate_english("john", {"john"})
    assert "new" not in QueryTranslator({}).translate_chinese("纽约")


@pytest.mark.parametrize("word", ["2026", "zzyzxq", "c++"])
def test_query_word_without_an_entry_has_no_translation(word):
    assert QueryTranslator({}).translate_english(word, {word}) == []


def test_dictionary_file_carries_its_attribution_and_license():
    assert "CC-CEDICT" in read_sections()[0]
    assert "CC BY-SA 4.0" in read_sections()[0]
