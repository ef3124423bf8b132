"""SIGKILL and SIGINT, sent by the parent at random times in every stage."""

import signal
from collections import Counter

from faults.child import STAGES
from faults.scenario import STORED_COUNT_BY_DAY, STORIES_BY_DAY


class SignalInjector:
    """Sends `signal_number` until `quota` runs have exited with `expected_status` in each stage.

    A signal counts for the stage that the child last reported, not the one that was targeted.
    """

    def __init__(self, signal_number, expected_status, quota, rng):
        self._signal_number, self._expected_status = signal_number, expected_status
        self._quota, self._rng = quota, rng
        self._daily_quota = 1 if quota < 10 else 3  # spreads the signals over stores and days
        self._durations = dict.fromkeys(STAGES, 0.05)  # seconds; initial estimates
        self.delivered_counts = Counter()

    def run_scenarios(self, create_scenario, expected):
        for _ in range(10 + self._quota):
            scenario = create_scenario()
            for day in STORIES_BY_DAY:
                result = self._rerun_until_success(scenario, day)
                assert scenario.take_snapshot(result) == expected[day]
                if all(self.delivered_counts[stage] >= self._quota for stage in STAGES):
                    return
        raise AssertionError(f"Expected {self._quota} signals per stage: {self.delivered_counts}")

    def _rerun_until_success(self, scenario, day):
        daily_counts, story_count = Counter(), scenario.count_stories()
        while True:
            target_stages = {
                stage
                for stage in STAGES
                if daily_counts[stage] < self._daily_quota
                and self.delivered_counts[stage] < self._quota
            }
            if story_count == STORED_COUNT_BY_DAY[day]:
                target_stages.discard("indexing")  # It would only skip known stories.
            with scenario.start_detect(day) as process:
                self._inject_signal(process, target_stages)
                result = process.wait_for_result()
            if result.status == 0:
                return result
            assert result.status == self._expected_status, result
            assert "Traceback" not in result.err, result
            daily_counts[process.stage] += 1
            self.delivered_counts[process.stage] += 1
            previous_count, story_count = story_count, scenario.count_stories()
            assert story_count in (previous_count, STORED_COUNT_BY_DAY[day]), (
                "Indexing must be atomic and durable."
            )

    def _inject_signal(self, process, target_stages):
        while stage := process.wait_for_next_stage():
            # A resumed stage is shorter than a complete one, so the estimate decays slowly.
            for completed_stage, duration in process.durations.items():
                estimate = self._durations.get(completed_stage, 0)
                self._durations[completed_stage] = max(duration, 0.9 * estimate)
            process.durations.clear()
            if stage in target_stages and self._rng.random() < 0.8:
                deadline = process.stage_start_time + self._rng.uniform(0, self._durations[stage])
                if not process.poll_stage_change(deadline):
                    process.send_signal(self._signal_number)
                    return


def test_rerun_recovers_from_sigkill_in_every_stage(create_scenario, expected, is_full_suite, rng):
    injector = SignalInjector(signal.SIGKILL, -signal.SIGKILL, 25 if is_full_suite else 2, rng)
    injector.run_scenarios(create_scenario, expected)
    print("kills by stage:", dict(injector.delivered_counts))  # noqa: T201


def test_rerun_recovers_from_sigint_in_every_stage(create_scenario, expected, is_full_suite, rng):
    injector = SignalInjector(signal.SIGINT, 130, 5 if is_full_suite else 1, rng)
    injector.run_scenarios(create_scenario, expected)
    print("interrupts by stage:", dict(injector.delivered_counts))  # noqa: T201
