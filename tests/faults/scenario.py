"""Two days of input for one store. The second has duplicates, late stories and an edit."""

from dataclasses import dataclass
from pathlib import Path

from support.news import generate_synthetic_stories, load_sample, write_jsonl

import rmir
from faults.child import PAUSE
from faults.process import CliProcess
from rmir.errors import MissingStoreError

_SYNTHETIC = generate_synthetic_stories(100, seed=3)
_LATE = _SYNTHETIC[5:50:5]
_EDITED = _SYNTHETIC[21] | {"text": _SYNTHETIC[21]["text"] + " Corrected on Tuesday."}
_WORDLESS = {"id": "wordless", "title": "?"}
STORIES_BY_DAY = {
    "monday": [story for story in _SYNTHETIC[:55] if story not in _LATE] + load_sample()[:4],
    "tuesday": _SYNTHETIC[52:] + _LATE + load_sample()[4:8] + [_EDITED, _WORDLESS],
}
STORED_COUNT_BY_DAY = {  # cumulative
    "monday": len(STORIES_BY_DAY["monday"]),
    "tuesday": len({story["id"] for stories in STORIES_BY_DAY.values() for story in stories}),
}
SHORT_RETRY_OPTIONS = ("--retry-for", "0.05")


@dataclass
class Snapshot:
    output_rows: list  # the command's standard output
    export: list
    events: list
    topics: list
    totals: object
    canonical_ids: dict  # by merged id


class Scenario:
    """Runs `rmir detect` on the store at `location`, with the input files in `directory`."""

    def __init__(self, location, directory):
        self.location, self._directory = location, Path(directory)
        self.options = ["--store", location.store, "--prefix", location.prefix]
        for day, stories in STORIES_BY_DAY.items():
            write_jsonl(self._directory / f"{day}.jsonl", stories)

    def start_detect(self, day, hooks=None, options=()):
        input_path = self._directory / f"{day}.jsonl"
        return CliProcess(["detect", input_path, "--out", "-", *self.options, *options], hooks)

    def run_detect(self, day, hooks=None):
        with self.start_detect(day, hooks) as process:
            return process.wait_for_result()

    def run_with_fault(self, day, stage, inject_fault):
        """Detect the stories of `day`, and call `inject_fault` in the parent at `stage`."""
        with self.start_detect(day, {stage: PAUSE}, SHORT_RETRY_OPTIONS) as process:
            process.wait_for_stage(stage)
            inject_fault()
            process.resume()
            return process.wait_for_result()

    def open_archive(self):
        return rmir.open(self.location.store, self.location.prefix)

    def count_stories(self):
        try:
            with self.open_archive() as archive:
                return archive.totals().stories
        except MissingStoreError:
            return 0

    def take_snapshot(self, result):
        """Return the output of the command `result`, with the store's current contents."""
        output_rows = result.rows
        with self.open_archive() as archive:
            export = list(archive.export(text=True))
            canonical_ids = _resolve_merged_ids(archive, export, "event")
            canonical_ids |= _resolve_merged_ids(archive, export, "topic")
            events, topics, totals = archive.events(), archive.topics(), archive.totals()
        return Snapshot(output_rows, export, events, topics, totals, canonical_ids)

    def run_and_snapshot(self, day):
        return self.take_snapshot(self.run_detect(day))


def _resolve_merged_ids(archive, export, level):
    current_ids = {row[level] for row in export if row[level]}
    max_number = max(int(cluster_id[1:]) for cluster_id in current_ids)
    merged_ids = {f"{level[0]}{number}" for number in range(1, max_number)} - current_ids
    return {
        merged_id: getattr(archive.show(merged_id, limit=1), level).id for merged_id in merged_ids
    }


def assert_error_message(result, expected_text=""):
    """Assert that `result` is a failure whose message has `expected_text` and no traceback."""
    assert result.status == 1, result
    assert result.err.splitlines()[-1].startswith("Error: "), result.err
    assert "Traceback" not in result.err
    assert expected_text in result.err, result.err
