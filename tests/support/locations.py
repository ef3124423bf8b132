"""Store locations for tests."""

import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.request import Request, urlopen


@dataclass(frozen=True)
class Location:
    store: str
    prefix: str


@contextmanager
def create_temporary_prefix(server_url):
    """Yield a unique index prefix, then delete its indices from the server at `server_url`."""
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    yield prefix
    with urlopen(f"{server_url}/{prefix}*/_alias") as response:
        indices = ",".join(json.load(response))
    if indices:
        urlopen(Request(f"{server_url}/{indices}", method="DELETE")).close()
