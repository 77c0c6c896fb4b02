"""Rungs that are more than one setting: ground to cross, and commands to follow."""

import math
from bisect import bisect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wq_common.errors import WqError
from wq_tasks.progress import SHARE
from wq_tasks.robots import Robot
from wq_tasks.robots.legs import legs_of
from wq_tasks.task import Task
from wq_tasks.terms.events import DISTANCE
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import GRID_M, TILE_M, Lane
from wq_tasks.world import GAIN_SCALES, require_stable_gains

_RISERS, _GAPS = 5, 3
# That of real stairs, for any robot whose legs are as long.
_TREAD_M = 0.3
# A tile has room for the course of a robot with legs this long.
_LONGEST_LEG_M = 0.8
# The shares of its command that a robot must make: under a stress, and where speed is the test.
_WALKING_SHARE, _SPEED_SHARE = 0.5, 0.7
# Many policies are slow to follow small commands, and follow larger ones well. So a robot with legs
# of 1 m may always fall short by this many m/s or rad/s, as long as it makes the least share.
_SLACK_M_S, _SLACK_RAD_S, _LEAST_SHARE = 0.35, 0.2, 0.3
_RUN_S, _STOP_S = 3.0, 2.0
_STILL = {"forward_m_s": 0, "sideways_m_s": 0, "yaw_rate_rad_s": 0, "standing_fraction": 0}


class Setup(NamedTuple):
    """What a rung sets on top of its suite, its ground if it has its own, and further metrics."""

    set: dict[str, Any]
    terrain: Terrain | None = None
    metrics: tuple[str, ...] = ()


# Given a severity, the task and its walking pace in m/s.
type Builder = Callable[[float, Task, float], Setup]


def walking(pace_m_s: float) -> dict[str, Any]:
    """Return the keys of a walk straight ahead."""
    return {"command": _STILL | {"forward_m_s": pace_m_s}, SHARE: _WALKING_SHARE}


def stairs(way: int, rise_cm: float, task: Task, pace_m_s: float) -> Setup:
    tread_m = min(_TREAD_M, _on_grid(_leg_m(task)))
    edges_m = [_start_m(task) + step * tread_m for step in range(_RISERS)]
    tops_m = [way * step * rise_cm / 100 for step in range(_RISERS + 1)]
    return _crossing(edges_m, tops_m, task, pace_m_s)


def gaps(width_cm: float, task: Task, pace_m_s: float) -> Setup:
    """Several, since a foot may miss any one by luck."""
    width_m = width_cm / 100
    nears_m = _start_m(task) + np.arange(_GAPS) * (width_m + _between_gaps_m(task))
    edges_m = [edge for near in nears_m.tolist() for edge in (near, near + width_m)]
    return _crossing(edges_m, [0, *[-legs_of(task.robot).length_m, 0] * _GAPS], task, pace_m_s)


def widest_gap_cm(task: Task) -> float:
    """Return the width at which the gaps fill their tile, or at which no leg can span one."""
    room_m = (TILE_M / 2 - _start_m(task)) / _GAPS - _between_gaps_m(task)
    return math.floor(100 * min(room_m, 2 * _leg_m(task)))


def patch(friction: float, task: Task, pace_m_s: float) -> Setup:
    edges_m = [_start_m(task), _start_m(task) + _on_grid(min(5 * _leg_m(task), 2))]
    return _crossing(edges_m, [0, 0, 0], task, pace_m_s, friction)


def slope(heading_deg: float, angle_deg: float, task: Task, pace_m_s: float) -> Setup:
    """The plane rises along +x, so a heading of 0 goes up, and one of 90 across."""
    heading, leg_m = math.radians(heading_deg), legs_of(task.robot).length_m
    # Feet that are far apart start on the slope. Over feet that are close, the body is upright.
    long, wide = (np.ptp(task.robot.soles_b[:, :2], axis=0) > leg_m / 2).tolist()
    tilt = {
        "reset.pitch_deg": -round(angle_deg * math.cos(heading), 6) * long,
        "reset.roll_deg": -round(angle_deg * math.sin(heading), 6) * wide,
    }
    keys = _race(6 * leg_m, task, pace_m_s) | tilt | {"reset.yaw_deg": heading_deg}
    return Setup(keys, Plane(math.tan(math.radians(angle_deg))))


