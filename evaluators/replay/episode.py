"""Finds a row of a run, and plays its episode again."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from evaluators.formats.load import load_policy
from evaluators.judge import Exam, Judge, run_task
from evaluators.metrics import score
from evaluators.rollout import Trace
from evaluators.suites.files import load_suite, stored_suite
from evaluators.suites.suite import Scenario
from results.entrants import Entrant, find_entrants
from results.ranking import rank
from results.store import Run
from wq_common.errors import WqError, unknown
from wq_common.files import Location, on_disk
from wq_tasks.task import Task

_SHORTEST_ID = 6


@dataclass(frozen=True)
class Rerun:
    """A stored row, and its episode as played again."""

    row: dict[str, Any]
    task: Task
    scenario: Scenario
    trace: Trace

    @property
    def score(self) -> float:
        return score(self.trace, self.task)

    @property
    def matches(self) -> bool:
        """False where the simulator, its version or the CPU type does not repeat the row."""
        same_end = (self.trace.steps, self.trace.outcome) == (
            self.row["steps"],
            self.row["outcome"],
        )
        return same_end and abs(self.score - self.row["score"]) < 1e-6

    @property
    def caption(self) -> str:
        row, seconds = self.row, self.trace.steps * self.task.control_dt_s
        end = "arrived" if self.trace.arrived else self.trace.outcome.replace("_", " ")
        return (
            f"{row['policy_name']}, {row['scenario']} episode {row['episode']}: "
            f"{end} at {seconds:.1f} s, score {self.score:.3f}"
        )


def rerun(folder: Location, policy: str | None, scenario: str | None, episode: int | None) -> Rerun:
    """Play the lowest-scoring row among those selected. The default policy is the winner."""
    run = Run.open(folder)
    entrant = _find_policy(run, policy)
    rows = run.read("episodes", policy_id=entrant.policy_id)
    names = rows["scenario"].unique().to_pylist()
    if scenario is not None and scenario not in names:
        raise unknown("scenario", scenario, names)
    wanted = {"scenario": scenario, "episode": episode}
    selected = [
        row
        for batch in rows.to_batches()
        for row in batch.to_pylist()
        if all(value in (None, row[column]) for column, value in wanted.items())
    ]
    if not selected:
        raise WqError(f"{entrant.name} has no episode {episode}")
    row = min(selected, key=lambda row: (row["score"], row["scenario"], row["episode"]))

    task = run_task(run)
    suite = load_suite(on_disk(stored_suite(run, row["suite"])), task)
    if (task.model_id, suite.id) != (row["model_id"], row["suite_id"]):
        raise WqError(f"{task.name} or its suite is no longer what {run.root} was judged in")
    (stored,) = run.read("policies", policy_id=entrant.policy_id).to_pylist()
    loaded = load_policy(
        on_disk(run.root / stored["file"]) if stored["file"] else stored["source"], task.contract
    )
    if loaded.id != entrant.policy_id:
        raise WqError(f"{loaded.source} is no longer the policy that was evaluated")
    index = [each.name for each in suite.scenarios].index(row["scenario"])
    with closing(Judge(Exam(task, suite, row["seed"], row["sim"]))) as judge:
        (trace,) = judge.traces(loaded, ((index, row["episode"]),))
    return Rerun(row, task, suite.scenarios[index], trace)


def _find_policy(run: Run, wanted: str | None) -> Entrant:
    entrants = find_entrants([run], every_checkpoint=True)
    wanted = wanted or rank([run.root])[0].policy_id
    for entrant in entrants:
        by_id = len(wanted) >= _SHORTEST_ID and entrant.policy_id.startswith(wanted)
        if entrant.name == wanted or by_id:
            return entrant
    raise unknown("policy", wanted, (entrant.name for entrant in entrants))
