"""The options of `Archive.build_briefing` and `rmir briefing`."""

from dataclasses import dataclass
from typing import Annotated

from rmir.browse.display_time import DisplayTimezone
from rmir.browse.filters import (
    LanguageFilter,
    ListingQuery,
    SourceFilter,
    TimeArgument,
    declare_time_option,
)
from rmir.utils.parameters import Option
from rmir.writers.output import PathName

DEFAULT_EVENT_LIMIT = 10


@dataclass(frozen=True, kw_only=True)
class BriefingOptions:
    at: Annotated[
        TimeArgument, declare_time_option("The end of the period.", "the newest story's")
    ] = None
    window: Annotated[float, Option("The length of the period.", "DAYS")] = 1.0
    limit: Annotated[
        int | None, Option("List at most N events; 0 lists all.", "N", minimum=0, cli_type=int)
    ] = DEFAULT_EVENT_LIMIT
    query: Annotated[
        str | None, Option("Only events with a story that matches this search query.", "QUERY")
    ] = None
    source: SourceFilter = None
    lang: LanguageFilter = None
    out: Annotated[
        PathName | None,
        Option("Write an .md, .html or .atom file.", "FILE", cli_type=str | None),
    ] = None
    title: Annotated[str, Option("The title of that file's page or feed.", "TEXT")] = ""
    language: Annotated[
        str | None,
        Option(
            "The language of its template text.", "en|zh", default_text="that of most headlines"
        ),
    ] = None
    timezone: DisplayTimezone = None

    def to_listing_query(self) -> ListingQuery:
        """Return the options that listings share. Their validation raises `UsageError`."""
        return ListingQuery(
            at=self.at,
            window=self.window,
            limit=self.limit,
            source=self.source,
            lang=self.lang,
            timezone=self.timezone,
        )
