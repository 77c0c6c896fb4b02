"""What happens to an episode from outside: its spawn, commands, pushes and curriculum.

Each function overwrites, in place, the rows that its mask selects.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from wq_onboard import frames
from wq_tasks.arrays import Array, assign, maybe_any, namespace
from wq_tasks.draws import Purpose, uniform
from wq_tasks.terms.records import Episode, Params, RobotState, View
from wq_tasks.terrain.tiles import TILE_M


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


def steps_in(seconds: Array, control_dt_s: float) -> Array:
    xp = namespace(seconds)
    return xp.asarray(xp.round(seconds / control_dt_s), dtype=xp.int64)


def spawn(view: View, mask: Array, outline_b: Array, default_pos: Array) -> None:
    """Stand robots upright on their tiles, with `outline_b` (points, 3) just off the ground."""
    xp, params, episode = namespace(mask), view.params, view.episode
    joints = view.robot.joint_pos.shape[1]
    draw = 2 * uniform(episode.key, Purpose.SPAWN, 11 + 2 * joints) - 1

    xy = view.surface.spawn_xy_m(episode.tile_row, episode.tile_column, draw[:, 0:2])
    xy = xy + params["reset.xy_m"][:, None] * draw[:, 2:4]
    half_yaw = between(params, "reset.yaw_deg", (draw[:, 4] + 1) / 2) * (math.pi / 360)
    zero = 0 * half_yaw
    quat = xp.stack([xp.cos(half_yaw), zero, zero, xp.sin(half_yaw)], -1)
    outline = frames.points_to_world(frames.rotation_matrix(quat), outline_b)
    ground = view.surface.height_m(xy[:, :1] + outline[..., 0], xy[:, 1:] + outline[..., 1])
    z = xp.amax(ground - outline[..., 2], -1) + _SPAWN_GAP_M

    spawned = RobotState(
        base_pos_w=xp.concatenate([xy, z[:, None]], -1),
        base_quat_w=quat,
        com_lin_vel_w=params["reset.lin_vel_m_s"][:, None] * draw[:, 5:8],
        base_ang_vel_b=params["reset.ang_vel_rad_s"][:, None] * draw[:, 8:11],
        joint_pos=default_pos + params["reset.joint_pos_rad"][:, None] * draw[:, 11 : 11 + joints],
        joint_vel=params["reset.joint_vel_rad_s"][:, None] * draw[:, 11 + joints :],
    )
    for target, values in zip(view.robot, spawned, strict=True):
        assign(mask, target, values)


_SPAWN_GAP_M = 0.004


def redraw_commands(view: View, control_dt_s: float) -> None:
    """Draw a new command at the start of each period, and a halt once the stop time has come."""
    params, episode = view.params, view.episode
    stop = steps_in(params["command.stop_after_s"], control_dt_s)
    period = steps_in(params["command.period_s"], control_dt_s)
    due = (episode.age % period == 0) | (episode.age == stop)
    if not maybe_any(due):
        return
    command = draw_commands(params, episode.key, episode.age)
    assign(due, episode.command, command * (episode.age < stop)[:, None])


def draw_commands(params: Params, keys: Array, age: Array | int) -> Array:
    """Return the commands (N, 3) that the episodes of `keys` draw at `age`."""
    strafes = "command.sideways_m_s.low" in params
    draw = uniform(keys, Purpose.COMMAND, 3 + strafes, age)
    forward = between(params, "command.forward_m_s", draw[:, 0])
    sideways = between(params, "command.sideways_m_s", draw[:, 3]) if strafes else 0 * forward
    yaw_rate = between(params, "command.yaw_rate_rad_s", draw[:, 1])
    moving = draw[:, 2] >= params["command.standing_fraction"]
    return namespace(draw).stack([forward, sideways, yaw_rate], -1) * moving[:, None]


def push(view: View, moved: Array, control_dt_s: float) -> None:
    """Kick the base sideways when its time has come, setting `moved` (N,). Age 0 only schedules."""
    params, episode = view.params, view.episode
    due = episode.age == episode.next_push
    if not maybe_any(due):
        return
    draw = uniform(episode.key, Purpose.PUSH, 3, episode.age)
    wait = steps_in(between(params, "push.interval_s", draw[:, 2]), control_dt_s)
    assign(due, episode.next_push, episode.age + wait)
    limit = params["push.speed_m_s"] * (due & (episode.age > 0))
    view.robot.com_lin_vel_w[:, :2] += limit[:, None] * (2 * draw[:, :2] - 1)
    moved |= limit > 0
    if "push.spin_rad_s" in params:
        limit = params["push.spin_rad_s"] * (due & (episode.age > 0))
        spin = uniform(episode.key, Purpose.PUSH, 6, episode.age)[:, 3:]
        view.robot.base_ang_vel_b[...] += limit[:, None] * (2 * spin - 1)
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
