"""Finds the one quantity of the judge's robot that, refitted, best explains a gap."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np

from wq_evaluators.port.gaps import Gaps
from wq_evaluators.port.quantities import CAUSES
from wq_evaluators.port.stepping import Stepper, Steps
from wq_tasks.sims.port_trace import Floats

_ROWS, _FINALISTS, _ROUNDS = 96, 4, 3


class Change(NamedTuple):
    """`at` is that of a joint or a body, and then of an axis if the quantity has any."""

    key: str
    at: tuple[int, ...]
    by: float = 0.0

    def applied_to(self, steps: Steps) -> Steps:
        values = steps.build[self.key].copy()
        np.moveaxis(values, 0, -1)[self.at] += self.by
        signed = self.key in ("body_com_b", "gravity")
        return replace(steps, build=steps.build | {self.key: values if signed else values.clip(0)})


def suspects(model: mujoco.MjModel, joints: list[str], place: int) -> Iterator[Change]:
    """Yield what could move a place otherwise: for a joint, itself and the bodies on its limb."""
    bodies = [1]
    if place < len(joints):
        # A delay is whole steps, so has no slope to follow.
        keys = [key for key in CAUSES if not key.startswith(("body", "gravity", "delay"))]
        yield from (Change(key, (place,)) for key in keys)
        limb = list(range(model.nbody))
        for body, parent in enumerate(model.body_parentid):
            limb[body] = limb[parent] if parent > 1 else body
        own = limb[model.joint(joints[place]).bodyid[0]]
        bodies += [body for body in range(2, model.nbody) if limb[body] == own]
    yield Change("gravity", (0,))
    for body in bodies:
        yield from (Change(key, (body,)) for key in ("body_mass_kg", "body_inertia"))
        yield from (Change("body_com_b", (body, axis)) for axis in range(3))


def refit(stepper: Stepper, steps: Steps, gaps: Gaps, place: int, changes: list[Change]) -> Change:
    """Return the change that leaves the least error, with its size."""
    worst = np.argsort(-np.linalg.norm(gaps.errors(stepper.land(steps)[0])[:, place], axis=1))
    # The steps that are right tell causes apart as much as those that are not.
    rows = np.union1d(worst[: _ROWS // 2], worst[:: max(1, 2 * len(worst) // _ROWS)])
    steps = steps[rows]

    def errors(change: Change) -> Floats:
        landed = stepper.land(change.applied_to(steps))[0]
        return np.nan_to_num(gaps.errors(landed, rows)).clip(-1e3, 1e3).ravel()

    start, tried = errors(changes[0]), []
    for change in changes:
        if np.isfinite(value := steps.build[change.key].mean(0)[change.at]):
            probe = change._replace(by=max(0.1 * abs(value), 1e-4))
            tried.append((*_secant((change, start), (probe, seen := errors(probe))), probe, seen))
    finalists = sorted(tried, key=lambda each: each[0])[:_FINALISTS]
    return min(_follow(errors, guess, (probe, seen)) for _, guess, probe, seen in finalists)[1]


type _Point = tuple[Change, Floats]


def _secant(one: _Point, other: _Point) -> tuple[float, Change]:
    """Return the least squared error on the line through two points, and where that is."""
    slope = other[1] - one[1]
    way = -(one[1] @ slope) / max(float(slope @ slope), 1e-18)
    by = one[0].by + way * (other[0].by - one[0].by)
    return float(np.square(one[1] + way * slope).sum()), one[0]._replace(by=float(by))


def _follow(
    errors: Callable[[Change], Floats], guess: Change, last: _Point
) -> tuple[float, Change]:
    reached = []
    for _ in range(_ROUNDS):
        point = guess, errors(guess)
        reached.append((float(point[1] @ point[1]), guess))
        guess, last = _secant(point, last)[1], point
    return min(reached)
