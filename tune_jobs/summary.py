"""How a sweep went."""

from dataclasses import dataclass

from tune_jobs.scheduling.meter import Throughput
from tune_jobs.search.ledger import Entry
from tune_jobs.search.spec import Sweep
from wq_common.errors import WqError
from wq_results.store.run import Run


@dataclass(frozen=True)
class Summary:
    """There is no throughput if nothing was left to train."""

    sweep: Sweep
    run: Run
    trials: tuple[Entry, ...]
    throughput: Throughput | None = None

    def require_a_result(self) -> None:
        """Raise if every trial diverged, stalled or failed."""
        if not any(entry.state in ("finished", "pruned") for entry in self.trials):
            first, best = self.trials[0], self.run.winner
            kept = f"\nThe best earlier checkpoint is in {best.parent}" * best.is_file()
            raise WqError(f"every trial failed; {first.id} {first.state}: {first.error}{kept}")
