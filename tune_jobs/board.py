"""The actor where trials meet packs and checkpoints meet judges.

Packs pull work between iterations and never wait for a judge. Tune's trials wait here for their
next checkpoint. Everything runs on one event loop, so no state needs a lock.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray

from evaluators.judge import Batch
from evaluators.policy import Policy
from results.store import Run
from tune_jobs.messages import Breakdown, Plan, Report, Trial

_IDLE_POLL_S = 5.0


@dataclass(frozen=True)
class Activity:
    """Training so far: each started trial's iteration, and environment steps against the clock."""

    iterations: Mapping[str, int]
    env_steps: int
    steps_per_s: float
    backlog: int


class Board:
    def __init__(self, plan: Plan, packs: Sequence[Any], judges: Sequence[Any]) -> None:
        self._plan, self._packs = plan, packs
        self._live_packs, self._last_error = len(packs), ""
        self._idle_judges: asyncio.Queue[Any] = asyncio.Queue()
        for judge in judges:
            self._idle_judges.put_nowait(judge)
        self._waiting: dict[str, Trial] = {}
        self._placed: dict[str, tuple[int, Trial]] = {}
        self._reports: defaultdict[str, asyncio.Queue[Report]] = defaultdict(asyncio.Queue)
        self._arrival = asyncio.Event()
        self._iterations: dict[str, int] = {}
        self._env_steps, self._backlog = 0, 0
        self._history: list[tuple[float, int]] = []

    async def run_packs(self, board: Any) -> None:
        """Set the packs going, and fail the trials of any that dies."""
        await asyncio.gather(*(self._run_pack(board, index) for index in range(len(self._packs))))

    async def submit(self, trial: Trial) -> None:
        self._waiting[trial.id] = trial
        self._arrival.set()
        self._fail_if_no_packs()

    async def withdraw(self, trial_id: str) -> None:
        """Free the trial's slot, and drop what it trained ahead of its last judgement."""
        for register in (self._waiting, self._placed, self._reports, self._iterations):
            register.pop(trial_id, None)

    async def next_report(self, trial_id: str) -> Report:
        return await self._reports[trial_id].get()

    async def judge(self, run: Run, policy: Policy, batches: Sequence[Batch]) -> list[float]:
        """Store the policy's episodes, spread over whichever judges come free, and score them."""
        self._backlog += 1
        try:
            parts = await asyncio.gather(*(self._judge(run, policy, batch) for batch in batches))
        finally:
            self._backlog -= 1
        return [score for part in parts for score in part]

    async def exchange(
        self,
        pack: int,
        reports: Sequence[Report],
        iterations: Mapping[str, int],
        slots: int,
        structure: tuple[Any, ...] | None,
    ) -> tuple[list[str], list[Trial]]:
        """Take a pack's news. Return the members it should drop, and the trials it should add."""
        self._count_steps(pack, iterations)
        for report in reports:
            if report.trial_id in self._placed:
                self._reports[report.trial_id].put_nowait(report)
                if report.trial_id not in iterations:
                    del self._placed[report.trial_id]
        leaving = [trial_id for trial_id in iterations if trial_id not in self._placed]
        staying = len(iterations) - len(leaving)
        if not staying and not self._waiting:
            self._arrival.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), _IDLE_POLL_S)

        structure_of = self._plan.task.structure
        if not staying and self._waiting:
            structure = structure_of(next(iter(self._waiting.values())).settings)
        fitting = [t for t in self._waiting.values() if structure_of(t.settings) == structure]
        joining = fitting[: slots - staying]
        for trial in joining:
            self._placed[trial.id] = (pack, self._waiting.pop(trial.id))
        return leaving, joining

    async def activity(self) -> Activity:
        rate = 0.0
        if len(self._history) > 1:
            (start, steps_then), (end, steps_now) = self._history[0], self._history[-1]
            rate = (steps_now - steps_then) / (end - start)
        queued = sum(queue.qsize() for queue in self._reports.values())
        return Activity(dict(self._iterations), self._env_steps, rate, self._backlog + queued)

    def _count_steps(self, pack: int, iterations: Mapping[str, int]) -> None:
        """Count the iteration that this pack has just run, for trials that are still wanted."""
        trials = [trial for index, trial in self._placed.values() if index == pack]
        for trial in trials:
            self._env_steps += self._plan.envs * trial.settings["ppo.steps_per_env"]
            self._iterations[trial.id] = iterations.get(trial.id, self._plan.iterations)
        if trials:
            # The first entry ends the first iteration, which leaves start-up out of the rate.
            self._history[1:] = [(time.monotonic(), self._env_steps)]

    async def _judge(self, run: Run, policy: Policy, batch: Batch) -> list[float]:
        judge = await self._idle_judges.get()
        try:
            return list(await judge.judge.remote(run, policy, batch))
        finally:
            self._idle_judges.put_nowait(judge)

    async def _run_pack(self, board: Any, index: int) -> None:
        try:
            await self._packs[index].run.remote(board, index)
        except ray.exceptions.RayError as error:
            self._last_error = describe(error)
        self._live_packs -= 1
        for trial_id in [name for name, (pack, _) in self._placed.items() if pack == index]:
            del self._placed[trial_id]
            self._fail(trial_id)
        self._fail_if_no_packs()

    def _fail_if_no_packs(self) -> None:
        while self._waiting and not self._live_packs:
            self._fail(self._waiting.popitem()[0])

    def _fail(self, trial_id: str) -> None:
        self._reports[trial_id].put_nowait(Breakdown(trial_id, "failed", self._last_error))


def describe(error: BaseException) -> str:
    """Return the root cause of a Ray error, without the traceback wrapped around it."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return f"{type(error).__name__}: {error}".strip()
