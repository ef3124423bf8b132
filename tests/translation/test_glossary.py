"""The user's name pairs, and pairs learned from bilingual events. All names are made up."""

from pathlib import Path

import numpy as np
import pytest
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir
from rmir.index.vectorizer import Vectorizer
from rmir.translation.alignment import compute_cosines
from rmir.translation.learning import learn_translations
from rmir.translation.translator import get_translator

PAIRS = {"蓝鹊": "Quorvex", "青云时代": "Zalbrook, Zalbrook Group"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("藍鵲,Quorvex\n青云时代,Zalbrook\n青云时代,Zalbrook Group\n", "utf-8"),
        ('English,Chinese\r\nQuorvex,蓝鹊\r\n"Zalbrook, Zalbrook Group",青云时代\r\n', "utf-8-sig"),
        ("# names\n蓝鹊\tQuorvex\n\n青云·时代\tZalbrook, Zalbrook Group\t\n", "utf-16"),
    ],
    ids=["plain", "header", "tabs"],
)
def test_file_layouts_give_the_same_glossary(text, encoding):
    Path("names.csv").write_bytes(text.encode(encoding))
    assert run_cli("glossary", "names.csv").status == 0
    rows = run_cli("glossary", "--json").rows
    assert {row["chinese"]: row["english"] for row in rows} == PAIRS


@pytest.mark.parametrize("line", ["蓝鹊", "Quorvex,Zalbrook", "蓝鹊,Quorvex,extra", "蓝鹊,123"])
def test_invalid_line_is_reported_and_adds_nothing(line):
    Path("names.csv").write_text(f"青云时代,Zalbrook\n{line}\n", encoding="utf-8")
    result = run_cli("glossary", "names.csv")
    assert result.status != 0
    assert "names.csv, line 2" in result.err
    assert not Path("rmir.db").exists()


def test_glossary_joins_stories_and_extends_searches_until_cleared(location, tmp_path):
    stories = [
        {"id": "en", "title": "Quorvex buys Zalbrook"},
        {"id": "zh", "title": "蓝鹊收购青云时代"},
    ]
    with rmir.open(tmp_path / "plain.db") as archive:
        assert len({row["event"] for row in archive.detect(stories)}) == 2
    with rmir.open(location.store, location.prefix) as archive:
        archive.glossary(PAIRS)
        assert len({row["event"] for row in archive.detect(stories)}) == 1
        assert {hit.id for hit in archive.search("Zalbrook")} == {"en", "zh"}
        assert archive.glossary(clear=True) == {}
        assert {hit.id for hit in archive.search("Zalbrook")} == {"en"}


@pytest.mark.parametrize(("event_count", "is_learned"), [(1, False), (2, True)])
def test_name_is_learned_from_two_bilingual_events(event_count, is_learned):
    chinese = ["鲲鹏的工厂起火", "鲲鹏的工人罢工", "鲲鹏"]
    english = ["A factory of Quorvex burns", "The workers of Quorvex strike", "and Quorvex"]
    vectors = Vectorizer().vectorize_queries(chinese + english)
    models = get_translator({}).build_models(vectors[:3], vectors[3:])
    table, _ = learn_translations(models, np.arange(event_count), np.arange(event_count))
    [cosine] = compute_cosines(models._replace(table=table), np.array([2]), np.array([2]))
    assert (cosine > 0) == is_learned
