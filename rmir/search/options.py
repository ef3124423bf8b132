"""The options of a search, declared once for `Archive.search` and the command."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from rmir.browse.filters import StoryFilter, check_limit
from rmir.errors import UsageError
from rmir.search.results import ResultLevel, SearchOrder
from rmir.utils.parameters import Option


@dataclass(frozen=True)
class SearchOptions(StoryFilter):
    """A query with its options. One story must satisfy the query and every filter."""

    query: str = ""
    _: KW_ONLY
    level: Annotated[ResultLevel, Option("The unit of each hit.")] = "story"
    sort: Annotated[SearchOrder, Option("Sort key, in descending order.")] = "score"
    limit: int | None = 20  # the CLI's --limit has 0 for None
    widen: Annotated[
        bool, Option("Expand the query from the best matches.", flags=("--widen",))
    ] = False

    def __post_init__(self) -> None:
        check_limit(self.limit)
        if self.level not in ("story", "event", "topic"):
            raise UsageError(f"level must be 'story', 'event' or 'topic', got {self.level!r}.")
        if self.sort not in ("score", "time"):
            raise UsageError(f"sort must be 'score' or 'time', got {self.sort!r}.")
