"""Decides each new trial's values, from the trial table alone, so that a resumed sweep is alike."""

import random

from tune_jobs.search.samplers import population
from tune_jobs.search.samplers.guided import Guided
from tune_jobs.search.samplers.sampler import Search
from tune_jobs.search.trial_table import Entry, TrialTable
from wq_results.ranking.objectives import measure


class Proposals:
    def __init__(self, table: TrialTable) -> None:
        self._table = table
        self._sweep = sweep = table.sweep
        # With the same seed, a resumed search would propose its first points again.
        seed = sweep.file.seed + len(table.entries)
        self._rng, self._number = random.Random(seed), 0
        self._learns = sweep.sampler == "tpe"
        guided = sweep.sampler == "gp" and sweep.space
        self._guided = Guided(sweep.space, sweep.recipe, seed) if guided else None
        self._search = Search(sweep.space, seed, sweep.file.objectives, learn=self._learns)
        for entry in table.entries.values() if self._learns else ():
            self._search.ask(entry.id, entry.settings)
            if not entry.unfinished:
                self.close(entry)

    def open(self) -> Entry | None:
        """Add the next trial to the table, or return None if none is wanted now."""
        sweep, entries = self._sweep, self._table.entries
        # A trial that was lost without a trace has left a gap.
        while (name := self._name(self._number)) in entries:
            self._number += 1
        number, seed = self._number, sweep.file.seed + self._number
        place, repeat = divmod(number, sweep.file.repeats)
        if number >= sweep.trials:
            return self._offspring(name, seed) if sweep.file.sampler == "pbt" else None
        if sweep.points:
            return self._table.add(name, seed, sweep.points[place].values)
        twins = map(self._name, range(number - repeat, number - repeat + sweep.file.repeats))
        repeated = next((entries[twin].settings for twin in twins if twin in entries), None)
        if self._guided:
            return self._table.add(name, seed, repeated or self._guided.ask([*entries.values()]))
        return self._table.add(name, seed, self._search.ask(name, repeated))

    def close(self, entry: Entry) -> None:
        """Learn from a trial that has ended."""
        if not self._learns:
            return
        objectives, best = self._sweep.file.objectives, entry.best
        if entry.state in ("failed", "stalled"):
            self._search.forget(entry.id)
        elif objectives:
            values = measure(self._table.run, best.policy_id, objectives) if best else None
            self._search.tell(entry.id, values)
        elif entry.state == "finished":
            self._search.tell(entry.id, [entry.best_merit])
        else:
            self._search.prune(entry.id, entry.best_merit, entry.iterations)

    def _name(self, number: int) -> str:
        (place, repeat), points = divmod(number, self._sweep.file.repeats), self._sweep.points
        recipe = points[place].name if place < len(points) else None
        return f"{recipe}.{repeat}" if recipe else f"t{number:03d}"

    def _offspring(self, name: str, seed: int) -> Entry | None:
        sweep, entries = self._sweep, self._table.entries.values()
        members = sum(entry.unfinished or entry.state == "finished" for entry in entries)
        if members >= sweep.trials:
            return None
        if (parent := population.choose_parent(sweep, entries, self._rng)) is None:
            return None
        values = population.mutate(sweep.space, parent.settings, self._rng)
        return self._table.add(name, seed, values, parent)
