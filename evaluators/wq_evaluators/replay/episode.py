"""Finds a row of a run, and plays its episode again."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from wq_common.errors import WqError, unknown
from wq_common.files import Location
from wq_common.text import printable
from wq_evaluators.judging.judge import Exam, Judge, run_task
from wq_evaluators.judging.run_policies import load_stored
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript.twin import OnnxTwin
from wq_evaluators.suites.files import run_suite
from wq_evaluators.suites.suite import Scenario
from wq_results.ranking.confirmation import confirmation_runs
from wq_results.ranking.entrants import Entrant, find_entrants
from wq_results.ranking.winner import find_winner
from wq_results.report.charts import Plotted
from wq_results.store.run import Run
from wq_tasks.task import Task
from wq_tasks.terms.objectives import Trace

_SHORTEST_ID = 6
_SAME_EPISODE = ("suite_id", "model_id", "sim", "seed", "scenario", "episode")


@dataclass(frozen=True)
class Rerun:
    """A stored row, and its episode as played again. `against` is another policy's try at it."""

    row: dict[str, Any]
    task: Task
    scenario: Scenario
    trace: Trace
    against: "Rerun | None" = None

    @property
    def sides(self) -> list["Rerun"]:
        return [self, self.against] if self.against else [self]

    @property
    def score(self) -> float:
        return float(self.task.objective.score(self.trace))

    @property
    def matches(self) -> bool:
        """False where the simulator, its version or the CPU type does not repeat the row."""
        if "score" not in self.row:
            return True
        same_end = (self.trace.steps, self.trace.outcome) == (
            self.row["steps"],
            self.row["outcome"],
        )
        return same_end and abs(self.score - self.row["score"]) < 1e-6

    @property
    def caption(self) -> str:
        row, seconds = self.row, self.trace.steps * self.task.control_dt_s
        end = "arrived" if self.trace.arrived else self.trace.outcome.replace("_", " ")
        return printable(
            f"{row['policy_name']}, {row['scenario']} episode {row['episode']}: "
            f"{end} at {seconds:.1f} s, score {self.score:.3f}"
        )

    @property
    def plotted(self) -> Plotted:
        seconds = np.arange(self.trace.steps, dtype=np.float64) * self.task.control_dt_s
        return Plotted(self.caption, seconds, self.task.objective.plots(self.trace))


def rerun(
    folder: Location,
    policy: str | None,
    scenario: str | None,
    episode: int | None,
    against: str | None = None,
) -> Rerun:
    """Play the lowest-scoring row among those selected. The default policy is the winner."""
    entrant = _find_policy(Run.open(folder), policy)
    run, other = entrant.run, against and _find_policy(Run.open(folder), against)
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
    suite = run_suite(run, row["suite"], task)
    if (task.model_id, suite.id) != (row["model_id"], row["suite_id"]):
        raise WqError(f"{task.name} or its suite is no longer what {run.root} was judged in")
    exam = Exam(task, suite, row["seed"], row["sim"])
    with closing(Judge(exam)) as judge:
        played = _play(judge, exam, entrant, row)
        if not other:
            return played
        return replace(played, against=_play(judge, exam, other, _same_episode(other, row)))


def _play(judge: Judge, exam: Exam, entrant: Entrant, row: dict[str, Any]) -> Rerun:
    index = [each.name for each in exam.suite.scenarios].index(row["scenario"])

    def play(policy: Policy) -> Rerun:
        (trace,) = judge.traces(policy, ((index, row["episode"]),))
        return Rerun(row, exam.task, exam.suite.scenarios[index], trace)

    played = play(policy := load_stored(entrant.run, entrant.policy_id, exam.task.contract))
    # The row may have been played in torch, which rounds otherwise.
    if not played.matches and isinstance(twin := policy.network, OnnxTwin) and twin.in_torch:
        return play(replace(policy, network=twin.in_torch))
    return played


def _same_episode(entrant: Entrant, row: dict[str, Any]) -> dict[str, Any]:
    """Return the entrant's row of that episode. If it never played it, the row has no results."""
    rows, episode = entrant.run.read("episodes", policy_id=entrant.policy_id), {}
    for column in _SAME_EPISODE:
        rows, episode[column] = rows.filter(pc.field(column) == row[column]), row[column]
    return next(iter(rows.to_pylist()), {"policy_name": entrant.name, **episode})


def first_episode(run: Run, policy_id: str, scenario: str) -> Plotted | None:
    """Return its plots, or None if it needs Isaac Lab, or a file or a plugin that is gone."""
    if run.read("episodes", ["sim"], policy_id)["sim"][0].as_py() != "mujoco":
        return None
    try:
        return rerun(run.root, policy_id, scenario, episode=0).plotted
    except WqError:
        return None


def _find_policy(run: Run, wanted: str | None) -> Entrant:
    """Look among the run's own episodes first, and then among those of its confirmation."""
    wanted, names = wanted or find_winner(run).policy_id, []
    for each in [run, *confirmation_runs(run)[:1]]:
        for entrant in find_entrants([each], every_checkpoint=True, with_dropped=True):
            by_id = len(wanted) >= _SHORTEST_ID and entrant.policy_id.startswith(wanted)
            if entrant.name == wanted or by_id:
                return entrant
            names.append(entrant.name)
    raise unknown("policy", wanted, names)
