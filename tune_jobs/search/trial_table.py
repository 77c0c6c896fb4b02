"""The state of every trial, kept in the run folder so that a sweep can be taken up again."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Self

from tune_jobs.search.spec import Sweep
from tune_jobs.training.throughput import Throughput
from wq_common.errors import WqError
from wq_common.files import Location, write_atomically
from wq_evaluators.judging.judge import Exam
from wq_results.ranking.entrants import read_rows
from wq_results.ranking.objectives import standing_of
from wq_results.store.run import Run
from wq_results.store.schema import TrialState
from wq_tasks.sims import sim_info

_PACKAGES = ("wq-lab", "mujoco", "torch", "rsl-rl-lib", "ray", "isaaclab", "newton", "ovphysx")


@dataclass(frozen=True)
class Judged:
    """A checkpoint's score, and what that counts for if it breaks a requirement."""

    iteration: int
    policy_id: str
    score: float
    counts_for: float | None = None

    @property
    def merit(self) -> float:
        """What the search steers by."""
        return self.score if self.counts_for is None else self.counts_for


@dataclass
class Entry:
    """One trial. `history` holds its judged checkpoints, in order, after `first_iteration`."""

    id: str
    seed: int
    settings: dict[str, Any]
    state: TrialState = "running"
    error: str | None = None
    history: list[Judged] = field(default_factory=list)
    blow_ups: int = 0
    resumes: int = 0
    parent: str | None = None
    first_iteration: int = 0

    @property
    def unfinished(self) -> bool:
        """Whether the same command, given again, takes this trial up."""
        return self.state in ("running", "failed")

    @property
    def iterations(self) -> int:
        return self.history[-1].iteration if self.history else self.first_iteration

    @property
    def best(self) -> Judged | None:
        return max(self.history, key=lambda judged: judged.merit, default=None)

    @property
    def best_score(self) -> float:
        return self.best.score if self.best else 0.0

    @property
    def best_merit(self) -> float:
        return self.best.merit if self.best else 0.0


def weigh(run: Run, exam: Exam, judged: Judged) -> Judged:
    """Hold a checkpoint whose episodes are stored against the exam's requirements."""
    standing = standing_of(run, judged.policy_id) if exam.suite.requirements else None
    return replace(judged, counts_for=standing.merit if standing and standing.breaches else None)


def checkpoint_path(run: Run, trial_id: str, iteration: int) -> Location:
    return run.root / "checkpoints" / trial_id / f"model_{iteration}.pt"


class TrialTable:
    """The one writer of the `trials` dataset."""

    def __init__(self, run: Run, sweep: Sweep) -> None:
        self.run, self.sweep = run, sweep
        self._versions = json.dumps({name: v for name in _PACKAGES if (v := _version(name))})
        self.entries = {row["trial_id"]: self._entry(row) for row in read_rows(run, "trials")}

    @property
    def left(self) -> int:
        """How many trials are left, but for those that will replace others in a population."""
        unfinished = sum(entry.unfinished for entry in self.entries.values())
        return unfinished + max(0, self.sweep.trials - len(self.entries))

    def restore_spares(self) -> None:
        """Store again each trial that has lost its row, but not the spare copy of that."""
        for spare in (self.run.root / "spare").glob("[!.]*.json"):
            if spare.stem not in self.entries:
                with suppress(ValueError, KeyError, TypeError):
                    self.entries[spare.stem] = self._entry(json.loads(spare.read_bytes()))
                    self.save(self.entries[spare.stem])

    def add(
        self, trial_id: str, seed: int, values: Mapping[str, Any], parent: Entry | None = None
    ) -> Entry:
        """Open a trial. With a `parent`, it gets a copy of that one's last checkpoint."""
        entry = self.entries[trial_id] = Entry(trial_id, seed, {**self.sweep.fixed, **values})
        if parent is not None:
            entry.parent, entry.first_iteration = parent.id, parent.iterations
            inherited = checkpoint_path(self.run, parent.id, parent.iterations).read_bytes()
            write_atomically(checkpoint_path(self.run, trial_id, parent.iterations), inherited)
        return entry

    def save(self, entry: Entry) -> None:
        """Store the trial's row, then drop its checkpoints but for the best and the last.

        Until it has ended, it keeps the one before the last too, in case that is damaged.
        """
        plan, best = self.sweep.plan, entry.best
        trained = entry.iterations - entry.first_iteration
        row = {
            "trial_id": entry.id,
            "state": entry.state,
            "error": entry.error,
            "task": plan.task.name,
            "sim": plan.sim,
            "engine": sim_info(plan.sim).engine,
            "device": plan.device,
            "seed": entry.seed,
            "envs": plan.envs,
            "iterations": entry.iterations,
            "env_steps": trained * plan.envs * entry.settings[self.sweep.trainer.horizon_key],
            "blow_ups": entry.blow_ups,
            "resumes": entry.resumes,
            "parent": entry.parent,
            "first_iteration": entry.first_iteration,
            "versions": self._versions,
            "swept": list(self.sweep.space),
            "best_policy_id": best and best.policy_id,
            "best_iteration": best and best.iteration,
            "best_score": best and best.score,
            "history": [
                {"iteration": each.iteration, "policy_id": each.policy_id, "score": each.score}
                for each in entry.history
            ],
        }
        if best and self.sweep.exam.suite.requirements:
            row |= {"merits": [each.merit for each in entry.history], "best_merit": best.merit}
        row |= entry.settings
        self.run.write_row("trials", entry.id, row)
        write_atomically(self.run.root / "spare" / f"{entry.id}.json", json.dumps(row).encode())
        stored = [entry.first_iteration, *(judged.iteration for judged in entry.history)]
        latest = stored[-2:] if entry.unfinished else stored[-1:]
        for iteration in set(stored) - {0, *latest, best.iteration if best else 0}:
            checkpoint_path(self.run, entry.id, iteration).unlink(missing_ok=True)

    def _entry(self, row: dict[str, Any]) -> Entry:
        task, history = self.sweep.plan.task, [Judged(**judged) for judged in row["history"]]
        for index, merit in enumerate(row.get("merits") or ()):
            if merit != history[index].score:
                history[index] = replace(history[index], counts_for=merit)
        return Entry(
            id=row["trial_id"],
            seed=row["seed"],
            settings=task.resolve({key: value for key, value in row.items() if key in task.schema}),
            state=row["state"],
            error=row["error"],
            history=history,
            blow_ups=row["blow_ups"],
            resumes=row["resumes"],
            parent=row.get("parent"),
            first_iteration=row.get("first_iteration") or 0,
        )


@dataclass(frozen=True)
class Summary:
    """How a sweep went. There is no throughput if nothing was left to train."""

    sweep: Sweep
    run: Run
    trials: tuple[Entry, ...]
    throughput: Throughput | None

    @classmethod
    def of(cls, table: TrialTable, throughput: Throughput | None = None) -> Self:
        """List the trials as they were opened, and hold the run without its lease."""
        trials = sorted(table.entries.values(), key=lambda entry: entry.seed)
        return cls(table.sweep, Run(table.run.root), tuple(trials), throughput)

    def require_a_result(self) -> None:
        """Raise if every trial diverged, stalled or failed."""
        if not any(entry.state in ("finished", "pruned") for entry in self.trials):
            first, best = self.trials[0], self.run.winner
            kept = f"\nThe best earlier checkpoint is in {best.parent}" * best.is_file()
            raise WqError(f"every trial failed; {first.id} {first.state}: {first.error}{kept}")


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
