"""Calibrates a task on a log: checks it, fits its first part, and tests the fit on the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError, blaming
from wq_evaluators.calibration.bench import Bench, Candidate, Floats, Segment
from wq_evaluators.calibration.fit import DEVIATIONS, SETTLING_S, Fit, errors, fit
from wq_evaluators.calibration.logs import SHORTEST_SEGMENT_S, read_log
from wq_evaluators.calibration.mistakes import moving_joints, require_plausible
from wq_evaluators.calibration.plot import draw
from wq_evaluators.calibration.result import LOSSES, Calibration, Estimate, JointFit
from wq_evaluators.calibration.task_file import listed_joints
from wq_tasks.robots.reading import listed
from wq_tasks.task import Task

HELD_OUT_SHARE = 0.3
_LONGEST_LOG_S = 1800
# Of a longer log, this much is fitted, in pieces that are spread over it.
_MOST_FITTED_S, _PIECE_S = 60, 5
# A replay has lost a joint if it errs by this much, in rad, and by this share of the motion.
_LOST, _LOST_SHARE = 0.03, 0.25
# Two values cannot be told apart if they are this correlated, and one's range moves the other by
# this share.
_CORRELATED, _LOOSE_SHARE = 0.85, 0.15


def calibrate(
    path: Path,
    task: Task,
    bench: Bench,
    rate_hz: float | None,
    on_plot: Callable[[bytes], None],
    on_step: Callable[[float], None],
) -> Calibration:
    """`bench` has the log's gains. `on_plot` gets the picture, even of a fit that is refused."""
    order = listed_joints(task)
    with blaming(path):
        log = read_log(path, bench, order, rate_hz)
        segments, total_s = log.segments, float(log.segments[-1].time_s[-1])
        if total_s > _LONGEST_LOG_S:
            raise WqError(f"it is over {_LONGEST_LOG_S // 60} minutes long; one is enough")
        cut_s = (1 - HELD_OUT_SHARE) * total_s
        seen = _pieces([each.rows(each.time_s < cut_s) for each in segments])
        require_plausible(bench, segments)
        if not (moving := moving_joints(bench, seen)).any():
            raise WqError(f"no joint moves in its first {1 - HELD_OUT_SHARE:.0%}, which is fitted")
        found = fit(bench, seen, moving, on_step)

        (before,), (after,) = (bench.replay(segments, [each]) for each in (bench.own, found.best))
        on_plot(draw(bench, segments, before, after, cut_s))
        is_held_out = np.concatenate(
            [each.time_s[each.time_s >= each.time_s[0] + SETTLING_S] >= cut_s for each in segments]
        )
        own_error, error = (errors(bench, segments, each) for each in (before, after))
        _require_followed(bench, segments, _rms(error[~is_held_out]), moving)

    found = replace(found, low=_stable_low(task, found))
    joints = {}
    for name in order:
        if moving[index := bench.names.index(name)]:
            ends = np.array([each.losses[:, index] for each in (found.best, found.low, found.high)])
            armature, dry, viscous = (Estimate(*each) for each in ends.T.tolist())
            joints[name] = JointFit(armature, dry, viscous, float(_rms(error[is_held_out, index])))

    notes = [
        f"It is taken to have been recorded with {_gains(bench)}. If not, give --stiffness and "
        "--damping: an error in the damping is fitted as viscous friction, and cannot be seen."
    ]
    if log.by_order:
        notes.append(
            "Its columns name no joints, so they are taken in the order of robot.joints: "
            f"{listed(order)}. Like limbs that are exchanged, front for rear, cannot be noticed."
        )
    if log.skipped or len(segments) > 1:
        notes.append(
            f"It has {len(segments)} unbroken stretches. {log.skipped:,} rows are left out, as "
            "incomplete, repeated, or in too short a stretch."
        )
    if still := [name for name in order if name not in joints]:
        notes.append(f"These hardly move, and keep the task's losses: {listed(still)}.")
    if abs(found.free.delay_s - found.best.delay_s) > 0.001:
        notes.append(
            f"The best delay is {1000 * found.free.delay_s:.1f} ms. It is rounded to whole physics "
            f"steps of {1000 * bench.dt_s:g} ms, and the losses make up for the rest."
        )
    return Calibration(
        log=path,
        joints=joints,
        delay_s=Estimate(found.best.delay_s, found.low.delay_s, found.high.delay_s),
        fitted_error_rad=float(_rms(error[~is_held_out][:, moving].ravel())),
        held_out_error_rad=float(_rms(error[is_held_out][:, moving].ravel())),
        uncalibrated_error_rad=float(_rms(own_error[is_held_out][:, moving].ravel())),
        held_out_s=total_s - cut_s,
        confounded=_confounded(bench, found, moving),
        notes=tuple(notes),
    )


