"""What happens to an episode from outside: its spawn, commands, pushes and curriculum.

Each function overwrites, in place, the rows that its mask selects.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from wq_onboard import frames
from wq_tasks.arrays import Array, Backend, assign, maybe_any, namespace
from wq_tasks.draws import Purpose, uniform
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.shapes import EVERY_WAY, colliding, outermost, outline
from wq_tasks.terms.records import Episode, Params, RobotState, View
from wq_tasks.terrain.tiles import TILE_M

# Each gives the largest change of some speeds. A task has the first, and may have the others.
KICKS = ("push.speed_m_s", "push.spin_rad_s", "push.up_m_s", "push.tilt_rad_s", "push.yaw_rad_s")
# The distance to a finish line, at which the robot is steered as by a person with a joystick.
DISTANCE, _STEERING_GAIN = "progress.distance_m", 1.0
_SPAWN_GAP_M = 0.004
# How far a round shape may bulge between the points of a hull.
_HULL_SLACK_M = 0.01
_COMMAND_DRAWS = 9


class Events(NamedTuple):
    """What a task adds at each moment, in order. Each overwrites arrays of the view in place.

    Attributes:
        reset: Given a mask (N,) of the robots that have just spawned, with their memory at 0. It
            may move those.
        before_step: May change `Episode.action`.
        after_step: Given the joints' torques (N, joints), before falls and rewards are worked out.
    """

    reset: tuple[Callable[[View, Array], None], ...]
    before_step: tuple[Callable[[View], None], ...]
    after_step: tuple[Callable[[View, Array], None], ...]


def between(params: Params, key: str, fraction: Array) -> Array:
    """Return the point at `fraction` (N,) of each environment's range for `key`."""
    low = params[f"{key}.low"]
    return low + (params[f"{key}.high"] - low) * fraction


def start_heading_rad(params: Params) -> Array:
    """Return the middle of the headings at which robots spawn, (N,)."""
    return between(params, "reset.yaw_deg", 0.5) * (math.pi / 180)


def steps_in(seconds: Array, control_dt_s: float) -> Array:
    xp = namespace(seconds)
    return xp.asarray(xp.round(seconds / control_dt_s), dtype=xp.int64)


class Stance(NamedTuple):
    """What spawning needs to know of a robot. Its points are in the default pose."""

    underside_b: Array  # (points, 3), lowered by the drop
    hull_b: Array  # (points, 3), of all its shapes
    drop_m: float
    default_pos: Array  # (joints,)
    joint_range: Array  # (2, joints)

    @classmethod
    def of(cls, robot: Robot, backend: Backend) -> Self:
        points = outline(robot.model, robot.posed(), colliding(robot.model), EVERY_WAY)
        pose = np.array([joint.default_pos for joint in robot.joints])
        ranges = np.reshape([joint_range(robot.model, j.name) for j in robot.joints], (-1, 2))
        return cls(
            backend.array(robot.tyre_outline_b - [0, 0, robot.drop_m]),
            backend.array(points[outermost(points)]),
            robot.drop_m,
            backend.array(pose),
            backend.array([np.minimum(ranges[:, 0], pose), np.maximum(ranges[:, 1], pose)]),
        )


