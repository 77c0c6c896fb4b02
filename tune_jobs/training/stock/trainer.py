"""The trainer of a user's Isaac Lab task: each trial is a process of stock rsl-rl."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.stock.child import Send
from tune_jobs.training.stock.keys import HORIZON_KEY, Request
from tune_jobs.training.stock.pack import StockPack
from tune_jobs.training.trainer import Extremes, Slots, Trainer

# What Isaac Lab's own code adds to each physics step on a GPU.
_OVERHEAD_S = 0.0046


@dataclass(frozen=True)
class StockTrainer(Trainer):
    """`judged` is the port, which no trial's values reach. `notes` say where it is inexact.

    `description` is the project's configuration as the sweep found it.
    """

    request: Request
    description: Mapping[str, str] = field(repr=False)
    notes: tuple[str, ...]
    horizon_key = HORIZON_KEY

    def open(self, plan: Plan, slots: int) -> Slots:
        asked, train = self.request, partial(self.train, plan)
        return StockPack(train, asked.project.folder, plan.iterations, asked.start_s, asked.stall_s)

    def train(self, plan: Plan, trial: Trial, send: Send) -> None:
        # Only the trial's own process loads torch and Isaac Lab.
        from tune_jobs.training.stock.training import train

        train(self.request.project, self.description, plan, trial, send)

    def trials_per_gpu(self, envs: int, extremes: Extremes, card_bytes: int) -> int:
        # Only its user knows how many processes of their own task fit.
        return 1

    def gpu_step_s(self, work_s: float, envs: int, trials: int) -> float:
        return work_s + _OVERHEAD_S / envs
