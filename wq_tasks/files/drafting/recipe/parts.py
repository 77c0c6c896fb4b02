"""The parts that a trainer's sensors watch, as the `params` of our terms."""

import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import mujoco

from wq_common.errors import WqError
from wq_tasks.files.drafting.isaac_terms import collides_with_itself
from wq_tasks.files.drafting.logged import Section, Source

type Params = dict[str, Any]


class UnmatchedError(Exception):
    """No term of ours equals the trainer's. It says why."""


def body(source: Source, params: Section) -> Params:
    """Return `parts` for a term that reads one body, or nothing for the base."""
    names = _listed(params.part("asset_cfg").take("body_names") or [])
    return {} if all(map(source.is_base, names)) else {"parts": _either("body", names)}


def touching(source: Source, params: Section) -> Params:
    """Return the `parts` that a term's contact sensor watches, and `against` what."""
    if source.trainer == "isaaclab":
        sensor, names = isaac_sensor(source, params), params["sensor_cfg"].take("body_names")
        # The sensor's own path may be what narrows it down.
        path = sensor["prim_path"].replace("[^/]", ".").rpartition("/")[2]
        robot = source.env["scene"][source.robot]
        against = {"against": "any"} if collides_with_itself(robot) else {}
        return {
            "parts": _either("body", [*map(source.in_model, _listed(names or path))]),
            **against,
        }
    sensor = mjlab_sensor(source, params["sensor_name"])
    first, second = sensor["primary"], sensor.get("secondary")
    if first.get("exclude") or first.get("entity") != source.robot:
        raise UnmatchedError(f"sensor {sensor['name']} excludes parts, or is not on the robot")
    parts = _matched(source, first["mode"], _listed(first["pattern"]))
    if not second:
        return {"parts": parts, "against": "any"}
    if second.get("entity") is None and second["pattern"] == "terrain":
        return {"parts": parts}
    if second["mode"] == "subtree" and source.is_base(second["pattern"]):
        return {"parts": parts, "against": "self"}
    raise UnmatchedError(f"sensor {sensor['name']} feels neither the ground nor the whole robot")


def history(source: Source, params: Section) -> Params:
    """Return over how many physics `steps` a term's contact sensor looks back, unless over all."""
    if source.trainer == "isaaclab":
        sensor = isaac_sensor(source, params)
    else:
        sensor = mjlab_sensor(source, params["sensor_name"])
    steps = sensor.get("history_length") or 1
    return {"steps": steps} if steps < source.env["decimation"] else {}


def feet(source: Source, params: Section, sensor: str = "") -> Params:
    """Return the `feet` of a term's contact sensor, unless they are the robot's.

    `sensor` names one of mjlab's for their heights, which is `sensor_name` if it has no other.
    """
    found: dict[str, str] = {}
    if sensor != "sensor_name" and ("sensor_name" in params or "sensor_cfg" in params):
        found["feet"] = touching(source, params)["parts"]
    sites, ring = params.part("asset_cfg").take("site_names"), {}
    if sensor:
        rays = mjlab_sensor(source, params[sensor])
        frames = [frame.data for _, frame in rays.part("frame").parts()] or [rays["frame"].data]
        if {frame["type"] for frame in frames} != {"site"} or rays.get("reduction") != "min":
            raise UnmatchedError(f"sensor {rays['name']} is not the least height of sites")
        sites = [frame["name"] for frame in frames]
        radii = [each["radius"] for _, each in rays["pattern"].part("rings").parts()]
        ring = {"radius_m": max(radii)} if radii and not source.is_flat else {}
    if sites:
        found["foot_sites"] = "|".join(_listed(sites))
    # Terms share the robot's feet, so that these are followed only once.
    robot = source.draft.document["robot"]
    if all(robot.setdefault(key, names) == names for key, names in found.items()):
        return ring
    if len(found) > 1:
        raise UnmatchedError("its feet are not those of the other terms")
    return {"feet": found.get("feet") or f"site:{found['foot_sites']}", **ring}


def patch(sensor: Section) -> Params:
    """Return the ground that a grid of rays covers."""
    pattern = sensor.part("pattern") or sensor.part("pattern_cfg")
    if "size" not in pattern:
        raise UnmatchedError("its rays are not a grid")
    return {"ground_m": list(pattern["size"]), "resolution_m": pattern["resolution"]}


def isaac_sensor(source: Source, params: Section) -> Section:
    sensor: Section = source.env["scene"][params["sensor_cfg"]["name"]]
    return sensor


def mjlab_sensor(source: Source, name: str) -> Section:
    for _, sensor in source.env.part("scene").part("sensors").parts():
        if sensor["name"] == name:
            return sensor
    raise UnmatchedError(f"the scene has no sensor {name}")


def builtin_sensor(source: Source, name: str) -> Element | None:
    """Return the model file's own sensor that mjlab knows by this name."""
    sensors = () if source.mjcf is None else source.mjcf.iterfind("sensor/*")
    return next((each for each in sensors if f"{source.robot}/{each.get('name')}" == name), None)


def links(model: mujoco.MjModel, pattern: str) -> set[int]:
    try:
        return {b for b in range(1, model.nbody) if re.fullmatch(pattern, model.body(b).name)}
    except re.error as error:
        raise WqError(f"{pattern!r} is not a regular expression: {error}") from None


def _matched(source: Source, mode: str, names: Sequence[str]) -> str:
    if mode != "subtree" or source.model is None:
        return _either("shape" if mode == "geom" else "body", names)
    model, pattern = source.model, "|".join(names)
    within = links(model, pattern)
    if 1 in within:
        return "shape:.*"
    if within & set(model.body_parentid.tolist()):
        raise UnmatchedError(f"it takes {pattern} with the links below as one part")
    return _either("body", names)


def _either(kind: str, names: Sequence[str]) -> str:
    return f"{kind}:{'|'.join(names)}"


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
