"""Refuses a log that cannot be this robot's as it stands, and names the likely cause."""

import itertools
from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from wq_common.errors import WqError
from wq_evaluators.calibration.bench import Bench, Floats, Segment, sample
from wq_tasks.arrays import Backend
from wq_tasks.robots.actuators import Drives

_ORDER = "name the columns by joint, or put them in the order of robot.joints"
# How far past its end a joint may read, and how far one with no ends may be sent, in rad.
_MARGIN, _FURTHEST = 0.25, 4 * np.pi
# A joint moves if its angle's deviation passes this, which is over any encoder's noise.
_STILL = 0.003
_LAG_S = 0.04
_INSTANTS, _WINDOW_S = 100, 0.1
# Another reading of a log wins if it leaves this share of the unexplained torque's square.
_FAR_BETTER = 0.3
# An unexplained torque matters if it would move a servo by this, in rad.
_NOTICEABLE = 0.01
_LOADS = (0.2, 0.33, 0.5, 2, 3, 5)


def moving_joints(bench: Bench, segments: Sequence[Segment]) -> NDArray[np.bool_]:
    """Return the joints whose losses show: those that move, and not just as others' followers."""
    spread = np.max([each.angles.std(0) for each in segments], 0)
    sent = np.max([np.ptp(each.targets, axis=0) for each in segments], 0) > 0
    moving: NDArray[np.bool_] = spread > _STILL * np.where(sent, 1, 10)
    return moving


def require_plausible(bench: Bench, segments: Sequence[Segment]) -> None:
    angles = np.vstack([each.angles for each in segments])
    targets = np.vstack([each.targets for each in segments])
    _require_units(bench, angles, targets)
    if not (moving := moving_joints(bench, segments)).any():
        raise WqError("no joint moves in it; --signal writes targets to play")
    followed = np.flatnonzero(moving & bench.is_servo & (np.ptp(targets, axis=0) > 0))
    if len(followed):
        _require_following(bench, segments, followed)
    _require_ranges(bench, angles)
    _require_gravity(bench, segments)


def _outside(bench: Bench, values: Floats, margin: Floats | float = _MARGIN) -> NDArray[np.bool_]:
    """Return whether each column's values (rows, joints) leave its joint's range."""
    low, high = np.where(bench.is_servo, bench.ranges.T.clip(-_FURTHEST, _FURTHEST), bench.ranges.T)
    least, most = np.quantile(values, [0.001, 0.999], axis=0)
    return np.asarray((least < low - margin) | (most > high + margin))


def _require_units(bench: Bench, angles: Floats, targets: Floats) -> None:
    # A target may lie as far past a joint's end as still adds torque.
    press = np.array([j.effort_limit_nm / (j.stiffness or 1e-9) for j in bench.joints])
    for what, values, margin in (("angles", angles, 0 * press), ("targets", targets, press)):
        far = _outside(bench, values, margin + _MARGIN) & (abs(values).max(0) > 2 * np.pi)
        if far.any():
            joint = int(far.argmax())
            in_degrees = abs(values[:, far]).max() <= np.degrees(_FURTHEST)
            raise WqError(
                f"its {what} reach {abs(values[:, joint]).max():.4g} for {bench.names[joint]}, so "
                f"they seem to be in {'degrees' if in_degrees else 'encoder counts'}; give them "
                "in radians, and a slide's in metres"
            )


def _require_following(bench: Bench, segments: Sequence[Segment], joints: NDArray[np.intp]) -> None:
    def misses(lag_s: float) -> Floats:
        """Return how far each of these angles is from each target of `lag_s` before."""
        late = np.vstack([sample(s.time_s - lag_s, s.time_s, s.targets) for s in segments])
        angles = np.vstack([each.angles for each in segments])[:, joints]
        return np.array([((late[:, joints] - one[:, None]) ** 2).mean(0) for one in angles.T])

    behind = misses(_LAG_S)
    _, matched = linear_sum_assignment(behind)
    gain = behind[np.arange(len(joints)), matched] / (np.diag(behind) + 1e-12)
    if gain.min() < 0.2:
        angle, target = (bench.names[joints[i]] for i in (gain.argmin(), matched[gain.argmin()]))
        raise WqError(
            f"the angle of {angle} follows the target of {target}, so its angles and targets are "
            f"in different joint orders; {_ORDER}"
        )
    if np.mean(np.diag(misses(-_LAG_S)) < 0.7 * np.diag(behind)) > 0.5:
        raise WqError("its angles move before their targets do, so the two seem to be swapped")