def spawn(view: View, mask: Array, stance: Stance) -> None:
    """Put robots on their tiles, just off the ground."""
    xp, params, episode = namespace(mask), view.params, view.episode
    joints, scales = view.robot.joint_pos.shape[1], "reset.joint_scale.low" in params
    usual = 11 + 2 * joints
    fraction = uniform(episode.key, Purpose.SPAWN, usual + 3 + joints * scales)
    draw, more = 2 * fraction[:, :usual] - 1, fraction[:, usual:]

    xy = view.surface.spawn_xy_m(episode.tile_row, episode.tile_column, draw[:, 0:2])
    xy = xy + params["reset.xy_m"][:, None] * draw[:, 2:4]

    def clearing(rotation: Array, points_b: Array) -> Array:
        points = frames.points_to_world(rotation, points_b)
        ground = view.surface.height_m(xy[:, :1] + points[..., 0], xy[:, 1:] + points[..., 1])
        return xp.amax(ground - points[..., 2], -1) + _SPAWN_GAP_M

    half_yaw = between(params, "reset.yaw_deg", fraction[:, 4]) * (math.pi / 360)
    zero = 0 * half_yaw
    quat = xp.stack([xp.cos(half_yaw), zero, zero, xp.sin(half_yaw)], -1)
    z = clearing(frames.rotation_matrix(quat), stance.underside_b)
    if "reset.roll_deg.low" in params:
        roll = between(params, "reset.roll_deg", more[:, 0]) * (math.pi / 180)
        pitch = between(params, "reset.pitch_deg", more[:, 1]) * (math.pi / 180)
        quat = frames.from_euler(roll, pitch, 2 * half_yaw)
        tilted_z = clearing(frames.rotation_matrix(quat), stance.hull_b)
        tilted_z = tilted_z + (stance.drop_m + _HULL_SLACK_M)
        z = xp.where((roll != 0) | (pitch != 0), tilted_z, z)
    if "reset.lift_m.low" in params:
        z = z + between(params, "reset.lift_m", more[:, 2])
    pose = stance.default_pos
    if scales:
        scale = between(params, "reset.joint_scale", more[:, 3:].T).T
        pose = (pose * scale).clip(*stance.joint_range)

    spawned = RobotState(
        base_pos_w=xp.concatenate([xy, z[:, None]], -1),
        base_quat_w=quat,
        com_lin_vel_w=params["reset.lin_vel_m_s"][:, None] * draw[:, 5:8],
        base_ang_vel_b=params["reset.ang_vel_rad_s"][:, None] * draw[:, 8:11],
        joint_pos=pose + params["reset.joint_pos_rad"][:, None] * draw[:, 11 : 11 + joints],
        joint_vel=params["reset.joint_vel_rad_s"][:, None] * draw[:, 11 + joints :],
    )
    for target, values in zip(view.robot, spawned, strict=True):
        assign(mask, target, values)


class Commands:
    """Draws a new command at the start of each period, and a halt once the stop time has come."""

    def __init__(self, backend: Backend, num_envs: int, control_dt_s: float) -> None:
        self._control_dt_s = control_dt_s
        self._next_age = backend.zeros(num_envs, dtype=int)
        self._heading_rad = backend.zeros(num_envs)
        self._steered = backend.zeros(num_envs, dtype=bool)

    def __call__(self, view: View) -> None:
        params, age = view.params, view.episode.age
        stop = steps_in(params["command.stop_after_s"], self._control_dt_s)
        if "command.period_spread_s" in params:
            due = (age == 0) | (age == self._next_age)
        else:
            due = age % steps_in(params["command.period_s"], self._control_dt_s) == 0
        due = due | (age == stop)
        if maybe_any(due):
            self._redraw(view, due, age < stop)
        if "command.heading_fraction" in params and maybe_any(self._steered):
            _steer(view, self._steered, self._heading_rad, params["command.heading_gain"])
        if DISTANCE in params and maybe_any(racing := params[DISTANCE] > 0):
            _steer(view, racing, start_heading_rad(params), _STEERING_GAIN)

    def _redraw(self, view: View, due: Array, before_stop: Array) -> None:
        xp, params, episode = namespace(due), view.params, view.episode
        draw = uniform(episode.key, Purpose.COMMAND, _COMMAND_DRAWS, episode.age)
        forward, sideways, yaw_rate = _within_ranges(params, draw)
        moving = _moving(params, draw) & before_stop
        if "command.forward_fraction" in params:
            free = draw[:, 4] >= params["command.forward_fraction"]
            ahead = xp.maximum(abs(forward), params["command.least_forward_m_s"])
            forward = xp.where(free, forward, ahead)
            sideways, yaw_rate = sideways * free, yaw_rate * free
        if "command.dead_band_m_s" in params:
            felt = xp.hypot(forward, sideways) >= params["command.dead_band_m_s"]
            forward, sideways = forward * felt, sideways * felt
        assign(due, episode.command, xp.stack([forward, sideways, yaw_rate], -1) * moving[:, None])
        if "command.heading_fraction" in params:
            assign(due, self._steered, moving & (draw[:, 5] < params["command.heading_fraction"]))
            assign(due, self._heading_rad, math.tau * draw[:, 6])
        if "command.period_spread_s" in params:
            spread_s = params["command.period_spread_s"] * (2 * draw[:, 7] - 1)
            wait = steps_in(params["command.period_s"] + spread_s, self._control_dt_s)
            assign(due, self._next_age, episode.age + wait.clip(1))


