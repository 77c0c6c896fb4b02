"""Which trial trains in which pack, and who is to blame when a pack is lost.

A lost pack's trials go on from their last checkpoints. Each gets a strike, which its next
checkpoint wipes out. With two it trains alone, so that a third can only be its own doing.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tune_jobs.training.messages import Checkpoint, PackStatus, Report, Trial
from wq_tasks.settings import Settings

_STRIKES_TO_TRAIN_ALONE = 2


class Assignments:
    def __init__(self, structure_of: Callable[[Settings], tuple[Any, ...]]) -> None:
        self._structure_of = structure_of
        self.waiting: dict[str, Trial] = {}
        self._packs: dict[int, dict[str, Trial]] = {}
        self._strikes: Counter[str] = Counter()

    def members(self, pack: int) -> dict[str, Trial]:
        return self._packs.setdefault(pack, {})

    def withdraw(self, trial_id: str) -> None:
        del self._strikes[trial_id]
        for register in (self.waiting, *self._packs.values()):
            register.pop(trial_id, None)

    def accept(self, status: PackStatus) -> list[Report]:
        """Take a pack's reports, and return those of trials that are still wanted."""
        members = self.members(status.pack)
        wanted = [report for report in status.reports if report.trial_id in members]
        for report in wanted:
            name = report.trial_id
            trial, was_suspect = members.pop(name), self._is_suspect(name)
            del self._strikes[name]
            if isinstance(report, Checkpoint) and name in status.iterations:
                # A suspect that is cleared makes way for the next.
                makes_way = was_suspect and any(map(self._is_suspect, self.waiting))
                place = self.waiting if makes_way else members
                place[name] = replace(trial, resume_from=report.file)
        return wanted

    def fill(self, pack: int, slots: int) -> list[Trial]:
        """Move waiting trials into the pack's free slots, and return them."""
        members = self.members(pack)
        if not self.waiting or len(members) >= slots or any(map(self._is_suspect, members)):
            return []
        first = next(iter(self.waiting.values()))
        if not members and self._is_suspect(first.id):
            joining = [first]
        else:
            structure = self._structure_of(next(iter(members.values()), first).settings)
            cleared = (trial for trial in self.waiting.values() if not self._is_suspect(trial.id))
            fitting = [t for t in cleared if self._structure_of(t.settings) == structure]
            joining = fitting[: slots - len(members)]
        members |= {trial.id: self.waiting.pop(trial.id) for trial in joining}
        return joining

    def lose(self, pack: int, *, blame: bool, go_first: bool = True) -> str | None:
        """Send a pack's trials back to wait. Return the one that is to blame, and is out."""
        members = self._packs.pop(pack, {})
        if blame and (culprit := next(filter(self._is_suspect, members), None)):
            del self._strikes[culprit]
            return culprit
        self._strikes.update(list(members) if blame else [])
        self.waiting = members | self.waiting if go_first else self.waiting | members
        return None

    def _is_suspect(self, trial_id: str) -> bool:
        return self._strikes[trial_id] >= _STRIKES_TO_TRAIN_ALONE