def _require_ranges(bench: Bench, angles: Floats) -> None:
    if not (outside := _outside(bench, angles)).any():
        return
    joint = int(outside.argmax())
    # fits[column, joint]
    fits = np.array([~_outside(bench, column[:, None]) for column in angles.T])
    cause = (
        f"they would all fit in another joint order; {_ORDER}"
        if fits[linear_sum_assignment(fits, maximize=True)].all()
        else "check its unit (radians, not degrees), zero and sign, and the joints' order"
    )
    low, high = bench.ranges[joint]
    raise WqError(
        f"its angles for {bench.names[joint]} span {angles[:, joint].min():.3g} to "
        f"{angles[:, joint].max():.3g}, outside that joint's {low:.3g} to {high:.3g}; {cause}"
    )


def _require_gravity(bench: Bench, segments: Sequence[Segment]) -> None:
    """Left and right limbs have the same ranges, and differ only in how gravity pulls on them.

    So this asks whether the motors' torque is far better explained with two joints exchanged, with
    the robot turned over, or with other gains.
    """
    pos, vel, acc, torque = _instants(bench, segments)
    model, data, joints = bench.model, mujoco.MjData(bench.model), len(bench.names)
    # What losses and delay could explain is taken off each column.
    bases = [np.linalg.qr(each.T)[0] for each in np.stack([vel.T, np.sign(vel.T), acc.T], 1)]

    def unexplained(order: NDArray[np.intp], load: float = 1) -> Floats:
        """Return each column's mean square, if joint j is column `order[j]`."""
        left, needed = torque.copy(), np.zeros(model.nv)
        for row, *state in zip(left, pos[:, order], vel[:, order], acc[:, order], strict=True):
            data.qpos[bench.qpos], data.qvel[bench.dofs], data.qacc[bench.dofs] = state
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
                stage(model, data)
            mujoco.mj_rne(model, data, 1, needed)
            row[order] -= load * needed[bench.dofs]
        pairs = zip(left.T, bases, strict=True)
        return np.array([np.mean((each - basis @ (basis.T @ each)) ** 2) for each, basis in pairs])

    same = np.arange(joints)
    now = unexplained(same) * bench.is_servo
    odd = now > (_NOTICEABLE * np.array([joint.stiffness for joint in bench.joints])) ** 2
    if not odd.any():
        return
    model.opt.gravity *= -1
    turned = unexplained(same) @ bench.is_servo
    model.opt.gravity *= -1
    swaps = {}
    for pair in itertools.combinations(np.flatnonzero(odd), 2):
        order = same.copy()
        order[[*pair]] = pair[::-1]
        if not _outside(bench, pos[:, order]).any():
            then = unexplained(order) * bench.is_servo
            if then[[*pair]].sum() < _FAR_BETTER * now[[*pair]].sum() and then.sum() < now.sum():
                swaps[pair] = then
    # Exchanging left and right also undoes some of what turning over does, but not all.
    if turned < min(_FAR_BETTER * now.sum(), np.min([now, *swaps.values()], 0).sum()):
        flag = "leave out" if model.opt.gravity[2] > 0 else "add"
        raise WqError(f"gravity pulls its joints the wrong way; {flag} --upside-down")
    if swaps:
        one, other = (bench.names[i] for i in min(swaps, key=lambda pair: swaps[pair].sum()))
        raise WqError(
            f"gravity pulls on its {one} as it should on {other}, and the reverse, so its joints "
            f"seem to be in another order; {_ORDER}"
        )
    loads = {load: unexplained(same, load) @ bench.is_servo for load in _LOADS}
    if loads[load := min(loads, key=loads.__getitem__)] < _FAR_BETTER * now.sum():
        raise WqError(
            f"its servos give way about {load:g} times as far as the task's stiffness and the "
            "model's masses predict; give the log's own --stiffness and --damping"
        )


def _instants(bench: Bench, segments: Sequence[Segment]) -> tuple[Floats, Floats, Floats, Floats]:
    """Return smoothed angles, speeds, accelerations and motors' torque, each (instants, joints)."""
    total_s, half_s, parts = sum(each.duration_s for each in segments), _WINDOW_S / 4, []
    for each in segments:
        count = round(_INSTANTS * each.duration_s / total_s) + 1
        at_s = np.linspace(each.time_s[0] + _WINDOW_S, each.time_s[-1] - _WINDOW_S, count)
        before, pos, after = (
            _smooth(at_s + by, each.time_s, each.angles) for by in (-half_s, 0, half_s)
        )
        vel, acc = (after - before) / (2 * half_s), (after - 2 * pos + before) / half_s**2
        parts.append((pos, vel, acc, _smooth(at_s, each.time_s, each.targets)))
    pos, vel, acc, targets = map(np.vstack, zip(*parts, strict=True))
    return pos, vel, acc, Drives(bench.joints, Backend(), 1).torque_nm(targets, pos, vel)


def _smooth(at_s: Floats, time_s: Floats, values: Floats) -> Floats:
    near_s = np.add.outer(np.linspace(-0.5, 0.5, 11) * _WINDOW_S, at_s)
    return np.asarray(sample(near_s, time_s, values).mean(0))
