"""A task file's keys: those that every task has, and those that it declares."""

import math
from dataclasses import replace

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.files.schema import SettingEntry, TaskFile, TermEntry, per_joint
from wq_tasks.ppo_settings import ppo_settings
from wq_tasks.robots import Robot
from wq_tasks.settings import START_UP, Setting, parse, range_key, span
from wq_tasks.terrain.mixed import mixed_keys
from wq_tasks.world import COMMANDS, CURRICULUM, SIDEWAYS, TERRAIN_KEYS, WORLD, optional_keys

_LONGEST_DELAY_S = 0.2
_VARIANCES = {
    f"reward.{name}_variance": Setting(0.25, 1e-4, 100, scope="training")
    for name in ("lin_vel", "yaw_rate")
}
_OPTIONAL = sorted({*map(range_key, SIDEWAYS), *_VARIANCES})


def settings_of(file: TaskFile, robot: Robot) -> dict[str, Setting]:
    """Return every key but the terms' own weights and noise levels."""
    longest = (0, max(10, math.ceil(_LONGEST_DELAY_S * file.control_hz)))
    moves, base_mass_kg = file.commands is not None, float(robot.bare_model.body_mass[1])
    # An entry with a scope declares a key of the file's own.
    named = {key: None for key, entry in file.settings.items() if not entry.scope}
    optional = optional_keys(robot, named, file.set, {"command": file.commands or {}})
    usual = {
        **WORLD,
        **span("physics.added_mass_kg", 0.0, 0.0, within=(-0.9 * base_mass_kg, 1000)),
        **span("delay.action_steps", 0, 0, within=longest),
        **span("delay.sensor_steps", 0, 0, within=longest),
        **(COMMANDS | SIDEWAYS if moves else {}),
        **_terrain_keys(file.terrain),
        # Progress is measured in distance driven, which a balancing robot must not make.
        **(CURRICULUM if moves and file.terrain.term in ("rough", "mixed") else {}),
        **{key: each for key, each in optional.items() if moves or not key.startswith("command.")},
        **_VARIANCES,
        **ppo_settings(),
    }
    if strange := [key for key in file.without if key not in _OPTIONAL]:
        raise unknown("key that a task can do without", strange[0], _OPTIONAL)
    keys = {key: each for key, each in usual.items() if range_key(key) not in file.without}
    with blaming("settings"):
        for key, entry in file.settings.items():
            keys |= _declared(keys, key, entry)
    return keys


def loss_ranges(file: TaskFile, robot: Robot, physics_dt_s: float) -> dict[str, Setting]:
    """Return the keys of `robot.ranges`. Training draws from them, and a suite has the nominal."""
    joints, lowest = {joint.name: joint for joint in robot.joints}, {}
    keys: dict[str, Setting] = {}
    with blaming("robot.ranges"):
        for loss, ranges in file.robot.ranges.items():
            for name, (low, high) in per_joint(ranges, file.robot.joints).items():
                key, own = joints[name].key(loss), joints[name].losses[loss]
                keys |= span(key, low, high, within=(0, 1e6), nominal=own, opt_in=True)
                lowest[key] = low
        if lowest:
            lows = ((joint, *joint.drawn_losses(lowest)) for joint in robot.joints)
            lightest = tuple(replace(j, armature=a, viscous_friction=b) for j, a, _, b in lows)
            replace(robot, joints=lightest).require_stable(physics_dt_s)
    return keys


def _terrain_keys(entry: TermEntry) -> dict[str, Setting]:
    if entry.term != "mixed":
        return TERRAIN_KEYS.get(entry.term, {})
    with blaming("terrain"):
        return mixed_keys(entry.params)


def _declared(known: dict[str, Setting], key: str, entry: SettingEntry) -> dict[str, Setting]:
    """Return a key, or both ends of a range, as this entry has it."""
    keys = {name: each for name, each in known.items() if key in (name, range_key(name))}
    if keys and (entry.scope or entry.choices or entry.whole or entry.structural or entry.opt_in):
        raise WqError(f"{key} exists, so it takes only `default`, `nominal` and `within`")
    if not keys and not entry.scope:
        raise WqError(f"a new key needs a `scope`: {unknown('key', key, map(range_key, known))}")
    keys = keys or _new(key, entry)
    if entry.within:
        low, high = entry.within
        keys = {name: replace(each, minimum=low, maximum=high) for name, each in keys.items()}
    default = parse(keys, {key: entry.default})
    nominal = default if entry.nominal is None else parse(keys, {key: entry.nominal})
    return {n: replace(each, default=default[n], nominal=nominal[n]) for n, each in keys.items()}


def _new(key: str, entry: SettingEntry) -> dict[str, Setting]:
    is_range = isinstance(entry.default, list)
    if "." not in key or key.startswith("ppo.") or key != range_key(key):
        raise WqError(f"{key}: a new key is named like goal.height_m, and is not PPO's")
    if key.startswith(START_UP) and not is_range:
        raise WqError(f"{key} is drawn for each robot, so its default is [low, high]")
    if isinstance(entry.default, str) != bool(entry.choices):
        raise WqError(f"{key}: a default that is a word goes with `choices`, and no other does")
    # Only the type matters. A default of 1 must not bar 1.5.
    like = entry.default if isinstance(entry.default, bool | str) else 0 if entry.whole else 0.0
    traits = entry.model_dump(include={"scope", "choices", "structural", "opt_in"})
    blank = Setting(like, **traits)
    return dict.fromkeys([f"{key}.low", f"{key}.high"] if is_range else [key], blank)
