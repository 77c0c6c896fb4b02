"""A budget in GPU-hours: the time for which packs were held, over all of a run's commands."""

import json
import time
from collections.abc import Mapping
from typing import Any

from wq_common.errors import WqError
from wq_common.files import write_atomically
from wq_results.store.run import Run
from wq_results.store.schema import FORMAT_VERSION

_RECORD = "spent.json"


def hours_spent(run: Run) -> float:
    path = run.root / _RECORD
    try:
        return float(json.loads(path.read_bytes())["gpu_hours"]) if path.is_file() else 0.0
    except (ValueError, KeyError, TypeError):
        raise WqError(f"{path} is damaged; delete it, and the hours are counted anew") from None


class Budget:
    def __init__(self, run: Run, hours: float | None) -> None:
        self._run, self._hours, self.packs = run, hours, 0
        self._spent, self._counted_at = hours_spent(run), time.monotonic()

    @property
    def is_spent(self) -> bool:
        return self._hours is not None and self._spent >= self._hours

    def count(self) -> None:
        """Add the time since the last count."""
        now = time.monotonic()
        self._spent += (now - self._counted_at) * self.packs / 3600
        self._counted_at = now

    def stops(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        """Tune asks this first about every result, so a trial ends at its next checkpoint."""
        self.count()
        return self.is_spent

    def save(self) -> None:
        record = {"format_version": FORMAT_VERSION, "gpu_hours": self._spent}
        write_atomically(self._run.root / _RECORD, json.dumps(record).encode())
