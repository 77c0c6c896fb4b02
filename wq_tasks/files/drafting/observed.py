"""A trainer's observations, as ours."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wq_common.errors import unknown
from wq_tasks import registry
from wq_tasks.files.drafting.commands import is_velocity
from wq_tasks.files.drafting.draft import Draft, finite
from wq_tasks.files.drafting.isaac_terms import chosen_joints, our_term
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.files.drafting.recipe.parts import UnmatchedError, feet

type Entry = dict[str, Any]
# Given a stock function's name and its params, returns our entry if it reads a sensor as we can.
type Sensors = Callable[[Source, str, Section], Entry | None]

_STOCK = {
    "base_ang_vel": "base_ang_vel",
    "base_lin_vel": "base_lin_vel",
    "base_pos_z": "base_height",
    "root_quat_w": "base_quat",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_pos_abs",
    "joint_pos_rel": "joint_pos",
    "joint_vel": "joint_vel",
    "joint_vel_rel": "joint_vel",
    "last_action": "last_action",
    "generated_commands": "command",
}
_FEET = {
    "foot_height": "foot_height",
    "foot_air_time": "foot_air_time",
    "foot_contact": "foot_contact",
    "foot_contact_forces": "foot_force",
}
_IMU = {
    "ang_vel": "base_ang_vel",
    "orientation": "base_quat",
    "projected_gravity": "projected_gravity",
}
_SENSOR = """class_type cloning_contexts debug_vis visualizer_cfg spawn history_length
    use_cuda_graph gravity_bias mesh_prim_paths global_world_only"""


def add_observations(source: Source, sensors: Sensors) -> str | None:
    """Draft what the actor and the critic read, and return the name of the actor's command."""
    every, groups = source.env["observations"], source.training.actor
    observations, layouts = [], set()
    commands: list[str] = []
    for group_name in groups:
        if not (group := every.get(group_name)):
            raise unknown("observation group", group_name, every)
        group.excuse("nan_*", concatenate_terms=True, concatenate_dim=-1)
        noisy, order = group.get("enable_corruption"), group.get("history_order")
        flat, length = group.get("flatten_history_dim", True), group.get("history_length")
        for name, term in _terms(group):
            label = f"{group_name}_{name}" if len(groups) > 1 else name
            entry = _observation(source, label, term, sensors)
            commands += [term["params"]["command_name"]] if _reads_command(source, term) else []
            own = term.get("history_length"), term.get("flatten_history_dim", True)
            frames, flattened = own if length is None else (length, flat)
            if frames and frames > 1:
                entry["history"] = frames
                layouts.add("time" if order == "time" or not flattened else "term")
            noise = term.take("noise")
            level = _noise(source, label, noise) if noisy and noise else 0.0
            entry |= {"noise": level} if level or entry["term"] in registry.SENSOR_NOISE else {}
            observations.append(entry)
    source.draft.document["observations"] = observations
    source.draft.document["privileged"] = _privileged(source, observations, sensors)
    for group_name in every.keys() - set(groups):
        every.take(group_name)
    if "time" in layouts:
        source.draft.document["history"] = {"layout": "time"}
        if len(groups) > 1 or len(layouts) > 1:
            source.todo("some observations are laid out by time, beside others that are not")
    if len(set(commands)) > 1:
        source.todo("the policy reads several velocity commands, and here there is one")
    return next(iter(commands), None)


def _terms(group: Section) -> Iterator[tuple[str, Section]]:
    return (group.part("terms") if "terms" in group else group).parts("func")


def _privileged(source: Source, actor: list[Entry], sensors: Sensors) -> list[Entry]:
    """Return what the critic read that the actor does not. Here it always reads the actor's too."""

    def essence(entry: Entry) -> list[Any]:
        return [entry.get(key) for key in ("term", "joints", "params")]

    every, found = source.env["observations"], list(actor)
    groups = source.training.critic or (["critic"] if every.get("critic") else [])
    for group in (every.part(name) for name in groups if name not in source.training.actor):
        for name, term in _terms(group):
            # What would be a `todo` for the actor cannot make a policy act wrongly here.
            trial = replace(source, draft=Draft(source.draft.document))
            entry = _observation(trial, name, term, sensors)
            if trial.draft.todo:
                source.note(f"The critic's {name} is left out of training: {trial.draft.todo[0]}.")
            elif essence(entry) not in map(essence, found):
                found.append(entry)
    source.note("The critic reads the actor's present terms without noise, then `privileged`.")
    return found[len(actor) :]


def _feet(source: Source, kind: str, params: Section) -> Entry | None:
    if source.trainer != "mjlab" or kind not in _FEET:
        return None
    try:
        found = feet(source, params, "sensor_name" if kind == "foot_height" else "")
    except UnmatchedError:
        return None
    return {"term": _FEET[kind], **({"params": found} if found else {})}


def _reads_command(source: Source, term: Section) -> bool:
    return source.stock_name(term["func"]) == "generated_commands" and is_velocity(
        source.env["commands"][term["params"]["command_name"]]
    )


