"""Judges a set of policies into a run folder, on as many cores as pay."""

import logging
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, starmap
from typing import TYPE_CHECKING

import numpy as np

from wq_cluster.session import ray_session, usable_cores
from wq_common.errors import StorageError, WqError
from wq_common.files import Location
from wq_evaluators.judging.judge import (
    FEWEST_ROWS,
    MOST_ROWS,
    Batch,
    Exam,
    batch_rows,
    finished_episodes,
    record_policy,
)
from wq_evaluators.judging.pacing import Judge
from wq_evaluators.judging.run_policies import enter, load_stored
from wq_evaluators.judging.stored import check_engine, prepare_run
from wq_evaluators.policies.policy import Policy
from wq_results.ranking.objectives import standing_of
from wq_results.ranking.racing import race
from wq_results.ranking.statistics import Floats, Indices
from wq_results.store.damage import Survey, survey
from wq_results.store.run import NOTE_PERIOD_S, Run

if TYPE_CHECKING:
    from wq_cluster.pool import BlockingPool

# Below this many episodes, starting Ray costs more than its workers save.
_FEWEST_EPISODES_FOR_RAY = 600
_BATCHES_PER_WORKER = 4
# Below this, the Python around MuJoCo costs more than uneven shares among workers would.
_EFFICIENT_ROWS = 256
# In one process only MuJoCo's share of a step runs in parallel, so more threads gain little.
_MOST_THREADS = 4
# A worker that takes longer over one stretch of a batch is taken to have hung.
_PATIENCE_S = 1800

