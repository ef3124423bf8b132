"""A dedicated server is killed and restarted, with a writer in each stage."""

from contextlib import ExitStack
from functools import partial

import pytest
from support.locations import Location

from faults.child import PAUSE, STAGES
from faults.scenario import SHORT_RETRY_OPTIONS, Scenario, assert_error_message
from faults.servers import find_free_port, run_server_script

LONG_RETRY_OPTIONS = ("--retry-for", "150")


@pytest.fixture
def control_server(is_full_suite):
    if not is_full_suite:
        pytest.skip("starts a server twice: set RMIR_FAULTS=full")
    control = partial(run_server_script, port=find_free_port())
    yield control
    control("stop")


def test_writers_recover_from_server_restart(control_server, tmp_path, expected):
    """Writers with a long --retry-for continue. The others fail, and succeed on a rerun."""
    url = control_server("start")
    with ExitStack() as stack:

        def start_paused_writer(stage, prefix, options):
            scenario = Scenario(Location(url, f"{prefix}-{stage}"), tmp_path)
            assert scenario.run_detect("monday").status == 0
            process = stack.enter_context(scenario.start_detect("tuesday", {stage: PAUSE}, options))
            process.wait_for_stage(stage)
            return scenario, process

        retrying_writers = [
            start_paused_writer(stage, "retrying", LONG_RETRY_OPTIONS) for stage in STAGES[1:]
        ]
        failing_writers = [
            start_paused_writer(stage, "failing", SHORT_RETRY_OPTIONS) for stage in STAGES[1:]
        ]
        for _, process in retrying_writers + failing_writers:
            process.resume()
        control_server("crash")
        for _, process in failing_writers:
            assert_error_message(process.wait_for_result(), url)
        control_server("start")
        for scenario, process in retrying_writers:
            assert scenario.take_snapshot(process.wait_for_result()) == expected["tuesday"]
        for scenario, _ in failing_writers:
            assert scenario.count_stories() >= len(expected["monday"].export)
            assert scenario.run_and_snapshot("tuesday") == expected["tuesday"]
