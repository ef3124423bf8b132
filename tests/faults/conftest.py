"""RMIR_FAULTS=full runs the whole suite, and RMIR_FAULT_SEED seeds the timing of the faults."""

import os
import random
from contextlib import ExitStack

import pytest
from support.locations import Location, create_temporary_prefix

from faults.scenario import STORED_COUNT_BY_DAY, STORIES_BY_DAY, Scenario


@pytest.fixture(scope="session")
def is_full_suite():
    return os.environ.get("RMIR_FAULTS") == "full"


@pytest.fixture
def rng(request):
    return random.Random(f"{os.environ.get('RMIR_FAULT_SEED', '0')} {request.node.name}")


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """Each day's snapshot after an uninterrupted run on SQLite: the reference for both backends."""
    directory = tmp_path_factory.mktemp("expected")
    scenario = Scenario(Location(str(directory / "store.db"), "rmir"), directory)
    snapshots = {day: scenario.run_and_snapshot(day) for day in STORIES_BY_DAY}
    assert {day: len(snapshot.export) for day, snapshot in snapshots.items()} == STORED_COUNT_BY_DAY
    monday_ids, tuesday_ids = (snapshot.canonical_ids.keys() for snapshot in snapshots.values())
    assert monday_ids and tuesday_ids - monday_ids, "Each day's refinement must merge clusters."
    return snapshots


@pytest.fixture(params=["sqlite", "server"])
def create_scenario(request, tmp_path_factory):
    """A factory of scenarios, each with an empty store on the parametrized backend."""
    url = request.getfixturevalue("server_url") if request.param == "server" else None
    with ExitStack() as cleanup:

        def create_empty_scenario():
            directory = tmp_path_factory.mktemp("scenario")
            if url:
                prefix = cleanup.enter_context(create_temporary_prefix(url))
                return Scenario(Location(url, prefix), directory)
            return Scenario(Location(str(directory / "store.db"), "rmir"), directory)

        yield create_empty_scenario


@pytest.fixture
def proxy_scenario(proxy_location, tmp_path):
    """A scenario whose store the official Elasticsearch client reaches through `proxy`."""
    return Scenario(proxy_location, tmp_path)
