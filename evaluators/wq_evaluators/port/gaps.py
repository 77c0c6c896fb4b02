"""How far steps land from where training's did, as a share of how far those moved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_evaluators.port.stepping import Steps
from wq_tasks.sims.port_trace import MANNERS, Floats, Motion

TOLERANCE = 0.05
FEWEST_STEPS = 6
# Of the steps of one joint and manner. They may have met something that only training's robot has.
_WORST_SHARE = 0.1
# Engines turn and push a base less alike than they do a joint.
_BASE_WEIGHT = 0.5
# Less motion than this, in rad/s or m/s, is lost in float32.
_STILL = 0.01


class Gap(NamedTuple):
    """`place` counts the joints, and then the base's turning and travel."""

    share: float
    place: int
    manner: str


class Gaps:
    """Errors are held against the motion of the same place, in steps that drove it alike."""

    def __init__(self, steps: Steps, dt_s: float, slack: Floats | float = 0.0) -> None:
        self._end, self._dt_s, self._slack = steps.end, dt_s, slack
        self._manner = np.c_[steps.manner, steps.manner.max(1)[:, None].repeat(2, 1)]
        moved = self._sizes(steps.start, 0.0) ** 2
        # As a joint's motion includes its travel, so does the base's.
        moved[:, -2:] += np.square([steps.end.base_ang_vel_w, steps.end.com_lin_vel_w]).sum(-1).T
        self._scale = np.ones_like(moved)
        for manner in range(len(MANNERS)):
            alike = self._manner == manner
            typical = np.sqrt((moved * alike).sum(0) / alike.sum(0).clip(1)).clip(_STILL)
            self._scale = np.where(alike, typical, self._scale)
        self._scale[:, -2:] /= _BASE_WEIGHT

    def worst(self, landed: Motion) -> list[Gap]:
        """Return each place's largest gap, the largest first."""
        errors, found = self._sizes(landed, self._slack) / self._scale, []
        for place, (column, manners) in enumerate(zip(errors.T, self._manner.T, strict=True)):
            gaps = [Gap(0.0, place, "")]
            for index, manner in enumerate(MANNERS):
                if len(alike := np.sort(column[manners == index])) >= FEWEST_STEPS:
                    kept = alike[: len(alike) - round(_WORST_SHARE * len(alike))]
                    share = np.nan_to_num(np.sqrt(np.mean(kept**2)), nan=np.inf, posinf=np.inf)
                    gaps.append(Gap(float(share), place, manner))
            found.append(max(gaps))
        return sorted(found, reverse=True)

    def errors(self, landed: Motion, rows: NDArray[np.intp] | slice = slice(None)) -> Floats:
        """Return the signed errors of a landing of some rows, (rows, places, 3), as shares."""
        end = Motion(*(part[rows] for part in self._end))
        return self._between(landed, end) / self._scale[rows, :, None]

    def _sizes(self, state: Motion, slack: Floats | float) -> Floats:
        sizes: Floats = np.linalg.norm(self._between(state, self._end), axis=-1)
        sizes[:, :-2] = (sizes[:, :-2] - slack).clip(0)
        return sizes

    def _between(self, one: Motion, other: Motion) -> Floats:
        _, travel, turn, pos, vel = (a - b for a, b in zip(one, other, strict=True))
        joints = np.stack([vel, pos / self._dt_s, 0 * vel], -1)
        return np.concatenate([joints, turn[:, None], travel[:, None]], 1)
