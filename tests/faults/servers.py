"""Dedicated servers that a test may kill, through scripts/search-server."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

SERVER_SCRIPT = Path(__file__).parents[2] / "scripts" / "search-server"
TRANSPORT_PORT_OFFSET = 100


def find_free_port(node_count=1):
    """Return the first of `node_count` consecutive free HTTP ports with free transport ports."""
    # Below the ephemeral range, where a client's connection could take a crashed node's port.
    for first_port in range(21_000, 30_000, 2 * TRANSPORT_PORT_OFFSET):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first_port, first_port + node_count):
                for offset in (0, TRANSPORT_PORT_OFFSET):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port + offset))
            return first_port
    raise AssertionError("No port from 21000 to 30000 is free.")


def run_server_script(action, port):
    command = [SERVER_SCRIPT, action, str(port)]
    # The optimizing compiler would take most of the CPU time of such a short-lived server.
    environment = os.environ | {"SEARCH_SERVER_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1"}
    return subprocess.check_output(command, env=environment, text=True).strip()
