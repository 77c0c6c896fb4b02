"""The keys of a task's world and of its commands, and the usual terrains."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.progress import PROGRESS, by_progress
from wq_tasks.robots import Robot
from wq_tasks.robots.legs import legs_of
from wq_tasks.settings import Setting, Settings, range_key, scoped, span
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import Bumps, Pyramid, Tile

# A new key is `opt_in`, so that stored sweeps remain the same sweeps.
WORLD = {
    "episode_s": Setting(20.0, 0.1, 120, scope="task"),
    **span("physics.friction", 0.5, 1.25, within=(0.01, 10), nominal=1.0),
    **span("physics.dynamic_friction", 0.4, 1.0, within=(0.01, 10), nominal=1.0),
    **span("physics.restitution", 0.0, 0.05, within=(0, 1), nominal=0.0),
    **span("physics.com_shift_m", 0.0, 0.0, within=(-0.5, 0.5)),
    **span("physics.motor_strength", 1.0, 1.0, within=(0.01, 1.5)),
    **span("physics.right_friction_scale", 1.0, 1.0, within=(0.01, 10)),
    **span("physics.right_radius_scale", 1.0, 1.0, within=(0.8, 1)),
    **span("noise.gyro_bias_rad_s", 0.0, 0.0, within=(0, 10)),
    "randomise.share": Setting(1.0, 0, 1, opt_in=True, scope="training"),
    "noise.scale": Setting(1.0, 0, 100),
    # Where it starts belongs to the task. How roughly it starts is a stress.
    "reset.xy_m": Setting(0.1, 0, 1, scope="task"),
    **span("reset.yaw_deg", -180.0, 180.0, within=(-360, 360), scope="task"),
    "reset.lin_vel_m_s": Setting(0.1, 0, 10),
    "reset.ang_vel_rad_s": Setting(0.1, 0, 10),
    # The spawn height is that of the default pose, so any other could start in the ground.
    "reset.joint_pos_rad": Setting(0.0, 0, 0.785),
    "reset.joint_vel_rad_s": Setting(0.1, 0, 100),
    "push.speed_m_s": Setting(0.5, 0, 10, nominal=0.0),
    **span("push.interval_s", 10.0, 15.0, within=(0.1, 1000)),
}

COMMANDS = scoped(
    "task",
    {
        **span("command.forward_m_s", -1.0, 1.0, within=(-10, 10)),
        **span("command.yaw_rate_rad_s", -1.0, 1.0, within=(-10, 10)),
        "command.standing_fraction": Setting(0.1, 0, 1),
        "command.period_s": Setting(10.0, 0.1, 1000),
        "command.stop_after_s": Setting(1000.0, 0, 1000),
    },
)

SIDEWAYS = span("command.sideways_m_s", 0.0, 0.0, within=(-10, 10), scope="task")

CURRICULUM = {"terrain.curriculum": Setting(True, scope="training")}

COMMAND_AXES = ("forward_m_s", "sideways_m_s", "yaw_rate_rad_s")
# Along a body's own x, y and z.
COM_SHIFTS = ("com_shift_m", "com_left_m", "com_up_m")
GAIN_SCALES = ("physics.stiffness_scale", "physics.damping_scale")
# Steady, at the base's centre of mass and along its axes.
WRENCH = ("physics.force_n", "physics.torque_nm")
# By their columns in MuJoCo's friction. A shape has each from this many dimensions of contact on.
TURNING_FRICTIONS = {"physics.spin_friction_m": (1, 4), "physics.roll_friction_m": (2, 6)}
# One knee's share of its torque, and which of the robot's knees that is.
WEAK_KNEE = ("physics.knee_strength", "physics.weak_knee")
LEG_FRICTION = "physics.leg_friction_nm"
LATENCY = "delay.physics_steps"
# Of a height scan: each ray's noise, an offset of them all, and the share of rays that miss.
SCAN_FAULTS = ("noise.scan_error_m", "noise.scan_offset_m", "noise.scan_loss")

# These are keys of a task only where a file names them, so that no other pays for them.
OPTIONAL = {
    # Which commands training favours. A suite has none of this, so that every policy is given the
    # same commands, whatever it does and however it was trained.
    **scoped(
        "training",
        {
            "command.heading_fraction": Setting(0.0, 0, 1),
            "command.heading_gain": Setting(0.5, 0, 100),
            "command.forward_fraction": Setting(0.0, 0, 1),
            "command.least_forward_m_s": Setting(0.3, 0, 10),
            "command.dead_band_m_s": Setting(0.0, 0, 10),
            "command.period_spread_s": Setting(0.0, 0, 1000),
        },
    ),
    # Ranges that tune themselves, and the share of episodes that must succeed at a range's end.
    "randomise.auto": Setting(False, opt_in=True, scope="training"),
    "randomise.coping": Setting(0.8, 0.05, 0.99, opt_in=True, scope="training"),
    "command.mirror_fraction": Setting(0.0, 0, 1, scope="task", opt_in=True),
    "push.up_m_s": Setting(0.0, 0, 10),
    "push.tilt_rad_s": Setting(0.0, 0, 10),
    "push.yaw_rad_s": Setting(0.0, 0, 10),
    **span("reset.lift_m", 0.0, 0.0, within=(0, 10)),
    **span("reset.roll_deg", 0.0, 0.0, within=(-180, 180)),
    **span("reset.pitch_deg", 0.0, 0.0, within=(-180, 180)),
    **span("reset.joint_scale", 1.0, 1.0, within=(-10, 10)),
    **span("physics.mass_scale", 1.0, 1.0, within=(0.1, 10), log=True),
    **span("physics.com_left_m", 0.0, 0.0, within=(-0.5, 0.5)),
    **span("physics.com_up_m", 0.0, 0.0, within=(-0.5, 0.5)),
    **span("physics.force_n", 0.0, 0.0, within=(-1e4, 1e4), parts=3),
    **span("physics.torque_nm", 0.0, 0.0, within=(-1e4, 1e4), parts=3),
    **span(LEG_FRICTION, 0.0, 0.0, within=(0, 1e3)),
    **span(LATENCY, 0, 0, within=(0, 100)),
    **{k: v for key in SCAN_FAULTS for k, v in span(key, 0.0, 0.0, within=(0, 1)).items()},
}
# To name one of these is to name them all.
_TOGETHER = (
    {"command.heading_fraction", "command.heading_gain"},
    {"command.forward_fraction", "command.least_forward_m_s"},
    {"push.up_m_s", "push.tilt_rad_s", "push.yaw_rad_s"},
    {"reset.roll_deg", "reset.pitch_deg"},
    {"randomise.auto", "randomise.coping"},
    {*WRENCH},
    {*WEAK_KNEE},
    {*SCAN_FAULTS},
)
_STAGE = re.compile(r"command\.stage_\d+(?=\.)")
_BODY = re.compile(r"physics\.body\.(.+)\.(added_mass_kg|mass_scale|com_\w+_m)")


def optional_keys(
    robot: Robot, *given: Mapping[str, Any], stages: bool = True
) -> dict[str, Setting]:
    """Return the optional keys that any of `given` names. Its keys may nest."""
    named = {stem for each in given for stem in _stems(each)}
    named = named.union(*(group for group in _TOGETHER if group & named))
    offered = OPTIONAL | _part_keys(robot)
    for key in sorted(named):
        with blaming(key):
            if stages and (stage := _STAGE.match(key)):
                offered |= _stage_keys(stage[0], named)
            elif body := _BODY.fullmatch(key):
                offered |= _body_keys(robot, body[1])
            elif key in TURNING_FRICTIONS:
                offered |= _turning_friction_keys(robot, key)
            elif key in (*WEAK_KNEE, LEG_FRICTION):
                offered |= _knee_keys(robot)
    return {key: setting for key, setting in offered.items() if range_key(key) in named}


def with_optional_keys(task: Task, *given: Mapping[str, Any]) -> Task:
    """Return the task with the optional keys that a sweep or a suite names. Its ids stay.

    A stage has no default that makes sense, so only a task file can add one. Progress is for the
    judge to ask, so no task file can.
    """
    more = {
        key: setting
        for key, setting in optional_keys(task.robot, *given, stages=False).items()
        if key not in task.schema and (task.takes_commands or not key.startswith("command."))
    }
    asked = any(key in PROGRESS for each in given for key in _stems(each))
    if asked and task.takes_commands and PROGRESS.keys() - task.schema.keys():
        more, task = more | PROGRESS, replace(task, objective=by_progress(task.objective))
    return replace(task, settings={**task.settings, **more}) if more else task


def stage_starts(settings: Settings) -> dict[str, int]:
    """Return the iteration at which each stage of the commands' curriculum begins."""
    stages = {stage[0] for stage in map(_STAGE.match, settings) if stage}
    return {stage: settings[f"{stage}.iteration"] for stage in stages}


