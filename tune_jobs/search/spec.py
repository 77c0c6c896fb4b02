"""From a sweep file to a checked sweep, refusing a bad one before any compute is spent."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tune_jobs.search import preflight
from tune_jobs.search.around import around_task, is_task
from tune_jobs.search.isaac_lab import stock_trainer
from tune_jobs.search.space import Dimension, parse_space
from tune_jobs.search.sweep_file import FILE_KEYS, MOST_TRIALS, SweepFile
from tune_jobs.search.warm_start import NETWORK_KEYS, read_warm_start
from tune_jobs.training.messages import Plan
from tune_jobs.training.pack_trainer import PackTrainer
from tune_jobs.training.trainer import Trainer
from wq_common.config import find_file, read_yaml, validate
from wq_common.errors import WqError, blaming, unknown
from wq_evaluators.judging.judge import MOST_SEED, Exam
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.files import load_suite
from wq_evaluators.suites.requirements import with_requirements
from wq_results.ranking.winner import WARM_START
from wq_tasks import settings
from wq_tasks.catalog import get_task
from wq_tasks.plugins import named_files
from wq_tasks.sims import pick_device, require_ground, require_keys, require_robot
from wq_tasks.task import Task
from wq_tasks.world import with_optional_keys

_CHECKPOINTS_BY_DEFAULT = 10
_TRIALS_BY_DEFAULT = 16


class Point(NamedTuple):
    """Values to train with. A named point gives its name to its trials."""

    values: settings.Settings
    name: str | None = None


@dataclass(frozen=True)
class Confirmation:
    """How finalists are trained again, beside `baselines`, and the exam that none has seen."""

    iterations: int
    baselines: tuple[Point, ...]
    exam: Exam
    episodes: int


@dataclass(frozen=True)
class Sweep:
    """A checked sweep. `fixed` holds every setting; a trial replaces those in `space`.

    `file.repeats` trials in a row share their values, which under the grid sampler are `points`.
    `start` is the warm start, which competes with the trials.
    """

    file: SweepFile
    trainer: Trainer
    plan: Plan
    exam: Exam
    episodes: int
    trials: int
    points: tuple[Point, ...]
    fixed: settings.Settings
    space: Mapping[str, Dimension]
    confirmation: Confirmation | None
    start: Policy | None

    def extremes(self, key: str) -> tuple[Any, ...]:
        """Return a key's choices, the ends of its range, or its one value."""
        return self.space[key].extremes if key in self.space else (self.fixed[key],)

    @property
    def sampler(self) -> str:
        """The file's, or the default. A Pareto front is left to TPE, which is far quicker at it."""
        return self.file.sampler or ("gp" if self.space and not self.file.objectives else "tpe")

    @property
    def recipe(self) -> dict[str, Any]:
        """The user's own value of each swept key: its `start`, the warm start's or the task's."""
        trained = self.start.training.settings if self.start and self.start.training else {}
        schema = self.plan.task.schema
        return {
            key: trained.get(key, schema[key].default) if each.start is None else each.start
            for key, each in self.space.items()
        }

    @property
    def document(self) -> dict[str, Any]:
        """A sweep file of this very sweep, overrides and all, that may lie in any folder."""
        file, defaults = self.file, self.plan.task.resolve()
        given = file.model_dump(exclude_unset=True, exclude={"set", "space"})
        given = _overridden(given, _files_in(Path(), file)).model_dump(exclude_unset=True)
        fixed = {key: value for key, value in self.fixed.items() if key not in self.space}
        return given | {
            "set": {key: value for key, value in fixed.items() if value != defaults[key]},
            "space": {key: d.model_dump(exclude_defaults=True) for key, d in self.space.items()},
        }

    @property
    def first_rung(self) -> int:
        """The first iteration at which ASHA compares trials. All have left their warm-up by it."""
        rung = self.file.pruning.grace * self.plan.checkpoint_every
        while "ppo.critic_warmup" in self.fixed and rung <= max(self.extremes("ppo.critic_warmup")):
            rung *= self.file.pruning.reduction
        return rung

    @property
    def structures(self) -> int:
        """How many kinds of pack the trials may need."""
        task = self.plan.task
        if self.points:
            return len({task.structure({**self.fixed, **point.values}) for point in self.points})
        swept = (d for key, d in self.space.items() if task.schema[key].structural)
        return math.prod(len(dimension.extremes) for dimension in swept)

    @property
    def identity(self) -> dict[str, Any]:
        """What must not change for a command to resume a run. Budgets and resources may."""
        file, plan = self.file, self.plan
        # What is switched off is left out, so a run stays the same run when options are added.
        schema = plan.task.schema
        unused = {k for k, s in schema.items() if s.opt_in and self.fixed[k] == s.default}
        options = {
            "repeats": file.repeats > 1 and file.repeats,
            "objectives": dict(file.objectives),
            "requirements": [asdict(each) for each in self.exam.suite.requirements],
            "reward_id": plan.task.reward_id,
            "warm_start": plan.warm_start and plan.warm_start.fingerprint(),
        }
        return {
            "kind": "sweep",
            "task": plan.task.name,
            "sim": plan.sim,
            "envs": plan.envs,
            "iterations": plan.iterations,
            "seed": file.seed,
            "sampler": self.sampler,
            "evaluation": {
                **self.exam.setting,
                "episodes": self.episodes,
                "every": plan.checkpoint_every,
                "seed": self.exam.seed,
            },
            "pruning": file.pruning.model_dump(),
            "space": {key: d.model_dump(exclude_defaults=True) for key, d in self.space.items()},
            "set": {
                key: value
                for key, value in self.fixed.items()
                if key not in self.space and key not in unused
            },
            **{name: value for name, value in options.items() if value},
        }


