"""Targets that bring out a robot's losses and delay, tried in simulation first."""

import csv
import io
from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_evaluators.calibration.bench import Bench, Candidate, Floats, Segment
from wq_tasks.arrays import Backend
from wq_tasks.robots.actuators import Drives

# Three sweeps, so that the part which a fit holds out has slow and fast motion too.
_SWEEP_S, _SWEEP_SIZES, _FADE_S = 8.0, (1.0, 0.6, 0.85), 1.0
_SLOWEST_HZ, _FASTEST_HZ = 0.3, 8.0
# A servo's swing each way in rad, its target's speed in rad/s, and a wheel's.
_SWING, _SPEED, _WHEEL_SPEED = 0.35, 4.0, 8.0
# A slide has those numbers in metres, times this.
_SLIDE_SHARE = 0.1
# The share of a range that targets keep clear at each end, and of a limit that may be used.
_CLEAR_SHARE, _LIMIT_SHARE = 0.1, 0.5
_CUT, _MOST_TRIES = 0.25, 24
_GOLDEN = (5**0.5 - 1) / 2


def excitation(bench: Bench) -> Segment:
    """Return targets at the control rate, from the default pose and back, and the angles expected.

    Each joint's room and speed are cut until, with no friction to calm it, it keeps inside its
    range, within half of its torque and speed, and clear of other parts. Torque drives get none.
    """
    driven = np.array([joint.drive != "torque" and joint.target_gain > 0 for joint in bench.joints])
    if not driven.any():
        raise WqError("it has no position or velocity drive, and no torque is safe without one")
    substeps, duration_s = bench.task.substeps, _SWEEP_S * len(_SWEEP_SIZES) + 2 * _FADE_S
    steps = round(duration_s / bench.task.control_dt_s) * substeps
    time_s = np.asarray(bench.dt_s * np.arange(steps), np.float64)
    pose = np.tile([joint.default_pos for joint in bench.joints], (len(time_s), 1))
    lively = bench.own.losses.copy()
    # Where a drive has no damping of its own, the task's viscous friction stands for that.
    lively[1] = 0
    lively[2, [joint.damping > 0 for joint in bench.joints]] = 0
    unit = driven * np.where(bench.slides, _SLIDE_SHARE, 1)
    swing, speed = _SWING * unit, np.where(bench.is_servo, _SPEED, _WHEEL_SPEED) * unit
    room = _inside(bench, _CLEAR_SHARE)
    for attempt in range(_MOST_TRIES):
        reach = np.minimum(swing, (room[1] - room[0]) / 2)
        centre = pose[0].clip(room[0] + reach, room[1] - reach)
        targets = _sweeps(bench, time_s[::substeps], centre, reach, speed).repeat(substeps, 0)
        signal = Segment(time_s, pose, targets)
        ((angles,),) = bench.replay([signal], [Candidate(lively, 0)])
        if not np.isfinite(angles).all():
            raise WqError("its servos blow up at these gains; raise its physics_hz")
        signal = replace(signal, angles=angles)
        near_end, strained = _near_ends(bench, signal) & driven, _strained(bench, signal)
        blocked = near_end | _colliding(bench, angles[::substeps])
        if not (blocked.any() or strained.any()):
            return signal.rows(slice(None, None, substeps))
        room = np.where(blocked, centre + (1 - 2 * _CUT) * np.array([-reach, reach]), room)
        # A strain that lasts comes from the rest of the limb, which throws the joint about.
        thrown = strained | near_end.any(0)
        if attempt >= _MOST_TRIES // 3:
            thrown = np.isin(bench.limbs, bench.limbs[thrown])
            swing[thrown] *= 1 - _CUT
        speed[thrown] *= 1 - _CUT
    joints, fault = (
        (strained, "needs over half of its torque or speed")
        if strained.any()
        else (blocked.any(0), "meets an end of its range, or another part")
    )
    raise WqError(
        f"no safe signal was found: near its default pose, {bench.names[joints.argmax()]} {fault}"
    )


