"""Declares a parameter once, as a field of a record, for both the Python API and the CLI."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate


@dataclass(frozen=True)
class Option:
    """`Annotated` metadata that makes a field a command line option. See `cli/option_groups.py`."""

    description: str
    metavar: str | None = None
    flags: tuple[str, ...] = ()  # by default, derived from the field name
    default_text: str | None = None  # shown in the help instead of the default value
    minimum: int | None = None
    cli_type: Any = None  # the type to parse, if the field accepts more types than the CLI can


def accept_fields[**P, Record, Owner, Result](
    record_type: Callable[P, Record],
) -> Callable[[Callable[[Owner, Record], Result]], Callable[Concatenate[Owner, P], Result]]:
    """Turn a method that takes one `record_type` into a method that takes its fields.

    Type checkers and `help` both see the fields as the method's parameters.
    """

    def decorate_method(
        method: Callable[[Owner, Record], Result],
    ) -> Callable[Concatenate[Owner, P], Result]:
        @wraps(method)
        def call_method(self: Owner, /, *args: P.args, **kwargs: P.kwargs) -> Result:
            return method(self, record_type(*args, **kwargs))

        signature = inspect.signature(method, annotation_format=Format.STRING)
        fields = inspect.signature(record_type, annotation_format=Format.STRING).parameters
        parameters = [signature.parameters["self"], *fields.values()]
        vars(call_method)["__signature__"] = signature.replace(parameters=parameters)
        return call_method

    return decorate_method
