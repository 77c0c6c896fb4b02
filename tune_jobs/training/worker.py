"""The actor that owns a GPU or a core, and trains whatever the board hands it."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import ray

from tune_jobs.training.messages import PackNews, Plan, Report, Trial
from tune_jobs.training.stock.pack import StockPack
from wq_tasks.sims import open_simulator
from wq_tasks.sims.seam import Simulator

if TYPE_CHECKING:
    from tune_jobs.training.pack import Pack


class PackWorker:
    """Runs on its actor's main thread, which simulators that install signal handlers need."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._sim: Simulator | None = None
        self._pack: Pack | StockPack | None = None
        self._structure: tuple[Any, ...] | None = None
        self._shown: list[str] = []

    def run(self, board: Any, number: int, slots: int) -> None:
        """Train until killed."""
        # Imported here, so that the driver can name this class without loading torch.
        import torch

        # As Isaac Lab's own trainer does.
        torch.backends.cuda.matmul.allow_tf32 = True
        reports: list[Report] = []
        busy_s = 0.0
        while True:
            iterations = self._pack.iterations if self._pack else {}
            news = PackNews(number, slots, self._structure, iterations, reports, busy_s)
            leaving, joining = ray.get(board.exchange.remote(news))
            start = time.monotonic()
            if self._pack:
                self._pack.leave(*leaving)
            staying = {name: n for name, n in iterations.items() if name not in leaving}
            self._show(staying, [trial.id for trial in joining])
            for trial in joining:
                self._pack_for(trial, slots).join(trial)
            reports = self._pack.iterate() if self._pack and self._pack.iterations else []
            busy_s = time.monotonic() - start

    def _pack_for(self, trial: Trial, slots: int) -> "Pack | StockPack":
        """Return the pack, rebuilt if need be. The board sends a new structure only when empty."""
        from tune_jobs.training.pack import Pack

        plan = self._plan
        structure = plan.task.structure(trial.settings)
        if plan.foreign:
            self._pack, self._structure = self._pack or StockPack(plan, plan.foreign), structure
        if self._pack is None or structure != self._structure:
            self._pack, terrain = None, plan.task.terrain(trial.settings)
            if self._sim is None or self._sim.terrain != terrain:
                if self._sim is not None:
                    self._sim.close()
                envs = slots * plan.envs
                self._sim = open_simulator(plan.sim, plan.task, terrain, envs, plan.device)
            self._pack, self._structure = Pack(plan, self._sim, trial.settings), structure
        return self._pack

    def _show(self, staying: Mapping[str, int], joining: list[str]) -> None:
        """Name the pack's trials in its log and its process title. The dashboard shows both."""
        if (members := [*staying, *joining]) != self._shown:
            self._shown = members
            print("Trials:", " ".join(members) or "none", flush=True)
        reached = (f"{name}@{iteration}" for name, iteration in staying.items())
        title = f"ray::PackWorker [{' '.join([*reached, *joining])}]"
        ray._raylet.setproctitle(title)  # type: ignore[attr-defined]
