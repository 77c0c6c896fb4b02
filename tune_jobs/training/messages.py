"""What the driver, the packs and Tune's trials tell each other. Nothing here imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from wq_evaluators.policies.policy import Policy
from wq_onboard.networks import Mlp
from wq_tasks.settings import Settings
from wq_tasks.task import Task

# An iteration, and its training statistics by name.
type CurvePoint = tuple[int, Mapping[str, float]]


@dataclass(frozen=True)
class Plan:
    """What all trials of a run have in common. `warm_ranges` are those its warm start reached."""

    task: Task
    sim: str
    device: str
    envs: int
    iterations: int
    checkpoint_every: int
    warm_start: Mlp | None = field(default=None, repr=False)
    warm_ranges: Mapping[str, float] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Trial:
    """One training run. `resume_from` is a checkpoint file's content."""

    id: str
    seed: int
    settings: Settings
    resume_from: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Checkpoint:
    """A trial's state after `iteration` iterations, with the curve since its last checkpoint."""

    trial_id: str
    iteration: int
    policy: Policy
    file: bytes = field(repr=False)
    curve: tuple[CurvePoint, ...] = field(repr=False)


@dataclass(frozen=True)
class Breakdown:
    """A trial that cannot go on."""

    trial_id: str
    state: Literal["diverged", "failed", "stalled"]
    error: str


type Report = Checkpoint | Breakdown


@dataclass(frozen=True)
class PackStatus:
    """A pack between iterations: who is still in it and how far, and what the last one took."""

    pack: int
    iterations: Mapping[str, int]
    reports: Sequence[Report]
    busy_s: float
