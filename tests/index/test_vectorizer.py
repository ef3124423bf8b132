"""The terms, flags and surface forms of a story's vector. Every sentence here is made up."""

from datetime import datetime

import pytest

import rmir
from rmir.analysis.term_flags import IS_NAME, IS_NUMBER
from rmir.index.records import decode_surface_forms
from rmir.index.vectorizer import Vectorizer
from rmir.story import Story

SIMPLIFIED = "台风袭击临澜县，铁路与机场关闭，县长宣布学校停课。"
TRADITIONAL = "颱風襲擊臨瀾縣，鐵路與機場關閉，縣長宣佈學校停課。"


def vectorize_text(text):
    return Vectorizer().vectorize_stories([Story("s", text=text)])


def get_terms(text):
    (vector,) = vectorize_text(text)
    return set(vector["terms"][: vector["size"]].tolist())


def get_surface_forms(text):
    return set(decode_surface_forms(vectorize_text(text))[0])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (SIMPLIFIED, TRADITIONAL),
        ("floods closed bridges", "flooding closes bridge"),
        ("Café Zürich", "cafe ZURICH"),
        ("Cafe\u0301 har\u00adbour", "Café harbour"),
        ("ＧＤＰ ２０２６", "GDP 2026"),
        ("1,200 homes", "1200 homes"),
        ("seven ferries", "7 ferries"),
        ("Velmora’s mayor", "Velmora mayor"),
        ("U.N. envoy", "UN envoy"),
        ("杭州市的铁路", "杭州的铁路"),
        ("青崖县古墓", "青崖古墓"),
    ],
)
def test_spelling_variants_normalize_to_same_terms(left, right):
    assert len(get_terms(left)) >= 2
    assert get_terms(left) == get_terms(right)


@pytest.mark.parametrize(("left", "right"), [("6.4", "64"), ("2025", "2026"), ("铁路", "公路")])
def test_different_words_give_different_terms(left, right):
    assert len(get_terms(left) | get_terms(right)) == 2


def test_mixed_scripts_are_split_without_spaces():
    assert get_surface_forms("Velmora地震6.4，NASA卫星") == {
        "Velmora",
        "地震",
        "6.4",
        "NASA",
        "卫星",
    }
    assert get_terms("Velmora地震") == get_terms("Velmora") | get_terms("地震")


def test_stop_words_are_removed():
    assert get_surface_forms("The ferry and all of its crew") == {"ferry", "crew"}
    assert get_surface_forms("我们的铁路和他们的机场") == {"铁路", "机场"}
    assert get_terms("It is not for them. 因为我们，因為我們") == set()


def test_names_and_numbers_are_indexed_and_flagged():
    vectors = vectorize_text("Rescuers met Oduya after 37 floods，北京，铁路")
    flags = dict(zip(decode_surface_forms(vectors)[0], vectors[0]["flags"].tolist(), strict=False))
    assert set(flags) == {"Rescuers", "met", "Oduya", "37", "floods", "北京", "铁路"}
    assert {word for word in flags if flags[word] & IS_NAME} == {"Oduya", "北京"}
    assert {word for word in flags if flags[word] & IS_NUMBER} == {"37"}


def test_surface_forms_are_not_normalized():
    surface_forms = {"Zürich", "evacuations", "1,200", "機場", "𠮷"}
    assert get_surface_forms(" ".join(sorted(surface_forms))) == surface_forms


@pytest.mark.parametrize("title", ["Authorities evacuating Velmora universities", TRADITIONAL])
def test_event_name_and_keywords_use_surface_forms(title, tmp_path):
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect([{"title": title}])
        (event,) = archive.events()
    assert event.name == title
    assert event.keywords
    # A stem is a substring of its word, so English keywords must match whole words.
    assert all(word in (title.split() if title.isascii() else title) for word in event.keywords)


def get_weekday_bits(stories):
    return Vectorizer().vectorize_stories(stories)["date_mask"].tolist()


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(("word", "weekday"), [("今天", "周四"), ("昨天", "周三")])
@pytest.mark.parametrize("time", ["2026-03-05T07:00+08:00", "2026-03-05T23:30+08:00"])
def test_chinese_relative_day_is_resolved_in_china_standard_time(word, weekday, time):
    stories = [Story("s", parse_time(time), f"{day}，铁路关闭") for day in (word, weekday)]
    actual, expected = get_weekday_bits(stories)
    assert actual == expected != 0


@pytest.mark.parametrize("zone", ["-08:00", "-05:00", "+00:00", "+10:00", "+12:00"])
def test_english_relative_day_is_resolved_in_zone_of_publisher(zone):
    def make_story(day, hour, title):
        return Story("s", parse_time(f"2026-03-0{day}T{hour:02}:10{zone}"), title, source="Echo")

    history = [make_story(day, hour, "Ferry news") for day in (2, 3, 4) for hour in range(7, 21)]
    stories = [make_story(5, hour, "Ferry sails today") for hour in (6, 20)]
    bits = get_weekday_bits([*history, *stories, make_story(5, 21, "Ferry sails Thursday")])
    assert bits[-3] == bits[-2] == bits[-1] != 0
