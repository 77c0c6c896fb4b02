"""All that a sweep knows of how its trials train. Nothing here imports torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from tune_jobs.training.messages import Plan, Report, Trial
from wq_tasks.task import Task

# The values that a key takes at the ends of a search space.
type Extremes = Callable[[str], tuple[Any, ...]]


class Slots(Protocol):
    """The trials that one worker trains side by side."""

    @property
    def iterations(self) -> Mapping[str, int]:
        """How far each member has come."""

    def join(self, trial: Trial) -> None: ...

    def leave(self, *trial_ids: str) -> None: ...

    def iterate(self) -> list[Report]:
        """Train for up to one iteration. Members that finish or break down leave."""


@dataclass(frozen=True)
class Trainer(ABC):
    """A sweep sets the keys of `task`, judges on `judged`, and keeps `files` in its run."""

    task: Task
    judged: Task
    files: Mapping[str, bytes] = field(repr=False)
    # The setting that counts each environment's steps in an iteration.
    horizon_key: ClassVar[str]

    @abstractmethod
    def open(self, plan: Plan, slots: int) -> Slots:
        """Return empty slots, in the worker that is to train them."""

    @abstractmethod
    def trials_per_gpu(self, envs: int, extremes: Extremes, card_bytes: int) -> int:
        """Return how many of a space's largest trials are sure to fit one GPU's memory."""

    @abstractmethod
    def gpu_step_s(self, work_s: float, envs: int, trials: int) -> float:
        """Return one environment's share of a physics step, given the GPU's own work on it."""
