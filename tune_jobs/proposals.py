"""Decides each new trial's values, from the ledger alone, so that a resumed sweep goes on alike."""

import random

from results.objectives import measure
from results.store import Run
from tune_jobs import population
from tune_jobs.ledger import Entry, Ledger
from tune_jobs.search import Search
from tune_jobs.spec import Sweep


class Proposals:
    def __init__(self, run: Run, sweep: Sweep, ledger: Ledger) -> None:
        self._run, self._sweep, self._ledger = run, sweep, ledger
        # With the same seed, a resumed search would propose its first points again.
        seed = sweep.seed + len(ledger.entries)
        self._rng = random.Random(seed)
        self._learns = sweep.sampler == "tpe"
        self._search = Search(sweep.space, seed, sweep.objectives, learn=self._learns)
        for entry in ledger.entries.values() if self._learns else ():
            self._search.ask(entry.id, entry.settings)
            if not entry.unfinished:
                self.close(entry)

    def open(self) -> Entry | None:
        """Add the next trial to the ledger, or return None if none is wanted now."""
        sweep, entries = self._sweep, self._ledger.entries
        number = len(entries)
        name, seed = f"t{number:03d}", sweep.seed + number
        place, repeat = divmod(number, sweep.repeats)
        if number >= sweep.trials:
            return self._offspring(name, seed) if sweep.sampler == "pbt" else None
        if sweep.points:
            values, recipe = sweep.points[place]
            return self._ledger.add(f"{recipe}.{repeat}" if recipe else name, seed, values)
        repeated = entries[f"t{number - 1:03d}"].settings if repeat else None
        return self._ledger.add(name, seed, self._search.ask(name, repeated))

    def close(self, entry: Entry) -> None:
        """Learn from a trial that has ended."""
        if not self._learns:
            return
        objectives, best = self._sweep.objectives, entry.best
        if entry.state in ("failed", "stalled"):
            self._search.forget(entry.id)
        elif objectives:
            values = measure(self._run, best.policy_id, objectives) if best else None
            self._search.tell_all(entry.id, values)
        else:
            stopped_at = None if entry.state == "finished" else entry.iterations
            self._search.tell(entry.id, entry.best_score, stopped_at)

    def _offspring(self, name: str, seed: int) -> Entry | None:
        sweep, entries = self._sweep, self._ledger.entries.values()
        members = sum(entry.unfinished or entry.state == "finished" for entry in entries)
        if members >= sweep.trials:
            return None
        if (parent := population.choose_parent(sweep, entries, self._rng)) is None:
            return None
        values = population.mutate(sweep.space, parent.settings, self._rng)
        return self._ledger.add(name, seed, values, parent)
