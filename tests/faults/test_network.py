"""Server overload, lost requests and responses, and requests delivered after their writer died."""

import json
import signal
import threading
from collections import Counter

from faults.child import STAGES
from faults.scenario import STORIES_BY_DAY, assert_error_message

OVERLOAD_RESPONSE = 429, json.dumps({"error": {"type": "es_rejected_execution_exception"}}).encode()


def test_run_retries_429_503_and_lost_messages(proxy_scenario, proxy, expected, is_full_suite, rng):
    fault_counts = Counter()
    faults = ["429", "503", "lost request", "lost response"]

    def fail_randomly(request):
        if rng.random() > 0.12:
            return proxy.forward_request(request)
        fault = faults[fault_counts.total() % len(faults)]
        fault_counts[fault] += 1
        if fault == "lost response":
            proxy.forward_request(request)
        return {"429": OVERLOAD_RESPONSE, "503": (503, b"{}")}.get(fault)

    for day in STORIES_BY_DAY if is_full_suite else ["monday"]:
        proxy.handle_request = fail_randomly
        result = proxy_scenario.run_detect(day)
        proxy.handle_request = proxy.forward_request
        assert proxy_scenario.take_snapshot(result) == expected[day]
    assert fault_counts.keys() == set(faults)
    print("injected:", dict(fault_counts))  # noqa: T201


def test_outage_fails_run_and_stale_lease_does_not_block_rerun(
    proxy_scenario, proxy, expected, is_full_suite, rng
):
    def drop_requests(request):
        nonlocal allowed_request_count
        allowed_request_count -= 1
        # The first dropped request reaches the server, and only its response is lost.
        response = proxy.forward_request(request) if allowed_request_count >= -1 else None
        return response if allowed_request_count >= 0 else None

    def start_outage():
        proxy.handle_request = drop_requests

    for day in STORIES_BY_DAY if is_full_suite else ["monday"]:
        for stage in STAGES:
            allowed_request_count = rng.randrange(4)
            assert_error_message(proxy_scenario.run_with_fault(day, stage, start_outage), proxy.url)
            proxy.handle_request = proxy.forward_request
        assert proxy_scenario.run_and_snapshot(day) == expected[day]


def test_rerun_tolerates_delayed_bulk_request_of_killed_writer(proxy_scenario, proxy, expected):
    """The request arrives after the rerun has deleted the killed run's uncommitted documents."""
    delayed_requests, intercepted, killed = [], threading.Event(), threading.Event()

    def delay_bulk_request(request):
        if "-stories/_bulk" not in request.path:
            return proxy.forward_request(request)
        delayed_requests.append(request)
        intercepted.set()
        killed.wait()
        return None

    proxy.handle_request = delay_bulk_request
    with proxy_scenario.start_detect("monday") as process:
        assert intercepted.wait(60)
        process.send_signal(signal.SIGKILL)
        assert process.wait_for_result().status == -signal.SIGKILL
    killed.set()

    def deliver_delayed_request(request):
        if "-stories/_mget" in request.path and delayed_requests:
            assert proxy.forward_request(delayed_requests[0])[0] == 200
            delayed_requests.clear()
        return proxy.forward_request(request)

    proxy.handle_request = deliver_delayed_request
    assert proxy_scenario.run_and_snapshot("monday") == expected["monday"]
    assert not delayed_requests
