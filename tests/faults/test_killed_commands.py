"""SIGKILL between any two writes of corrections, `remove`, `watch`, `copy` and the migration.

The full suite kills each command before each of its writes, on a new store each time. The quick
one runs the commands in sequence on one store, and kills each at one random write; it
covers every write only for `remove` on SQLite.
"""

import signal
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import count

import pytest
from support.frozen_stores import restore_store
from support.locations import Location
from support.news import load_sample, write_jsonl

import rmir
from faults.process import CliProcess
from faults.scenario import STORIES_BY_DAY
from faults.write_steps import install_kill_switch
from rmir.errors import MissingStoreError
from rmir.storage.factory import open_store


def run_command(args, location, kill_step=None):
    """Run `args` on the store at `location`. For `copy`, that is the destination."""
    if args[0] == "copy":
        args = [*args, location.store, "--to-prefix", location.prefix]
    else:
        args = [*args, "--store", location.store, "--prefix", location.prefix]
    hooks = {} if kill_step is None else {"opening": partial(install_kill_switch, kill_step)}
    with CliProcess(args, hooks) as process:
        return process.wait_for_result()


def dump_store(location):
    """Return the contents of the store at `location`, or None if there is none."""
    with rmir.open(location.store, location.prefix) as archive:
        try:
            info = archive.info()
        except MissingStoreError:
            return None
        rows = list(archive.export(text=True)), archive.events(), archive.topics()
    with closing(open_store(location.store, location.prefix)) as store:
        metadata = store.list_metadata()
    return info.format, info.stories, info.waiting, info.unrefined, rows, metadata


def assert_rerun_recovers(args, location, expected):
    result = run_command(args, location)
    # A command that was killed after its last commit may report that nothing is left to do.
    assert result.status in (0, 1, 2) and "Traceback" not in result.err, result
    assert dump_store(location) == expected, result


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """By name, each command's arguments, a copy of the store before it, and the result."""
    directory = tmp_path_factory.mktemp("steps")
    backup, location = directory / "backup.db", Location(str(directory / "store.db"), "rmir")
    with rmir.open(backup) as archive:
        archive.detect(STORIES_BY_DAY["monday"])
        first, second, third, *_, last = (
            archive.show(event.id, limit=None) for event in archive.events(limit=None)
        )
    story_ids = [row["id"] for row in third.stories]
    input_path = write_jsonl(directory / "tuesday.jsonl", STORIES_BY_DAY["tuesday"])
    commands = {
        "copy": ["copy", "--store", backup],
        "merge": ["merge", first.event.id, second.event.id],
        "move": ["move", story_ids[0], "--to", first.event.id],
        "move to new event": ["move", story_ids[1], "--new"],
        "move event": ["move", third.event.id, "--to", first.topic.id],
        "split": ["split", third.event.id],
        "rename": ["rename", third.event.id, "Made-up name"],
        "remove": ["remove", story_ids[2], *(row["id"] for row in last.stories), "--yes"],
        "watch": ["watch", input_path, "--once"],
        "remove all": ["remove", "--all", "--yes"],
    }
    results, previous = {}, None
    for name, args in commands.items():
        if source := previous and directory / f"before {name}.db":
            with rmir.open(location.store) as archive:
                archive.copy(source)
        result = run_command(args, location)
        assert result.status == 0, result
        expected = dump_store(location)
        assert expected != previous, f"{name} must change the store."
        results[name], previous = (args, source, expected), expected
    return results


def kill_at_every_write(args, create_location, expected):
    """Kill `args` before each write, at a new `create_location()`; return the number of kills."""
    for kill_step in count():
        location = create_location()
        status = run_command(args, location, kill_step).status
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert_rerun_recovers(args, location, expected)
        if not is_file_store(location):  # A server limits its shard count.
            run_command(["remove", "--all", "--yes"], location)
    assert kill_step and dump_store(location) == expected
    return kill_step


def kill_at_random_write(args, location, expected, rng):
    """Kill `args` before a random early write, and rerun it. Return whether it had that many."""
    kill_step = rng.randrange(8 if is_file_store(location) else 16)
    status = run_command(args, location, kill_step).status
    if status == -signal.SIGKILL:
        assert_rerun_recovers(args, location, expected)
        return True
    assert (status, dump_store(location)) == (0, expected)
    return False


def is_file_store(location):
    return "://" not in location.store


def create_copy(create_scenario, source):
    """Return a new location with a copy of the store at the path `source`, if that is set."""
    location = create_scenario().location
    if source:
        with rmir.open(source) as archive:
            archive.copy(location.store, prefix=location.prefix)
    return location


def test_rerun_recovers_from_kill_in_each_command(create_scenario, steps, is_full_suite, rng):
    location = create_scenario().location
    if is_full_suite:
        exhaustive_names, sampled_names = list(steps), []
    elif is_file_store(location):
        exhaustive_names, sampled_names = ["remove"], list(steps)
    else:
        exhaustive_names, sampled_names = [], ["rename", "remove", "watch", "remove all"]
        location = create_copy(create_scenario, steps["rename"][1])
    kill_counts = Counter()
    for name in exhaustive_names:
        args, source, expected = steps[name]
        create_location = partial(create_copy, create_scenario, source)
        kill_counts[name] += kill_at_every_write(args, create_location, expected)
    for name in sampled_names:
        args, _, expected = steps[name]
        kill_counts[name] += kill_at_random_write(args, location, expected, rng)
    assert kill_counts.total() >= 3
    print("kills by command:", dict(kill_counts))  # noqa: T201


def test_rerun_recovers_from_kill_in_migration(create_scenario, tmp_path, is_full_suite, rng):
    def create_location():
        location = create_scenario().location
        restore_store(1, location)
        return location

    stories = [story | {"id": f"later-{story['id']}"} for story in load_sample()[:5]]
    args = ["detect", write_jsonl(tmp_path / "later.jsonl", stories)]
    reference = Location(str(tmp_path / "reference.db"), "rmir")
    restore_store(1, reference)
    assert run_command(args, reference).status == 0
    expected = dump_store(reference)
    assert expected[0] == 2
    if is_full_suite:
        print("kills:", kill_at_every_write(args, create_location, expected))  # noqa: T201
    else:
        assert kill_at_random_write(args, create_location(), expected, rng)
