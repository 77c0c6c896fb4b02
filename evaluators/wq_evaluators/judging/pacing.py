"""Playing a batch a stretch at a time, so that an interruption loses little.

Episodes that run side by side all end together. So a slow policy or robot gets fewer at once, and
the batch's one part is written again, longer, after each stretch.
"""

import math
import time
from collections.abc import Callable
from itertools import takewhile

import pyarrow as pa

from wq_common.files import digest
from wq_evaluators.judging.judge import MOST_ENVS, Batch, Exam
from wq_evaluators.judging.judge import Judge as Player
from wq_evaluators.policies.policy import Policy
from wq_results.store.run import Run, as_table, read_part

# A stretch starts rollouts for the first of these times, and each aims to last the second.
_STRETCH_S, _ROLLOUT_S = 6.0, 14.0
# A rollout is timed over its start, and given up if it would overrun by more than this factor.
_SAMPLE_S, _SLACK = 0.5, 1.4
# A shorter step is mostly the Python around MuJoCo, which fewer episodes would not shorten.
_SHORTEST_STEP_S = 0.004


class _TooSlowError(Exception):
    pass


class Judge:
    """It runs in the caller, or as a Ray actor that `ps` lists as it does a sweep's judges."""

    def __init__(self, exam: Exam, threads: int = 1) -> None:
        self._exam, self._player = exam, Player(exam, threads)
        self._most_rows = MOST_ENVS[exam.device]

    def judge(self, run: Run, policy: Policy, batch: Batch) -> tuple[str, Batch, int]:
        """Store a further stretch of the batch. Return the policy's id, the batch and its rows."""
        part = run.part("episodes", f"{policy.id}-{digest(self._exam.seed, batch)}")
        tables = [read_part(part)] if part.is_file() else []
        stored, deadline = sum(map(len, tables)), time.monotonic() + _STRETCH_S
        while stored < len(batch):
            episodes = self._next_rollout(batch[stored:])
            try:
                columns = self._player.columns(policy, episodes, self._stopwatch(episodes))
            except _TooSlowError:
                continue
            tables.append(as_table("episodes", columns))
            stored += len(episodes)
            if time.monotonic() > deadline:
                break
        run.write_table(part, pa.concat_tables(tables))
        return policy.id, batch, stored

    def close(self) -> None:
        self._player.close()

    def _next_rollout(self, rest: Batch) -> Batch:
        """Return an equal share of the first episodes that have the same ground."""
        scenarios = self._exam.suite.scenarios
        terrain = scenarios[rest[0][0]].terrain
        alike = len(list(takewhile(lambda each: scenarios[each[0]].terrain == terrain, rest)))
        return rest[: math.ceil(alike / math.ceil(alike / self._most_rows))]

    def _stopwatch(self, episodes: Batch) -> Callable[[], None]:
        """Return what a rollout calls at each step. It finds how many episodes fit into one."""
        exam, ticks = self._exam, list[float]()
        longest_s = max(exam.suite.scenarios[index].settings["episode_s"] for index, _ in episodes)
        allowed_s = max(_ROLLOUT_S * exam.task.control_dt_s / longest_s, _SHORTEST_STEP_S)
        # Isaac Lab takes longer to build another batch than to finish this one.
        timing = exam.sim == "mujoco"

        def on_step() -> None:
            nonlocal timing
            if not timing:
                return
            ticks.append(time.monotonic())
            # The first step also opens the policy's runtime.
            if len(ticks) < 3 or ticks[-1] - ticks[1] < _SAMPLE_S:
                return
            timing, step_s = False, (ticks[-1] - ticks[1]) / (len(ticks) - 2)
            fit = max(1, int(len(episodes) * allowed_s / step_s))
            if step_s > allowed_s * _SLACK and len(episodes) > 1:
                self._most_rows = fit
                raise _TooSlowError
            self._most_rows = min(max(self._most_rows, fit), MOST_ENVS[exam.device])

        return on_step
