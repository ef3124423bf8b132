"""A store's indices: their names, creation from `index_templates/`, and time field encodings."""

import re
import sys
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

import msgspec

from rmir.errors import StoreError, UsageError
from rmir.transport.connection import Connection, Json
from rmir.utils.timestamps import EPOCH

INDEX_KINDS = ("state", "stories", "events", "topics", "arrivals", "terms")
# The state index is small, and the terms index holds only the window. Each shard of that would
# also repeat the fixed cost of every neighbor query.
_SHARDED_KINDS = frozenset(INDEX_KINDS) - {"state", "terms"}

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


def load_template(kind: str) -> Json:
    """Return the settings and mappings for `kind`, one of INDEX_KINDS."""
    # The directory is inside the package in a wheel, and next to it in a checkout.
    packaged_directory = _PACKAGE_DIRECTORY / "index_templates"
    directory = (
        packaged_directory
        if packaged_directory.is_dir()
        else _PACKAGE_DIRECTORY.parent / "index_templates"
    )
    body: Json = msgspec.json.decode((directory / f"{kind}.json").read_bytes())["template"]
    return body


class IndexLayout:
    def __init__(self, connection: Connection, prefix: str) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,199}", prefix):
            raise UsageError(
                f"The index prefix {prefix!r} is not valid. Use up to 200 lower-case letters, "
                "digits, dots, hyphens and underscores, and start with a letter or digit."
            )
        self._connection = connection
        self.index_names = {kind: f"{prefix}-{kind}" for kind in INDEX_KINDS}
        self.location = f"{self._connection.url} with prefix {prefix!r}"

    def join_index_names(self, kinds: Iterable[str]) -> str:
        """Join the exact index names of `kinds`. A wildcard could match a longer prefix."""
        return ",".join(self.index_names[kind] for kind in sorted(kinds))

    def get_existing_kinds(self) -> set[str]:
        """Return the index kinds that exist. Raise `StoreError` if rmir did not create one."""
        response = self._connection.send_request(
            "GET",
            f"/{self.join_index_names(INDEX_KINDS)}/_mapping",
            params={"ignore_unavailable": "true"},
        )
        kinds = set()
        for name, index in response.items():
            kind = str(index["mappings"].get("_meta", {}).get("rmir"))
            if kind not in self.index_names:
                raise StoreError(
                    f"The index {name!r} at {self._connection.url} was not created by rmir and "
                    "was not modified. Choose another --prefix."
                )
            kinds.add(kind)
        return kinds

    def create_indices(self, kinds: Iterable[str]) -> None:
        """Create the indices of `kinds` concurrently, so that their shards start together."""
        with ThreadPoolExecutor() as executor, self._connection.retry_policy.cancel_on_interrupt():
            list(executor.map(self.create_index, kinds))

    def create_index(self, kind: str) -> None:
        # Send the template inline: installing it would require cluster privileges.
        name = self.index_names[kind]
        body = load_template(kind)
        settings, config = body["settings"], self._connection.url.config
        if config.shards is not None and kind in _SHARDED_KINDS:
            settings["number_of_shards"] = config.shards
        if config.replicas is not None:
            settings |= {"number_of_replicas": config.replicas, "auto_expand_replicas": "false"}
        error = self._send_creation(name, body)
        # `GET /` also identifies Serverless, but needs a cluster privilege.
        if "serverless mode" in str(error.get("reason")):
            if config.shards is not None or config.replicas is not None:
                raise UsageError(
                    f"The server at {self._connection.url} is Elastic Cloud Serverless, which "
                    "manages shards and replicas. Omit --shards and --replicas."
                )
            del settings["auto_expand_replicas"]
            body["mappings"].pop("_source", None)  # Serverless always keeps the source.
            error = self._send_creation(name, body)
        if "data streams only" in str(error.get("reason")):
            advice = "A data stream template matches that name. Choose another --prefix."
            raise self._connection.build_error(f"failed to create {name}", error, advice)
        if error and error["type"] != "resource_already_exists_exception":
            raise self._connection.build_error(f"failed to create {name}", error)

    def _send_creation(self, name: str, body: Json) -> Json:
        """Create the index `name` from `body`, and return the server's error, or {}."""
        response = self._connection.send_request("PUT", f"/{name}", body, allow=(400,))
        error: Json = response.get("error", {})
        return error

    def build_corruption_error(self, missing: str) -> StoreError:
        return StoreError(
            f"The store at {self.location} is missing {missing}. "
            "Restore it from a snapshot, or create a new store with another --prefix."
        )


@lru_cache(maxsize=1 << 16)  # A story's time is also the start or end of its event and topic.
def format_date(seconds: float | None) -> str | None:
    """Format the Unix time `seconds` for a date field; None if missing or out of range.

    The value is truncated to milliseconds for Kibana. rmir reads the exact time from another field.
    """
    if seconds is None:
        return None
    try:
        return (EPOCH + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")
    except OverflowError:
        return None


def to_sort_key(seconds: float | None) -> float:
    """Map the Unix time `seconds` to a finite float, as JSON requires. None sorts first."""
    limit = sys.float_info.max
    # Adding zero turns -0.0, which the server sorts below 0.0, into 0.0.
    return -limit if seconds is None else min(max(seconds, -limit), limit) + 0.0
