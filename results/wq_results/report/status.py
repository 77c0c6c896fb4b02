"""Where a run stands, read from its folder alone, so that any machine with the folder can ask."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from wq_common.errors import StorageError, WqError
from wq_common.files import Where
from wq_results.ranking.confirmation import confirmation_runs
from wq_results.ranking.entrants import Entrant
from wq_results.ranking.requirements import trial_merit
from wq_results.ranking.winner import find_winner
from wq_results.report.terminal import open_console, print_grid, print_note
from wq_results.report.wording import Grid
from wq_results.store.damage import survey
from wq_results.store.lock import has_writer
from wq_results.store.run import HOW_TO_REPAIR, Row, Run

type State = Literal["running", "finished", "failed", "interrupted", "damaged"]

_MOST_TRIALS_SHOWN = 20


@dataclass(frozen=True)
class TrialStatus:
    """`iteration` is that of its last judged checkpoint, or its pack's while it trains."""

    trial_id: str
    state: str
    iteration: int
    best_score: float | None
    error: str | None


@dataclass(frozen=True)
class Status:
    """A run at one moment. What is not known is None.

    Attributes:
        state: `running` while a command holds the folder. Else `damaged` if there is `damage`, or
            how the last one ended.
        host: Where that command runs or ran, as process `pid`.
        done: Of `total`: a sweep's closed trials, or the episodes that an evaluation had to play.
        age_s: How long ago these figures were written.
        evaluator_backlog: Checkpoints that wait for their score.
        trials: Best first.
        winner: The name of the policy that the run stands for so far, whose id is `winner_id`.
        damage: A sentence for each part that is missing or damaged.
    """

    folder: str
    kind: str | None
    task: str | None
    state: State
    error: str | None
    host: str | None
    pid: int | None
    done: int | None
    total: int | None
    age_s: float | None
    steps_per_s: float | None
    seconds_left: float | None
    evaluator_backlog: int | None
    trials: tuple[TrialStatus, ...]
    winner: str | None
    winner_id: str | None
    damage: tuple[str, ...]


def read_status(folder: Where) -> Status:
    run = Run.open(folder)
    # Asked first: a command that has let go of the folder has already said how it ended.
    live = has_writer(run.root)
    identity, command, progress = run.identity(), run.note("command"), run.note("progress")
    now = progress if live else {}
    found = survey(run)
    damage = (*map(str, found.damage), *_confirmation_damage(run))
    winner = None if damage else _winner_so_far(run)
    rows = sorted(found.trials.values(), key=trial_merit, reverse=True)
    trials = tuple(_trial(row, now.get("iterations", {}), live) for row in rows)
    closed = sum(row["state"] != "running" for row in rows)
    ending: State | None = command.get("ending")
    # Without that note, the trials are all there is to go by.
    if not command and closed == len(rows):
        ending = "finished"
    return Status(
        folder=str(run.root),
        kind=identity.get("kind"),
        task=identity.get("task"),
        state="running" if live else "damaged" if damage else ending or "interrupted",
        error=command.get("error"),
        host=command.get("host"),
        pid=command.get("pid"),
        done=closed if rows else progress.get("done"),
        total=progress.get("total"),
        age_s=max(0.0, time.time() - progress["written_at"]) if progress else None,
        steps_per_s=now.get("steps_per_s"),
        seconds_left=now.get("seconds_left"),
        evaluator_backlog=now.get("evaluator_backlog"),
        trials=trials,
        winner=winner.name if winner else None,
        winner_id=winner.policy_id if winner else None,
        damage=damage,
    )


def print_status(status: Status) -> None:
    console = open_console()
    print_note(console, f"{status.folder}: {status.kind} of {status.task}, {status.state}", "bold")
    print_note(console, status.error, "bold red")
    print_note(console, " | ".join(_figures(status)), "none")
    if status.trials:
        console.print()
        print_grid(console, _grid(status.trials), names=(0, 1))
        for trial in [t for t in status.trials if t.error][:_MOST_TRIALS_SHOWN]:
            print_note(console, f"{trial.trial_id} {trial.state}: {trial.error}")
    if len(status.trials) > _MOST_TRIALS_SHOWN:
        print_note(console, f"The best {_MOST_TRIALS_SHOWN} are shown; --format json holds all.")
    if status.winner:
        so_far = "" if status.state == "finished" else " so far"
        print_note(console, f"Best policy{so_far}: {status.winner} ({status.winner_id})", "none")
    for damage in status.damage[:_MOST_TRIALS_SHOWN]:
        print_note(console, damage, "bold red")
    if status.state == "damaged":
        print_note(console, f"The run is damaged; {HOW_TO_REPAIR}.")
    if status.state in ("failed", "interrupted"):
        print_note(console, "The same command resumes it.")


def _confirmation_damage(run: Run) -> list[str]:
    try:
        inner = confirmation_runs(run)
    except WqError as error:
        return [str(error)]
    return [str(damage) for each in inner for damage in survey(each).damage]


def _winner_so_far(run: Run) -> Entrant | None:
    try:
        return find_winner(run)
    except StorageError:
        raise
    except WqError:
        # Nothing is judged yet, or not yet on any episode that all share.
        return None


def _trial(row: Row, iterations: Mapping[str, int], live: bool) -> TrialStatus:
    name, state, reached = row["trial_id"], row["state"], row["iterations"] or 0
    if state == "running":
        state, reached = state if live else "interrupted", max(reached, iterations.get(name, 0))
    return TrialStatus(name, state, reached, row["best_score"], row["error"])


def _figures(status: Status) -> list[str]:
    figures = []
    if status.total is not None:
        unit = "episodes" if status.kind == "evaluation" else "trials"
        figures.append(f"{status.done or 0:,} of {status.total:,} {unit} done")
    if states := Counter(trial.state for trial in status.trials):
        figures.append(", ".join(f"{count} {state}" for state, count in states.most_common()))
    if status.steps_per_s is not None:
        figures.append(f"{status.steps_per_s:,.0f} steps/s")
    if status.seconds_left is not None:
        figures.append(f"about {timedelta(seconds=round(status.seconds_left))} left")
    if status.evaluator_backlog:
        figures.append(f"{status.evaluator_backlog} waiting for a score")
    if status.state == "running" and status.host:
        figures.append(f"process {status.pid} on {status.host}")
    if status.age_s is not None:
        figures.append(f"updated {timedelta(seconds=round(status.age_s))} ago")
    return figures


def _grid(trials: Sequence[TrialStatus]) -> Grid:
    rows = [
        [
            t.trial_id,
            t.state,
            str(t.iteration),
            "" if t.best_score is None else f"{t.best_score:.3f}",
        ]
        for t in trials[:_MOST_TRIALS_SHOWN]
    ]
    return Grid(["trial", "state", "iteration", "best score"], rows)
