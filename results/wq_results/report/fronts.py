"""The Pareto front of a sweep that has several objectives."""

from collections.abc import Sequence
from dataclasses import dataclass

from wq_results.ranking.entrants import read_rows
from wq_results.ranking.objectives import pareto_front, values_of
from wq_results.ranking.standing import Standing
from wq_results.report.wording import Grid, flagged_name, number, percent
from wq_results.store.run import Run


@dataclass(frozen=True)
class Front:
    """Each policy's objectives. `best` indexes those on the front, by the first objective."""

    name: str
    labels: list[str]
    standings: list[Standing]
    points: list[list[float]]
    best: list[int]

    @property
    def grid(self) -> Grid:
        rows = [
            [flagged_name(s), *map(number, self.points[i]), f"{s.score:.3f}", percent(s.survival)]
            for i in self.best
            for s in [self.standings[i]]
        ]
        return Grid(["policy", *self.labels, "score", "survival"], rows)


def read_front(run: Run, standings: Sequence[Standing]) -> Front | None:
    objectives = run.identity().get("objectives")
    if not objectives:
        return None
    own = {trial["best_policy_id"] for trial in read_rows(run, "trials")}
    measured = [(s, v) for s in standings if s.policy_id in own and (v := values_of(s, objectives))]
    if not measured:
        return None
    points = [values for _, values in measured]
    legend = standings[0].legend
    labels = [f"{legend.measure(name).title} ({way})" for name, way in objectives.items()]
    best = sorted(pareto_front(points, objectives), key=points.__getitem__)
    return Front(run.root.name, labels, [standing for standing, _ in measured], points, best)
