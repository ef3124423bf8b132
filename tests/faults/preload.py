"""Preloads the compiled code and the clients in the fork server, so that children start quickly."""

import gc
import tempfile
from pathlib import Path

from elasticsearch import Elasticsearch  # noqa: F401
from opensearchpy import OpenSearch  # noqa: F401
from support import command

import rmir
from faults.child import override_constants
from rmir.storage.elasticsearch.store import ServerStore  # noqa: F401

override_constants()
with tempfile.TemporaryDirectory() as directory:
    command.run_cli("detect", rmir.SAMPLE, "--store", Path(directory, "warmup.db"))
gc.freeze()
