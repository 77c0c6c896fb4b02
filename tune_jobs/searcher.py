"""Tune's searcher: it opens each trial, hands it to the board and keeps its record."""

from typing import Any

from ray.tune.search import Searcher

from results.store import Run
from tune_jobs.budget import Budget
from tune_jobs.ledger import Entry, Judged, Ledger, checkpoint_path
from tune_jobs.messages import Trial
from tune_jobs.proposals import Proposals
from tune_jobs.spec import Sweep
from tune_jobs.trainable import METRIC, TIME


class SweepSearcher(Searcher):
    """New proposals, after the trials that an earlier command left unfinished."""

    def __init__(self, run: Run, sweep: Sweep, ledger: Ledger, board: Any, budget: Budget) -> None:
        super().__init__(METRIC, "max")
        self._run, self._sweep, self._ledger, self._board = run, sweep, ledger, board
        self._proposals, self._budget = Proposals(run, sweep, ledger), budget
        self._by_tune_id: dict[str, Entry] = {}
        self._unfinished = [e for e in ledger.entries.values() if e.unfinished]

    def suggest(self, trial_id: str) -> Any:
        entry = self._resume() or (None if self._budget.is_spent else self._proposals.open())
        if entry is None:
            # While a population trains, a place in it may yet come free.
            return None if self._sweep.sampler == "pbt" and self._by_tune_id else self.FINISHED
        saved = None
        if entry.iterations:
            saved = checkpoint_path(self._run, entry.id, entry.iterations).read_bytes()
        self._by_tune_id[trial_id] = entry
        self._ledger.save(entry)
        # Training starts now, however long Tune takes to start the trial's own actor.
        self._board.submit.remote(Trial(entry.id, entry.seed, entry.settings, saved))
        swept = {key: entry.settings[key] for key in self._sweep.space}
        return {"name": entry.id, METRIC: entry.best_score, TIME: entry.iterations, **swept}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        entry = self._by_tune_id[trial_id]
        if result[TIME] > entry.iterations:
            self._budget.count()
            entry.history.append(Judged(result[TIME], result["policy_id"], result["score"]))
            entry.blow_ups += result["blow_ups"]
            # In the same write, or a crash between the two would train the trial past its budget.
            if entry.iterations >= self._sweep.plan.iterations:
                entry.state = "finished"
            self._ledger.save(entry)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        entry = self._by_tune_id[trial_id]
        self._board.withdraw.remote(entry.id)
        if result is None or error:
            entry.state = "failed"
        else:
            self.on_trial_result(trial_id, result)
            if entry.state == "running":
                entry.state, entry.error = result.get("state", "pruned"), result.get("error")
        self._ledger.save(entry)
        self._proposals.close(self._by_tune_id.pop(trial_id))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its whole configuration for a restore that we never ask of it.
        return (Searcher, ())

    def save(self, checkpoint_path: str) -> None:
        """Save nothing: the ledger is the searcher's state."""

    def _resume(self) -> Entry | None:
        if not self._unfinished:
            return None
        entry = self._unfinished.pop(0)
        entry.state, entry.error, entry.resumes = "running", None, entry.resumes + 1
        return entry
