"""Finds a log's time, angles and targets among its columns, and cuts it into segments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wq_common.errors import WqError
from wq_evaluators.calibration.bench import Bench, Floats, Segment
from wq_evaluators.calibration.tables import Column, read_columns
from wq_tasks.robots.actuators import Joint
from wq_tasks.robots.reading import listed

SHORTEST_SEGMENT_S = 1.0
_SHORTEST_LOG_S = 3.0
_SLOWEST_HZ = 20
# A pause longer than this, and than this many usual rows, is a gap: its targets are unknown.
_GAP_S, _GAP_ROWS = 0.03, 4.5

# The words of a column's name, once its joint is taken out.
_TIME = {"t", "time", "times", "timestamp", "timestamps", "stamp", "elapsed"}
_SEGMENT = {"segment", "episode", "trajectory", "traj"}
_TARGET = {"des", "desired", "target", "targets", "cmd", "command", "commanded", "ref", "setpoint"}
_TARGET |= {"goal", "ctrl", "qdes", "qref"}
_QUANTITY = {
    "position": {"pos", "position", "positions", "q", "qpos", "angle", "angles", "rad", "deg"},
    "velocity": {"vel", "velocity", "speed", "dq", "qd", "qvel", "rad", "s"},
    "torque": {"tau", "torque", "effort", "nm"},
}
_FILLER = {"dof", "joint", "joints", "motor", "measured", "meas", "actual", "state", "states"}


@dataclass(frozen=True)
class Log:
    """`by_order` says that no column named its joint. `skipped` counts the rows left out."""

    segments: list[Segment]
    by_order: bool
    skipped: int


def read_log(path: Path, bench: Bench, order: Sequence[str], rate_hz: float | None) -> Log:
    """Columns that name no joint are in `order`. Rows are at `rate_hz`, if that is given."""
    columns = read_columns(path)
    if not any(column.name for column in columns):
        columns = _headed(columns, len(order), rate_hz)
    listed_joints = [bench.joints[bench.names.index(name)] for name in order]
    angles, targets, by_order = _joint_columns(columns, listed_joints)
    clocks = [] if rate_hz else [c for c in columns if _words(c.name) & _TIME]
    if not (clocks or rate_hz):
        raise WqError("it has no column called time; give one in seconds, or --rate-hz")
    clocks = sorted(clocks, key=lambda column: len(_words(column.name)))[:1]
    marks = [column for column in columns if _words(column.name) & _SEGMENT][:1]
    used = [*angles.values(), *targets.values(), *clocks, *marks]
    if short := [column for column in used if len(column.values) != len(used[0].values)]:
        first, other = (f"{c.name} has {len(c.values):,}" for c in (used[0], short[0]))
        raise WqError(f"its {first} rows, and its {other}")

    rows = len(used[0].values)
    time_s = np.arange(rows) / rate_hz if rate_hz else clocks[0].numbers()
    mark = np.asarray(marks[0].values).astype(str) if marks else np.zeros(rows)

    def table(found: dict[str, Column]) -> Floats:
        resting = [np.full(rows, joint.rest_target) for joint in bench.joints]
        pairs = zip(bench.names, resting, strict=True)
        return np.stack([found[n].numbers() if n in found else rest for n, rest in pairs], -1)

    whole = Segment(time_s, table(angles), table(targets))
    is_whole = np.isfinite(np.c_[time_s, whole.angles, whole.targets]).all(-1)
    if is_whole.sum() < 2:
        raise WqError("it has no rows with a time, every angle and every target")
    segments = _cut(whole.rows(is_whole), mark[is_whole], bench)
    return Log(segments, by_order, rows - sum(len(each.time_s) for each in segments))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _headed(columns: list[Column], joints: int, rate_hz: float | None) -> list[Column]:
    names = [f"{role}_{index}" for role in ("angle", "target") for index in range(joints)]
    if len(columns) > len(names) or not rate_hz:
        names = ["time", *names]
    if len(columns) != len(names):
        raise WqError(
            f"it has no header and {len(columns)} columns, where the time, {joints} angles and "
            f"{joints} targets make {2 * joints + 1}"
        )
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def _role(words: set[str], drives: set[str]) -> str | None:
    """Return whether a column with these words holds angles, targets or neither."""
    rest = words - _TARGET - _FILLER
    if words & _TARGET:
        return "target" if any(rest <= _QUANTITY[drive] for drive in drives) else None
    return "angle" if rest <= _QUANTITY["position"] else None


def _joint_columns(
    columns: list[Column], joints: Sequence[Joint]
) -> tuple[dict[str, Column], dict[str, Column], bool]:
    """Return each joint's angle and target, and whether they were known only by their order."""
    spellings = {_plain(j.name).replace("_joint_", "_"): j for j in joints}
    spellings |= {_plain(joint.name): joint for joint in joints}
    named: dict[str | None, dict[str, Column]] = {"angle": {}, "target": {}, None: {}}
    unnamed: dict[str | None, list[Column]] = {"angle": [], "target": [], None: []}
    # A wheel's target may be named like its neighbours', as a position.
    spare = {}
    for column in columns:
        plain = _plain(column.name)
        if spelling := max((each for each in spellings if each in plain), key=len, default=None):
            joint = spellings[spelling]
            words = _words(plain.replace(spelling, "_", 1))
            role = _role(words, {joint.drive})
            if not role and _role(words, {"position"}):
                spare[joint.name] = column
            if (twin := named[role].setdefault(joint.name, column)) is not column and role:
                raise WqError(f"{twin.name} and {column.name} may both be {joint.name}'s {role}")
        elif words := _words(column.name):
            unnamed[_role(words, {joint.drive for joint in joints})].append(column)

    named["target"] = spare | named["target"]
    by_order = not (named["angle"] and named["target"])
    for role in ("angle", "target"):
        needed = [j.name for j in joints if role == "angle" or j.target_gain]
        if not named[role]:
            named[role] = _in_order(unnamed[role], joints, role, columns)
        if missing := [name for name in needed if name not in named[role]]:
            example = f"{missing[0]}_{role}"
            raise WqError(f"it has no {role} for {listed(missing)}; name a column like {example}")
    return named["angle"], named["target"], by_order