type Call = tuple[Run, Policy, Batch]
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
    those that have every episode. What the run has lost is played again.
    """
    episodes, scenarios = exam.episode_count(episodes), len(exam.suite.scenarios)
    if top is not None and top < 1:
        raise WqError(f"--top must be at least 1, got {top}")
    whole = episodes * scenarios
    with sit(policies, exam, out, whole, workers, on_progress, fewer=top is not None) as sitting:
        run, entered, held = sitting.run, sitting.entered, sitting.held
        if top is None:
            sitting.play(kept := entered, episodes)
        else:

            def meets(policy: Policy) -> bool:
                return not (exam.suite.requirements and standing_of(run, policy.id).breaches)

            finalists = race(entered, sitting.scores, top, episodes, scenarios, meets)
            kept = [p for p in entered if p in finalists or not _missing(run, exam, [p], episodes)]
        for policy in entered:
            dropped = policy not in kept
            if dropped or held.policies.get(policy.id, {}).get("dropped"):
                run.amend("policies", policy.id, dropped=dropped)
        sitting.repair(lambda policy, owed: sitting.play([policy], math.ceil(owed / scenarios)))
        return kept


@contextmanager
def sit(
    policies: Sequence[Policy],
    exam: Exam,
    out: Location,
    whole: int,
    workers: int | None,
    on_progress: OnProgress,
    *,
    fewer: bool = False,
    **also: int,
) -> Iterator["Evaluation"]:
    """Claim an evaluation's folder, enter the policies, and start judges.

    A policy needs `whole` episodes, or maybe `fewer`. `also` joins the run's identity.
    """
    if workers is not None and workers < 1:
        raise WqError(f"--workers must be at least 1, got {workers}")
    if exam.sim != "mujoco" and workers not in (None, 1):
        raise WqError(f"--workers is for MuJoCo; {exam.sim} runs in one process")
    identity = exam.identity(**also)
    target = Run(out.resolve())
    target.require_vacant_or_same(identity)

    held = survey(target)
    total = sum(max(0, whole - held.rows[policy.id]) for policy in policies)
    # A policy that needed fewer may never be played again.
    adding = any(not held.rows[each.id] for each in policies) if fewer else total > 0
    check_engine(target, exam, adding=adding)

    with ExitStack() as stack:
        judges = _start_judges(stack, target, exam, workers, total)
        run = stack.enter_context(Run.claim(out, identity))
        tally = _Tally(run, held, whole, on_progress)
        held.discard()
        prepare_run(run, exam)
        yield Evaluation(run, exam, judges, tally, enter(run, exam.task, policies), held)


def play_missing(
    run: Run, exam: Exam, policies: Sequence[Policy], episodes: int, workers: int | None
) -> None:
    """Play the episodes that recorded policies lack, into a run that the caller has claimed."""
    with ExitStack() as stack:
        judges = _start_judges(stack, run, exam, workers, _missing(run, exam, policies, episodes))
        _Sitting(run, exam, judges, None).play(policies, episodes)


class _Tally:
    """Tells of progress, and notes how many episodes each policy has had, so a loss is seen."""

    def __init__(self, run: Run, held: Survey, whole: int, on_progress: OnProgress) -> None:
        self._run, self._on_progress, self._noted_at = run, on_progress, -math.inf
        self.rows = held.rows.copy()
        # Where nothing says how many were lost, this command's count stands in.
        lost = {damage.owner: whole for damage in held.damage if damage.dataset == "episodes"}
        self.owed = Counter(lost | run.note("played").get("rows", {}))
        self.note()

    def count(self, policy_id: str, rows: int, done: int, total: int) -> None:
        self.rows[policy_id] += rows
        self._on_progress(done, total)
        if done == total or time.monotonic() - self._noted_at > NOTE_PERIOD_S:
            self._noted_at = time.monotonic()
            self._run.write_note("progress", done=done, total=total)
            self.note()

    def note(self) -> None:
        self._run.write_note("played", rows=self.owed | self.rows)


@dataclass(frozen=True)
class _Sitting:
    """Plays episodes on a pool of judges, or with this process's."""

    run: Run
    exam: Exam
    judges: "BlockingPool | Judge"
    tally: _Tally | None

    @property
    def workers(self) -> int:
        return 1 if isinstance(self.judges, Judge) else self.judges.size

    def play(self, policies: Sequence[Policy], episodes: int) -> None:
        run, exam = self.run, self.exam
        total = _missing(run, exam, policies, episodes)
        share = total / self.workers
        rounds = max(1, min(share // _EFFICIENT_ROWS, _BATCHES_PER_WORKER))
        rows = MOST_ROWS if exam.device == "cuda" else batch_rows(share / rounds)
        batches = (
            (policy, batch)
            for policy in policies
            for batch in exam.batches(episodes, rows, finished_episodes(run, policy))
        )
        self.play_batches(policies, batches, 0, total)

    def play_batches(
        self,
        policies: Sequence[Policy],
        batches: Iterable[tuple[Policy, Batch]],
        done: int,
        total: int,
    ) -> None:
        """Play batches of these policies. Progress goes on from `done` episodes of `total`."""
        run, judges = self.run, self.judges
        if total > done:
            check_engine(run, self.exam, adding=True)
        calls = _Calls((run, policy, batch) for policy, batch in batches)
        results = starmap(judges.judge, calls) if isinstance(judges, Judge) else judges.map(calls)
        by_id, begun = {policy.id: policy for policy in policies}, Counter[tuple[str, Batch]]()
        for policy_id, batch, stored in chain([("", (), 0)], results):
            new = stored - begun.pop((policy_id, batch), 0)
            if stored < len(batch):
                begun[policy_id, batch] = stored
                calls.again.append((run, by_id[policy_id], batch))
            done += new
            if self.tally:
                self.tally.count(policy_id, new, done, total)

    def scores(self, policies: Sequence[Policy], episodes: int) -> tuple[Floats, Indices]:
        """Play, and return the scores as `race` takes them."""
        self.play(policies, episodes)
        rows = []
        for policy in policies:
            table = self.run.read("episodes", ["scenario", "episode", "score"], policy.id)
            ordered = table.sort_by([("scenario", "ascending"), ("episode", "ascending")])
            rows.append(ordered["score"].to_numpy()[ordered["episode"].to_numpy() < episodes])
        return np.array(rows), np.arange(len(self.exam.suite.scenarios)).repeat(episodes)


class _Calls(Iterator[Call]):
    """Calls to make. Those put into `again` come first, even after the others have run out."""

    def __init__(self, fresh: Iterator[Call]) -> None:
        self._fresh, self.again = fresh, list[Call]()

    def __next__(self) -> Call:
        return self.again.pop() if self.again else next(self._fresh)


@dataclass(frozen=True)
class Evaluation(_Sitting):
    """A sitting in a folder of its own, which `held` this much before."""

    tally: _Tally
    entered: list[Policy]
    held: Survey

    def repair(self, play: Callable[[Policy, int], object]) -> None:
        """Make whole, from the run's own copies, the policies that this command has left short.

        `play` is given each, and how many episodes it had.
        """
        run, exam, tally = self.run, self.exam, self.tally
        for policy_id in {damage.owner for damage in self.held.damage}:
            recorded = run.part("policies", policy_id).is_file()
            if recorded and tally.rows[policy_id] >= tally.owed[policy_id]:
                continue
            try:
                policy = load_stored(run, policy_id, exam.task.contract)
            except StorageError:
                raise
            except WqError as error:
                name = run.policy_name(policy_id) or policy_id
                logging.getLogger(__name__).warning("%s cannot be played again: %s", name, error)
                if not recorded:
                    run.write_row(
                        "policies", policy_id, {"policy_id": policy_id, "policy_name": name}
                    )
                run.amend("policies", policy_id, dropped=True)
                del tally.owed[policy_id]
                tally.note()
                continue
            if not recorded:
                record_policy(run, policy, exam.task)
            play(policy, tally.owed[policy_id])


def _missing(run: Run, exam: Exam, policies: Sequence[Policy], episodes: int) -> int:
    return sum(
        len(batch)
        for policy in policies
        for batch in exam.batches(episodes, done=finished_episodes(run, policy))
    )


def _start_judges(
    stack: ExitStack, run: Run, exam: Exam, workers: int | None, total: int
) -> "BlockingPool | Judge":
    """Return judges that follow the cluster's size, or one in this process if that is faster."""
    alone = usable_cores() == 1 and not os.environ.get("RAY_ADDRESS")
    no_gain = exam.sim != "mujoco" or total < _FEWEST_EPISODES_FOR_RAY or alone
    if workers == 1 or total == 0 or (workers is None and no_gain):
        threads = workers or min(usable_cores(), _MOST_THREADS)
        return stack.enter_context(closing(Judge(exam, threads)))
    stack.enter_context(ray_session())
    from wq_cluster.actors import Booking, Capacity
    from wq_cluster.pool import BlockingPool, Pool
    from wq_evaluators.judging.sharing import require_shared

    def book() -> list[Booking]:
        now = Capacity.of_cluster()
        count = workers or max(1, min(now.cores, total // FEWEST_ROWS))
        return now.off_gpus(count, now.cpu_share(count))

    capacity = Capacity.of_cluster()
    capacity.require_room(workers or 1)
    require_shared(run.root, capacity, run.lease)
    pool = Pool(Judge, f"{run.root.name}: evaluator", [exam], "judge", _PATIENCE_S)
    return stack.enter_context(closing(BlockingPool(pool, book)))
