"""Boilerplate is learned from the stream and left out of vectors. Every story here is made up."""

from itertools import batched

import pytest

import rmir
from rmir.index.records import decode_surface_forms
from rmir.index.vectorizer import Vectorizer
from rmir.story import Story

NEWS = [
    ("Glassworks fire halts night shift", "A fire at the glassworks halted its night shift."),
    ("Otters return to polluted canal", "Otters were seen in the once polluted canal."),
    ("Chess prodigy wins blitz crown", "A chess prodigy took the blitz crown unbeaten."),
    ("Tram drivers threaten winter strike", "Tram drivers threaten a strike over winter pay."),
]
CHINESE_NEWS = ["玻璃厂火灾导致夜班停工", "水獭重返污染运河栖息", "象棋神童夺得快棋冠军"]
PAYWALL = "Subscribers only. Register an account to unlock unlimited articles. Cancel anytime."


def get_words(stories):
    return list(map(set, decode_surface_forms(Vectorizer().vectorize_stories(stories))))


def make_stories(title_format="{title}", text_format="{text}", source=""):
    fields = [
        {"title": title, "text": text, "count": 3 + 7 * number}
        for number, (title, text) in enumerate(NEWS)
    ]
    return [
        Story("", None, title_format.format(**item), text_format.format(**item), source)
        for item in fields
    ]


@pytest.mark.parametrize("text_format", ["{text}", ""])
@pytest.mark.parametrize(
    "title_format",
    [
        "{title} - Ombry Morning Dispatch",
        "{title} | Regional | Ombry Dispatch",
        "{title} – Petra Lindqvane",
        "{title} ({count} comments)",
        "{title} [{count} replies] - Dispatch",
        "[Regional] {title}",
        "Ombry Dispatch | {title}",
    ],
)
def test_title_affix_is_removed_from_second_story_on(title_format, text_format):
    expected = get_words(make_stories(text_format=text_format))
    assert get_words(make_stories(title_format, text_format))[1:] == expected[1:]


@pytest.mark.parametrize(
    ("text_format", "clean_format"),
    [
        ("{text} Get our weekday newsletter in your inbox.", "{text}"),
        ("Cookies improve this website. {text}", "{text}"),
        ("(Ombry desk, page {count}) {text}", "{text}"),
        ("{text} The post {title} appeared first on Ombry Dispatch.", "{text}"),
        ("{title}  Ombry Dispatch", ""),
        (PAYWALL, ""),
    ],
)
def test_recurring_text_is_removed_from_second_story_on(text_format, clean_format):
    expected = get_words(make_stories(text_format=clean_format))
    assert get_words(make_stories(text_format=text_format))[1:] == expected[1:]


def test_chinese_byline_and_section_are_removed_when_text_repeats_title():
    titles = [f"{title}| 林映蘋 | 地方新聞" for title in CHINESE_NEWS]
    stories = [Story("", None, title, f"{title}\xa0\xa0臨瀾日報") for title in titles]
    expected = get_words([Story("", None, title) for title in CHINESE_NEWS])
    assert get_words(stories)[1:] == expected[1:]


def test_declared_publisher_is_removed_from_first_story():
    signed = make_stories("{title} - Ombry Dispatch", "{title} Ombry Dispatch", "Ombry Dispatch")
    assert get_words(signed)[0] == set(NEWS[0][0].split())


@pytest.mark.parametrize("is_same_source", [True, False])
def test_wire_copy_keeps_its_text_under_rewritten_headlines(is_same_source):
    text = f"{NEWS[0][1]} Inspectors blamed faulty wiring."
    titles = [NEWS[0][0], "Furnaces go cold", "Sparks fly downtown", "Glassworks shift halted"]
    stories = [
        Story("", None, title, text, "Wire" if is_same_source else f"Outlet {number}")
        for number, title in enumerate(titles)
    ]
    assert all(words >= {"Inspectors", "wiring"} for words in get_words(stories))


@pytest.mark.parametrize("headline", ["Bishop resigns", NEWS[0][0]])
def test_headline_shared_by_publishers_is_kept(headline):
    publishers = ("Ombry Morning Dispatch", "Vale Daily Mercury", "Northgate Sunday Echo")
    stories = [Story("", None, f"{headline} - {publisher}") for publisher in publishers]
    assert all(words >= set(headline.split()) for words in get_words(stories))


def test_label_is_removed_unless_text_mentions_it():
    expected = get_words(make_stories())
    assert get_words(make_stories("Analysis: {title}"))[1:] == expected[1:]
    vectors = Vectorizer().vectorize_stories(make_stories("Ombry: {title}", "In Ombry, {text}"))
    for vector, words in zip(vectors, decode_surface_forms(vectors), strict=True):
        assert vector["counts"][words.index("Ombry")] == 2


@pytest.mark.parametrize("batch_size", [1, 3])
def test_vectors_do_not_depend_on_batch_size_or_restarts(batch_size):
    stories = make_stories("{title} ({count} comments)", PAYWALL, "Dispatch") * 2
    statistics, parts = b"", []
    for batch in batched(stories, batch_size, strict=False):
        vectorizer = Vectorizer(statistics)
        parts.append(vectorizer.vectorize_stories(batch).tobytes())
        statistics = vectorizer.serialize_statistics()
    assert b"".join(parts) == Vectorizer().vectorize_stories(stories).tobytes()


def test_paywall_joins_no_stories_and_is_stored_as_given(tmp_path):
    with rmir.open(tmp_path / "store.db") as archive:
        archive.detect([{"title": title, "text": PAYWALL} for title, _ in NEWS])
        rows = list(archive.export(text=True))
    assert len({row["topic"] for row in rows}) == len(NEWS)
    assert {row["text"] for row in rows} == {PAYWALL}
