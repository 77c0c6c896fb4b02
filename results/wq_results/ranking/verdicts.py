"""Whether a policy does its task, which is judged against what doing nothing scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wq_common.legend import Legend
from wq_results.ranking.episodes import Episodes
from wq_results.ranking.statistics import Floats
from wq_results.store.run import Run

# A policy holds in a scenario if it survives this often,
BREAKING_SURVIVAL = 0.8
# and makes up this share of what doing nothing falls short by.
HOLDING_GAIN = 0.2
# A robot that only sags, creeps or is pushed about can gain nearly this much by luck.
_LEAST_GAIN = 0.05
# A score this high leaves too little mean speed for the robot to have slid away.
_SURELY_STOOD = 0.75


@dataclass(frozen=True)
class Recalled:
    """What a run of an earlier release lacks, worked out from its task and suite.

    `idle_scores` gives what doing nothing scores, and whether standing is the task, each
    (episodes,). It gives None if the run's suite can no longer be built as it was.
    """

    legend: Legend
    idle_scores: Callable[[Episodes], tuple[Floats, NDArray[np.bool_]] | None]


type Recall = Callable[[Run], Recalled]


def holds(
    score: float, survival: float, idle_score: float, stood: float, strayed: float
) -> bool | None:
    """Judge one scenario by its means, or return None if its episodes cannot tell.

    `stood` and `strayed` are the shares known to have coped, and not to. Both are 0 where the
    objective leaves the verdict to the score.
    """
    if min(survival, 1 - strayed + 1e-12) < BREAKING_SURVIVAL:
        return False
    if stood or strayed:
        return stood >= BREAKING_SURVIVAL or None
    return _gains(score, idle_score, HOLDING_GAIN)


def does_task(score: float, idle_score: float, held: Sequence[bool | None]) -> bool | None:
    """Judge a whole suite. Where it asks only for standing, holding in any scenario is enough."""
    if idle_score != 1:
        return _gains(score, idle_score, _LEAST_GAIN)
    return any(held) or (None if None in held else False)


def with_idle_scores(run: Run, paired: Sequence[Episodes], recall: Recall | None) -> list[Episodes]:
    """Fill in what rows of earlier releases lack, for policies that played the same episodes."""
    lacking = any(np.isnan(one.idle_score).any() for one in paired)
    recalled = recall(run).idle_scores(paired[0]) if recall and lacking else None
    if recalled is None:
        return list(paired)
    idle, standing = recalled
    filled = []
    for one in paired:
        inferred = np.select([~one.survived, one.score >= _SURELY_STOOD], [0.0, 1.0], np.nan)
        stood = np.where(standing & np.isnan(one.stood), inferred, one.stood)
        filled.append(replace(one, idle_score=idle, stood=stood))
    return filled


def _gains(score: float, idle_score: float, share: float) -> bool | None:
    # Nothing is shown where the idle score is unknown, or every command drawn was to stand.
    return score - idle_score >= share * (1 - idle_score) if idle_score < 1 else None
