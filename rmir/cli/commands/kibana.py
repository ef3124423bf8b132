"""The `kibana` command."""

from typing import Annotated

import typer

from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import Store, format_examples
lazy from rmir.cli.formatting.terminal import format_count, print_message
lazy from rmir.cli.session import open_command_archive

commands = typer.Typer()


@commands.command(
    "kibana",
    epilog=format_examples(
        "rmir kibana --store http://localhost:9200",
        "rmir kibana --url https://kibana.example.org/s/newsroom",
        "rmir kibana --out dashboards.ndjson",
    ),
)
@expand_option_groups
def install_dashboards(
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            description="Kibana's URL, with any base path or space.",
            show_default="$RMIR_KIBANA, or http://localhost:5601",
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", description="Write an .ndjson file to import manually."),
    ] = None,
    *,
    store: Store,
) -> None:
    """Install the dashboards in Kibana, and print the link.

    Data views and saved searches are included. Running it again replaces rmir's saved objects
    and no others.
    """
    with open_command_archive(store) as archive:
        setup = archive.kibana(url, out=out)
    objects = format_count(setup.objects, "saved object")
    if out is not None:
        print_message(
            f"Wrote {objects} to {out}. Import it under Stack Management > Saved Objects."
        )
        return
    print_message(f"Installed {objects}.")
    typer.echo(setup.link)
    if setup.undated and setup.link != setup.all_stories_link:
        undated = format_count(setup.undated, "undated story")
        print_message(f"A time range hides {undated}. See all stories at {setup.all_stories_link}")
