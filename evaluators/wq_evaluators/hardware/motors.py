"""How hard an episode works a robot's motors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wq_common.legend import Measure
from wq_results.report.engineering.probe import SATURATED
from wq_tasks.arrays import Array, namespace
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.actuators import Drives
from wq_tasks.terms.objectives import Floats, Trace

# A target so far off that any motor gives all that it has.
_FAR = 1e9
# A smaller change of load is too slight to count as a reversal.
_LEAST_CHANGE = 0.02
# A joint is at its stop within this share of its range.
_NEAR_STOP = 0.01

MEASURES = (
    Measure("torque_saturation", "torque saturation", "share", per_step=True),
    Measure("motor_heat", "hottest motor's RMS load", "share", per_step=True),
    Measure("joint_limit_share", "time at joint limits", "share", per_step=True),
    Measure("torque_change", "torque change a step", "share", per_step=True),
    Measure("torque_chatter", "torque reversals", "share", per_step=True),
)


@dataclass(frozen=True, eq=False)
class Motors:
    """The driven joints that have a torque limit, which `columns` index, and then the rotors.

    `limits` (motors,) is the torque at rest, or the greatest thrust. Each joint is at a stop
    outside its column of `free` (2, joints).
    """

    names: tuple[str, ...]
    columns: NDArray[np.intp]
    limits: Floats
    free: Floats

    @classmethod
    def of(cls, robot: Robot) -> Self:
        joints = robot.joints
        limits = np.array([min(j.effort_limit_nm, j.saturation_effort_nm) for j in joints])
        driven = np.array([joint.target_gain > 0 for joint in joints], bool)
        columns = np.flatnonzero(driven & (limits > 0) & np.isfinite(limits))
        ends = np.reshape([joint_range(robot.model, joint.name) for joint in joints], (-1, 2)).T
        margin = _NEAR_STOP * np.nan_to_num(np.ptp(ends, axis=0), posinf=0)
        # A spring may well rest against its stop.
        free = np.where(driven, ends + np.stack([margin, -margin]), [[-np.inf], [np.inf]])
        return cls(
            (*(joints[column].name for column in columns), *(rotor.name for rotor in robot.rotors)),
            columns,
            np.array([*limits[columns], *(rotor.ceiling_n for rotor in robot.rotors)], np.float32),
            free.astype(np.float32),
        )

    def shares(self, trace: Trace) -> tuple[Floats, Floats]:
        """Return each step's mean torque over `limits`, and its load. Each (motors, steps - 1)."""
        mean, load = (each.T[self.columns] for each in trace.effort)
        if rotors := len(trace.robot.rotors):
            thrust_n = trace.memory["thrust_n"][1:, :rotors].T
            mean = np.vstack([mean, thrust_n])
            load = np.vstack([load, thrust_n / self.limits[-rotors:, None]])
        return mean / self.limits[:, None], load

    def measure(self, trace: Trace) -> dict[str, float | str | None]:
        """Return `MEASURES` and the `hottest_motor`, as far as the robot has limits."""
        pos, row = trace.signals.joint_pos, dict[str, float | str | None]()
        if np.isfinite(self.free).any():
            row["joint_limit_share"] = ((pos < self.free[0]) | (pos > self.free[1])).any(1).mean()
        if not self.names or trace.steps < 4:
            return row
        mean, load = self.shares(trace)
        heat, change = _rms(mean), np.diff(load)
        way = np.sign(change) * (abs(change) > _LEAST_CHANGE)
        return row | {
            "torque_saturation": (abs(load) > SATURATED).any(0).mean(),
            "motor_heat": heat.max(),
            "hottest_motor": self.names[heat.argmax()],
            "torque_change": _rms(change).max(),
            "torque_chatter": (way[:, 1:] * way[:, :-1] < 0).mean(1).max(),
        }


def envelope_nm(drives: Drives, speed: Array) -> Array:
    """Return the most and the least torque (2, N, joints) that motors have at these speeds."""
    far = 0 * speed + _FAR
    return drives.torque_nm(namespace(speed).stack([far, -far]), 0, speed)


def joint_power_w(trace: Trace) -> Floats:
    """Return the positive work of the joints' motors in each step but the last, (steps - 1,)."""
    work_j = trace.effort.torque_nm * np.diff(trace.signals.joint_pos, axis=0)
    return np.asarray(work_j.clip(0).sum(1) / trace.control_dt_s)


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt((values * values).mean(-1)))
