"""Judges a set of policies into a run folder, on as many cores as pay."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from cluster.session import ray_session, usable_cores
from evaluators.judge import MOST_ROWS, Batch, Exam, Judge, finished_episodes, record_policy
from evaluators.policy import Policy
from evaluators.suites.files import store_suite
from results.store import Run
from wq_common.errors import WqError

# Below this many episodes, starting Ray costs more than its workers save.
_FEWEST_EPISODES_FOR_RAY = 600
_FEWEST_ROWS = 32
_BATCHES_PER_WORKER = 4

type Job = tuple[Policy, Batch]
# Told how many episodes are done, and of how many.
type OnProgress = Callable[[int, int], None]


def evaluate(
    policies: Sequence[Policy],
    exam: Exam,
    out: Path,
    episodes: int | None,
    workers: int | None,
    on_progress: OnProgress = lambda done, total: None,
) -> None:
    """Store the first `episodes` of every scenario for each policy, reusing those already there."""
    episodes = exam.episode_count(episodes)
    if workers is not None and workers < 1:
        raise WqError(f"--workers must be at least 1, got {workers}")
    if exam.sim != "mujoco" and workers not in (None, 1):
        raise WqError(f"--workers is for MuJoCo; {exam.sim} runs in one process")
    identity = {"kind": "evaluation", **exam.setting, "seed": exam.seed}
    target = Run(out.resolve())
    target.require_vacant_or_same(identity)
    total = sum(
        len(batch)
        for policy in policies
        for batch in exam.batches(episodes, done=finished_episodes(target, policy))
    )

    with ExitStack() as stack:
        judges = _start_judges(stack, exam, workers, total)
        if not judges:
            judge = stack.enter_context(closing(Judge(exam)))
        run = stack.enter_context(Run.claim(out, identity))
        store_suite(run, exam.suite)
        share = math.ceil(total / (max(len(judges), 1) * _BATCHES_PER_WORKER))
        rows = min(max(share, _FEWEST_ROWS if judges else 256), MOST_ROWS)
        jobs = _jobs(run, policies, exam, episodes, rows)
        done = 0
        on_progress(done, total)
        for scores in (
            _on_actors(judges, run, jobs) if judges else (judge.judge(run, *j) for j in jobs)
        ):
            done += len(scores)
            on_progress(done, total)


def _start_judges(stack: ExitStack, exam: Exam, workers: int | None, total: int) -> list[Any]:
    """Return running actors, or none if this process should do the work."""
    alone = usable_cores() == 1 and not os.environ.get("RAY_ADDRESS")
    if workers is None and (exam.sim != "mujoco" or total < _FEWEST_EPISODES_FOR_RAY or alone):
        return []
    if workers == 1 or total == 0:
        return []
    stack.enter_context(ray_session())
    from cluster.actors import Capacity, actors, wait_until_running

    capacity = Capacity.of_cluster()
    count = workers or max(1, min(capacity.cores, total // _FEWEST_ROWS))
    judges = stack.enter_context(actors(Judge, count, [exam], cpus=capacity.cpu_share(count)))
    wait_until_running(judges)
    return judges


def _jobs(
    run: Run, policies: Sequence[Policy], exam: Exam, episodes: int, rows: int
) -> Iterator[Job]:
    stored = run.read("policies", ["policy_id", "policy_name"]).to_pydict()
    names = dict(zip(stored["policy_id"], stored["policy_name"], strict=True))
    for policy in policies:
        # A policy keeps the name it was first stored under, and two never share one.
        is_new = policy.id not in names
        if is_new:
            taken = policy.name in names.values()
            names[policy.id] = f"{policy.name}#{policy.id[:6]}" if taken else policy.name
        named = replace(policy, name=names[policy.id])
        if is_new:
            record_policy(run, named, exam.task)
        for batch in exam.batches(episodes, rows, finished_episodes(run, policy)):
            yield named, batch


def _on_actors(judges: list[Any], run: Run, jobs: Iterator[Job]) -> Iterator[list[float]]:
    from ray.util import ActorPool

    pool = ActorPool(judges)
    for job in jobs:
        if not pool.has_free():
            yield pool.get_next_unordered()
        pool.submit(lambda judge, job: judge.judge.remote(run, *job), job)
    while pool.has_next():
        yield pool.get_next_unordered()
