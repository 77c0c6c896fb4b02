"""Sweep files: reading them, and refusing a bad one before any compute is spent."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from evaluators.judge import MOST_SEED, Exam
from evaluators.suites.files import load_suite
from tune_jobs.messages import Plan
from tune_jobs.space import Dimension, Sampler, parse_space
from wq_common.config import Config, find_file, read_yaml, validate
from wq_common.errors import WqError, blaming, unknown
from wq_tasks import settings
from wq_tasks.catalog import get_task
from wq_tasks.sims import pick_device, require_installed, require_keys
from wq_tasks.task import Task

BUILT_IN = Path(__file__).with_name("sweeps")
_CHECKPOINTS_BY_DEFAULT = 10


class _Evaluation(Config):
    suite: str = "nominal"
    episodes: int = 64
    every: int | None = Field(None, ge=1)
    seed: int = 0


class Pruning(Config):
    """ASHA judges trials after `grace` checkpoints, then `reduction` times as many, and so on."""

    enabled: bool = True
    grace: int = Field(2, ge=1)
    reduction: int = Field(2, ge=2, le=100)


class Resources(Config):
    """Left out, each is chosen to suit the cluster."""

    packs: int | None = Field(None, ge=1)
    slots: int | None = Field(None, ge=1, le=256)
    evaluators: int | None = Field(None, ge=1)


class _SweepFile(Config):
    task: str
    sim: str = "mujoco"
    device: str | None = None
    trials: int = Field(16, ge=1, le=100_000)
    iterations: int | None = Field(None, ge=1, le=10_000_000)
    envs: int | None = Field(None, ge=1, le=2**18)
    seed: int = Field(0, ge=0, le=MOST_SEED)
    sampler: Sampler = "tpe"
    evaluation: _Evaluation = _Evaluation()
    pruning: Pruning = Pruning()
    resources: Resources = Resources()
    set: dict[str, Any] = Field(default_factory=dict)
    space: dict[str, Any] = Field(default_factory=dict)


_SECTIONS: dict[str, type[Config]] = {
    "evaluation": _Evaluation,
    "pruning": Pruning,
    "resources": Resources,
}
_FILE_KEYS = [
    *(name for name in _SweepFile.model_fields if name not in {*_SECTIONS, "set", "space"}),
    *(f"{section}.{name}" for section, model in _SECTIONS.items() for name in model.model_fields),
]


@dataclass(frozen=True)
class Sweep:
    """A checked sweep. `fixed` holds every setting; a trial replaces those in `space`."""

    plan: Plan
    exam: Exam
    episodes: int
    trials: int
    seed: int
    sampler: Sampler
    fixed: settings.Settings
    space: Mapping[str, Dimension]
    pruning: Pruning
    resources: Resources

    @property
    def structures(self) -> int:
        """How many kinds of pack the trials may need."""
        schema = self.plan.task.schema
        return math.prod(len(d.extremes) for key, d in self.space.items() if schema[key].structural)

    @property
    def identity(self) -> dict[str, Any]:
        """What must not change for a command to resume a run. `trials` and resources may."""
        plan = self.plan
        return {
            "kind": "sweep",
            "task": plan.task.name,
            "sim": plan.sim,
            "envs": plan.envs,
            "iterations": plan.iterations,
            "seed": self.seed,
            "sampler": self.sampler,
            "evaluation": {
                **self.exam.setting,
                "episodes": self.episodes,
                "every": plan.checkpoint_every,
                "seed": self.exam.seed,
            },
            "pruning": self.pruning.model_dump(),
            "space": {key: d.model_dump(exclude_defaults=True) for key, d in self.space.items()},
            "set": {key: value for key, value in self.fixed.items() if key not in self.space},
        }


def load_sweep(name_or_path: str | Path, overrides: Mapping[str, Any]) -> Sweep:
    path = find_file("sweep", name_or_path, BUILT_IN)
    with blaming(name_or_path):
        document = read_yaml(path)
        file = validate(_SweepFile, document)
    # A suite file is looked for beside the sweep file first, so the two can move together.
    if (beside := path.parent / file.evaluation.suite).is_file():
        overrides = {"evaluation.suite": str(beside), **overrides}
    return build_sweep(document, overrides)


def build_sweep(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> Sweep:
    """Check a sweep file's content. An override of a swept key takes it out of the space."""
    merged = dict(document)
    for key, value in overrides.items():
        if key in _FILE_KEYS:
            section, _, name = key.rpartition(".")
            merged |= (
                {section: {**(merged.get(section) or {}), name: value}} if section else {key: value}
            )
    file = validate(_SweepFile, merged)
    task = get_task(file.task)
    device = pick_device(file.sim, file.device)
    require_installed(file.sim)

    pinned = _parse_overrides(task, {k: v for k, v in overrides.items() if k not in _FILE_KEYS})
    given, whole_space = settings.parse(task.schema, file.set), parse_space(task, file.space)
    if both := given.keys() & whole_space.keys():
        raise WqError(f"{min(both)} is under both `set` and `space`")
    space = {key: dimension for key, dimension in whole_space.items() if key not in pinned}
    require_keys(file.sim, [*given, *pinned, *space])
    envs, iterations = file.envs or task.envs, file.iterations or task.iterations
    fixed = _check_corners(task, given | pinned, space, envs)

    every = file.evaluation.every or math.ceil(iterations / _CHECKPOINTS_BY_DEFAULT)
    exam = Exam(task, load_suite(file.evaluation.suite, task), file.evaluation.seed)
    return Sweep(
        plan=Plan(task, file.sim, device, envs, iterations, min(every, iterations)),
        exam=exam,
        episodes=exam.episode_count(file.evaluation.episodes),
        trials=file.trials,
        seed=file.seed,
        sampler=file.sampler,
        fixed=fixed,
        space=space,
        pruning=file.pruning,
        resources=file.resources,
    )


def _parse_overrides(task: Task, overrides: Mapping[str, Any]) -> dict[str, settings.Value]:
    known = [*_FILE_KEYS, *task.schema, *settings.range_keys(task.schema)]
    for key, value in overrides.items():
        if key not in known and not isinstance(value, Mapping):
            raise unknown("key", key, known)
    return settings.parse(task.schema, overrides)


def _check_corners(
    task: Task, given: settings.Settings, space: Mapping[str, Dimension], envs: int
) -> settings.Settings:
    """Return the settings at the space's least favourable corner, which must still be valid."""
    corner = {
        key: (max if key.endswith((".low", ".minibatches")) else min)(dimension.extremes)
        for key, dimension in space.items()
    }
    try:
        values = task.resolve({**given, **corner})
    except WqError as error:
        raise WqError(f"{error}{', at a corner of the search space' if space else ''}") from None
    if (samples := envs * values["ppo.steps_per_env"]) < values["ppo.minibatches"]:
        raise WqError(f"ppo.minibatches is more than the {samples} samples of an iteration")
    return values
