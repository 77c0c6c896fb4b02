"""The keys of a sweep file. `docs/sweeps.md` explains each."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from wq_common.config import Config
from wq_evaluators.judging.judge import MOST_SEED
from wq_evaluators.suites.requirements import Requirements

MOST_TRIALS = 100_000


class Evaluation(Config):
    suite: str = "nominal"
    episodes: int = 64
    every: int | None = Field(None, ge=1)
    seed: int = 0
    tie_break: float = Field(0.1, ge=0, le=10)


class Pruning(Config):
    """ASHA judges trials after `grace` checkpoints, then `reduction` times as many, and so on.

    A population is judged every `grace` checkpoints.
    """

    enabled: bool = True
    grace: int = Field(2, ge=1)
    reduction: int = Field(2, ge=2, le=100)


class Confirm(Config):
    """The best `finalists` recipes and the baselines are trained again and judged afresh."""

    finalists: int = Field(0, ge=0, le=100)
    seeds: int = Field(3, ge=1, le=100)
    iterations: int | None = Field(None, ge=1, le=10_000_000)
    suite: str | None = None
    episodes: int | None = None
    # A name becomes part of a folder's.
    baselines: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z][\w-]{0,39}$")], dict[str, Any]
    ] = Field(default_factory=dict, max_length=100)


class Resources(Config):
    """Left out, each count is chosen to suit the cluster. A pack silent for `stall_s` has hung."""

    packs: int | None = Field(None, ge=1)
    slots: int | None = Field(None, ge=1, le=256)
    evaluators: int | None = Field(None, ge=1)
    stall_s: float = Field(600, ge=1)


class IsaacLab(Config):
    """Makes `task` a Gymnasium id of the user's. Files and `module` are looked for in `project`."""

    model: str | None = None
    task_file: str | None = None
    module: str | None = None
    project: str = "."
    agent: str = "rsl_rl_cfg_entry_point"
    presets: tuple[str, ...] = ()


class SweepFile(Config):
    task: str
    isaac_lab: IsaacLab = IsaacLab()
    sim: str = "mujoco"
    device: str | None = None
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    gpu_hours: float | None = Field(None, gt=0)
    repeats: int = Field(1, ge=1, le=100)
    iterations: int | None = Field(None, ge=1, le=10_000_000)
    envs: int | None = Field(None, ge=1, le=2**18)
    seed: int = Field(0, ge=0, le=MOST_SEED)
    sampler: Literal["gp", "tpe", "random", "grid", "pbt"] | None = None
    objectives: dict[str, Literal["max", "min"]] = Field(default_factory=dict, max_length=4)
    requirements: Requirements = Field(default_factory=dict)
    warm_start: str | None = None
    evaluation: Evaluation = Evaluation()
    pruning: Pruning = Pruning()
    confirm: Confirm = Confirm()
    resources: Resources = Resources()
    set: dict[str, Any] = Field(default_factory=dict)
    space: dict[str, Any] = Field(default_factory=dict)


_SECTIONS = {
    name: type(field.default)
    for name, field in SweepFile.model_fields.items()
    if isinstance(field.default, Config)
}
# What `--set` may name besides the task's keys.
FILE_KEYS = [
    *(name for name in SweepFile.model_fields if name not in {*_SECTIONS, "set", "space"}),
    *(f"{section}.{name}" for section, model in _SECTIONS.items() for name in model.model_fields),
]