def _plain(name: str) -> str:
    """Return a name between underscores, with one for each run of punctuation."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", "_", f" {spaced} ".lower())


def _in_order(
    found: list[Column], joints: Sequence[Joint], role: str, every: list[Column]
) -> dict[str, Column]:
    if not found:
        example = {"angle": "dof_pos", "target": "des_dof_pos"}[role]
        raise WqError(
            f"it has no {role}s; name them {example}, or like {joints[0].name}_{role}. It has "
            f"{listed(column.name for column in every)}"
        )
    if len(found) != len(joints):
        raise WqError(
            f"it has {len(found)} {role}s ({listed(column.name for column in found)}), and "
            f"robot.joints has {len(joints)}"
        )
    # Sorted as text, q10 would come before q2.
    found = sorted(found, key=lambda column: [int(n) for n in re.findall(r"\d{1,9}", column.name)])
    return {joint.name: column for joint, column in zip(joints, found, strict=True)}


def _cut(whole: Segment, mark: np.ndarray, bench: Bench) -> list[Segment]:
    """Cut at gaps, new marks and restarts of the clock. Times come out rising from zero."""
    steps_s = np.diff(whole.time_s)
    if np.mean(steps_s > 0) < 0.6:
        raise WqError(
            "its time mostly stands still or runs back, as when it is rounded or sorted; save it "
            "in order with more digits, or give --rate-hz"
        )
    row_s = float(np.median(steps_s[steps_s > 0]))
    if row_s > 1.05 / _SLOWEST_HZ:
        units = ((5e4, "nanoseconds"), (50, "microseconds"), (0.2, "milliseconds, or counts rows"))
        unit = next((name for least, name in units if row_s > least), None)
        raise WqError(
            f"its time rises by {row_s:g} a row, so it seems to be in {unit}; give it in seconds"
            if unit
            else f"it has {1 / row_s:.3g} rows a second, and a fit needs {_SLOWEST_HZ} or more"
        )
    gap_s = max(_GAP_S, _GAP_ROWS * row_s)
    breaks = (abs(steps_s) > gap_s) | (mark[1:] != mark[:-1])
    segments, start_s = [], 0.0
    for rows in np.split(np.arange(len(mark)), np.flatnonzero(breaks) + 1):
        # Within a segment, a row may have come late or twice.
        time_s, which = np.unique(whole.time_s[rows], return_index=True)
        angles, targets = whole.angles[rows[which]], whole.targets[rows[which]]
        turns = np.isinf(bench.ranges).all(-1) & ~bench.is_servo
        angles[:, turns] = np.unwrap(angles[:, turns], axis=0)
        if time_s[-1] - time_s[0] >= SHORTEST_SEGMENT_S:
            segments.append(Segment(time_s - time_s[0] + start_s, angles, targets))
            start_s = segments[-1].time_s[-1] + row_s
    if start_s < _SHORTEST_LOG_S:
        raise WqError(
            f"it has {start_s:.2g} s in stretches of {SHORTEST_SEGMENT_S:g} s or more with no gap, "
            f"and a fit needs {_SHORTEST_LOG_S:g} s"
        )
    return segments
