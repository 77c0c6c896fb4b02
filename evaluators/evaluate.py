"""Judges a set of policies into a run folder, on as many cores as pay."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import TYPE_CHECKING

import numpy as np

from cluster.session import ray_session, usable_cores
from evaluators.judge import (
    FEWEST_ROWS,
    MOST_ROWS,
    Batch,
    Exam,
    Judge,
    finished_episodes,
    record_policy,
)
from evaluators.policy import Policy
from evaluators.suites.files import store_suite
from results.racing import race
from results.statistics import Floats, Indices
from results.store import NOTE_PERIOD_S, Run
from wq_common.errors import WqError
from wq_common.files import Location

if TYPE_CHECKING:
    from cluster.pool import BlockingPool

# Below this many episodes, starting Ray costs more than its workers save.
_FEWEST_EPISODES_FOR_RAY = 600
_BATCHES_PER_WORKER = 4
# Below this, the Python around MuJoCo costs more than uneven shares among workers would.
_EFFICIENT_ROWS = 256
# In one process only MuJoCo's share of a step runs in parallel, so more threads gain little.
_MOST_THREADS = 4
# A worker that takes longer over one batch is taken to have hung.
_PATIENCE_S = 1800

type Job = tuple[Policy, Batch]
# Told how many episodes are done, and of how many.
type OnProgress = Callable[[int, int], None]


def evaluate(
    policies: Sequence[Policy],
    exam: Exam,
    out: Location,
    episodes: int | None,
    workers: int | None,
    on_progress: OnProgress = lambda done, total: None,
    top: int | None = None,
) -> list[Policy]:
    """Store the first `episodes` of every scenario for each policy, reusing those already there.

    With `top`, policies that are clearly not among the best so many are dropped early. Returns
    those that played every episode.
    """
    episodes = exam.episode_count(episodes)
    for name, count in (("--workers", workers), ("--top", top)):
        if count is not None and count < 1:
            raise WqError(f"{name} must be at least 1, got {count}")
    if exam.sim != "mujoco" and workers not in (None, 1):
        raise WqError(f"--workers is for MuJoCo; {exam.sim} runs in one process")
    identity = {"kind": "evaluation", **exam.setting, "seed": exam.seed}
    target = Run(out.resolve())
    target.require_vacant_or_same(identity)

    with ExitStack() as stack:
        pool = _start_pool(stack, target, exam, workers, _missing(target, exam, policies, episodes))
        threads = workers or min(usable_cores(), _MOST_THREADS)
        judge = stack.enter_context(closing(Judge(exam, threads)))
        run = stack.enter_context(Run.claim(out, identity))
        store_suite(run, exam.suite)
        entered = _enter(run, exam, policies)
        sitting = _Sitting(run, exam, judge, pool, on_progress)
        if top is None:
            sitting.play(entered, episodes)
            return entered
        finalists = race(entered, sitting.scores, top, episodes, len(exam.suite.scenarios))
        for policy in entered:
            if policy not in finalists:
                record_policy(run, policy, exam.task, dropped=True)
        return finalists


@dataclass(frozen=True)
class _Sitting:
    """Plays episodes on the pool, or with this process's judge if there is none."""

    run: Run
    exam: Exam
    judge: Judge
    pool: "BlockingPool | None"
    on_progress: OnProgress

    def play(self, policies: Sequence[Policy], episodes: int) -> None:
        run, exam = self.run, self.exam
        done, total = 0, _missing(run, exam, policies, episodes)
        share = total / (self.pool.size if self.pool else 1)
        rounds = max(1, min(share // _EFFICIENT_ROWS, _BATCHES_PER_WORKER))
        wanted = MOST_ROWS if exam.device == "cuda" else math.ceil(share / rounds)
        rows = min(max(wanted, FEWEST_ROWS), MOST_ROWS)
        jobs = (
            (policy, batch)
            for policy in policies
            for batch in exam.batches(episodes, rows, finished_episodes(run, policy))
        )
        noted_at = -math.inf
        for scores in chain([[]], self._results(jobs)):
            done += len(scores)
            self.on_progress(done, total)
            if done == total or time.monotonic() - noted_at > NOTE_PERIOD_S:
                noted_at = time.monotonic()
                run.write_note("progress", done=done, total=total)

    def scores(self, policies: Sequence[Policy], episodes: int) -> tuple[Floats, Indices]:
        """Play, and return the scores as `race` takes them."""
        self.play(policies, episodes)
        rows = []
        for policy in policies:
            table = self.run.read("episodes", ["scenario", "episode", "score"], policy.id)
            ordered = table.sort_by([("scenario", "ascending"), ("episode", "ascending")])
            rows.append(ordered["score"].to_numpy()[ordered["episode"].to_numpy() < episodes])
        return np.array(rows), np.arange(len(self.exam.suite.scenarios)).repeat(episodes)

    def _results(self, jobs: Iterator[Job]) -> Iterator[list[float]]:
        calls = ((self.run, *job) for job in jobs)
        return self.pool.map(calls) if self.pool else starmap(self.judge.judge, calls)


def _missing(run: Run, exam: Exam, policies: Sequence[Policy], episodes: int) -> int:
    return sum(
        len(batch)
        for policy in policies
        for batch in exam.batches(episodes, done=finished_episodes(run, policy))
    )


def _start_pool(
    stack: ExitStack, run: Run, exam: Exam, workers: int | None, total: int
) -> "BlockingPool | None":
    """Return judges that follow the cluster's size, or None if this process should do the work."""
    alone = usable_cores() == 1 and not os.environ.get("RAY_ADDRESS")
    if workers is None and (exam.sim != "mujoco" or total < _FEWEST_EPISODES_FOR_RAY or alone):
        return None
    if workers == 1 or total == 0:
        return None
    stack.enter_context(ray_session())
    from cluster.actors import Booking, Capacity
    from cluster.pool import BlockingPool, Pool
    from evaluators.sharing import require_shared

    def book() -> list[Booking]:
        now = Capacity.of_cluster()
        count = workers or max(1, min(now.cores, total // FEWEST_ROWS))
        return now.off_gpus(count, now.cpu_share(count))

    capacity = Capacity.of_cluster()
    capacity.require_room(workers or 1)
    require_shared(run.root, capacity)
    pool = Pool(Judge, f"{run.root.name}: evaluator", [exam], "judge", _PATIENCE_S)
    return stack.enter_context(closing(BlockingPool(pool, book)))


def _enter(run: Run, exam: Exam, policies: Sequence[Policy]) -> list[Policy]:
    """Record the policies. Each keeps the name it was first stored under, and no two share one."""
    stored = run.read("policies", ["policy_id", "policy_name"]).to_pydict()
    names = dict(zip(stored["policy_id"], stored["policy_name"], strict=True))
    entered = []
    for policy in policies:
        taken = policy.name in names.values()
        name = names.setdefault(
            policy.id, f"{policy.name}#{policy.id[:6]}" if taken else policy.name
        )
        entered.append(replace(policy, name=name))
        record_policy(run, entered[-1], exam.task)
    return entered