def _rms(error: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(error**2, 0)))


def _pieces(segments: Sequence[Segment]) -> list[Segment]:
    """Return the parts to fit on."""
    kept = [s for s in segments if len(s.time_s) and s.duration_s >= SHORTEST_SEGMENT_S]
    if sum(each.duration_s for each in kept) <= _MOST_FITTED_S:
        return kept
    pieces: list[Segment] = []
    for each in kept:
        edges = np.linspace(
            0, len(each.time_s), math.ceil(each.duration_s / _PIECE_S) + 1, dtype=int
        )
        pieces += map(each.rows, map(slice, edges, edges[1:]))
    count = round(_MOST_FITTED_S / np.mean([each.duration_s for each in pieces]))
    return [pieces[index] for index in np.linspace(0, len(pieces) - 1, count).astype(int)]


def _require_followed(
    bench: Bench, segments: Sequence[Segment], error: Floats, moving: NDArray[np.bool_]
) -> None:
    motion = np.vstack([bench.compared(each) for each in segments]).std(0)
    if (lost := moving & ~(error < np.maximum(_LOST, _LOST_SHARE * motion))).any():
        raise WqError(
            f"no losses make a replay follow {listed(np.array(bench.names)[lost])}: the best errs "
            f"by {error[lost].max():.2g} rad, as the plot shows. Check the gains "
            f"({_gains(bench)}), the joints' order, units and signs, and that the base was fixed "
            "and the limbs free"
        )


def _stable_low(task: Task, found: Fit) -> Candidate:
    """Return the ranges' low ends, raised to where the task's own servos do not shake."""
    low = found.low.losses.copy()
    for _ in range(8):
        joints = zip(task.robot.joints, low[0], low[2], strict=True)
        lightest = tuple(replace(j, armature=a, viscous_friction=b) for j, a, b in joints)
        try:
            replace(task.robot, joints=lightest).require_stable(task.physics_dt_s)
            return Candidate(low, found.low.delay_s)
        except WqError:
            low[::2] = (low[::2] + found.best.losses[::2]) / 2
    low[::2] = found.best.losses[::2]
    return Candidate(low, found.low.delay_s)


def _gains(bench: Bench) -> str:
    def span(field: str) -> str:
        values = [getattr(joint, field) for joint in bench.joints]
        return " to ".join(f"{end:g}" for end in sorted({min(values), max(values)}))

    return f"stiffness {span('stiffness')} and damping {span('damping')}"


def _confounded(
    bench: Bench, found: Fit, moving: NDArray[np.bool_]
) -> dict[tuple[str, str], list[str]]:
    """Return each two kinds of value that can stand in for each other, and in which joints."""
    count, covariance = len(bench.names), abs(found.covariance)
    kinds = [*np.repeat([*LOSSES.values()], count).tolist(), "delay"]
    deviation = np.sqrt(np.diag(covariance)) + ~np.r_[np.tile(moving, 3), True]
    least = np.full(len(kinds), _CORRELATED)
    # Every joint has a say in the delay, so each one's correlation with it is weaker.
    least[-1] /= moving.sum() ** 0.5
    is_tied = covariance > least * np.outer(deviation, deviation)
    best = np.r_[found.best.losses.ravel(), found.best.delay_s]
    is_moved = DEVIATIONS * covariance / deviation > _LOOSE_SHARE * best[:, None]
    groups: dict[tuple[str, str], list[str]] = {}
    for one, other in np.argwhere(np.triu(is_tied & (is_moved | is_moved.T), 1)):
        is_own = kinds[other] == "delay" or one % count == other % count
        partner = kinds[other] if is_own else f"another joint's {kinds[other]}"
        names = groups.setdefault((kinds[one], partner), [])
        names += [name for name in [bench.names[one % count]] if name not in names]
    return groups