def signal_csv(bench: Bench, signal: Segment, order: list[str]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", *(f"target_{name}" for name in order)])
    targets = signal.targets[:, [bench.names.index(name) for name in order]]
    writer.writerows((np.c_[signal.time_s, targets].round(6) + 0.0).tolist())
    return text.getvalue().encode()


def _sweeps(bench: Bench, time_s: Floats, centre: Floats, reach: Floats, speed: Floats) -> Floats:
    """Return targets that move to `centre`, sweep from slow to fast about it, and move back."""

    def ease(seconds: Floats) -> Floats:
        return np.asarray(np.sin(np.pi / 2 * (seconds / _FADE_S).clip(0, 1))[:, None] ** 2)

    rest = np.array([joint.rest_target for joint in bench.joints])
    shift = ease(np.minimum(time_s, time_s[-1] - time_s)) * (centre - rest) * bench.is_servo
    sweep, into_s = np.divmod((time_s - _FADE_S).clip(0), _SWEEP_S)
    size = np.r_[_SWEEP_SIZES, 0][sweep.astype(int), None]
    size = size * ease(np.minimum(into_s, 2 * (_SWEEP_S - into_s)))
    # Joints differ in phase and a little in rate, so that no column can be taken for another.
    offset = np.arange(len(rest)) * _GOLDEN % 1
    growth = np.log(min(_FASTEST_HZ, 0.2 / bench.task.control_dt_s) / _SLOWEST_HZ) / _SWEEP_S
    rate = 2 * np.pi * _SLOWEST_HZ * np.exp(growth * into_s)[:, None] * (1 - 0.2 * offset)
    wave = np.sin(rate / growth + 2 * np.pi * (offset + _GOLDEN * sweep[:, None]))
    height = np.where(bench.is_servo, np.minimum(reach, speed / rate), speed)
    return np.asarray(rest + shift + size * height * wave)


def _inside(bench: Bench, share: float) -> Floats:
    """Return the ends (2, joints) of the ranges, less this share of each, or of half a turn."""
    low, high = bench.ranges.T
    clear = share * np.minimum(high - low, np.pi)
    return np.array([low + clear, high - clear])


def _near_ends(bench: Bench, played: Segment) -> NDArray[np.bool_]:
    """Return (2, joints): whether each nears its low end, and its high one."""
    low, high = _inside(bench, _CLEAR_SHARE / 4)
    # The default pose itself may be at an end.
    angles = played.angles[
        (played.time_s > _FADE_S) & (played.time_s < played.duration_s - _FADE_S)
    ]
    return np.array([angles.min(0) < low, angles.max(0) > high])


def _strained(bench: Bench, played: Segment) -> NDArray[np.bool_]:
    speeds = np.diff(played.angles, axis=0, prepend=played.angles[:1]) / bench.dt_s
    torques = Drives(bench.joints, Backend(), 1).torque_nm(played.targets, played.angles, speeds)
    limits = [(j.effort_limit_nm, min(j.speed_limit, j.free_speed)) for j in bench.joints]
    peaks = np.c_[abs(torques).max(0), abs(speeds).max(0)]
    return np.asarray((peaks > _LIMIT_SHARE * np.array(limits)).any(1))


def _colliding(bench: Bench, angles: Floats) -> NDArray[np.bool_]:
    """Return (2, joints): those that, going down or up, do most to bring two parts together.

    Parts that touch in the first pose do not count.
    """
    # The bare model, since the real parts collide even where the task has them pass.
    model = bench.task.robot.bare_model
    data, joints = mujoco.MjData(model), [model.joint(name).id for name in bench.names]
    blamed, jacobians, at_first = np.zeros((2, len(joints)), bool), np.zeros((2, 3, model.nv)), None
    for row in angles:
        data.qpos[model.jnt_qposadr[joints]] = row
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_collision):
            stage(model, data)
        touching = {tuple(model.geom_bodyid[each.geom]): each for each in data.contact}
        at_first = set(touching) if at_first is None else at_first
        for bodies in touching.keys() - at_first:
            for jacobian, body in zip(jacobians, bodies, strict=True):
                mujoco.mj_jac(model, data, jacobian, None, touching[bodies].pos, body)
            apart = (jacobians[0] - jacobians[1])[:, model.jnt_dofadr[joints]]
            share = abs(touching[bodies].frame[:3] @ apart * (row - angles[0]))
            blamed |= (share >= 0.8 * share.max()) & np.array([row < angles[0], row > angles[0]])
    return blamed
