"""The `search` command."""

import re
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import DEFAULT_ROW_LIMIT, Json, Store, format_examples
from rmir.search.options import SearchOptions
lazy from rmir.cli.formatting.search import format_hit
lazy from rmir.cli.formatting.terminal import format_count, print_message, print_renderables
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()

_EXCLUSION = re.compile(r"""-(?!h$)(?:[^\W\d]|["“])""")  # -h is the help option


class _SearchCommand(TyperCommand):
    """Reads an argument such as -trade as a part of the query, instead of as short options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(
            ctx, [f" {arg}" if _EXCLUSION.match(arg) else arg for arg in args]
        )


@commands.command(
    "search",
    cls=_SearchCommand,
    epilog=format_examples(
        "rmir search bridge collapse",
        """rmir search '"port strike" OR walkout -football' --since 7d --sort time""",
        "rmir search 台风 --level event",
        "rmir search earthquake --widen --json",
    ),
)
@expand_option_groups
def search_store(
    words: Annotated[
        list[str], typer.Argument(metavar="QUERY...", description="Words in either language.")
    ],
    options: Annotated[SearchOptions, OptionGroup(SearchOptions)],
    limit: Annotated[
        int, typer.Option(min=0, metavar="N", description="List the best N; 0 lists all.")
    ] = DEFAULT_ROW_LIMIT,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Find stories, events or topics by their words.

    The query may have "a phrase", a OR b, and -word to exclude a word. Without these operators,
    hits with only some of the words follow those with all of them.
    """
    with open_command_archive(store) as archive:
        hits = archive.search(**vars(replace(options, query=" ".join(words), limit=limit or None)))
    if as_json:
        print_json_lines(hits)
    elif hits:
        print_renderables(*map(format_hit, hits))
    if hits.translations:
        print_message(
            f"Also searched for: {', '.join(hits.translations)}. --lang keeps to one language."
        )
    if hits.added:
        print_message(f"Widened with: {', '.join(hits.added)}.")
    if hits.variants:
        print_message(
            f"Other spellings in the store: {', '.join(hits.variants)}. Add them with OR."
        )
    if named_ids := [cluster_id for cluster_id in hits.named if cluster_id[0] != options.level[0]]:
        print_message(
            f"Named with these words: {', '.join(named_ids)}. See `rmir show {named_ids[0]}`."
        )
    if not hits and not named_ids:
        print_message(f"Nothing was found for: {', '.join(hits.words)}.")
    elif hits and len(hits) == limit:
        order = "best" if options.sort == "score" else "latest"
        print_message(f"Showing the {order} {limit:,}. --limit N lists more.")
    if hits.waiting:
        print_message(
            f"Not searched: {format_count(hits.waiting, 'story')} waiting for `rmir detect`."
        )
