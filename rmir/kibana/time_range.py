"""The time range of a store's stories, used as its dashboard's initial time filter."""

from contextlib import closing
from dataclasses import dataclass
from datetime import UTC

from rmir.storage.elasticsearch.session import Session
from rmir.storage.factory import open_store
from rmir.storage.time_range import find_typical_time_range
from rmir.transport.connection import Connection
from rmir.utils.timestamps import to_local_datetime


@dataclass(frozen=True)
class TimeRange:
    """Bounds in Kibana syntax. The defaults apply to a file store or one with no dated story."""

    start: str = "now-50y"
    end: str = "now"
    dated_count: int = 0
    undated_count: int = 0
    has_multiple_sources: bool = True


def fetch_time_range(url: str, prefix: str) -> TimeRange:
    """Query the time range of the store at `url` with index `prefix`.

    The bounds exclude date outliers. They are widened to whole UTC days, so that a single story has
    a non-empty range.
    """
    with closing(Connection(url)) as connection:
        session = Session(connection, prefix)
        session.get_checkpoint()  # raises for a missing store
        index_name = session.get_index("stories").name
        search = {
            "size": 0,
            "track_total_hits": True,
            "aggs": {
                "times": {"stats": {"field": "time"}},
                "sources": {"cardinality": {"field": "source"}},
            },
        }
        response = connection.send_request("POST", f"/{index_name}/_search", search)
        if response["timed_out"] or response["_shards"]["failed"]:
            raise connection.build_error(f"returned an incomplete response from {index_name}")
    time_stats, story_count = response["aggregations"]["times"], response["hits"]["total"]["value"]
    if not time_stats["count"]:
        return TimeRange(undated_count=story_count)
    bounds = time_stats["min"] / 1000, time_stats["max"] / 1000
    with closing(open_store(url, prefix)) as store:
        if (typical_range := find_typical_time_range(store)) and typical_range.outlier_count:
            bounds = typical_range.oldest, typical_range.newest
    first_day, last_day = (to_local_datetime(bound, UTC).date() for bound in bounds)
    return TimeRange(
        f"{first_day}T00:00:00.000Z",
        f"{last_day}T23:59:59.999Z",
        time_stats["count"],
        story_count - time_stats["count"],
        response["aggregations"]["sources"]["value"] > 1,
    )
