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
from tune_jobs.messages import Breakdown, PackNews, Plan, Report, Trial
from tune_jobs.meter import Meter, Throughput

_IDLE_POLL_S = 5.0


@dataclass(frozen=True)
class Activity:
    """Each started trial's iteration, and the speed so far."""

    iterations: Mapping[str, int]
    throughput: Throughput | None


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
        self._meter = Meter()
        self._suggested_at: dict[str, float] = {}

    async def run_packs(self, board: Any) -> None:
        """Set the packs going, and fail the trials of any that dies."""
        await asyncio.gather(*(self._run_pack(board, index) for index in range(len(self._packs))))

    async def submit(self, trial: Trial) -> None:
        self._waiting[trial.id] = trial
        self._suggested_at[trial.id] = time.monotonic()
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
        parts = await asyncio.gather(*(self._judge(run, policy, batch) for batch in batches))
        return [score for part in parts for score in part]

    async def exchange(self, news: PackNews) -> tuple[list[str], list[Trial]]:
        """Take a pack's news. Return the members it should drop, and the trials it should add."""
        iterations, structure = news.iterations, news.structure
        self._measure(news)
        for report in news.reports:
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
        joining = fitting[: news.slots - staying]
        for trial in joining:
            self._placed[trial.id] = (news.pack, self._waiting.pop(trial.id))
        # Queueing for a slot, or for the simulator to start, is no delay of ours.
        cold = [] if self._meter.is_warm(news.pack) else joining
        for trial in [*self._waiting.values(), *cold]:
            self._suggested_at.pop(trial.id, None)
        return leaving, joining

    async def activity(self) -> Activity:
        return Activity(dict(self._iterations), self._meter.throughput())

    def _measure(self, news: PackNews) -> None:
        """Count the iteration that this pack has just run, for trials that are still wanted."""
        now = time.monotonic()
        trials = [trial for pack, trial in self._placed.values() if pack == news.pack]
        for trial in trials:
            self._iterations[trial.id] = news.iterations.get(trial.id, self._plan.iterations)
            if trial.id in self._suggested_at:
                self._meter.start_delays_s.append(now - self._suggested_at.pop(trial.id))
        if steps := [self._plan.envs * trial.settings["ppo.steps_per_env"] for trial in trials]:
            self._meter.add(news.pack, now, news.busy_s, steps, news.slots)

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
