"""Tune's searcher: it opens each trial, hands it to the queue and keeps its record."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from ray.tune.search import Searcher

from tune_jobs.scheduling.budget import Budget
from tune_jobs.search.pruning import METRIC, TIME
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.trial_table import Entry, Judged, TrialTable, checkpoint_path
from tune_jobs.training.messages import Trial
from wq_common.errors import StorageError, WqError

# A trial fails after losing this many of Tune's actors with no checkpoint judged in between.
_MOST_ACTORS_LOST = 5


class SweepSearcher(Searcher):
    """New proposals, after the trials that an earlier command left unfinished.

    Attributes:
        most_open: How many trials may be open at once.
        error: What has stopped the sweep. Raised in here, Tune would blame it on one trial.
    """

    def __init__(self, table: TrialTable, queue: Any) -> None:
        super().__init__(METRIC, "max")
        self._table, self._queue, self._proposals = table, queue, Proposals(table)
        self.budget = Budget(table.run, table.sweep.file.gpu_hours)
        self._by_tune_id: dict[str, Entry] = {}
        self._unfinished = [e for e in table.entries.values() if e.unfinished]
        self._without_actor: list[Entry] = []
        self._actors_lost: Counter[str] = Counter()
        self.most_open = 1
        self.error: WqError | None = None

    def suggest(self, trial_id: str) -> Any:
        entry = self._without_actor.pop(0) if self._without_actor else None
        if entry is None and len(self._by_tune_id) < self.most_open:
            with self._stopping_on_error():
                entry = self._open()
        if entry is None:
            # While any trial is open, it may yet lose its actor, or its place in a population.
            return None if self._by_tune_id else self.FINISHED
        self._by_tune_id[trial_id] = entry
        swept = {key: entry.settings[key] for key in self._table.sweep.space}
        return {"name": entry.id, METRIC: entry.best_merit, TIME: entry.iterations, **swept}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        entry = self._by_tune_id[trial_id]
        if self._record(entry, result):
            with self._stopping_on_error():
                self._table.save(entry)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        entry = self._by_tune_id.pop(trial_id)
        if result is None or error:
            return
        if "storage_error" in result:
            self.error = StorageError(result["storage_error"])
            return
        self._record(entry, result)
        if entry.state == "running":
            entry.state, entry.error = result.get("state", "pruned"), result.get("error")
        self._close(entry)

    def take_up_again(self, name: str, cause: str) -> None:
        """Find another actor for a trial that has lost its own. Its pack has trained on."""
        entry = self._table.entries[name]
        self._actors_lost[name] += 1
        if self._actors_lost[name] < _MOST_ACTORS_LOST:
            self._without_actor.append(entry)
        else:
            entry.state, entry.error = "failed", cause
            self._close(entry)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its whole configuration for a restore that we never ask of it.
        return (Searcher, ())

    def save(self, checkpoint_path: str) -> None:
        """Save nothing: the trial table is the searcher's state."""

    def _open(self) -> Entry | None:
        entry: Entry | None
        if self._unfinished:
            entry = self._unfinished.pop(0)
            entry.state, entry.error, entry.resumes = "running", None, entry.resumes + 1
        else:
            entry = None if self.budget.is_spent else self._proposals.open()
        if entry is not None:
            saved = None
            if entry.iterations:
                saved = checkpoint_path(self._table.run, entry.id, entry.iterations).read_bytes()
            self._table.save(entry)
            # Training starts now, however long Tune takes to start the trial's own actor.
            self._queue.submit.remote(Trial(entry.id, entry.seed, entry.settings, saved))
        return entry

    def _record(self, entry: Entry, result: dict[str, Any]) -> bool:
        """Add a result to the trial's history, and say whether it was new."""
        if result[TIME] <= entry.iterations:
            return False
        del self._actors_lost[entry.id]
        entry.history.append(Judged(*(result[each.name] for each in fields(Judged))))
        entry.blow_ups += result["blow_ups"]
        # In the same write, or a crash between the two would train the trial past its budget.
        if entry.iterations >= self._table.sweep.plan.iterations:
            entry.state = "finished"
        with self._stopping_on_error():
            self.budget.save()
        return True

    def _close(self, entry: Entry) -> None:
        self._queue.withdraw.remote(entry.id)
        with self._stopping_on_error():
            self._table.save(entry)
            self._proposals.close(entry)

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except WqError as error:
            self.error = self.error or error
