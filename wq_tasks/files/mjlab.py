"""A task file from the metadata that mjlab writes into its ONNX exports."""

from collections.abc import Mapping
from typing import Any

from wq_common.errors import WqError
from wq_tasks.files.draft import Draft, compact, finite
from wq_tasks.registry import OBSERVATIONS

_OUR_NAMES = {"actions": "last_action", "velocity_commands": "command"}


def from_mjlab(metadata: Mapping[str, str]) -> Draft:
    """Draft all but `robot.model`."""

    def rows(key: str) -> list[list[float]]:
        return [
            [float(x) for x in row.split(";")] for row in metadata.get(key, "").split(",") if row
        ]

    def by_joint(key: str) -> dict[str, float]:
        values = [value for (value,) in rows(key)]
        if len(values) not in (1, len(joints)):
            draft.todo.append(
                f"{key} has {len(values)} numbers for {len(joints)} joints; say whose"
            )
        return dict(zip(joints, values * len(joints) if len(values) == 1 else values, strict=False))

    if not metadata.get("joint_names") or not metadata.get("observation_names"):
        raise WqError("it has none of mjlab's metadata, so it says nothing of its task")
    draft, joints = Draft(), metadata["joint_names"].split(",")
    stiffness, scale = by_joint("joint_stiffness"), by_joint("action_scale")
    actions: list[dict[str, Any]] = []
    for joint in scale:
        drive = "position" if stiffness.get(joint) else "velocity"
        if not actions or actions[-1]["drive"] != drive:
            actions.append({"drive": drive, "joints": []})
        actions[-1]["joints"].append(joint)
    for action in actions:
        action["scale"] = compact(
            {name: scale[name] for name in action["joints"]}, action["joints"]
        )

    names = metadata["observation_names"].split(",")
    observations: list[dict[str, Any]] = [{"term": _OUR_NAMES.get(name, name)} for name in names]
    for entry, row in zip(observations, rows("observation_terms_scale"), strict=False):
        entry |= {} if row == [1] else {"scale": row if len(row) > 1 else row[0]}
    for entry, row in zip(observations, rows("observation_terms_clip"), strict=False):
        entry |= {} if row == [float("-inf"), float("inf")] else {"clip": finite(row)}
    for entry, row in zip(observations, rows("observation_terms_history_length"), strict=False):
        entry |= {"history": int(row[0])} if row[0] > 1 else {}

    draft.document = {
        "robot": {
            "joints": joints,
            "default_pose": {name: x for name, x in by_joint("default_joint_pos").items() if x},
            "stiffness": compact(stiffness, joints),
            "damping": compact(by_joint("joint_damping"), joints),
        },
        "control_hz": 50,
        "physics_hz": 200,
        "actions": actions,
        "observations": observations,
    }
    if "command" in (entry["term"] for entry in observations):
        draft.document["commands"] = {"forward_m_s": [-1, 1], "yaw_rate_rad_s": [-1, 1]}
        draft.notes.append("The ranges of the commands are guesses.")
    draft.todo += [
        "control_hz is not in the metadata; 50 is mjlab's usual rate",
        "robot.effort_limit and robot.armature are not in the metadata; the model's own apply",
        *(
            f"observation {e['term']} has no term here"
            for e in observations
            if e["term"] not in OBSERVATIONS
        ),
    ]
    draft.notes += [
        "The metadata has three decimals, and names observations without saying what they read.",
        "Each is taken for the term of that name, in the base's frame and over all joints.",
    ]
    return draft
