"""The actor where trials meet packs and checkpoints meet judges. It owns both kinds of worker.

Packs pull work between iterations and never wait for a judge. Tune's trials wait here for their
next checkpoint. Everything runs on one event loop, so no state needs a lock.
"""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import ray

from tune_jobs.scheduling.assignments import Assignments
from tune_jobs.training.messages import Breakdown, Checkpoint, PackStatus, Plan, Report, Trial
from tune_jobs.training.throughput import Counters, Throughput
from tune_jobs.training.trainer import Trainer
from tune_jobs.training.vitals import Vitals
from tune_jobs.training.worker import PackWorker
from wq_cluster.actors import Booking, describe
from wq_cluster.pool import Pool
from wq_cluster.workers import WorkerGroup, WorkerLostError, answer
from wq_common.errors import WqError
from wq_evaluators.judging.judge import Batch, Exam, Judge
from wq_evaluators.policies.policy import Policy
from wq_results.store.run import Run

_IDLE_POLL_S = 5.0
# Starting a simulator, or judging a batch, may take this much longer than `stall_s`.
_SLOW_WORK_S = 1200
# If nothing has trained after one pack has failed so often, nothing will.
_FALSE_STARTS = 9
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|MemoryError|bad_alloc|(can't|cannot|could not|failed to|unable to) allocate",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Activity:
    """Each started trial's iteration, the speed so far, and what happened since the last time.

    `backlog` counts the checkpoints that wait for their score. `packs` are those running.
    """

    iterations: Mapping[str, int]
    throughput: Throughput | None
    backlog: int = 0
    packs: int = 0
    recent_steps_per_s: float = 0.0
    events: Sequence[str] = ()
    vitals: Mapping[tuple[str, int], Vitals] = field(default_factory=dict)


@dataclass
class _Pack:
    """One that replaces another has its index, and a new number. It may be silent `patience_s`."""

    index: int
    number: int
    slots: int
    patience_s: float
    heard_at: float = field(default_factory=time.monotonic)


class WorkQueue:
    def __init__(
        self, name: str, trainer: Trainer, plan: Plan, exam: Exam, slots: int, stall_s: float
    ) -> None:
        self._trainer, self._plan, self._slots, self._stall_s = trainer, plan, slots, stall_s
        self._packs = WorkerGroup(PackWorker, f"{name}: pack", [trainer, plan], self._run_pack)
        self._judges = Pool(Judge, f"{name}: evaluator", [exam], "judge", stall_s + _SLOW_WORK_S)
        self._assignments, self._counters = Assignments(plan.task.structure), Counters()
        self._numbers, self._running = count(), dict[int, _Pack]()
        self._false_starts: Counter[int] = Counter()
        self._reports: dict[str, list[Report]] = {}
        self._change = asyncio.Condition()
        self._iterations: dict[str, int] = {}
        self._events: list[str] = []

    async def resize(self, packs: Sequence[Booking], judges: Sequence[Booking]) -> None:
        """Start workers, and let idle packs go. Asked for one judge, it lets the others go."""
        busy = [pack.index for n, pack in self._running.items() if self._assignments.members(n)]
        self._packs.resize(packs, keep=busy)
        self._judges.resize(judges, keep={0, *(self._judges.running if len(judges) > 1 else ())})

    async def submit(self, trial: Trial) -> None:
        self._assignments.waiting[trial.id], self._reports[trial.id] = trial, []
        self._counters.suggested_at[trial.id] = time.monotonic()
        await self._announce()

    async def withdraw(self, trial_id: str) -> None:
        """Free the trial's slot, and drop what it trained ahead of its last judgement."""
        self._assignments.withdraw(trial_id)
        for register in (self._reports, self._iterations, self._counters.suggested_at):
            register.pop(trial_id, None)

    async def next_report(self, trial_id: str, after: int) -> Report:
        """Return the first report past this iteration. It is kept, in case the asker dies."""
        reports = self._reports.get(trial_id, [])
        reports[:] = [r for r in reports if isinstance(r, Breakdown) or r.iteration > after]
        async with self._change:
            await self._change.wait_for(lambda: self._reports.get(trial_id))
        return self._reports[trial_id][0]

    async def judge(self, run: Run, policy: Policy, batches: Sequence[Batch]) -> list[float]:
        """Store the policy's episodes, spread over whichever judges come free, and score them."""
        parts = await asyncio.gather(*(self._judges.call(run, policy, b) for b in batches))
        self._counters.scored(policy.name, time.monotonic())
        return [score for part in parts for score in part]

    async def exchange(self, status: PackStatus) -> tuple[list[str], list[Trial]]:
        """Take a pack's status. Return the members it should drop, and the trials it should add."""
        number, assignments = status.pack, self._assignments
        if (pack := self._running.get(number)) is None:
            return list(status.iterations), []
        self._measure(status, pack.slots)
        if reports := assignments.accept(status):
            self._counters.arrived(reports, time.monotonic())
            for report in reports:
                self._reports[report.trial_id].append(report)
            await self._announce()
        members = assignments.members(number)
        if not members:
            pack.patience_s = math.inf
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_POLL_S), self._change:
                    await self._change.wait_for(lambda: assignments.waiting)
        leaving = [trial_id for trial_id in status.iterations if trial_id not in members]
        # A pack that has been given up meanwhile must not win any trials.
        joining = assignments.fill(number, pack.slots) if number in self._running else []
        starts = len(joining) == len(members)
        pack.heard_at, pack.patience_s = time.monotonic(), self._stall_s + _SLOW_WORK_S * starts
        # Queueing for a slot, or for the simulator to start, is no delay of ours.
        cold = [] if self._counters.is_warm(number) else joining
        for trial in [*assignments.waiting.values(), *cold]:
            self._counters.suggested_at.pop(trial.id, None)
        return leaving, joining

    async def activity(self) -> Activity:
        queued = (report for reports in self._reports.values() for report in reports)
        backlog = sum(isinstance(report, Checkpoint) for report in queued)
        events, self._events = self._events, []
        return Activity(
            iterations=dict(self._iterations),
            throughput=self._counters.throughput(),
            backlog=backlog,
            packs=len(self._packs.running),
            recent_steps_per_s=self._counters.recent_steps_per_s(time.monotonic()),
            events=events,
            vitals=self._counters.take_vitals(),
        )

    async def _announce(self) -> None:
        async with self._change:
            self._change.notify_all()

    def _measure(self, status: PackStatus, slots: int) -> None:
        """Count the iteration that this pack has just run, for trials that are still wanted."""
        trials, horizon_key = self._assignments.members(status.pack), self._trainer.horizon_key
        ended = {r.trial_id: r.iteration for r in status.reports if isinstance(r, Checkpoint)}
        reached = {t: n for t, n in {**ended, **status.iterations}.items() if n and t in trials}
        moved = {name for name, n in reached.items() if n != self._iterations.get(name)}
        self._iterations |= reached
        horizons = [t.settings[horizon_key] * (t.id in moved) for t in trials.values()]
        if moved or (trials and self._counters.is_warm(status.pack)):
            now, steps = time.monotonic(), [self._plan.envs * horizon for horizon in horizons]
            self._counters.add(status.pack, now, status.busy_s, steps, slots)
            self._counters.started(moved, now)

    async def _run_pack(self, index: int, worker: Any) -> None:
        """Return when the pack has died or hung, having found its trials other places."""
        number, queue = next(self._numbers), ray.get_runtime_context().current_actor
        pack = _Pack(index, number, self._slots, self._stall_s + _SLOW_WORK_S)
        self._running[number] = pack
        life = asyncio.create_task(answer(worker, worker.run.remote(queue, number, pack.slots)))
        try:
            while not life.done() and time.monotonic() < pack.heard_at + pack.patience_s:
                await asyncio.wait([life], timeout=1)
            self._on_loss(pack, life.exception() if life.done() else None)
        finally:
            life.cancel()
            del self._running[number]
            self._assignments.lose(number, blame=False)
        await self._announce()

    def _on_loss(self, pack: _Pack, error: BaseException | None) -> None:
        """Deal with a pack that raised or died with `error`, or else hung."""
        index, names, blame = pack.index, list(self._assignments.members(pack.number)), True
        if error is None:
            reason = f"no iteration ended within {pack.patience_s:g} s; see resources.stall_s"
        elif isinstance(error, WorkerLostError):
            reason, blame = str(error), not error.with_node
        else:
            reason = describe(error)
        if _OUT_OF_MEMORY.search(reason):
            reason = f"out of memory: {reason}"
            if pack.slots > 1:
                self._slots, blame = min(self._slots, pack.slots // 2), False
                reason += f"; new packs have {self._slots} slots"
        self._events.append(f"pack {index} is replaced ({', '.join(names) or 'idle'}): {reason}")

        # Until something has trained, other trials get their chance first.
        has_trained = self._counters.has_begun
        if culprit := self._assignments.lose(pack.number, blame=blame, go_first=has_trained):
            hung = error is None and culprit in self._iterations
            verdict = Breakdown(culprit, "stalled" if hung else "failed", reason)
            self._reports[culprit].append(verdict)
        self._false_starts[index] += blame and not has_trained
        if self._false_starts[index] >= _FALSE_STARTS:
            raise WqError(f"no trial could start in {_FALSE_STARTS} tries: {reason}")
