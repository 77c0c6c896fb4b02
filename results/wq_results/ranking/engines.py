"""How far the same policies' results move from one simulator to another."""

from dataclasses import dataclass

import numpy as np

from wq_common.errors import WqError
from wq_common.files import Where
from wq_results.ranking.entrants import Entrant, find_entrants
from wq_results.ranking.episodes import Episodes, keep_shared, read_all, require_same_settings
from wq_results.ranking.statistics import kendall_tau, paired_difference
from wq_results.store.run import Run

# By the first word of an engine's name, such as `mujoco-warp` or `physx-5`.
_SOLVERS = {"mujoco": "MuJoCo", "physx": "PhysX"}


@dataclass(frozen=True)
class PolicyGap:
    """One policy on both sides. `gap` is score minus baseline score, with its 95% interval."""

    policy_id: str
    policy_name: str
    score: float
    baseline_score: float
    gap: float
    gap_low: float
    gap_high: float
    blow_ups: int
    baseline_blow_ups: int


@dataclass(frozen=True)
class EngineGap:
    """Two simulators compared, with the policies best first by baseline score."""

    sim: str
    baseline_sim: str
    # The solver that both sides run, if it is the same one.
    shared_solver: str | None
    same_model: bool
    policies: tuple[PolicyGap, ...]
    # None under two policies, or if one side scores them all alike.
    kendall_tau: float | None
    episodes: int
    episodes_left_out: int


def compare_engines(folder: Where, baseline_folder: Where) -> EngineGap:
    """Compare the policies that both runs hold, on the episodes that all of them share."""
    gap = compare_runs(folder, baseline_folder)
    if gap.sim == gap.baseline_sim:
        raise WqError(f"both runs used {gap.sim}; evaluate one of them with another --sim")
    return gap


def compare_runs(folder: Where, baseline_folder: Where) -> EngineGap:
    """As `compare_engines`, for runs that may differ in the model and not the simulator."""
    here, there = (
        {e.policy_id: e for e in find_entrants([Run.open(side)], every_checkpoint=True)}
        for side in (folder, baseline_folder)
    )
    both = [policy_id for policy_id in here if policy_id in there]
    if not both:
        raise WqError(f"{folder} and {baseline_folder} have no policy in common")
    ours, baseline = (read_all([side[i] for i in both]) for side in (here, there))
    require_same_settings(ours)
    require_same_settings(baseline)
    require_same_settings(ours + baseline, ("task", "suite", "suite_id"))
    sides = ours[0], baseline[0]
    sim, baseline_sim = (side.setting("sim") for side in sides)
    solver, baseline_solver = (_SOLVERS.get(side.setting("engine").split("-")[0]) for side in sides)

    shared = keep_shared(ours + baseline)
    gaps = [_gap(here[i], shared[n], shared[len(both) + n]) for n, i in enumerate(both)]
    scores = np.array([(gap.score, gap.baseline_score) for gap in gaps])
    return EngineGap(
        sim=sim,
        baseline_sim=baseline_sim,
        shared_solver=solver if solver == baseline_solver else None,
        same_model=len({side.setting("model_id") for side in sides}) == 1,
        policies=tuple(sorted(gaps, key=lambda gap: -gap.baseline_score)),
        kendall_tau=kendall_tau(scores[:, 0], scores[:, 1]),
        episodes=len(shared[0]),
        episodes_left_out=sum(map(len, ours + baseline)) - sum(map(len, shared)),
    )


def _gap(entrant: Entrant, ours: Episodes, baseline: Episodes) -> PolicyGap:
    gap = paired_difference(ours.score, baseline.score, ours.scenario)
    return PolicyGap(
        policy_id=entrant.policy_id,
        policy_name=entrant.name,
        score=ours.mean_score(),
        baseline_score=baseline.mean_score(),
        gap=gap.mean,
        gap_low=gap.low,
        gap_high=gap.high,
        blow_ups=int(ours.blew_up.sum()),
        baseline_blow_ups=int(baseline.blew_up.sum()),
    )
