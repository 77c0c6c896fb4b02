"""A sweep's progress: a live table in a terminal, and a line per event in a log.

A lone trial has its lines in a terminal too, since they show how it learns.
"""

import time
from collections import Counter
from datetime import timedelta

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from tune_jobs.scheduling.work_queue import Activity
from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Entry, TrialTable
from tune_jobs.training.vitals import Vitals

_LOG_PERIOD_S = 30
_MOST_KEYS_SHOWN = 3
_LEADERS_SHOWN = 5


def seconds_left(sweep: Sweep, entries: list[Entry], activity: Activity) -> float | None:
    """Estimate the training time left, if open trials are pruned as closed ones were."""
    if activity.throughput is None or not activity.throughput.env_steps:
        return None
    budget = sweep.plan.iterations
    lengths = [entry.iterations for entry in entries if entry.state != "running"]
    reached = [
        activity.iterations.get(entry.id, entry.iterations)
        for entry in entries
        if entry.state == "running"
    ]
    iterations = 0.0
    for now, trials in Counter(reached + [0] * (sweep.trials - len(entries))).items():
        longer = [budget, *(length for length in lengths if length > now)]
        iterations += trials * (sum(longer) / len(longer) - now)
    steps_per_env = sum(e.settings[sweep.trainer.horizon_key] for e in entries) / len(entries)
    return float(iterations * steps_per_env * sweep.plan.envs / activity.throughput.steps_per_s)


class Progress:
    """Writes to standard error, which leaves standard output to the ranking."""

    def __init__(self, table: TrialTable, *, quiet: bool) -> None:
        self._sweep, self._entries = table.sweep, table.entries
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False)
        self._logged = {e.id: (e.state, e.iterations) for e in table.entries.values()}
        self._leaders: list[str] = []
        self._vitals: dict[tuple[str, int], Vitals] = {}
        self._started = self._last_line = time.monotonic()

    def close(self) -> None:
        self._live.stop()

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def show(self, activity: Activity) -> None:
        for event in activity.events:
            self.say(event)
        entries = list(self._entries.values())
        self._vitals |= activity.vitals
        tabled = self._console.is_terminal and self._sweep.trials > 1
        for entry in () if tabled else entries:
            if self._logged.get(entry.id) != (entry.state, entry.iterations):
                self._logged[entry.id] = (entry.state, entry.iterations)
                self.say(self._line(entry))
        if self._console.is_terminal:
            table = [self._table(entries, activity)] if tabled else []
            self._live.start()
            self._live.update(Group(*table, self._summary(entries, activity)), refresh=True)
        elif time.monotonic() - self._last_line > _LOG_PERIOD_S:
            self._last_line = time.monotonic()
            self.say(self._summary(entries, activity))
            leaders = self._leaderboard(entries)
            if self._sweep.trials > 1 and leaders not in ([], self._leaders):
                self._leaders = leaders
                self.say("\n".join(["Leaderboard:", *leaders]))

    def _leaderboard(self, entries: list[Entry]) -> list[str]:
        judged = (entry for entry in entries if entry.best and entry.state != "stalled")
        best = sorted(judged, key=lambda entry: -entry.best_merit)[:_LEADERS_SHOWN]
        return [
            " ".join([f"  {place}. {e.id} {e.best_score:.3f} {e.state}", *self._values(e)])
            for place, e in enumerate(best, start=1)
        ]

    def _values(self, entry: Entry) -> list[str]:
        return [f"{key}={_short(entry.settings[key])}" for key in self._sweep.space]

    def _summary(self, entries: list[Entry], activity: Activity) -> str:
        states = Counter(entry.state for entry in entries)
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        elapsed = timedelta(seconds=round(time.monotonic() - self._started))
        parts = [f"{counts or 'none started'} of {self._sweep.trials}", f"{elapsed} gone"]
        left = seconds_left(self._sweep, entries, activity)
        if left is None or activity.throughput is None:
            stage = "starting the simulator" if activity.packs else "waiting for the cluster"
            return " | ".join([*parts, stage])
        parts += [f"about {timedelta(seconds=round(left))} left"]
        return " | ".join([*parts, f"{activity.throughput.steps_per_s:,.0f} steps/s"])

    def _line(self, entry: Entry) -> str:
        if entry.state == "running" and not entry.history:
            return " ".join([entry.id, "opened", *self._values(entry)])
        line = f"{entry.id} {entry.state} at {entry.iterations}/{self._sweep.plan.iterations}"
        if entry.history:
            line += f", score {entry.history[-1].score:.3f}, best {entry.best_score:.3f}"
        if vitals := self._vitals.get((entry.id, entry.iterations)):
            line += f" | {vitals}"
        return f"{line}: {entry.error}" if entry.error else line

    def _table(self, entries: list[Entry], activity: Activity) -> Table:
        keys = list(self._sweep.space)[:_MOST_KEYS_SHOWN]
        table = Table("trial", "state", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
        for title in ("iteration", "score", "best", *(key.replace(".", "\n", 1) for key in keys)):
            table.add_column(title, justify="right", overflow="fold")
        ranked = sorted(entries, key=lambda entry: (entry.state != "running", -entry.best_merit))
        for entry in sorted(ranked[: max(self._console.height - 8, 4)], key=lambda e: e.id):
            training = entry.id in activity.iterations
            reached = activity.iterations[entry.id] if training else entry.iterations
            scores = (entry.history[-1].score, entry.best_score) if entry.history else (None, None)
            table.add_row(
                entry.id,
                "waiting" if entry.state == "running" and not training else entry.state,
                f"{reached}/{self._sweep.plan.iterations}",
                *("" if score is None else f"{score:.3f}" for score in scores),
                *(_short(entry.settings[key]) for key in keys),
            )
        return table


def _short(value: object) -> str:
    if isinstance(value, tuple):
        return ("-" if all(isinstance(x, int) for x in value) else ",").join(map(_short, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