def load_sweep(name_or_path: str | Path, overrides: Mapping[str, Any]) -> Sweep:
    if str(name_or_path) not in named_files("sweeps") and is_task(name_or_path):
        asked = _overridden({"task": str(name_or_path)}, overrides)
        return build_sweep(around_task(asked, overrides), overrides)
    path = find_file("sweep", name_or_path, named_files("sweeps"))
    with blaming(name_or_path):
        document = read_yaml(path)
        file = validate(SweepFile, document)
    # Other files are looked for beside the sweep file first, so that they can move together.
    found = _files_in(path.parent, file)
    if file.isaac_lab.model_fields_set:
        project = path.parent / Path(file.isaac_lab.project).expanduser()
        found["isaac_lab.project"] = str(project.resolve())
    return build_sweep(document, {**found, **overrides})


def build_sweep(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> Sweep:
    """Check a sweep file's content. An override of a swept key takes it out of the space."""
    file = _overridden(document, overrides)
    device = pick_device(file.sim, file.device)
    trainer = _trainer(file, device, overrides)
    task, judged = trainer.task, trainer.judged

    pinned = _parse_overrides(task, {k: v for k, v in overrides.items() if k not in FILE_KEYS})
    given, whole_space = settings.parse(task.schema, file.set), parse_space(task, file.space)
    if both := given.keys() & whole_space.keys():
        raise WqError(f"{min(both)} is under both `set` and `space`")
    space = {key: dimension for key, dimension in whole_space.items() if key not in pinned}
    given |= pinned
    require_keys(file.sim, [*given, *space])
    start = warm_start = None
    if file.warm_start:
        start, warm_start, given = read_warm_start(file.warm_start, task, given, space)
    envs, iterations = file.envs or task.envs, file.iterations or task.iterations
    fixed = preflight.check_space(file.task, task, given, space, envs, iterations)
    if not file.isaac_lab.model_fields_set:
        require_ground(file.sim, task.terrain(fixed), task.name)

    every = file.evaluation.every or math.ceil(iterations / _CHECKPOINTS_BY_DEFAULT)
    reached = start.training.reached if start and start.training else {}
    plan = Plan(
        task, file.sim, device, envs, iterations, min(every, iterations), warm_start, reached
    )
    suite = with_requirements(load_suite(file.evaluation.suite, judged), file.requirements, judged)
    exam = Exam(judged, suite, file.evaluation.seed)
    preflight.check_search(file, space, plan, exam)
    points = _grid(space, file.repeats) if file.sampler == "grid" else ()
    return Sweep(
        file=file,
        trainer=trainer,
        plan=plan,
        exam=exam,
        episodes=exam.episode_count(file.evaluation.episodes),
        trials=_count_trials(file, len(points)),
        points=points,
        fixed=fixed,
        space=space,
        confirmation=_confirmation(file, plan, judged, given) if file.confirm.finalists else None,
        start=start,
    )


def _files_in(folder: Path, file: SweepFile) -> dict[str, str]:
    """Return the whole paths of the files that a sweep names and the folder holds, by key."""
    named = {
        "task": file.task,
        "evaluation.suite": file.evaluation.suite,
        "confirm.suite": file.confirm.suite,
        "warm_start": file.warm_start,
    }
    places = {key: folder / name for key, name in named.items() if name}
    return {key: str(place.resolve()) for key, place in places.items() if place.is_file()}


def _overridden(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> SweepFile:
    merged = dict(document)
    for key, value in overrides.items():
        if key in FILE_KEYS:
            section, _, name = key.rpartition(".")
            merged |= (
                {section: {**(merged.get(section) or {}), name: value}} if section else {key: value}
            )
    return validate(SweepFile, merged)


def _trainer(file: SweepFile, device: str, overrides: Mapping[str, Any]) -> Trainer:
    if file.isaac_lab.model_fields_set:
        return stock_trainer(file, device, overrides)
    task = get_task(file.task)
    task.require_rewards()
    with blaming(file.task):
        require_robot(file.sim, task.robot)
    named = file.set, file.space, overrides, *file.confirm.baselines.values()
    return PackTrainer(with_optional_keys(task, *named), judged=task, files={})


def _parse_overrides(task: Task, overrides: Mapping[str, Any]) -> dict[str, settings.Value]:
    known = [*FILE_KEYS, *task.schema, *settings.range_keys(task.schema)]
    for key, value in overrides.items():
        if key not in known and not isinstance(value, Mapping):
            raise unknown("key", key, known)
    return settings.parse(task.schema, overrides)


def _grid(space: Mapping[str, Dimension], repeats: int) -> tuple[Point, ...]:
    for key, dimension in space.items():
        if not dimension.choices:
            raise WqError(f"{key}: a grid takes `choices`, not a range")
    axes = [dimension.choices for dimension in space.values()]
    if (size := repeats * math.prod(map(len, axes))) > MOST_TRIALS:
        raise WqError(f"the grid has {size:,} trials, and the limit is {MOST_TRIALS:,}")
    return tuple(Point(dict(zip(space, row, strict=True))) for row in itertools.product(*axes))


def _count_trials(file: SweepFile, grid_points: int) -> int:
    most = (grid_points or MOST_TRIALS // file.repeats) * file.repeats
    if file.trials is None:
        open_ended = grid_points or (file.gpu_hours and file.sampler != "pbt")
        return most if open_ended else _TRIALS_BY_DEFAULT * file.repeats
    if file.trials % file.repeats:
        raise WqError(f"trials, {file.trials}, is not a multiple of repeats, {file.repeats}")
    return min(file.trials, most)


def _confirmation(
    file: SweepFile, plan: Plan, judged: Task, given: settings.Settings
) -> Confirmation:
    asked, task = file.confirm, plan.task
    iterations = asked.iterations or plan.iterations
    baselines = []
    for name, changes in {"default": {}, **asked.baselines}.items():
        with blaming(f"baseline {name}"):
            parsed = settings.parse(task.schema, changes)
            require_keys(plan.sim, parsed)
            if re.fullmatch(rf"t\d+|{WARM_START}", name):
                raise WqError("that is the name of a trial, or of the warm start")
            if plan.warm_start and parsed.keys() & NETWORK_KEYS:
                raise WqError("it must keep the network of `warm_start`")
            values = preflight.check_space(
                file.task, task, {**given, **parsed}, {}, plan.envs, iterations
            )
        baselines.append(Point(values, name))
    suite = load_suite(asked.suite or file.evaluation.suite, judged)
    with blaming("confirm.suite"):
        suite = with_requirements(suite, file.requirements, judged)
    exam = Exam(judged, suite, (file.evaluation.seed + 1) % (MOST_SEED + 1))
    return Confirmation(iterations, tuple(baselines), exam, exam.episode_count(asked.episodes))
