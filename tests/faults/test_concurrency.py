"""Concurrent readers and writers on one store."""

import signal
import time
from contextlib import ExitStack

from support.command import run_cli

from faults.child import PAUSE, STAGES
from faults.scenario import assert_error_message


def assert_consistent_reads(scenario, before, after):
    """Assert that reads succeed, and see all of snapshot `before` and a prefix of `after`."""

    def get_immutable_fields(rows):
        return [(row["id"], row["novelty"], row["first"]) for row in rows]

    rows = run_cli("export", "--out", "-", *scenario.options).rows
    assert len(rows) >= len(before.export)
    assert get_immutable_fields(rows) == get_immutable_fields(after.export[: len(rows)])
    for listing in ("events", "topics"):
        assert run_cli(listing, "--json", *scenario.options).rows
    # The event that this story started may have no summary yet.
    latest_first_story_id = [row["id"] for row in rows if row["first"]][-1]
    for item_id in (before.events[0].id, before.topics[0].id, latest_first_story_id):
        assert run_cli("show", item_id, "--json", *scenario.options).rows


def test_suspended_writer_excludes_writers_and_does_not_block_readers(
    create_scenario, expected, is_full_suite, rng
):
    scenario = create_scenario()
    with scenario.start_detect("monday") as process:
        assert process.wait_for_result().status == 0
    durations, read_count = process.durations, 0
    with scenario.start_detect("tuesday", dict.fromkeys(STAGES[1:], PAUSE)) as writer:
        for stage in STAGES[1:]:
            writer.wait_for_stage(stage)
            assert_error_message(scenario.run_detect("monday"), "Another")
            assert_consistent_reads(scenario, *expected.values())
            writer.resume()
            for _ in range(10 if is_full_suite else 1):
                delay = rng.uniform(0, durations[stage] / (5 if is_full_suite else 1.5))
                if writer.poll_stage_change(time.monotonic() + delay):
                    break
                writer.send_signal(signal.SIGSTOP)
                if not writer.poll_stage_change(time.monotonic() + 0.01):
                    assert_consistent_reads(scenario, *expected.values())
                    read_count += 1
                writer.send_signal(signal.SIGCONT)
        assert scenario.take_snapshot(writer.wait_for_result()) == expected["tuesday"]
    print("reads while the writer was suspended:", read_count)  # noqa: T201


def test_writers_racing_to_create_store_succeed_or_report_lock(
    create_scenario, expected, is_full_suite
):
    for _ in range(5 if is_full_suite else 1):
        scenario = create_scenario()
        with ExitStack() as stack:
            processes = [stack.enter_context(scenario.start_detect("monday")) for _ in range(3)]
            results = [process.wait_for_result() for process in processes]
        successful_result, *other_results = sorted(results, key=lambda result: result.status)
        assert scenario.take_snapshot(successful_result) == expected["monday"]
        for result in other_results:
            if result.status:
                assert_error_message(result, "Another")
            else:
                assert result.rows == successful_result.rows
