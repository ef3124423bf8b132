"""The `detect` and `index` commands."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import (
    OUTPUT_FORMATS_HELP,
    Json,
    Online,
    ReadingOptions,
    Store,
    format_examples,
    merge_setting_options,
)
from rmir.errors import MissingStoreError, UnknownIdError, UsageError
from rmir.settings import Settings
lazy from rmir.archive import Archive, get_environment_store
lazy from rmir.cli.formatting.summaries import format_indexing_summary, print_detection_summary
lazy from rmir.cli.formatting.tables import build_topics_table
lazy from rmir.cli.formatting.terminal import format_count, print_message, print_renderables
lazy from rmir.cli.session import open_command_archive
lazy from rmir.readers.search_index import SearchIndex
lazy from rmir.sample import SAMPLE
lazy from rmir.transport.credentials import is_url
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()

_TOP_TOPIC_COUNT = 10
_SAMPLE_STORE = "rmir-sample.db"
_FILES = typer.Argument(
    metavar="FILE",
    description="JSON, CSV, Excel, Parquet, RSS, SGML, text, a directory, - for standard input, "
    "or an index: https://HOST:PORT/INDEX.",
)
Query = Annotated[
    str | None,
    typer.Option(metavar="TEXT", description="Filter an input index: Lucene syntax or JSON."),
]
Reread = Annotated[
    bool, typer.Option("--reread", description="Refetch stored stories from an input index.")
]


@commands.command(
    "detect",
    epilog=format_examples(
        "rmir detect --sample",
        "rmir detect monday.xlsx tuesday.jsonl.gz --out events.csv",
        "rmir detect news.jsonl --store http://localhost:9200",
        "rmir detect http://localhost:9200/articles --field text=body --query lang:en",
    ),
)
@expand_option_groups
def detect_events(
    files: Annotated[list[str] | None, _FILES] = None,
    online: Online = False,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", description=f"Write these stories' rows to {OUTPUT_FORMATS_HELP}."
        ),
    ] = None,
    sample: Annotated[
        bool,
        typer.Option(
            "--sample",
            description=f"Read the bundled made-up news. Unless a store is named, "
            f"it goes into {_SAMPLE_STORE}.",
        ),
    ] = False,
    query: Query = None,
    reread: Reread = False,
    as_json: Json = False,
    *,
    settings: Annotated[Settings, OptionGroup(merge_setting_options)],
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Find the events and topics in news: the main job.

    Adds the files to the store, assigns every pending story an event and a topic, runs the
    retrospective pass, and prints the largest topics. Stories that are already stored are skipped.
    A store keeps the settings of its first run, and rejects different ones.
    """
    implicit_store = sample and store.store is None
    if sample:
        files = [str(SAMPLE), *(files or [])]
        # Made-up stories are mixed with real ones only if --store names that store.
        store = replace(store, store=store.store or get_environment_store() or _SAMPLE_STORE)
    with open_command_archive(store) as archive:
        if implicit_store and store.store != _SAMPLE_STORE and _contains_real_stories(archive):
            raise UsageError(
                "The sample is made up, and the store in $RMIR_STORE holds other news. "
                f"Add --store {_SAMPLE_STORE}, or name that store to mix them."
            )
        detection = archive.detect(
            _build_sources(files or [], query, reread) or None,
            online=online,
            settings=settings,
            out=out,
            reading=reading,
        )
        top_topics, totals = archive.topics(limit=_TOP_TOPIC_COUNT), archive.totals()
    print_detection_summary(detection)
    print_message(
        f"The store holds {format_count(totals.stories, 'story')} "
        f"in {format_count(totals.events, 'event')} "
        f"and {format_count(totals.topics, 'topic')}."
    )
    if out == "-" or not top_topics:
        return
    if as_json:
        print_json_lines(top_topics)
        return
    print_renderables(build_topics_table(top_topics))
    if sample:
        store_option = f" --store {_SAMPLE_STORE}" if store.store == _SAMPLE_STORE else ""
        print_message(
            f"All of this news is made up. Look closer: rmir show {top_topics[0].id}{store_option}"
        )


@commands.command("index", epilog=format_examples("rmir index archive/*.jsonl.gz", "rmir detect"))
@expand_option_groups
def index_stories(
    files: Annotated[list[str], _FILES],
    query: Query = None,
    reread: Reread = False,
    as_json: Json = False,
    *,
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Add stories to the store, ready for detection.

    If any line cannot be read, nothing is stored. Stories that are already stored are skipped.
    """
    with open_command_archive(store) as archive:
        indexing = archive.index(_build_sources(files, query, reread), reading=reading)
    if as_json:
        print_json_lines([indexing])
    else:
        typer.echo(format_indexing_summary(indexing))


def _contains_real_stories(archive: Archive) -> bool:
    """Return whether `archive` is non-empty and lacks the first story of the sample."""
    with suppress(MissingStoreError):
        try:
            archive.show(json.loads(SAMPLE.read_bytes().partition(b"\n")[0])["id"], story=True)
        except UnknownIdError:
            return archive.totals().stories > 0
    return False


def _build_sources(names: list[str], query: str | None, reread: bool) -> list[str | SearchIndex]:
    """Convert the URLs among `names` to `SearchIndex` inputs with `query` and `reread`."""
    if (query or reread) and not any(map(is_url, names)):
        raise UsageError("--query and --reread require an index URL among the inputs.")
    return [
        SearchIndex(name, query=query, reread=reread) if is_url(name) else name for name in names
    ]
