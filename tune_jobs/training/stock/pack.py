"""Trials of stock rsl-rl, each in its own process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from tune_jobs.training.messages import Breakdown, Checkpoint, Report, Trial
from tune_jobs.training.stock.child import Child, Send
from wq_common.errors import WqError

_POLL_S = 1.0

# Sends each iteration's number, or in its place a report.
type Train = Callable[[Trial, Send], None]


@dataclass
class _Member:
    id: str
    iteration: int | None = None


class StockPack:
    """Members train at their own pace. One that crashes or hangs harms no other."""

    def __init__(
        self, train: Train, folder: str, last: int, start_s: float, stall_s: float
    ) -> None:
        """`last` is the iteration at which a trial has finished."""
        self._train, self._folder, self._last = train, folder, last
        self._start_s, self._stall_s = start_s, stall_s
        self._members: dict[Child, _Member] = {}
        self._inbox: SimpleQueue[tuple[Child, Any]] = SimpleQueue()

    @property
    def iterations(self) -> dict[str, int]:
        """How far each member has come, which is 0 while it starts."""
        return {member.id: member.iteration or 0 for member in self._members.values()}

    def join(self, trial: Trial) -> None:
        child = Child(partial(self._train, trial), self._folder, self._inbox)
        self._members[child] = _Member(trial.id)

    def leave(self, *trial_ids: str) -> None:
        for child in [child for child, member in self._members.items() if member.id in trial_ids]:
            child.stop()
            del self._members[child]

    def iterate(self) -> list[Report]:
        """Wait a moment for one iteration of any member. Those that finish or break down leave."""
        for child, member in self._members.items():
            if report := self._silence(child, member):
                self.leave(member.id)
                return [report]
        try:
            child, message = self._inbox.get(timeout=_POLL_S)
        except Empty:
            return []
        if child not in self._members:
            return []
        member = self._members[child]
        if isinstance(message, int):
            member.iteration = message
            return []
        if isinstance(message, WqError):
            message = Breakdown(member.id, "failed", str(message))
        if isinstance(message, Checkpoint) and message.iteration < self._last:
            member.iteration = message.iteration
        else:
            self.leave(member.id)
        return [message]

    def _silence(self, child: Child, member: _Member) -> Breakdown | None:
        """Return why nothing more will come from a member, once all that it sent has been read."""
        ending, silent_s = child.ending(), time.monotonic() - child.heard_at
        if not self._inbox.empty():
            return None
        if ending:
            return Breakdown(member.id, "failed", child.with_tail(ending))
        started = member.iteration is not None
        limit_s = self._stall_s if started else self._start_s
        if silent_s < limit_s:
            return None
        what = f"no iteration followed {member.iteration}" if started else "it did not start"
        text = child.with_tail(f"{what} within {limit_s:g} s; see resources.stall_s")
        return Breakdown(member.id, "stalled" if started else "failed", text)
