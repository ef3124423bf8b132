"""Groups of options, which a command receives as one argument.

A parameter annotated with `OptionGroup(factory)` stands for the parameters of `factory`, and
receives its result. A factory is a function with typer parameters and further groups, or a record
type, whose options are the fields that have `Option` metadata.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import typer

from rmir.utils.parameters import Option


@dataclass(frozen=True)
class OptionGroup:
    """`Annotated` metadata: build the argument with `factory`, without its options in `exclude`."""

    factory: Callable[..., Any]
    exclude: Collection[str] = ()


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with the flat signature that typer needs. Apply it before typer."""

    def run_command(**values: Any) -> None:
        _call_with_groups(command, values)

    parameters = list(_iter_options(command, ()))
    run_command.__doc__ = command.__doc__
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    return run_command


def _iter_options(
    factory: Callable[..., Any], exclude: Collection[str]
) -> Iterator[inspect.Parameter]:
    for parameter in _get_parameters(factory):
        if group := _find_metadata(parameter.annotation, OptionGroup):
            yield from _iter_options(group.factory, {*exclude, *group.exclude})
        elif parameter.name not in exclude:
            yield parameter


def _call_with_groups(
    factory: Callable[..., Any], values: dict[str, Any], exclude: Collection[str] = ()
) -> Any:
    """Call `factory` with its arguments from `values`. Those in `exclude` keep their defaults."""
    arguments = {}
    for parameter in _get_parameters(factory):
        if group := _find_metadata(parameter.annotation, OptionGroup):
            nested_exclude = {*exclude, *group.exclude}
            arguments[parameter.name] = _call_with_groups(group.factory, values, nested_exclude)
        elif parameter.name not in exclude:
            arguments[parameter.name] = values[parameter.name]
    return factory(**arguments)


@cache
def _get_parameters(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the CLI parameters of `factory` as keyword-only ones, with typer annotations."""
    annotations = get_type_hints(factory, include_extras=True)
    parameters = []
    for name, parameter in inspect.signature(
        factory, annotation_format=Format.FORWARDREF
    ).parameters.items():
        annotation = annotations[name]
        if option := _find_metadata(annotation, Option):
            value_type = option.cli_type or _get_value_types(factory)[name]
            annotation = Annotated[_resolve_aliases(value_type), _create_typer_option(option)]
        elif isinstance(factory, type):
            continue
        parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation))
    return parameters


@cache
def _get_value_types(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the annotations of `factory` without metadata, such as msgspec's constraints."""
    return get_type_hints(factory)


def _resolve_aliases(annotation: Any) -> Any:
    """Expand the aliases in `annotation`, so that the help lists the choices of a `Literal`."""
    if get_origin(annotation) is Union:
        return reduce(or_, map(_resolve_aliases, get_args(annotation)))
    return getattr(annotation, "__value__", annotation)


def _find_metadata[T](annotation: Any, metadata_type: type[T]) -> T | None:
    metadata = getattr(annotation, "__metadata__", ())
    return next((item for item in metadata if isinstance(item, metadata_type)), None)


def _create_typer_option(option: Option) -> Any:
    return typer.Option(
        *option.flags,
        metavar=option.metavar,
        description=option.description,
        show_default=option.default_text or True,
        min=option.minimum,
    )
