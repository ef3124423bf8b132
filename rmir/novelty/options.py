"""The options of a novelty run, and their validation against the selected model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rmir.errors import UsageError
from rmir.readers.options import Reading
from rmir.utils.parameters import Option
from rmir.writers.output import PathName
lazy from rmir.readers.reader import Inputs

type ModelName = Literal["p2p", "p2c", "p2a", "ntr", "rmir"]
type Stories = Inputs  # An alias is evaluated lazily, so a signature with it imports no reader.

BACKGROUND_HELP = "Static term statistics, from `rmir background build`."
VECTORS_HELP = "Dense vectors: a sentence-transformers model, or a word vector file."

_StoryCount = Annotated[int, Meta(ge=1, le=10**9)]
_MAX_SVM_WINDOW = 10_000  # the kernel matrix is quadratic in the window size
_VECTOR_OPTIONS = {"window", "vectors", "background", "update_every"}
_COMMON_OPTIONS = {"model", "alpha", "history", "distinct"}
_MODEL_OPTIONS = {
    "p2p": _VECTOR_OPTIONS,
    "p2c": _VECTOR_OPTIONS | {"threshold"},
    "p2a": _VECTOR_OPTIONS | {"nu", "features", "refit_every"},
    "ntr": set(),
    "rmir": {"background"},
}


@dataclass(frozen=True, kw_only=True)
class NoveltyParameters:
    """A model and its parameters as the user gave them. None selects the default."""

    model: Annotated[
        ModelName, Option("Nearest story, nearest cluster, SVM, new terms or `detect`'s.")
    ] = "rmir"
    window: Annotated[
        int | None, Option("Compare with the last N stories.", "N", default_text="2000")
    ] = None
    threshold: Annotated[
        float | None,
        Option("p2c: join a centroid nearer than this distance.", "X", default_text="0.5"),
    ] = None
    nu: Annotated[
        float | None, Option("p2a: the fraction of outliers.", "X", default_text="0.1")
    ] = None
    features: Annotated[
        int | None, Option("p2a: the number of terms.", "N", default_text="1000")
    ] = None
    refit_every: Annotated[
        int | None, Option("p2a: stories between fits.", "N", default_text="100")
    ] = None
    history: Annotated[
        int | None, Option("A term is new if the last N stories lack it.", "N", default_text="4000")
    ] = None
    distinct: Annotated[
        bool, Option("The new term rate counts each term once.", flags=("--distinct",))
    ] = False
    alpha: Annotated[
        float | None, Option("Multiply by 1 + X * new term rate. The thesis has 2.6 to 4.", "X")
    ] = None
    background: Annotated[PathName | None, Option(BACKGROUND_HELP, "FILE", cli_type=str | None)] = (
        None
    )
    update_every: Annotated[
        int | None,
        Option(
            "Update term statistics every N stories.",
            "N",
            default_text="1, or never with --background",
        ),
    ] = None
    vectors: Annotated[PathName | None, Option(VECTORS_HELP, "NAME|PATH", cli_type=str | None)] = (
        None
    )


@dataclass(frozen=True)
class NoveltyArguments(NoveltyParameters):
    stories: Stories
    _: KW_ONLY
    out: PathName | None = None
    reading: Reading | None = None


class NoveltyOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: str = "rmir"
    window: _StoryCount = 2000
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5
    nu: Annotated[float, Meta(gt=0, lt=1)] = 0.1
    features: Annotated[int, Meta(ge=1, le=20_000)] = 1000
    refit_every: Annotated[int, Meta(ge=1, le=10_000)] = 100
    history: _StoryCount = 4000
    distinct: bool = False
    alpha: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    background: str | None = None
    update_every: _StoryCount | None = None
    vectors: str | None = None


def parse_novelty_options(values: Mapping[str, Any]) -> NoveltyOptions:
    """Validate `values`, where None selects the default. Reject options that have no effect."""
    specified = {name: value for name, value in values.items() if value is not None}
    try:
        options = msgspec.convert(specified, NoveltyOptions)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).partition(" - at `$.")
        name = name.strip("`")
        raise UsageError(f"Invalid {_to_flag(name)} {specified.get(name)!r}: {cause}.") from None
    if options.model not in _MODEL_OPTIONS:
        raise UsageError(
            f"--model must be one of {', '.join(_MODEL_OPTIONS)}, got {options.model!r}."
        )
    if unsupported := sorted(specified.keys() - _MODEL_OPTIONS[options.model] - _COMMON_OPTIONS):
        supported_models = " or ".join(
            model for model, names in _MODEL_OPTIONS.items() if unsupported[0] in names
        )
        raise UsageError(
            f"{_to_flag(unsupported[0])} is for --model {supported_models}, not {options.model}."
        )
    if options.vectors and (options.background or options.update_every):
        raise UsageError("--vectors uses no term statistics. Omit --background and --update-every.")
    if (
        (options.distinct or "history" in specified)
        and options.model != "ntr"
        and "alpha" not in specified
    ):
        raise UsageError("--history and --distinct require --model ntr or --alpha. Add --alpha 3.")
    if options.model == "p2a" and options.window > _MAX_SVM_WINDOW:
        raise UsageError(
            f"--window must be at most {_MAX_SVM_WINDOW:,} for p2a, got {options.window:,}."
        )
    return options


def _to_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
