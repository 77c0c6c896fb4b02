"""How a sweep went."""

from dataclasses import dataclass

from results.store import Run
from tune_jobs.ledger import Entry
from tune_jobs.meter import Throughput
from tune_jobs.spec import Sweep


@dataclass(frozen=True)
class Summary:
    """There is no throughput if nothing was left to train."""

    sweep: Sweep
    run: Run
    trials: tuple[Entry, ...]
    throughput: Throughput | None = None