def at_iteration(settings: Settings, iteration: int) -> Settings:
    """Return the settings with the commands of the stages that have begun by this iteration."""
    begun = dict(settings)
    for start, stage in sorted((start, stage) for stage, start in stage_starts(settings).items()):
        for key in (f"{axis}.{end}" for axis in COMMAND_AXES for end in ("low", "high")):
            if start <= iteration and f"{stage}.{key}" in settings:
                begun[f"command.{key}"] = settings[f"{stage}.{key}"]
    return begun


def require_stable_gains(robot: Robot, settings: Settings, physics_dt_s: float) -> None:
    """Refuse gains that may be drawn so high that servos would ring."""
    stiffer, damper = (settings.get(f"{key}.high", 1) for key in GAIN_SCALES)
    if max(stiffer, damper) <= 1:
        return
    # The inertia that steadies a velocity servo does not grow with what is drawn.
    joints = tuple(
        replace(
            joint,
            stiffness=stiffer * joint.stiffness,
            damping=damper * joint.damping,
            armature=joint.armature + joint.servo_armature(physics_dt_s),
            inertia=math.inf,
        )
        for joint in robot.joints
    )
    with blaming(" and ".join(key for key in GAIN_SCALES if settings.get(f"{key}.high", 1) > 1)):
        replace(robot, joints=joints).require_stable(physics_dt_s)


