"""Judges policies on a suite and stores the rows. It runs as a Ray actor, or in the caller."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from wq_common.errors import WqError, blaming
from wq_common.files import Location, digest, on_disk, write_atomically
from wq_evaluators.hardware.gauges import gauges_of
from wq_evaluators.judging.rollout import EpisodeId, episode_keys, roll_out, still_trace
from wq_evaluators.policies.onnx.writer import kept_onnx
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.metrics import measures_of, metrics_of
from wq_evaluators.suites.suite import Suite
from wq_evaluators.suites.trained import trained_ranges, trained_shares
from wq_results.ranking.episodes import VERDICT_COLUMNS
from wq_results.store.run import Run
from wq_results.store.schema import EPISODES
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import (
    engine_on,
    open_simulator,
    require_device,
    require_ground,
    require_installed,
    require_keys,
    require_robot,
    sim_info,
)
from wq_tasks.task import Task
from wq_tasks.terms.objectives import Floats, Trace
from wq_tasks.terrain.ground import Terrain
from wq_tasks.world import with_optional_keys

# Episodes that run side by side: enough to spend the time inside the simulator, few enough to
# bound memory.
MOST_ENVS = {"cpu": 256, "cuda": 4096}
# Episodes in one batch, which is one Parquet part. Small ones waste time outside the simulator and
# slow ranking; large ones lose more to a crash.
FEWEST_ROWS, MOST_ROWS = 32, 2560
MOST_EPISODES = 1_000_000
MOST_SEED = 2**31 - 1

# Pairs of a scenario's index in its suite and an episode number.
type Batch = tuple[tuple[int, int], ...]


def batch_rows(episodes: float) -> int:
    """Return the size of batch for a judge whose share is so many episodes."""
    return min(max(math.ceil(episodes), FEWEST_ROWS), MOST_ROWS)


@dataclass(frozen=True)
class Exam:
    """Everything but the policy that determines an episode's row.

    `task` gains the optional keys that the suite sets.
    """

    task: Task
    suite: Suite
    seed: int = 0
    sim: str = "mujoco"
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MOST_SEED:
            raise WqError(f"the seed must be in 0 to {MOST_SEED}, got {self.seed}")
        changed = dict.fromkeys(key for s in self.suite.scenarios for key in s.changed)
        object.__setattr__(self, "task", with_optional_keys(self.task, changed))
        with blaming(f"the objective of {self.task.name}"):
            self._try_objective()
        require_installed(self.sim)
        require_device(self.sim, self.device)
        require_robot(self.sim, self.task.robot)
        require_keys(self.sim, changed)
        for scenario in self.suite.scenarios:
            require_ground(self.sim, scenario.terrain, scenario.name)

    @cached_property
    def setting(self) -> dict[str, str]:
        """The columns in which rows must agree to be compared."""
        return {
            "task": self.task.name,
            "suite": self.suite.name,
            "suite_id": self.suite.id,
            "model_id": self.task.model_id,
            "sim": self.sim,
            "engine": sim_info(self.sim).engine,
        }

    def identity(self, **also: int) -> dict[str, Any]:
        """Return what a run that holds only this exam's episodes is started with."""
        return {"kind": "evaluation", **also, **self.setting, "seed": self.seed}

    @cached_property
    def engine(self) -> str:
        """What its rows say played them. Unlike `setting`, it tells MuJoCo 3 from 4."""
        return engine_on(self.sim, (scenario.terrain for scenario in self.suite.scenarios))

    @property
    def metrics(self) -> list[str]:
        """The names of all that is measured."""
        asked = {name for scenario in self.suite.scenarios for name in scenario.metrics}
        return [each.name for each in measures_of(self.task, sorted(asked))]

    @property
    def columns(self) -> list[str]:
        """The columns that follow the schema's own, in every part."""
        return [*self.metrics, *VERDICT_COLUMNS]

    @property
    def steps(self) -> int:
        """The control steps of one whole episode in every scenario."""
        seconds = sum(scenario.settings["episode_s"] for scenario in self.suite.scenarios)
        return int(seconds / self.task.control_dt_s)

    def episode_count(self, asked: int | None) -> int:
        """Return how many episodes to play in each scenario."""
        episodes, most = self.suite.episodes if asked is None else asked, MOST_EPISODES
        if not 1 <= episodes <= most // len(self.suite.scenarios):
            raise WqError(
                f"a policy plays 1 to {most:,} episodes in all, got {episodes} a scenario"
            )
        return episodes

    def batches(
        self, episodes: int, rows: int = MOST_ROWS, done: pa.Table | None = None
    ) -> Iterator[Batch]:
        """Split the first `episodes` of each scenario into batches, leaving out rows in `done`."""
        scenarios = self.suite.scenarios
        skip = set() if done is None else {tuple(row.values()) for row in done.to_pylist()}
        by_terrain = sorted(range(len(scenarios)), key=lambda i: repr(scenarios[i].terrain))
        wanted = (
            (index, number)
            for index in by_terrain
            for number in range(episodes)
            if (scenarios[index].name, self.seed, number) not in skip
        )
        return batched(wanted, rows)

    def _try_objective(self) -> None:
        """A fault in it would otherwise show only after training, or in the report."""
        objective, scenario = self.task.objective, self.suite.scenarios[0]
        if taken := {*self.metrics} & {*EPISODES.names, *VERDICT_COLUMNS}:
            raise WqError(f"no metric may be called {min(taken)!r}, as a column is")
        try:
            with np.errstate(all="ignore"):
                idle_scores(self.task, self.suite, 0, self.seed, [0, 1]).reshape(2)
                for outcome in ("completed", "fell"):
                    trace = still_trace(self.task, scenario, outcome)
                    _measure(self.task, trace, ())
                    for draw in filter(None, [objective.plots, objective.marker]):
                        draw(trace)
        except WqError:
            raise
        except Exception as error:
            raise WqError(f"it raises {error!r}") from error


