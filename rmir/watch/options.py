"""The arguments of a watch, declared once for `Archive.watch` and the command."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from threading import Event
from typing import Annotated

from rmir.readers.options import Reading
from rmir.settings import SettingsSource
from rmir.utils.parameters import Option
from rmir.writers.output import PathName


@dataclass(frozen=True)
class WatchArguments:
    sources: PathName | Iterable[PathName] = "-"
    _: KW_ONLY
    min_novelty: Annotated[float, Option("The minimum novelty to print, 0 to 1.", "X")] = 0.0
    all: Annotated[
        bool, Option("Also print the stories that start no event.", flags=("--all",))
    ] = False
    tracks_only: Annotated[
        bool, Option("Print only the matches of tracks.", flags=("--tracks-only",))
    ] = False
    online: bool = False
    refine_every: Annotated[float, Option("The interval between refinements.", "SECONDS")] = 300.0
    every: Annotated[float, Option("The polling interval of each feed.", "SECONDS")] = 300.0
    feed_timeout: Annotated[float, Option("The timeout of a feed request.", "SECONDS")] = 30.0
    once: Annotated[bool, Option("Read the current contents, then stop.", flags=("--once",))] = (
        False
    )
    stop: Event | None = None
    settings: SettingsSource = None
    background: PathName | None = None
    reading: Reading | None = None
