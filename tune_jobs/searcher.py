"""Tune's searcher: it opens each trial, hands it to the board and keeps its record."""

from typing import Any

from ray.tune.search import Searcher

from results.store import Run
from tune_jobs.ledger import Entry, Judged, Ledger, checkpoint_path
from tune_jobs.messages import Trial
from tune_jobs.search import Search
from tune_jobs.spec import Sweep
from tune_jobs.trainable import METRIC, TIME


class SweepSearcher(Searcher):
    """Optuna's proposals, after the trials that an earlier command left unfinished."""

    def __init__(self, run: Run, sweep: Sweep, ledger: Ledger, board: Any) -> None:
        super().__init__(METRIC, "max")
        self._run, self._sweep, self._ledger, self._board = run, sweep, ledger, board
        # With the same seed, a resumed search would propose its first points again.
        self._search = Search(sweep.space, sweep.seed + len(ledger.entries), sweep.sampler)
        self._by_tune_id: dict[str, Entry] = {}
        self._unfinished = [e for e in ledger.entries.values() if e.unfinished]
        for entry in ledger.entries.values():
            self._search.ask(entry.id, entry.settings)
            if not entry.unfinished:
                self._tell(entry)

    def suggest(self, trial_id: str) -> dict[str, Any]:
        saved = None
        if self._unfinished:
            entry = self._unfinished.pop(0)
            entry.state, entry.error, entry.resumes = "running", None, entry.resumes + 1
            if entry.history:
                saved = checkpoint_path(self._run, entry.id, entry.iterations).read_bytes()
        else:
            number = len(self._ledger.entries)
            name = f"t{number:03d}"
            entry = self._ledger.add(name, self._sweep.seed + number, self._search.ask(name))
        self._by_tune_id[trial_id] = entry
        self._ledger.save(entry)
        # Training starts now, however long Tune takes to start the trial's own actor.
        self._board.submit.remote(Trial(entry.id, entry.seed, entry.settings, saved))
        swept = {key: entry.settings[key] for key in self._sweep.space}
        return {"name": entry.id, METRIC: entry.best_score, TIME: entry.iterations, **swept}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        entry = self._by_tune_id[trial_id]
        if result[TIME] > entry.iterations:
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
        self._tell(entry)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its whole configuration for a restore that we never ask of it.
        return (Searcher, ())

    def save(self, checkpoint_path: str) -> None:
        """Save nothing: the ledger is the searcher's state."""

    def _tell(self, entry: Entry) -> None:
        if entry.state == "failed":
            self._search.forget(entry.id)
        else:
            stopped_at = None if entry.state == "finished" else entry.iterations
            self._search.tell(entry.id, entry.best_score, stopped_at)