def _steer(view: View, mask: Array, heading_rad: Array, gain: Array) -> None:
    """Turn the base's x axis towards the heading, at a rate within the yaw rate's range."""
    params, rotation = view.params, view.rotation
    yaw = namespace(rotation).arctan2(rotation[:, 1, 0], rotation[:, 0, 0])
    error = (heading_rad - yaw + math.pi) % math.tau - math.pi
    ends = (params[f"command.yaw_rate_rad_s.{end}"] for end in ("low", "high"))
    assign(mask, view.episode.command[:, 2], (gain * error).clip(*ends))


def draw_commands(params: Params, keys: Array, age: Array | int) -> Array:
    """Return the commands (N, 3) that a suite's episodes of `keys` draw at `age`."""
    draw = uniform(keys, Purpose.COMMAND, _COMMAND_DRAWS, age)
    return namespace(draw).stack(_within_ranges(params, draw), -1) * _moving(params, draw)[:, None]


def _within_ranges(params: Params, draw: Array) -> list[Array]:
    forward = between(params, "command.forward_m_s", draw[:, 0])
    strafes = "command.sideways_m_s.low" in params
    sideways = between(params, "command.sideways_m_s", draw[:, 3]) if strafes else 0 * forward
    yaw_rate = between(params, "command.yaw_rate_rad_s", draw[:, 1])
    if "command.mirror_fraction" in params:
        side = 1 - 2 * (draw[:, 8] < params["command.mirror_fraction"])
        sideways, yaw_rate = sideways * side, yaw_rate * side
    return [forward, sideways, yaw_rate]


def _moving(params: Params, draw: Array) -> Array:
    return draw[:, 2] >= params["command.standing_fraction"]


def push(view: View, moved: Array, control_dt_s: float) -> None:
    """Kick the base when its time has come, setting `moved` (N,). Age 0 only schedules."""
    params, episode, robot = view.params, view.episode, view.robot
    due = episode.age == episode.next_push
    if not maybe_any(due):
        return
    draw = uniform(episode.key, Purpose.PUSH, 10, episode.age)
    wait = steps_in(between(params, "push.interval_s", draw[:, 2]), control_dt_s)
    assign(due, episode.next_push, episode.age + wait)
    due, kick = due & (episode.age > 0), 2 * draw - 1
    kicked = (
        (robot.com_lin_vel_w[:, :2], kick[:, :2]),
        (robot.base_ang_vel_b, kick[:, 3:6]),
        (robot.com_lin_vel_w[:, 2:], kick[:, 6:7]),
        (robot.base_ang_vel_b[:, :2], kick[:, 7:9]),
        (robot.base_ang_vel_b[:, 2:], kick[:, 9:]),
    )
    for key, (velocity, share) in zip(KICKS, kicked, strict=True):
        if key in params:
            limit = params[key] * due
            velocity[...] += limit[:, None] * share
            moved |= limit > 0


def by_distance(episode: Episode) -> tuple[Array, Array]:
    """Return who has crossed half a tile, and who fell short of half the commanded distance."""
    distance = namespace(episode.travel_m).sqrt((episode.travel_m**2).sum(-1))
    up = distance > TILE_M / 2
    return up, ~up & (distance < episode.commanded_m / 2)


def change_rows(view: View, ended: Array, up: Array, down: Array) -> None:
    """Move robots whose episode has ended `up` to a harder row, or `down` to an easier one.

    One that masters the last row goes to a random row, so that easy ground is not forgotten.
    """
    xp, episode, rows = namespace(ended), view.episode, view.surface.rows
    row = xp.clip(episode.tile_row + 1 * up - 1 * down, 0, rows)
    anywhere = xp.asarray(uniform(episode.key, Purpose.CURRICULUM, 1)[:, 0] * rows, dtype=xp.int64)
    enabled = view.params["terrain.curriculum"] > 0
    assign(ended & enabled, episode.tile_row, xp.where(row == rows, anywhere, row))
