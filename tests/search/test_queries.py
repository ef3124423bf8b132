"""Query operators, filters, ranking and spelling variants. All the stories are made up."""

import math
import random
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import DAY, MARCH_2026, write_jsonl

import rmir
from rmir.browse.filters import StoryFilter
from rmir.search.matching import find_all_matches, open_query
from rmir.search.variants import suggest_variants
from rmir.storage.factory import open_store
from rmir.storage.full_text import MatchFilter

TEXTS = {
    "strike": "Dockers began a port strike. The news spread.",
    "reversed": "A strike closed the new port to football fans.",
    "walkout": "Teachers staged a walkout.",
    "carrier": "AT&T's network failed for 1,000 users.",
    "rival": "Shoppers queued at T-Mobile, and told us who had left.",
    "agency": "The WHO warned the US of a fever.",
    "dotted": "The W.H.O. thanked the U.S. for its COVID-19 data.",
    "battery": "宁德时代发布新电池，A股上涨。",
    "traditional": "寧德時代擴建工廠。",
    "era": "新时代的渔业。",
    "town": "宁德迎来降雨。",
    "spelling1": "President Velensky met farmers.",
    "spelling2": "Velenskyy visited a harbor.",
    "spelling3": "Aides said Velenskiy slept near a bunk, by the Bank of Orm.",
}
STORIES = [
    {"id": story_id, "text": text, "time": MARCH_2026 + index * DAY, "source": f"Écho {index % 2}"}
    for index, (story_id, text) in enumerate(TEXTS.items())
]


@pytest.fixture
def archive(location):
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect([*STORIES, {"id": "undated", "text": "No strike is planned."}])
        yield archive


def search_ids(archive, query, **options):
    return [hit.id for hit in archive.search(query, **options)]


def test_operators_and_names_select_exact_stories(archive):
    expected = {
        '"port strike"': "strike",
        "“ports striking”": "strike",
        '"port strike" OR walkout': "strike walkout",
        "port strike OR walkout": "strike reversed",
        "strike -football": "strike undated",
        "strike NOT football": "strike undated",
        'strike -"port strike"': "reversed undated",
        "strike -news": "reversed undated",
        "news": "strike",
        "AT&T": "carrier",
        "1000": "carrier",
        "WHO": "agency dotted",
        "U.S.": "agency dotted",
        "who": "agency dotted rival",
        "who -WHO": "rival",
        "covid-19": "dotted",
        "宁德时代": "battery traditional",
        "寧德時代 -工厂": "battery",
        "A股": "battery",
        "宁德渔业": "",
        "厂": "traditional",
        "渔业 OR walkout": "era walkout",
    }
    assert {query: sorted(search_ids(archive, query)) for query in expected} == {
        query: sorted(ids.split()) for query, ids in expected.items()
    }
    assert archive.search("the WHO fever").words == ["WHO", "fever"]
    [hit] = archive.search('"port strike"')
    assert [hit.passage[start:end] for start, end in hit.passage_marks] == ["port strike"]
    with pytest.raises(rmir.UsageError, match="only excludes"):
        archive.search("-strike")


def test_filters_and_time_order_apply_to_stories(archive, location):
    assert search_ids(archive, "strike", sort="time") == ["reversed", "strike", "undated"]
    assert search_ids(archive, "port strike", sort="time", limit=1) == ["reversed"]
    assert search_ids(archive, "strike", since="2026-03-02") == ["reversed"]
    assert search_ids(archive, "strike", until="2026-03-01") == ["strike"]
    assert search_ids(archive, "strike", source=["écho 0", "Nobody"]) == ["strike"]
    assert search_ids(archive, "strike", source="Écho 0", since="2026-03-02") == []
    assert search_ids(archive, "渔业 OR walkout", lang="zh-CN") == ["era"]
    with closing(open_store(location.store, location.prefix)) as store:
        records = find_all_matches(store, "port strike", StoryFilter(lang="en"))
    assert records["time"].tolist() == [MARCH_2026, MARCH_2026 + DAY]

    archive.detect([STORIES[0] | {"source": "Courier", "time": MARCH_2026 + 3600}])
    assert search_ids(archive, "strike", source="courier", since="2026-03-01T00:30") == ["strike"]


