"""Recovery after the disk fills up, in each stage."""

import json
from urllib.request import Request, urlopen

from faults.child import STAGES, create_file_size_hook
from faults.scenario import STORIES_BY_DAY, Scenario, assert_error_message


def test_rerun_recovers_from_file_size_limit(sqlite_location, tmp_path, expected, rng):
    scenario = Scenario(sqlite_location, tmp_path)
    for day in STORIES_BY_DAY:
        for stage in STAGES:
            # The limit is below the size of any transaction, so each one is partially written.
            result = scenario.run_detect(day, {stage: create_file_size_hook(rng.randrange(16_000))})
            assert_error_message(result, "free space")
        assert scenario.run_and_snapshot(day) == expected[day]


def test_rerun_recovers_from_flood_stage_block(
    proxy_scenario, proxy, server_url, expected, is_full_suite, rng
):
    def set_write_block(value):
        body = json.dumps({"index.blocks.read_only_allow_delete": value}).encode()
        url = f"{server_url}/{proxy_scenario.location.prefix}*/_settings"
        urlopen(Request(url, body, {"content-type": "application/json"}, method="PUT")).close()

    def block_writes(request):
        nonlocal allowed_write_count
        if request.method == "PUT" or "_bulk" in request.path:
            allowed_write_count -= 1
            if allowed_write_count < 0:
                set_write_block(True)  # on every write: a server with free space clears the block
        return proxy.forward_request(request)

    def inject_fault():
        proxy.handle_request = block_writes

    for stage in STAGES[1:] if is_full_suite else [rng.choice(STAGES[1:])]:
        allowed_write_count = rng.randrange(2)
        assert_error_message(proxy_scenario.run_with_fault("monday", stage, inject_fault), "disk")
        proxy.handle_request = proxy.forward_request
        # Reads are not blocked.
        assert proxy_scenario.count_stories() in (0, len(STORIES_BY_DAY["monday"]))
        set_write_block(None)
    assert proxy_scenario.run_and_snapshot("monday") == expected["monday"]
