"""Reaching a goal up some steps on two wheels and two rotors: its events, readings and rewards.

Positions are in the world frame.
"""

import math

from wq_onboard import frames
from wq_tasks.arrays import Array, assign, constant, namespace
from wq_tasks.catalog.doublebee import power
from wq_tasks.draws import Purpose, uniform
from wq_tasks.registry import event, observation, remembers, reward, termination
from wq_tasks.robots import Robot
from wq_tasks.terms.events import between
from wq_tasks.terms.records import StepEffects, View
from wq_tasks.terrain.tiles import COURSE_FLOOR_M, TILE_M

GOAL_RADIUS_M, SETTLING_S = 0.25, 0.5
UPRIGHT_COS, _CALM_RAD_S = 0.85, 3.5
_TREAD_M = 0.4
# For each choice of `policy.thrust`, in order:
# the ratio that the thrust is held at, and whether it jumps to the ceiling at a step.
THRUST_RULES = {
    "learned": (0.0, 0.0),
    **{f"fixed_{ratio}": (ratio, 0.0) for ratio in (0.23, 0.31, 0.46, 0.51, 0.55)},
    **{f"switch_{ratio}": (ratio, 1.0) for ratio in (0.31, 0.46)},
}
_SWITCH_RISE_M, _SWITCH_HOLD_S = 0.02, 3.0

_RADIUS_M, _TRACK_M = 0.06, 0.3
_SCAN_M = (-0.105, -0.035, 0.035, 0.105)
_SCAN = tuple((ahead, left) for ahead in _SCAN_M for left in _SCAN_M)
_ALONG_TYRE_M = tuple(_RADIUS_M * 1.04 * step / 8 for step in range(-8, 9))
_UNDER_TYRES = tuple((x, side * _TRACK_M / 2) for side in (1, -1) for x in _ALONG_TYRE_M)
_TOUCH_M = 0.003
_PIVOT_HEIGHT_M, _HUB_M, _DISC_RADIUS_M = 0.4, 0.0476, 0.125


# The tile's centre on its floor, the goal on the ground, the first step's rise, and the rotors.
@event("reset")
@remembers(centre_w=3, goal_w=3, rise_m=1, thrust_n=2)
def start(view: View, mask: Array, weight_n: float) -> None:
    """Draw a goal, turn the spawned robot to face it, lean it, and spin its rotors up."""
    xp, episode, params, surface = namespace(mask), view.episode, view.params, view.surface
    draw, pos = uniform(episode.key, Purpose.GOAL, 6), view.robot.base_pos_w
    x, y = surface.spawn_xy_m(episode.tile_row, episode.tile_column, 0 * draw[:, :2]).T
    floor = surface.height_m(x, y)
    goal_x = x + between(params, "goal.ahead_m", draw[:, 0])
    goal_y = y + between(params, "goal.aside_m", draw[:, 1])
    for _ in range(3):
        too_high = surface.height_m(goal_x, goal_y) - floor > params["goal.highest_m"]
        goal_x = goal_x - _TREAD_M * too_high

    yaw = xp.arctan2(goal_y - pos[:, 1], goal_x - pos[:, 0])
    yaw = yaw + between(params, "reset.yaw_deg", draw[:, 2]) * (math.pi / 180)
    pitch = between(params, "reset.pitch_rad", draw[:, 3])
    roll = between(params, "reset.roll_rad", draw[:, 4])
    assign(mask, view.robot.base_quat_w, frames.from_euler(roll, pitch, yaw))
    pos[:, 2] += mask * abs(roll) * (_TRACK_M / 2 + 0.02)

    thrust = between(params, "reset.thrust_ratio", draw[:, 5]) * (weight_n / 2)
    fresh = {
        "centre_w": xp.stack([x, y, floor], -1),
        "goal_w": xp.stack([goal_x, goal_y, surface.height_m(goal_x, goal_y)], -1),
        "rise_m": (surface.height_m(x + COURSE_FLOOR_M + 0.05, y) - floor)[:, None],
        "thrust_n": thrust[:, None],
    }
    for name, values in fresh.items():
        assign(mask, episode.memory[name], values)


