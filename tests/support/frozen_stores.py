"""Restores the frozen stores of each format, without any of rmir's code."""

import json
import lzma
from pathlib import Path
from urllib.request import Request, urlopen

_STORAGE_TESTS = Path(__file__).parents[1] / "storage"


def send_request(method, url, *documents):
    body = "".join(f"{json.dumps(document)}\n" for document in documents).encode() or None
    request = Request(url, body, {"content-type": "application/json"}, method=method)
    with urlopen(request) as response:
        return json.load(response)


def read_fixture(version, name):
    content = (_STORAGE_TESTS / f"format_{version}" / name).read_bytes()
    return lzma.decompress(content) if name.endswith(".xz") else content


def load_expected(version):
    """Return the input of the stores of format `version`, and the results that they gave."""
    return json.loads(read_fixture(version, "expected.json"))


def restore_store(version, location):
    """Write the fixture to `location`: a path, or the test server's own URL and a prefix."""
    if not location.store.startswith("http"):
        Path(location.store).write_bytes(read_fixture(version, "store.db.xz"))
        return
    for kind, index in json.loads(read_fixture(version, "indices.json.xz")).items():
        documents = index.pop("documents").items()
        lines = [line for key, body in documents for line in ({"index": {"_id": key}}, body)]
        index_url = f"{location.store}/{location.prefix}-{kind}"
        send_request("PUT", index_url, index)
        assert not send_request("POST", f"{index_url}/_bulk?refresh=true", *lines)["errors"]
