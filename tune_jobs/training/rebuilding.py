"""A worker's pack, which is built anew when its trials need another structure or another size."""

import gc
import time
from typing import Any

import torch

from tune_jobs.training.messages import Plan, Report, Trial
from tune_jobs.training.pack import Pack
from wq_tasks.env.seam import Simulator
from wq_tasks.settings import Settings
from wq_tasks.sims import open_simulator


class RebuildingPack:
    """A pack that takes the structure of the trial that joins it. It must be empty to change that.

    A GPU steps an empty slot like a full one. So once empty slots have wasted `rebuild_s` since a
    trial last joined, and would waste as much again, the members move into a pack of their own
    size. They move back when one more comes. A move restarts their episodes, as resuming does.
    """

    def __init__(self, plan: Plan, slots: int, rebuild_s: float) -> None:
        # As Isaac Lab's own trainer does.
        torch.backends.cuda.matmul.allow_tf32 = True
        self._plan, self._most_slots, self._rebuild_s = plan, slots, rebuild_s
        self._sim: Simulator | None = None
        self._pack: Pack | None = None
        self._settings: Settings = {}
        self._structure: tuple[Any, ...] = ()
        self._wasted_s = 0.0

    @property
    def iterations(self) -> dict[str, int]:
        return self._pack.iterations if self._pack else {}

    @property
    def slots(self) -> int:
        return self._sim.num_envs // self._plan.envs if self._sim else 0

    def join(self, trial: Trial) -> None:
        structure = self._plan.task.structure(trial.settings)
        if structure != self._structure or len(self.iterations) == self.slots:
            self._settings, self._structure = trial.settings, structure
            self._rebuild(self._most_slots)
        assert self._pack
        self._pack.join(trial)
        self._wasted_s = 0.0

    def leave(self, *trial_ids: str) -> None:
        if self._pack:
            self._pack.leave(*trial_ids)

    def iterate(self) -> list[Report]:
        if not self._pack:
            return []
        start, empty = time.monotonic(), 1 - len(self.iterations) / self.slots
        reports = self._pack.iterate()
        wasted_s = empty * (time.monotonic() - start)
        # The first iteration after a join may have compiled kernels.
        self._wasted_s += min(wasted_s, self._rebuild_s / 2)
        left = self._plan.iterations - min(self.iterations.values(), default=self._plan.iterations)
        if min(self._wasted_s, left * wasted_s) >= self._rebuild_s:
            self._rebuild(len(self.iterations))
        return reports

    def _rebuild(self, slots: int) -> None:
        plan, terrain = self._plan, self._plan.task.terrain(self._settings)
        moving = self._pack.move_out() if self._pack else []
        self._pack, self._wasted_s = None, 0.0
        if self._sim and (self._sim.terrain != terrain or self.slots != slots):
            self._sim.close()
            self._sim = None
        # The card may have no room for two.
        gc.collect()
        torch.cuda.empty_cache()
        envs = slots * plan.envs
        self._sim = self._sim or open_simulator(plan.sim, plan.task, terrain, envs, plan.device)
        self._pack = Pack(plan, self._sim, self._settings)
        for trial, curve in moving:
            self._pack.join(trial, curve)