@event("before_step")
@remembers(boost_s=1)
def steer(view: View, robot: Robot, weight_n: float, control_dt_s: float) -> None:
    """Overrule the thrust action where the policy has a rule for it."""
    action, boost = view.episode.action, view.episode.memory["boost_s"][:, 0]
    xp = namespace(action)
    rule = xp.asarray(view.params["policy.thrust"], dtype=xp.int64)
    ratio, switches = constant(tuple(THRUST_RULES.values()), action)[rule].T
    rise = xp.amax(_ground_m(view, _SCAN[8:]), -1) + view.height_m - view.robot.base_pos_w[:, 2]
    boost[...] = xp.where(rise >= _SWITCH_RISE_M, _SWITCH_HOLD_S, boost - control_dt_s)
    most = sum(rotor.ceiling_n for rotor in robot.rotors) / weight_n
    held = xp.where((boost > 0) & (switches > 0), 1.0, 2 * ratio / most - 1)
    action[:, 3] = xp.where(ratio > 0, held.clip(-1, 1), action[:, 3])


@event("after_step")
@remembers(power_w=2)
def meter(view: View, torque_nm: Array, robot: Robot) -> None:
    """Keep the power drawn, with the paper's wheel model and with the torque-based one."""
    xp, memory = namespace(torque_nm), view.episode.memory
    rotors = power.rotor_power_w(memory["thrust_n"]).sum(-1)
    speed, share = view.robot.joint_vel[:, :2], torque_nm[:, :2] / robot.joints[0].effort_limit_nm
    wheels = [power.wheel_power_by_speed_w(speed), power.wheel_power_by_torque_w(speed, share)]
    memory["power_w"][...] = rotors[:, None] + xp.stack(wheels, -1).sum(1)


@event("after_step")
@remembers(settled_s=1)
def settle(view: View, torque_nm: Array, control_dt_s: float) -> None:
    """Keep the time for which the robot has stood calmly at its goal."""
    memory, robot = view.episode.memory, view.robot
    offset = memory["goal_w"] - robot.base_pos_w
    # Within half a step of the goal's own tread, so that none is skipped.
    level = abs(offset[:, 2] + _RADIUS_M) < (memory["rise_m"][:, 0] / 2).clip(0.005, 0.02)
    settled = (
        (_distance_m(view) <= GOAL_RADIUS_M)
        & level
        & (-view.projected_gravity_b[:, 2] > UPRIGHT_COS)
        & ((robot.base_ang_vel_b**2).sum(-1) < _CALM_RAD_S**2)
    )
    timer = memory["settled_s"][:, 0]
    timer[...] = (timer + control_dt_s) * settled


@termination
def rotor_strike(view: View) -> Array:
    """Whether the leading or the trailing edge of a rotor's disc has reached the ground."""
    xp, like = namespace(view.rotation), view.rotation
    tilt = view.robot.joint_pos[:, 2:, None]
    reach = constant((_DISC_RADIUS_M, -_DISC_RADIUS_M), like)
    x_b = _HUB_M * xp.sin(tilt) + reach * xp.cos(tilt)
    z_b = _PIVOT_HEIGHT_M + _HUB_M * xp.cos(tilt) - reach * xp.sin(tilt)
    y_b = 0 * x_b + constant(((_TRACK_M / 2,), (-_TRACK_M / 2,)), like)
    edges_b = xp.stack([x_b, y_b, z_b], -1).reshape(-1, 4, 1, 3)
    edges = (view.rotation[:, None] * edges_b).sum(-1) + view.robot.base_pos_w[:, None]
    return (edges[..., 2] <= view.surface.height_m(edges[..., 0], edges[..., 1])).any(-1)


@termination
def strayed(view: View) -> Array:
    offset = view.robot.base_pos_w - view.episode.memory["centre_w"]
    return (abs(offset[:, :2]) > TILE_M / 2 - 0.1).any(-1)


@observation
def rotor_speed(view: View) -> Array:
    thrust = view.episode.memory["thrust_n"]
    return power.rotor_speed_rad_s(thrust) * constant((1.0, -1.0), thrust)


