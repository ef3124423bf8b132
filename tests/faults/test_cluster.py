"""One node of three is killed during `detect` and `watch`, on three shards with one replica."""

import json
import queue
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from support.locations import Location, create_temporary_prefix

import rmir
from faults.child import PAUSE, STAGES
from faults.process import TIMEOUT_SECONDS
from faults.scenario import STORIES_BY_DAY, Scenario
from faults.servers import find_free_port, run_server_script

INDEX_OPTIONS = ("--shards", "3", "--replicas", "1")
WATCHED_STORIES = STORIES_BY_DAY["monday"]
KILL_INDEX = 20  # in WATCHED_STORIES


class Cluster:
    def __init__(self, node_urls):
        self.node_urls = node_urls

    def get_json(self, path):
        with urlopen(f"{self.node_urls[0]}/{path}") as response:
            return json.load(response)

    def wait_for_replicas(self):
        self.get_json("_cluster/health?wait_for_nodes=3&wait_for_status=green&timeout=120s")

    def find_node(self, role):
        """Return the URL of the elected node if `role` is "manager", or else of another."""
        [manager] = self.get_json("_cat/cluster_manager?format=json")
        return next(
            url
            for url in self.node_urls
            if (manager["node"] == f"node-{urlsplit(url).port}") == (role == "manager")
        )

    def list_store_urls(self, victim_url):
        """Return two store URLs, of which only the first connects a client to `victim_url`."""
        others = [url for url in self.node_urls if url != victim_url]
        return ",".join([victim_url, *others]), ",".join([*others, victim_url])


@pytest.fixture(scope="module")
def cluster(is_full_suite):
    if not is_full_suite:
        pytest.skip("starts three servers: set RMIR_FAULTS=full")
    port = find_free_port(node_count=3)
    try:
        yield Cluster(run_server_script("start-cluster", port).split(","))
    finally:
        run_server_script("stop-cluster", port)


@pytest.fixture(params=["manager", "follower"])
def victim_url(request, cluster):
    """The node that the test kills. It is restarted afterwards."""
    cluster.wait_for_replicas()
    url = cluster.find_node(request.param)
    yield url
    run_server_script("start", urlsplit(url).port)


@pytest.fixture
def create_location(cluster, victim_url):
    """A factory of empty locations at a store URL."""
    surviving_url = next(url for url in cluster.node_urls if url != victim_url)
    with ExitStack() as stack:
        yield lambda url: Location(url, stack.enter_context(create_temporary_prefix(surviving_url)))


def kill_node(url):
    run_server_script("crash", urlsplit(url).port)


def test_detect_survives_node_failure(cluster, victim_url, create_location, tmp_path, expected):
    connected_url, other_url = cluster.list_store_urls(victim_url)
    cases = [*((connected_url, stage) for stage in STAGES), (other_url, "assigning")]
    with ExitStack() as stack:
        writers = []
        for url, stage in cases:
            scenario = Scenario(create_location(url), tmp_path)
            scenario.options += INDEX_OPTIONS
            assert scenario.run_detect("monday").status == 0
            process = stack.enter_context(scenario.start_detect("tuesday", {stage: PAUSE}))
            process.wait_for_stage(stage)
            writers.append((scenario, process))
        cluster.wait_for_replicas()
        for _, process in writers:
            process.resume()
        kill_node(victim_url)
        assert all(process.is_running() for _, process in writers)
        for scenario, process in writers:
            assert scenario.take_snapshot(process.wait_for_result()) == expected["tuesday"]


class WatchProcess:
    def __init__(self, process):
        self._process, self._lines, self.alerts = process, queue.Queue(), []
        threading.Thread(target=self._read_lines, daemon=True).start()

    def _read_lines(self):
        for line in self._process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def send_story(self, story):
        print(json.dumps(story), file=self._process.stdin, flush=True)

    def wait_for_alert(self):
        line = self._lines.get(timeout=TIMEOUT_SECONDS)
        assert line, f"watch exited with status {self._process.wait()}"
        self.alerts.append(json.loads(line))

    def wait_for_exit(self):
        self._process.stdin.close()
        assert self._lines.get(timeout=TIMEOUT_SECONDS) is None, "An alert was repeated."
        assert self._process.wait(TIMEOUT_SECONDS) == 0


@contextmanager
def start_watch(location):
    command = [sys.executable, "-m", "rmir", "watch", "--all", "--json", "--refine-every", "3600"]
    command += ["--store", location.store, "--prefix", location.prefix, *INDEX_OPTIONS]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield WatchProcess(process)
        finally:
            process.kill()


def watch_stories(locations, inject_fault):
    """Stream the stories to a `watch` at each of `locations`, and return each one's results."""
    with ExitStack() as stack:
        processes = [stack.enter_context(start_watch(location)) for location in locations]
        for index, story in enumerate(WATCHED_STORIES):
            for process in processes:
                process.send_story(story)
            if index == KILL_INDEX:
                inject_fault()
            for process in processes:
                process.wait_for_alert()
        for process in processes:
            process.wait_for_exit()
    results = []
    for location, process in zip(locations, processes, strict=True):
        with rmir.open(location.store, location.prefix) as archive:
            rows = list(archive.export(text=True)), archive.events(), archive.topics()
        results.append((process.alerts, *rows))
    return results


def test_watch_survives_node_failure(cluster, victim_url, create_location, server_location):
    locations = list(map(create_location, cluster.list_store_urls(victim_url)))
    expected, *results = watch_stories([server_location, *locations], lambda: kill_node(victim_url))
    assert [alert["id"] for alert in expected[0]] == [story["id"] for story in WATCHED_STORIES]
    assert results == [expected, expected]