class Judge:
    """Keeps its simulator between batches of the same shape."""

    def __init__(self, exam: Exam, threads: int = 1) -> None:
        self._exam, self._threads = exam, threads
        self._env: Env | None = None

    def traces(
        self, policy: Policy, batch: Batch, on_step: Callable[[], None] = lambda: None
    ) -> Iterator[Trace]:
        exam = self._exam
        wanted = (EpisodeId(exam.suite.scenarios[index], number) for index, number in batch)
        for terrain, group in groupby(wanted, key=lambda episode: episode.scenario.terrain):
            alike = list(group)
            # Equal shares, since a small remainder would take nearly as long as a full one.
            shares = math.ceil(len(alike) / MOST_ENVS[exam.device])
            for episodes in batched(alike, math.ceil(len(alike) / shares)):
                env = self._env_for(terrain, len(episodes))
                yield from roll_out(env, policy, exam.suite, exam.seed, episodes, on_step)

    def columns(
        self, policy: Policy, batch: Batch, on_step: Callable[[], None] = lambda: None
    ) -> dict[str, Any]:
        """Play a batch, and return its rows as `Run.write` takes them."""
        traces = self.traces(policy, batch, on_step)
        rows = [
            self._row(policy, index, number, trace) | {"idle_score": idle}
            for (index, number), trace, idle in zip(
                batch, traces, self._idle_scores(batch), strict=True
            )
        ]
        columns = {name: [row.get(name) for row in rows] for name in EPISODES.names}
        # Every part of a run has the same columns, or other tools could not open the folder.
        for name in self._exam.columns:
            columns[name] = pa.array([row.get(name) for row in rows], pa.float64())
        return columns

    def judge(self, run: Run, policy: Policy, batch: Batch) -> list[float]:
        """Play and store a batch, and return its scores. Repeating it changes nothing."""
        exam, columns = self._exam, self.columns(policy, batch)
        asked = [(exam.suite.scenarios[index].name, number) for index, number in batch]
        run.write("episodes", f"{policy.id}-{digest(exam.seed, asked)}", columns)
        return list(columns["score"])

    def close(self) -> None:
        if self._env is not None:
            self._env.sim.close()
            self._env = None

    def _env_for(self, terrain: Terrain, rows: int) -> Env:
        exam = self._exam
        if self._env is None or (self._env.sim.terrain, self._env.sim.num_envs) != (terrain, rows):
            self.close()
            # Waking a thread costs more than stepping a few rows.
            threads = max(1, min(self._threads, rows // FEWEST_ROWS))
            sim = open_simulator(exam.sim, exam.task, terrain, rows, exam.device, threads)
            self._env = Env(exam.task, sim, training=False)
        return self._env

    def _idle_scores(self, batch: Batch) -> Iterator[float]:
        exam = self._exam
        for index, episodes in groupby(batch, key=lambda episode: episode[0]):
            numbers = [number for _, number in episodes]
            yield from idle_scores(exam.task, exam.suite, index, exam.seed, numbers).tolist()

    def _row(self, policy: Policy, index: int, number: int, trace: Trace) -> dict[str, Any]:
        exam, scenario = self._exam, self._exam.suite.scenarios[index]
        return {
            "policy_id": policy.id,
            "policy_name": policy.name,
            **exam.setting,
            "engine": exam.engine,
            "scenario": scenario.name,
            **(asdict(scenario.rung) if scenario.rung else {}),
            "seed": exam.seed,
            "episode": number,
            "steps": trace.steps,
            "outcome": trace.outcome,
            "survived": trace.completed,
            **_measure(exam.task, trace, scenario.metrics),
        }


def _measure(task: Task, trace: Trace, asked: Sequence[str]) -> dict[str, float | str | None]:
    """Return an episode's score, whether the robot coped, and its metrics."""
    score = task.objective.score(trace)
    if score < 0 or score > 1:
        raise WqError(f"a score must lie in 0 to 1, got {score:g}")
    values = {"score": score, "stood": task.objective.coped(trace)}
    values |= {metric.name: metric.value(trace) for metric in metrics_of(task, asked)}
    row = {name: None if value is None else float(value) for name, value in values.items()}
    return gauges_of(task).read(trace) | row


def idle_scores(task: Task, suite: Suite, index: int, seed: int, numbers: ArrayLike) -> Floats:
    """Return what doing nothing scores in these episodes of one scenario, (episodes,)."""
    scenario = suite.scenarios[index]
    keys = episode_keys(suite, scenario, seed, numbers)
    return task.objective.idle_score(scenario.settings, keys, task.control_dt_s)


def finished_episodes(run: Run, policy: Policy) -> pa.Table:
    """Return the rows that `Exam.batches` can leave out."""
    return run.read("episodes", ["scenario", "seed", "episode"], policy.id)


def stored_task(run: Run) -> Location:
    return run.root / "task.json"


def run_task(run: Run) -> Task:
    """Return the task that a run was made with."""
    kept = stored_task(run)
    return get_task(on_disk(kept) if kept.is_file() else run.identity().get("task", ""))


def record_policy(run: Run, policy: Policy, task: Task, **known: Any) -> None:
    """Store the policy's row, with any further columns that the caller knows, and its weights.

    A task that came from a file is stored with it, so that its episodes can always be replayed.
    """
    if task.record and not stored_task(run).is_file():
        write_atomically(stored_task(run), task.record.encode())
    file = None
    if onnx := kept_onnx(policy):
        path = run.onnx_file(policy.id)
        write_atomically(path, onnx)
        file = f"{path.parent.name}/{path.name}"
    row: dict[str, Any] = {
        "policy_id": policy.id,
        "policy_name": policy.name,
        "source": policy.source and str(Path(policy.source).resolve()),
        "file": file,
        "contract": policy.contract.to_json(),
    }
    if training := policy.training:
        met = {**training.settings, **training.reached}
        row |= {
            "iteration": training.iteration,
            "train_seed": training.seed,
            "recipe_id": training.recipe_id,
            "trained_ranges": json.dumps(trained_ranges(met, task)),
            "trained_shares": json.dumps(trained_shares(met, task)),
        }
    run.write_row("policies", policy.id, row | known)
