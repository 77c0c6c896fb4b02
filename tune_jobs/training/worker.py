"""The actor that owns a GPU or a core, and trains whatever the queue hands it."""

import time
from functools import partial
from typing import Any

import ray

from tune_jobs.training.messages import PackStatus, Plan, Report
from tune_jobs.training.trainer import Trainer


class PackWorker:
    def __init__(self, trainer: Trainer, plan: Plan) -> None:
        self._open = partial(trainer.open, plan)

    def run(self, queue: Any, number: int, slots: int) -> None:
        """Train until killed, on the main thread: some simulators install signal handlers."""
        pack, busy_s = self._open(slots), 0.0
        reports: list[Report] = []
        shown: list[str] = []
        while True:
            status = PackStatus(number, pack.iterations, reports, busy_s)
            leaving, joining = ray.get(queue.exchange.remote(status))
            start = time.monotonic()
            pack.leave(*leaving)

            # The dashboard shows both the log and the process title.
            new = [trial.id for trial in joining]
            if (members := [*pack.iterations, *new]) != shown:
                shown = members
                print("Trials:", " ".join(members) or "none", flush=True)
            reached = (f"{name}@{iteration}" for name, iteration in pack.iterations.items())
            title = f"ray::PackWorker [{' '.join([*reached, *new])}]"
            ray._raylet.setproctitle(title)  # type: ignore[attr-defined]

            for trial in joining:
                pack.join(trial)
            reports = pack.iterate() if members else []
            busy_s = time.monotonic() - start