def test_variants_are_names_from_the_store(archive, location):
    assert sorted(archive.search("Velensky").variants) == ["Velenskiy", "Velenskyy"]
    assert archive.search("velensky OR velenskyy").variants == ["Velenskiy"]
    assert archive.search("bunk").variants == archive.search("bank").variants == []
    with closing(open_store(location.store, location.prefix)) as store:
        assert "Velensky" in suggest_variants(store, "Velenskij")


def test_short_variant_needs_same_ending_and_initial_sound():
    text = "Rovan Orvan, Orven and Orvane of Zorblax shared a prize."
    with rmir.open() as archive:
        archive.detect([{"id": "a", "text": text}])
        assert archive.search("Orvan").variants == ["Orven"]


def test_query_word_can_have_added_alternatives(archive, location):
    with (
        closing(open_store(location.store, location.prefix)) as store,
        open_query(store, "fishery", None) as (index, query),
    ):
        terms = tuple(term.add_alternatives(["漁業", "!"]) for term in query.terms)
        text_query = replace(query, terms=terms).to_text_query()
        [match] = index.find_matches(text_query, MatchFilter(), "score", None)
    assert match.sequence_number == list(TEXTS).index("era")


FRAGMENTS = [
    *"\"“'*:^(){}[]-+,.&_~/\\|!?=<> \0\x1b\ud800\u0301\u00ad德時ßéあก한😀7s",
    *("NEAR", " OR ", " AND ", " NOT ", "strike", "port", "text:", "WHO", " -"),
]


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join) | st.text(max_size=8),
    st.text("'*:^(){}[]+,.&_~/\\|!?=<>\0", max_size=4),
)
def test_query_text_is_never_engine_syntax(archive, query, punctuation):
    try:
        hits = archive.search(query)
    except rmir.UsageError as error:
        assert str(error).startswith(("The query has no words", "The query only excludes"))
    else:
        assert all(hit.passage_marks for hit in hits)
    assert search_ids(archive, f"{punctuation}walkout{punctuation}") == ["walkout"]


def test_top_hits_are_those_of_bm25_over_all_stories():
    rng = random.Random(0)
    vocabulary = [f"w{number}x" for number in range(25)]
    stories = [
        {
            "id": str(index),
            "time": MARCH_2026 + index,
            "title": " ".join(rng.choices(vocabulary, k=3)),
            "text": " ".join(rng.choices(vocabulary, k=rng.randrange(3, 20))),
        }
        for index in range(600)
    ]
    counts = [Counter(3 * story["title"].split() + story["text"].split()) for story in stories]
    lengths = [3 + len(story["text"].split()) for story in stories]
    mean_length = sum(lengths) / len(lengths)

    def compute_bm25(index, word):
        frequency = sum(word in count for count in counts)
        length_norm = 1.2 * (0.25 + 0.75 * lengths[index] / mean_length)
        idf = math.log((len(stories) - frequency + 0.5) / (frequency + 0.5))
        return idf * counts[index][word] / (counts[index][word] + length_norm)

    scores = [compute_bm25(index, "w1x") + compute_bm25(index, "w2x") for index in range(600)]
    with rmir.open() as archive:
        archive.detect(stories, online=True)
        hits = archive.search("w1x OR w2x", limit=10)
    assert [scores[int(hit.id)] for hit in hits] == pytest.approx(sorted(scores)[::-1][:10])


def test_old_best_match_outranks_many_newer_matches(location):
    newer_stories = [
        {"id": index, "time": MARCH_2026 + index, "title": "Walrus", "text": f"w{index}x " * 30}
        for index in range(250)
    ]
    oldest = {"id": "old", "time": "1960-01-01", "title": "Walrus", "text": "A walrus herd."}
    undated = [{"id": f"u{index}", "text": "walrus" + f" u{index}x" * 30} for index in range(3)]
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect([oldest, *newer_stories, *undated], online=True)
        assert search_ids(archive, "walrus", limit=1) == ["old"]
        assert len(search_ids(archive, "walrus", limit=None)) == 254
        # On a server, this pages through the rejected hits.
        assert search_ids(archive, "walrus -walrus", sort="time", limit=1) == []
        assert search_ids(archive, "walrus herd", until="1961") == ["old"]


def test_cli_reads_exclusions_and_prints_variants():
    run_cli("detect", write_jsonl("news.jsonl", STORIES))
    result = run_cli("search", "strike", "-football", "--since", "2026-03", "--json")
    assert [row["id"] for row in result.rows] == ["strike"]
    assert "Velenskyy" in run_cli("search", "Velensky", "--sort", "time").err
    assert run_cli("search", "strike", "--football").status == 2
