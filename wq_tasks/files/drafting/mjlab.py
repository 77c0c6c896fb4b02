"""A task file from the metadata that mjlab writes into its ONNX exports."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import Draft, compact, finite
from wq_tasks.files.drafting.logged import Section
from wq_tasks.registry import OBSERVATIONS

_OUR_NAMES = {"actions": "last_action", "velocity_commands": "command"}
_NOT_GIVEN = {
    "command": "the ranges of the commands are not in the metadata; these are guesses",
    "base_lin_vel": "mjlab's stock tasks read base_lin_vel at the IMU's site; give it as pos_b",
    "height_scan": "the grid of height_scan is not in the metadata; this is mjlab's usual one",
}


def from_mjlab(metadata: Mapping[str, str]) -> Draft:
    """Draft all but `robot.model`. What the metadata does not tell for certain is left out."""
    if not metadata.get("joint_names") or not metadata.get("observation_names"):
        raise WqError("it has none of mjlab's metadata, so it says nothing of its task")
    given, draft = Section(metadata), Draft()
    joints = given["joint_names"].split(",")
    draft.todo += [
        "control_hz is not in the metadata; 50 is mjlab's usual rate",
        "torque limits, armature, friction, delays, action clips and offsets are not in the "
        "metadata; the model's own apply. The run's params/env.yaml has them: draft from that",
    ]

    def by_joint(key: str) -> dict[str, float]:
        values = [value for (value,) in _rows(given, key)]
        values *= len(joints) if len(values) == 1 and key == "action_scale" else 1
        if len(values) == len(joints):
            return dict(zip(joints, values, strict=True))
        draft.todo.append(f"{key} is {values}, for {len(joints)} joints; say whose each is")
        return {}

    gains = _gains(draft, by_joint("joint_stiffness"), by_joint("joint_damping"))
    scale, wheels = by_joint("action_scale"), gains["damping"].keys() - gains["stiffness"].keys()
    actions = []
    for is_wheel, run in groupby(joints, wheels.__contains__):
        entry = {"drive": "velocity" if is_wheel else "position", "joints": (names := list(run))}
        actions.append(
            entry | ({"scale": compact({n: scale[n] for n in names}, names)} if scale else {})
        )
    draft.document = {
        "robot": {
            "joints": joints,
            "default_pose": {name: x for name, x in by_joint("default_joint_pos").items() if x},
            **{key: compact(values, joints) for key, values in gains.items() if values},
            # mjlab has none, whatever a URDF says.
            "speed_limit": 0,
        },
        "control_hz": 50,
        "physics_hz": 200,
        "actions": actions,
    }
    _add_observations(draft, given)
    given.excuse("run_path wq_lab.*", command_names=lambda names: "," not in names)
    draft.todo += given.unaccounted()
    draft.notes += [
        "The metadata has three decimals, and names observations without saying what they read.",
        "Each is taken for the term of that name, in the base's frame and over all joints.",
    ]
    return draft


def _rows(given: Section, key: str) -> list[list[float]]:
    return [[float(x) for x in row.split(";")] for row in given.get(key, "").split(",") if row]


def _gains(
    draft: Draft, stiffness: Mapping[str, float], damping: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """mjlab reads a MuJoCo actuator's gain and speed bias, which are gains only for some kinds."""
    gains: dict[str, dict[str, float]] = {"stiffness": {}, "damping": {}}
    doubts: dict[str, list[str]] = defaultdict(list)
    for joint in filter(damping.__contains__, stiffness):
        if not damping[joint]:
            why = "have plain motors, whose gains mjlab does not export; give robot.stiffness and"
            doubts[f"{why} robot.damping"].append(joint)
            continue
        gains["damping"][joint] = damping[joint]
        if stiffness[joint] == damping[joint]:
            why = "are taken for velocity drives, whose stiffness mjlab exports as their damping"
            doubts[f"{why}; if they follow positions, give their gains"].append(joint)
        elif stiffness[joint]:
            gains["stiffness"][joint] = stiffness[joint]
    draft.todo += [f"{', '.join(names)} {doubt}" for doubt, names in doubts.items()]
    return gains


def _add_observations(draft: Draft, given: Section) -> None:
    names = given["observation_names"].split(",")

    def column(key: str, default: list[float]) -> list[list[float]]:
        return _rows(given, f"observation_terms_{key}") or [default] * len(names)

    observations = draft.document["observations"] = []
    for name, scale, clip, (frames,), (flat,) in zip(
        names,
        column("scale", [1]),
        column("clip", [-math.inf, math.inf]),
        column("history_length", [0]),
        column("flatten_history_dim", [1]),
        strict=True,
    ):
        term = _OUR_NAMES.get(name, name)
        entry: dict[str, Any] = {"term": term}
        entry |= {"params": {"offset_m": 0.0}} if term == "height_scan" else {}
        entry |= {} if scale == [1] else {"scale": scale if len(scale) > 1 else scale[0]}
        entry |= {} if clip == [-math.inf, math.inf] else {"clip": finite(clip)}
        entry |= {"history": int(frames)} if frames > 1 else {}
        observations.append(entry)
        if frames > 1 and not flat:
            draft.document["history"] = {"layout": "time"}
        if term == "command":
            draft.document["commands"] = {"forward_m_s": [-1, 1], "yaw_rate_rad_s": [-1, 1]}
        if term in _NOT_GIVEN or term not in OBSERVATIONS:
            draft.todo.append(_NOT_GIVEN.get(term, f"observation {term} has no term here"))
