"""A field that is declared once becomes a Python keyword and a command line option."""

import inspect
from dataclasses import dataclass
from typing import Annotated

import typer
from support.command import run_cli
from typer.testing import CliRunner

from rmir.browse.filters import ListingQuery
from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.utils.parameters import Option, accept_fields


@dataclass(frozen=True, kw_only=True)
class ExtendedQuery(ListingQuery):
    min_sources: Annotated[int, Option("At least N publishers.", "N", minimum=1)] = 1


def run_command(*args, exclude=()):
    app, queries = typer.Typer(), []

    def list_items(query):
        queries.append(query)

    list_items.__annotations__ = {
        "query": Annotated[ExtendedQuery, OptionGroup(ExtendedQuery, exclude)]
    }
    app.command()(expand_option_groups(list_items))
    return CliRunner().invoke(app, args).exit_code, queries


def test_new_field_becomes_validated_option():
    args = "--min-sources", "3", "--lang", "en", "--lang", "zh", "--new"
    assert run_command(*args) == (0, [ExtendedQuery(min_sources=3, lang=["en", "zh"], new=True)])
    assert run_command("--min-sources", "0") == (2, [])


def test_help_lists_the_choices_of_a_type_alias():
    assert "--sort <size|heat|time>" in run_cli("events", "--help").out
    assert "--method <fitted|paper>" in run_cli("detect", "--help").out


def test_excluded_and_undeclared_fields_are_not_options():
    assert run_command(exclude=("min_sources",)) == (0, [ExtendedQuery()])
    assert run_command("--min-sources", "3", exclude=("min_sources",)) == (2, [])
    assert run_command("--limit", "3") == (2, [])


def test_new_field_becomes_method_keyword():
    class Catalog:
        @accept_fields(ExtendedQuery)
        def list_items(self, query):
            return query

    assert Catalog().list_items(min_sources=3) == ExtendedQuery(min_sources=3)
    assert inspect.signature(Catalog().list_items).parameters["min_sources"].default == 1
