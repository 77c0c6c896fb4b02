"""How fast a sweep trains, where its packs' time goes, and whether its judges keep up."""

import statistics
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from tune_jobs.training.messages import Checkpoint, Report
from tune_jobs.training.vitals import Vitals

_RECENT_S = 30


@dataclass(frozen=True)
class Throughput:
    """Measured from the end of the first iteration, so start-up is left out.

    Attributes:
        steps_per_s: Environment steps, summed over live trials only.
        waiting: The share of their time that packs spent waiting for the queue or for trials.
        vacant: The share of slots that were empty while their pack trained.
        start_s: The median time from a trial's suggestion to the end of its first iteration, over
            trials that found a slot free in a running pack. None if there were none.
        began_at: When the first iteration ended, by `time.monotonic` on the driver's machine.
        score_wait_s: The median and the longest time from a checkpoint's arrival to its score.
            None before the first score.
    """

    env_steps: int
    steps_per_s: float
    waiting: float
    vacant: float
    start_s: float | None
    began_at: float
    score_wait_s: tuple[float, float] | None = None

    def __str__(self) -> str:
        line = (
            f"{self.steps_per_s:,.0f} steps/s; packs waited {self.waiting:.0%} of the time, "
            f"and {self.vacant:.0%} of their slots were empty"
        )
        if self.score_wait_s:
            median_s, longest_s = self.score_wait_s
            line += f"; checkpoints waited {median_s:.1f} s for a score, at most {longest_s:.1f} s"
        return line


class Counters:
    """Adds up the iterations that packs report. Times are from one monotonic clock."""

    def __init__(self) -> None:
        self._first: dict[int, float] = {}
        self._last: dict[int, float] = {}
        self._env_steps = self._slots = self._live = 0
        self._busy_s = 0.0
        self._recent: deque[tuple[float, int]] = deque()
        self._start_delays_s: list[float] = []
        self.suggested_at: dict[str, float] = {}
        self._vitals: dict[tuple[str, int], Vitals] = {}
        self._arrived_at: dict[str, float] = {}
        self._score_waits_s: list[float] = []

    @property
    def has_begun(self) -> bool:
        return bool(self._first)

    def is_warm(self, pack: int) -> bool:
        return pack in self._first

    def add(self, pack: int, now: float, busy_s: float, steps: list[int], slots: int) -> None:
        """Count one iteration, in which each live trial took its entry of `steps`."""
        if self.is_warm(pack):
            self._env_steps += sum(steps)
            self._recent.append((now, sum(steps)))
            self._busy_s += busy_s
            self._live, self._slots = self._live + len(steps), self._slots + slots
        self._first.setdefault(pack, now)
        self._last[pack] = now

    def started(self, trial_ids: Iterable[str], now: float) -> None:
        """Note that these trials have ended an iteration, which for some is their first."""
        for trial_id in self.suggested_at.keys() & trial_ids:
            self._start_delays_s.append(now - self.suggested_at.pop(trial_id))

    def arrived(self, reports: Iterable[Report], now: float) -> None:
        for report in reports:
            if isinstance(report, Checkpoint):
                self._arrived_at[report.policy.name] = now
                self._vitals[report.trial_id, report.iteration] = Vitals.of(report)

    def take_vitals(self) -> dict[tuple[str, int], Vitals]:
        """Return those of the checkpoints since the last call, by trial and iteration."""
        vitals, self._vitals = self._vitals, {}
        return vitals

    def scored(self, policy_name: str, now: float) -> None:
        """A checkpoint that is judged again, after its trial's actor died, counts once."""
        if policy_name in self._arrived_at:
            self._score_waits_s.append(now - self._arrived_at.pop(policy_name))

    def recent_steps_per_s(self, now: float) -> float:
        while self._recent and self._recent[0][0] < now - _RECENT_S:
            self._recent.popleft()
        if not self._recent:
            return 0.0
        seconds = min(_RECENT_S, now - min(self._first.values()))
        return sum(steps for _, steps in self._recent) / seconds

    def throughput(self) -> Throughput | None:
        if not self._slots:
            return None
        seconds = max(self._last.values()) - min(self._first.values())
        pack_seconds = sum(self._last[pack] - first for pack, first in self._first.items())
        waits_s = self._score_waits_s
        return Throughput(
            env_steps=self._env_steps,
            steps_per_s=self._env_steps / seconds,
            waiting=max(0.0, 1 - self._busy_s / pack_seconds),
            vacant=1 - self._live / self._slots,
            start_s=statistics.median(self._start_delays_s) if self._start_delays_s else None,
            began_at=min(self._first.values()),
            score_wait_s=(statistics.median(waits_s), max(waits_s)) if waits_s else None,
        )
