"""Detection settings: validation, merging, and the check that a store's settings never change."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta

from rmir.errors import UsageError
from rmir.utils.parameters import Option
lazy from rmir.writers.output import PathName, open_atomic_output

type Method = Literal["fitted", "paper"]
type SettingsSource = Settings | Mapping[str, Any] | PathName | None

_Breadth = Annotated[float, Meta(ge=-10, le=10)]
_Count = Annotated[int, Meta(ge=1, le=200)]


@dataclass(frozen=True)
class _Default:
    """`Annotated` metadata: the `method` that a setting belongs to, and its default `value`."""

    method: Method
    value: Any


class Settings(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A setting that is None takes the store's recorded value, or in a new store the default."""

    method: Annotated[
        Method | None, Option("The fitted default, or RMIR as Shi and Li published it.")
    ] = None
    background: Annotated[
        str | None,
        Option("Initial term counts of a new store, from `rmir background build`.", "FILE"),
    ] = None

    # A breadth is added to the log odds of joining, so higher is coarser.
    event_breadth: Annotated[
        _Breadth | None,
        _Default("fitted", 0.0),
        Option("Above 0 for coarser events, below for finer. Try 1 or -1.", "X"),
    ] = None
    topic_breadth: Annotated[
        _Breadth | None,
        _Default("fitted", 0.0),
        Option("Above 0 for coarser topics, below for finer. Try 1 or -1.", "X"),
    ] = None
    # Overrides of the bundled weights, by classifier name.
    weights: Annotated[dict[str, Any] | None, _Default("fitted", {})] = None

    k: Annotated[
        _Count | None,
        _Default("paper", 20),
        Option("Paper: the number of stories to retrieve.", "N", flags=("--k", "-k")),
    ] = None
    m: Annotated[
        _Count | None,
        _Default("paper", 5),
        Option("Paper: the number of nearest stories to keep.", "N", flags=("--m", "-m")),
    ] = None
    lambda_: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        _Default("paper", 0.5),
        Option("Paper: the cluster's weight in its smoothed model.", "X", flags=("--lambda",)),
    ] = msgspec.field(default=None, name="lambda")
    threshold: Annotated[
        Annotated[float, Meta(ge=-100, le=100)] | None,
        _Default("paper", 0.6),
        Option("Paper: the story likelihood above which a story joins.", "X"),
    ] = None
    shortcut: Annotated[
        bool | None,
        _Default("paper", False),
        Option("Paper: rank by its coding shortcut.", flags=("--shortcut/--no-shortcut",)),
    ] = None


def get_method_defaults(method: str) -> dict[str, Any]:
    """Return the default of each setting of `method`, by its name in a settings file."""
    annotations = get_type_hints(Settings, include_extras=True)
    return {
        field.encode_name: metadata.value
        for field in msgspec.structs.fields(Settings)
        for metadata in annotations[field.name].__metadata__
        if isinstance(metadata, _Default) and metadata.method == method
    }


def merge_settings(*sources: SettingsSource) -> Settings:
    """Validate and merge `sources`: `Settings`, dicts or JSON paths. Later ones take precedence."""
    fields: dict[str, Any] = {}
    for source in sources:
        if source is not None:
            fields |= msgspec.to_builtins(_parse_settings(source))
    return msgspec.convert(fields, Settings)


def _parse_settings(source: Settings | Mapping[str, Any] | PathName) -> Settings:
    in_memory = isinstance(source, Settings | Mapping)
    try:
        if isinstance(source, Settings | Mapping):
            return msgspec.convert(msgspec.to_builtins(source, enc_hook=os.fspath), Settings)
        return msgspec.json.decode(Path(source).read_text("utf-8-sig"), type=Settings)
    except OSError as error:
        raise UsageError(f"Cannot open the settings file {source}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        location = "" if in_memory else f" in {source}"
        raise UsageError(
            f"Invalid settings{location}: {str(error).replace('$.', '')}. "
            f"The settings are: {', '.join(Settings.__struct_encode_fields__)}."
        ) from None


def write_settings(settings: Mapping[str, Any], out: PathName) -> None:
    with open_atomic_output(out) as file:
        file.write(msgspec.json.encode(settings) + b"\n")


def resolve_settings(requested: Settings, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """Return every setting of the active method: `requested`, else `recorded`, else the default.

    Raises `UsageError` if `requested` conflicts with the values that the store has `recorded`.
    """
    overrides: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(requested))
    overrides.pop("background", None)  # compared by digest in `pipeline/detector_factory.py`
    method = overrides.get("method") or recorded.get("method") or "fitted"
    defaults = get_method_defaults(method)
    resolved = {"method": method} | defaults
    resolved |= {name: recorded[name] for name in resolved if name in recorded} | overrides
    if conflicts := [
        "other weights" if name == "weights" else f"{name} {recorded[name]}, not {value}"
        for name, value in resolved.items()
        if recorded.get(name, value) != value
        and (name == "method" or name in get_method_defaults(recorded["method"]).keys() & defaults)
    ]:
        raise UsageError(
            f"The store was built with {'; '.join(conflicts)}. "
            "Omit the setting to keep the store's value, or use a new store."
        )
    if unsupported := sorted(overrides.keys() - defaults.keys() - {"method"}):
        other_method = "paper" if method == "fitted" else "fitted"
        raise UsageError(
            f"The method is {method}, but only --method {other_method} "
            f"takes {', '.join(unsupported)}."
        )
    if method == "paper" and "m" in overrides and resolved["m"] > resolved["k"]:
        raise UsageError(
            f"m must not exceed k, got m = {resolved['m']} and k = {resolved['k']}. Raise k."
        )
    return resolved
