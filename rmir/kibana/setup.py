"""Implements `rmir kibana`: imports the saved objects into Kibana, or writes them to a file."""

import os
import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from rmir.errors import UsageError
from rmir.transport.credentials import ServerUrl
from rmir.writers.output import PathName, open_atomic_output
lazy from rmir.kibana.importer import import_objects
lazy from rmir.kibana.saved_objects import SavedObjects
lazy from rmir.kibana.time_range import TimeRange, fetch_time_range

DEFAULT_KIBANA_URL = "http://localhost:5601"


@dataclass(frozen=True, kw_only=True)
class KibanaSetup:
    """The result of `Archive.kibana`. Both links are None if the objects were written to a file."""

    objects: int  # number of saved objects
    undated: int  # number of stories that a time filter excludes
    link: str | None = None  # URL of the default dashboard
    all_stories_link: str | None = None  # URL of the dashboard without a time filter


def resolve_kibana_url(url: str | None, store: str) -> str:
    """Return Kibana's base URL from `url`, RMIR_KIBANA or, for a loopback `store`, the default."""
    if not isinstance(store, ServerUrl):
        raise UsageError(
            f"Kibana reads from Elasticsearch, but the store is the file {store}. "
            "Specify the server with --store URL."
        )
    if url := url or os.environ.get("RMIR_KIBANA"):
        # Accept the URL of any Kibana page by stripping its application path.
        return re.sub(r"(?<!/)/app/.*", "", url)
    if urlsplit(store.node_urls[0]).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise UsageError(f"The store {store} is remote. Specify its Kibana with --url URL.")
    return DEFAULT_KIBANA_URL


def install_dashboards(kibana: ServerUrl, store: str, prefix: str) -> KibanaSetup:
    """Import into `kibana` the saved objects for the store at URL `store` with index `prefix`."""
    time_range = fetch_time_range(store, prefix)
    objects = SavedObjects(prefix, time_range)
    destination_ids = import_objects(kibana, objects.to_ndjson())
    filtered_link, unfiltered_link = (
        f"{kibana}/app/dashboards#/view/{quote(destination_ids.get(object_id, object_id), safe='')}"
        for object_id in (objects.get_object_id("news"), objects.get_object_id("everything"))
    )
    filtered_link += f"?_g=(time:(from:'{time_range.start}',to:'{time_range.end}'))"
    return KibanaSetup(
        objects=len(list(objects)),
        undated=time_range.undated_count,
        link=filtered_link if time_range.dated_count else unfiltered_link,
        all_stories_link=unfiltered_link,
    )


def write_saved_objects(output_path: PathName, store: str, prefix: str) -> KibanaSetup:
    """Write the saved objects for `store` and index `prefix` to `output_path` as NDJSON."""
    time_range = fetch_time_range(store, prefix) if isinstance(store, ServerUrl) else TimeRange()
    objects = SavedObjects(prefix, time_range)
    with open_atomic_output(output_path) as file:
        file.write(objects.to_ndjson())
    return KibanaSetup(objects=len(list(objects)), undated=time_range.undated_count)
