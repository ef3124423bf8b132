"""Builds the command tree. For a fast startup, it has only the command that is being run."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Annotated, Any, get_type_hints
lazy from importlib.metadata import version

import typer

from rmir.cli.options import format_examples

# The commands of each module in `rmir.cli.commands`, in the order of the help.
COMMANDS_BY_MODULE = {
    "detect": ("detect", "index"),
    "briefing": ("briefing",),
    "browse": ("events", "topics", "show"),
    "export": ("export",),
    "evaluate": ("link", "evaluate", "tune"),
    "maintenance": ("info", "copy", "remove"),
    "kibana": ("kibana",),
    "search": ("search",),
    "corrections": ("explain", "merge", "move", "split", "rename", "glossary"),
    "report": ("report",),
    "watch": ("watch",),
    "novelty": ("novelty", "thesis"),
    "background": ("background",),
    "track": ("track",),
    "segment": ("segment",),
}
_TEXT_TYPES = (str, str | None)
_TEXT_LIST_TYPES = (list[str], list[str] | None)


def build_root_command(command_name: str = "") -> Any:
    """Return the `rmir` group with the command `command_name`, or with all if there is none."""
    modules = [module for module, names in COMMANDS_BY_MODULE.items() if command_name in names]
    return _build_group(*modules or COMMANDS_BY_MODULE)


@cache
def _build_group(*modules: str) -> Any:
    # Plain help loads faster than rich help, and does not parse brackets as markup.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    examples = format_examples("rmir detect --sample", "rmir detect news.jsonl", "rmir briefing")
    app.callback(epilog=examples)(_declare_root_options)
    for module in modules:
        app.add_typer(import_module(f"rmir.cli.commands.{module}").commands)
    group: Any = typer.main.get_command(app)
    _skip_needless_validation(group, typer.Context(group, **group.context_settings))
    return group


def _skip_needless_validation(command: Any, context: typer.Context) -> None:
    """Make `command` and its subcommands accept defaults and text as they are.

    typer validates every value with pydantic, whose import is a quarter of most commands' time.
    `context` has the names of the help option.
    """
    annotations = get_type_hints(inspect.unwrap(command.callback))
    for parameter in command.get_params(context):
        parameter.process_value = partial(
            _process_value, parameter, annotations.get(parameter.name), parameter.process_value
        )
    for subcommand in getattr(command, "commands", {}).values():
        _skip_needless_validation(subcommand, context)


def _process_value(
    parameter: Any,
    annotation: object,
    validate_value: Callable[[typer.Context, Any], Any],
    context: typer.Context,
    value: Any,
) -> Any:
    if value is parameter.default and not parameter.required:
        return value
    if annotation in _TEXT_TYPES and type(value) is str:
        return value
    if annotation in _TEXT_LIST_TYPES and value and type(value) in (list, tuple):
        return list(value)
    return validate_value(context, value)


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"rmir {version('rmir')}")
        raise typer.Exit


def _declare_root_options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, description="Print the version."
        ),
    ] = False,
) -> None:
    """Turn English and Chinese news into events and topics.

    An event is the stories that report one thing that happened. A topic is an event with the
    events that follow from it.
    """