def _observation(source: Source, name: str, term: Section, sensors: Sensors) -> Entry:
    kind, params = source.stock_name(term["func"]), term.part("params")
    entry = sensors(source, kind, params) or _feet(source, kind, params)
    entry = entry or our_term(source, term, _STOCK, registry.OBSERVATIONS)
    asset = params.part("asset_cfg")
    if entry is None:
        source.todo(f"observation {name} is {term['func']}; register a term that equals it", params)
        entry = {"term": term["func"].rpartition(":")[2]}
    elif kind in _STOCK and asset.get("name", source.robot) != source.robot:
        source.todo(f"observation {name} reads {asset['name']}, which is not the robot")
    elif kind == "generated_commands" and not _reads_command(source, term):
        source.todo(f"observation {name} reads a command that is not a velocity")
    elif params.get("action_name") and len(list(source.env["actions"].parts())) > 1:
        source.todo(f"observation {name} reads one action term; `last_action` reads them all")
    elif kind == "base_pos_z" and not source.is_flat:
        source.todo(f"observation {name} is a height in the world; ours is above the ground")
    if term.take("modifiers"):
        source.todo(f"observation {name} has modifiers; register a term that includes them")
    if kind and entry["term"] == "base_quat":
        unique = {"unique": True} if params.get("make_quat_unique") else {}
        entry["params"] = {"order": source.quat_order, **unique}
    # mjlab's `biased` adds what an event draws.
    params.excuse("asset_cfg biased")
    term.excuse("delay_hold_prob delay_update_period delay_per_env*", delay_min_lag=0)
    if term.get("delay_max_lag"):
        source.note(f"Observation {name} is delayed in training; see delay.sensor_steps.")
    entry |= {} if name == entry["term"] else {"name": name}
    entry |= {} if term.get("clip") is None else {"clip": finite(term["clip"])}
    if (scale := term.get("scale")) is not None:
        # A live environment has turned it into a tensor.
        entry["scale"] = scale.tolist() if hasattr(scale, "tolist") else scale
    reads_joints = kind.startswith("joint_") or kind not in _STOCK
    return entry | (chosen_joints(source, term) if reads_joints else {})


def _noise(source: Source, name: str, noise: Mapping[str, Any]) -> float:
    """Return the half-width of the noise. What shifts every reading one way is no noise."""
    if "noise_cfg" in noise:
        if bias := noise.get("bias_noise_cfg"):
            _noise(source, name, bias)
            source.note(f"The bias that observation {name} draws is left out.")
        return _noise(source, name, noise["noise_cfg"])
    match noise:
        case {"n_min": int() | float() as low, "n_max": int() | float() as high}:
            pass
        case {"std": int() | float() as std}:
            source.note(f"Observation {name} has uniform noise here, of the same variance.")
            low, high = (noise.get("mean", 0) + side * math.sqrt(3) * std for side in (-1, 1))
        case _:
            low = high = noise.get("bias", math.nan)
    if noise.get("operation") == "add" and low <= 0 <= high:
        return float(round((high - low) / 2, 6))
    if noise.get("operation") == "scale" and low <= 1 <= high:
        source.note(f"The noise of observation {name} is left out.")
    else:
        source.todo(f"the noise of observation {name} may shift it; here noise averages 0")
    return 0.0


def scan_entry(sensor: Section, pattern: Section, **params: Any) -> Entry:
    """Return `height_scan` for a grid of rays."""
    pattern.excuse("func", direction=[0, 0, -1])
    grid = {"size_m": list(pattern["size"]), "resolution_m": pattern["resolution"]}
    grid |= {"order": pattern.get("ordering", "xy"), "alignment": sensor.get("ray_alignment")}
    return {"term": "height_scan", "params": grid | params}


def isaac_sensors(source: Source, kind: str, params: Section) -> Entry | None:
    device, _, reading = kind.partition("_")
    if kind == "height_scan":
        sensor = source.env["scene"][params.take("sensor_cfg")["name"]]
        if source.stock_name(sensor["pattern_cfg"]["func"]) != "grid_pattern":
            return None
        entry = _isaac_scan(sensor, params.get("offset", 0.5))
    elif device in ("imu", "pva") and reading in _IMU:
        sensor = source.env["scene"][(params.take("asset_cfg") or {"name": device})["name"]]
        entry = {"term": _IMU[reading]}
    else:
        return None
    body = sensor["prim_path"].rpartition("/")[2]
    if not source.is_base(body) and kind == "height_scan":
        entry["params"]["parts"] = f"body:{body}"
    elif not source.is_base(body):
        source.todo(f"sensor {sensor.place[-1]} is on {body}, but here on the model's root body")
    control_dt_s = source.env["sim"]["dt"] * source.env["decimation"]
    sensor.excuse(_SENSOR, update_period=lambda period_s: period_s <= control_dt_s * 1.001)
    sensor.part("offset").excuse("pos", rot=lambda quat: abs(source.wxyz(quat)[0]) == 1)
    source.draft.todo += sensor.unaccounted()
    return entry


def _isaac_scan(sensor: Section, offset_m: float) -> Entry:
    # The sensor's offset moves where its rays start, and not the height that they are taken from.
    *centre_m, start_m = sensor.part("offset").get("pos", (0, 0, 0))
    entry = scan_entry(sensor, sensor["pattern_cfg"], offset_m=offset_m)
    older = {True: "yaw", False: "base", None: None}[sensor.get("attach_yaw_only")]
    entry["params"]["alignment"] = older or entry["params"]["alignment"] or "base"
    entry["params"] |= {"centre_m": centre_m} if any(centre_m) else {}

    def around_zero(ends: Sequence[float]) -> bool:
        return ends[0] <= 0 <= ends[1]

    sensor.excuse(
        max_distance=lambda reach_m: reach_m >= start_m + 2,
        drift_range=around_zero,
        ray_cast_drift_range=lambda axes: all(map(around_zero, axes.values())),
    )
    return entry