def command(axis: str, way: int, size: float, task: Task, pace_m_s: float) -> Setup:
    """One axis of command alone. Sideways and in yaw, half of the episodes go each way."""
    keys = _STILL | {axis: way * size, "mirror_fraction": 0.5}
    root = math.sqrt(legs_of(task.robot).length_m)
    slack = _SLACK_M_S * root if axis.endswith("m_s") else _SLACK_RAD_S / root
    share = np.clip(1 - slack / max(size, slack), _LEAST_SHARE, _SPEED_SHARE)
    return Setup({"command": keys, SHARE: round(float(share), 2)})


def hard_stop(speed_m_s: float, task: Task, pace_m_s: float) -> Setup:
    run = command("forward_m_s", 1, speed_m_s, task, pace_m_s).set
    stop = {"command.stop_after_s": _RUN_S, "episode_s": _RUN_S + _STOP_S}
    return Setup(run | stop, metrics=("braking_distance_m",))


def encoder_bias(most_rad: float, task: Task, pace_m_s: float) -> Setup:
    return Setup({"noise.encoder_bias_rad": [-most_rad, most_rad]})


def gain_error(percent: float, task: Task, pace_m_s: float) -> Setup:
    ends = (1 - percent / 100, min(1 + percent / 100, _highest_gain(task.robot, task.physics_dt_s)))
    return Setup(dict.fromkeys(GAIN_SCALES, tuple(round(end, 9) for end in ends)))


@lru_cache(maxsize=8)
def _highest_gain(robot: Robot, physics_dt_s: float) -> float:
    """Past this multiple of their gains servos would ring, which is the simulator's fault."""

    def rings(scale: float) -> bool:
        try:
            require_stable_gains(robot, {f"{key}.high": scale for key in GAIN_SCALES}, physics_dt_s)
        except WqError:
            return True
        return False

    scales = [tenths / 10 for tenths in range(10, 21)]
    return scales[bisect(scales, False, key=rings) - 1]


def _crossing(
    edges_m: list[float],
    tops_m: list[float],
    task: Task,
    pace_m_s: float,
    friction: float | None = None,
) -> Setup:
    """The finish is where the last foot is past the last edge, wherever the robot started."""
    scatter_m = round(_leg_m(task) / 3, 3)
    edges, tops = (tuple(round(x, 6) + 0.0 for x in each) for each in (edges_m, tops_m))
    distance_m = edges[-1] + scatter_m - min(0, task.robot.tyre_outline_b[:, 0].min()) + GRID_M
    keys = _race(distance_m, task, pace_m_s) | {"reset.yaw_deg": [-10, 10], "reset.xy_m": scatter_m}
    return Setup(keys, Tiles((Lane(edges, tops, friction),)))


def _race(distance_m: float, task: Task, pace_m_s: float) -> dict[str, Any]:
    """The robot is steered at the finish, by yaw rates within the task's range."""
    steering = {key: x for key, x in task.nominal.items() if key.startswith("command.yaw_rate")}
    distance_m = round(float(distance_m), 2)
    seconds = round(1 + distance_m / (_WALKING_SHARE * pace_m_s), 1)
    return walking(pace_m_s) | steering | {DISTANCE: distance_m, "episode_s": min(seconds, 120)}


def _leg_m(task: Task) -> float:
    return min(legs_of(task.robot).length_m, _LONGEST_LEG_M)


def _start_m(task: Task) -> float:
    """Where the first edge is: a stride ahead of the foremost foot."""
    return _on_grid(task.robot.tyre_outline_b[:, 0].max() + _leg_m(task))


def _between_gaps_m(task: Task) -> float:
    return min(1.5 * _leg_m(task), 0.5)


def _on_grid(length_m: float) -> float:
    return max(1, round(length_m / GRID_M)) * GRID_M