def _stems(given: Mapping[str, Any]) -> Iterator[str]:
    """Yield each dotted key, and all that it begins with."""
    for key, value in given.items():
        yield from accumulate(str(key).split("."), "{}.{}".format)
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in _stems(value))


def _part_keys(robot: Robot) -> dict[str, Setting]:
    joints, links = len(robot.joints), robot.bare_model.nbody - 2
    return {
        **span("noise.encoder_bias_rad", 0.0, 0.0, within=(-1, 1), parts=joints),
        **span("physics.stiffness_scale", 1.0, 1.0, within=(0.01, 10), parts=joints),
        **span("physics.damping_scale", 1.0, 1.0, within=(0.01, 10), parts=joints),
        **span("physics.link_mass_scale", 1.0, 1.0, within=(0.1, 10), parts=links),
    }


def _knee_keys(robot: Robot) -> dict[str, Setting]:
    if not (knees := legs_of(robot).knees):
        raise WqError("the robot stands on no leg")
    strength, which = WEAK_KNEE
    keys = span(strength, 1.0, 1.0, within=(0.01, 1))
    keys |= span(which, 0, 0, within=(0, len(knees) - 1))
    return keys | {f"{which}.high": Setting(len(knees) - 1, 0, len(knees) - 1)}


def _stage_keys(stage: str, named: set[str]) -> dict[str, Setting]:
    if f"{stage}.iteration" not in named:
        raise WqError("a stage needs the `iteration` at which it begins")
    keys = {f"{stage}.iteration": Setting(0, 0, 1e9)}
    for axis in COMMAND_AXES:
        keys |= span(f"{stage}.{axis}", 0.0, 0.0, within=(-10, 10))
    return scoped("training", keys)


def _body_keys(robot: Robot, name: str) -> dict[str, Setting]:
    model, stem = robot.bare_model, f"physics.body.{name}"
    masses = {body.name: body.mass[0] for body in map(model.body, range(2, model.nbody))}
    if name == robot.base_body:
        raise WqError(f"{name} is the base; leave `body.{name}` out of the key")
    if not masses.get(name):
        raise unknown("body", name, [each for each, mass in masses.items() if each and mass])
    keys = span(f"{stem}.added_mass_kg", 0.0, 0.0, within=(-0.9 * masses[name], 1000))
    keys |= span(f"{stem}.mass_scale", 1.0, 1.0, within=(0.1, 10), log=True)
    for shift in COM_SHIFTS:
        keys |= span(f"{stem}.{shift}", 0.0, 0.0, within=(-0.5, 0.5))
    return keys


def turning_friction_m(robot: Robot, key: str) -> float:
    """Return the most that any shape has of this friction. The key scales them all alike."""
    model, (column, dimensions) = robot.model, TURNING_FRICTIONS[key]
    return float(model.geom_friction[model.geom_condim >= dimensions, column].max(initial=0))


def _turning_friction_keys(robot: Robot, key: str) -> dict[str, Setting]:
    if not (own := turning_friction_m(robot, key)):
        raise WqError(f"no shape has this friction, with a condim of {TURNING_FRICTIONS[key][1]}")
    return span(key, own, own, within=(min(own, 1e-6), max(own, 1)), log=True)


_PAIRS_OF_COLUMNS = 10
_BUMP_SHARE = {
    "terrain.bump_share": Setting(0.6, 0.1, 1, structural=True, opt_in=True, scope="task")
}
TERRAIN_KEYS = {
    "optional_bumps": {
        **_BUMP_SHARE,
        "terrain.bump_height_m": Setting(
            0.0, 0, 0.3, structural=True, opt_in=True, scope="training"
        ),
    },
    "rough": {
        **_BUMP_SHARE,
        "terrain.bump_height_m": Setting(0.05, 0, 0.3, structural=True, scope="task"),
        "terrain.graded": Setting(True, structural=True, opt_in=True, scope="training"),
        "terrain.grade": Setting(0.2, 0, 1, structural=True, scope="task"),
    },
}


def _columns(settings: Settings, grade: float) -> tuple[Tile, ...]:
    """Return columns of bumps, and for the rest as many pyramids as bowls."""
    pairs: int = round(settings["terrain.bump_share"] * _PAIRS_OF_COLUMNS)
    bumps, rest = Bumps(settings["terrain.bump_height_m"]), _PAIRS_OF_COLUMNS - pairs
    return (bumps,) * 2 * pairs + (Pyramid(grade),) * rest + (Pyramid(-grade),) * rest


def flat(settings: Settings) -> Terrain:
    return Plane()


def optional_bumps(settings: Settings) -> Terrain:
    """Flat ground, on which a task may train with bumps too, as with any other stress."""
    return Tiles(_columns(settings, 0), rows=2) if settings["terrain.bump_height_m"] else Plane()


def rough(settings: Settings) -> Terrain:
    columns = _columns(settings, settings["terrain.grade"])
    return Tiles(columns, rows=10, graded=settings["terrain.graded"])
