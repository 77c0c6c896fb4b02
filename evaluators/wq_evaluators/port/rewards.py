"""Do the task's rewards, given what training's saw, pay what those did?

No policy acts otherwise for a wrong reward, so none of these findings is a fault.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.fitting import differ
from wq_onboard import frames
from wq_tasks.arrays import Array, Backend
from wq_tasks.sims.port_trace import Floats, Paid, PortTrace
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Need, Senses, Timing
from wq_tasks.terms.records import Episode, RobotState, StepEffects, View
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

# A value within float32's rounding of a threshold may fall on either side of it.
_MOST_WRONG_SHARE = 0.01


class _UnrecordedError(Exception):
    """A term asked for something that the trace does not hold."""


class _UnknownGround(PlaneSurface):
    def height_m(self, x_m: Array, y_m: Array) -> Array:
        raise _UnrecordedError("its rough ground")


@dataclass(frozen=True, kw_only=True)
class _Sensed(Senses):
    """Answers with what training's contact sensor read."""

    paid: Paid
    substeps: int

    def read(self, need: Need) -> Any:
        bodies, names = list(self.paid.sensed), need.parts.names
        if need.kind == "peak" or need.against == "self" or not set(names) <= set(bodies):
            raise _UnrecordedError(f"what it reads of {', '.join(names)}")
        columns = list(map(bodies.index, names))
        if need.kind == "force":
            return _rows(self.paid.forces_w)[:, -self.substeps :, columns]
        *times, touchdown = np.moveaxis(_rows(self.paid.timing)[:, columns], -1, 0)
        return Timing._make([*times, touchdown > 0])


def compare_rewards(task: Task, trace: PortTrace) -> Iterator[Finding]:
    if not task.rewards or (paid := trace.paid) is None:
        return
    view, effects = rebuild(task, trace, paid)
    theirs = dict(zip(paid.names, _rows(paid.per_s).T, strict=True))
    for term in task.rewards:
        key, known = f"reward.{term.name}", theirs.pop(term.name, None)
        if known is None:
            if view.params[key].any():
                yield Finding(key, "missing", "only this task has it", fault=False)
            continue
        try:
            if hasattr(getattr(term.value, "func", None), "memory"):
                raise _UnrecordedError("what it remembers")
            found = _difference(term.value(view, effects), view.params[key][0], known)
        except _UnrecordedError as missing:
            found = "unknown", f"a trace does not hold {missing}, so this is unchecked"
        if found:
            yield Finding(key, *found, fault=False)
    for name in theirs:
        yield Finding(f"reward.{name}", "missing", "only training has it", fault=False)


def _difference(values: Floats, weight: float, theirs: Floats) -> tuple[str, str] | None:
    """Return the cause and its detail, if `values` at `weight` are not theirs."""

    def wrong_share(weight: float) -> float:
        ours = weight * values
        size = abs(np.r_[ours, theirs]).max() or 1.0
        paying = int(np.count_nonzero(abs(ours) + abs(theirs)))
        return float(differ(ours / size, theirs / size).sum() / max(paying, 1))

    if not (values.any() or theirs.any()):
        return "unknown", "it was 0 throughout the trace, so this is unchecked"
    if wrong_share(weight) <= _MOST_WRONG_SHARE:
        return None
    fitted = float(np.median(theirs[values != 0] / values[values != 0])) if values.any() else 0.0
    if wrong_share(fitted) <= _MOST_WRONG_SHARE:
        return "weight", f"it is {fitted:.4g} in training and {weight:.4g} here"
    return "value", f"training pays otherwise in {wrong_share(weight):.0%} of the steps that pay"


def rebuild(task: Task, trace: PortTrace, paid: Paid) -> tuple[View, StepEffects]:
    """Return the ends of all steps of all robots as one batch."""
    order, rows = [trace.joints.index(joint.name) for joint in task.robot.joints], trace.age.size
    quat, speed, spin_w, *joints = map(_rows, paid.motion)
    spin_b = frames.to_base(frames.rotation_matrix(quat), spin_w)
    robot = RobotState(_rows(paid.base_pos_w), quat, speed, spin_b, *(x[:, order] for x in joints))
    action = trace.action.clip(-task.action_clip, task.action_clip)
    episode = Episode.blank(Backend(), rows, action.shape[-1], task.memory)._replace(
        age=trace.age.ravel() + 1,
        action=_rows(action),
        previous_action=_rows(np.roll(action, 1, 0) * (trace.age > 0)[..., None]),
    )
    if trace.command.size:
        episode.command[...] = _rows(trace.command)
    params = {key: np.full(rows, x) for key, x in task.resolve().items() if np.isscalar(x)}
    ground = PlaneSurface if isinstance(task.terrain(task.nominal), Plane) else _UnknownGround
    senses = _Sensed(_rows(paid.com_b), paid=paid, substeps=task.substeps)
    torque_nm, joint_acc = (_rows(each)[:, order] for each in (paid.torque_nm, paid.joint_acc))
    effects = StepEffects(torque_nm, joint_acc, _rows(paid.fell) > 0, np.zeros(rows, bool))
    return View(robot, episode, params, ground(Plane()), senses), effects


def _rows(array: Floats) -> Floats:
    return np.concatenate(array)