@observation
def height_scan(view: View) -> Array:
    """The base's height above a 4 x 4 grid that follows its heading: back row first, from right."""
    return view.robot.base_pos_w[:, 2:] - _ground_m(view, _SCAN)


@observation
def wheel_contact(view: View) -> Array:
    """Whether any ground is within 3 mm of each rim. Geometry gives every engine the same flag."""
    xp = namespace(view.rotation)
    across = view.rotation[:, 2, 1:2] * constant((_TRACK_M / 2, -_TRACK_M / 2), view.rotation)
    axle = view.robot.base_pos_w[:, 2:] + across
    under = _ground_m(view, _UNDER_TYRES).reshape(-1, 2, len(_ALONG_TYRE_M))
    squares = constant(_ALONG_TYRE_M, under) ** 2 + (axle[..., None] - under).clip(0) ** 2
    return 1.0 * (xp.amin(squares, -1) < (_RADIUS_M + _TOUCH_M) ** 2)


@observation
def goal(view: View) -> Array:
    """The goal's direction in the heading's frame, the heading error, and the range over 2 m."""
    xp, error = namespace(view.rotation), _heading_error_rad(view)
    return xp.stack([xp.cos(error), xp.sin(error), error, (_distance_m(view) / 2).clip(0, 1)], -1)


@observation
def course(view: View) -> Array:
    """For the critic: where the robot is on its tile and from its goal, and the step's height."""
    memory, pos = view.episode.memory, view.robot.base_pos_w
    places = [pos - memory["centre_w"], memory["goal_w"] - pos, view.rotation[:, :2, 1]]
    return namespace(pos).concatenate([*places, memory["rise_m"], memory["settled_s"]], -1)


@reward
def progress(view: View, step: StepEffects) -> Array:
    """Speed towards the goal. Retreat is charged in full, so going to and fro earns nothing."""
    offset = view.episode.memory["goal_w"][:, :2] - view.robot.base_pos_w[:, :2]
    return (offset * view.robot.com_lin_vel_w[:, :2]).sum(-1) / _distance_m(view).clip(0.1)


@reward
def height_gain(view: View, step: StepEffects, com_b: tuple[float, ...]) -> Array:
    """The axle's upward speed, which counts against it above the goal."""
    robot = view.robot
    spin_w = frames.to_world(view.rotation, robot.base_ang_vel_b)
    com_w = view.rotation[:, :, 2] * com_b[2]
    rising = robot.com_lin_vel_w[:, 2] - spin_w[:, 0] * com_w[:, 1] + spin_w[:, 1] * com_w[:, 0]
    above = robot.base_pos_w[:, 2] > view.episode.memory["goal_w"][:, 2] + _RADIUS_M + 0.01
    return rising * (1 - 2 * above)


@reward
def heading_error(view: View, step: StepEffects) -> Array:
    return abs(_heading_error_rad(view)) * (_distance_m(view) > GOAL_RADIUS_M)


@reward
def energy(view: View, step: StepEffects) -> Array:
    """In watts, with the torque-based wheel model: the paper's would pay for driving faster."""
    return view.episode.memory["power_w"][:, 1]


def _distance_m(view: View) -> Array:
    offset = view.episode.memory["goal_w"][:, :2] - view.robot.base_pos_w[:, :2]
    return (offset * offset).sum(-1) ** 0.5


def _heading_error_rad(view: View) -> Array:
    """The turn to the left that would face the goal."""
    x, y, _ = (view.episode.memory["goal_w"] - view.robot.base_pos_w).T
    cos, sin = view.heading.T
    return namespace(x).arctan2(cos * y - sin * x, cos * x + sin * y)


def _ground_m(view: View, points: tuple[tuple[float, float], ...]) -> Array:
    """Return the ground's height (N, points) at points ahead of the base and to its left."""
    ahead, left = constant(points, view.rotation).T
    cos, sin = view.heading[:, :1], view.heading[:, 1:]
    x, y = view.robot.base_pos_w[:, :1], view.robot.base_pos_w[:, 1:2]
    return view.surface.height_m(x + cos * ahead - sin * left, y + sin * ahead + cos * left)
