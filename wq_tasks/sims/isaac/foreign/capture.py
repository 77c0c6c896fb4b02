"""The task file of a manager-based task, from its configuration and its live robot."""

import re
from collections.abc import Sequence
from typing import Any

from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import Draft, finite
from wq_tasks.files.drafting.isaac import from_isaac, robot_cfg
from wq_tasks.files.drafting.isaac_terms import entries, patterns
from wq_tasks.files.drafting.logged import Training
from wq_tasks.files.schema import select
from wq_tasks.sims.isaac.foreign.project import Configs
from wq_tasks.sims.port_trace import PortTrace

_OWN_FILE = "write a task file and give it as isaac_lab.task_file"
# An actuator may leave these keys to the USD, and then only the live robot knows them.
_LIVE = {
    "stiffness": "stiffness",
    "damping": "damping",
    "armature": "armature",
    "joint_effort_limit": "effort_limit_nm",
    "actuator_effort_limit": "effort_limit_nm",
    "joint_velocity_limit": "speed_limit",
    "friction": "friction_nm",
    "dynamic_friction": "friction_nm",
    "viscous_friction": "viscous_friction",
}


def is_manager_based(configs: Configs) -> bool:
    from isaaclab.envs import ManagerBasedRLEnvCfg

    return isinstance(configs["env"], ManagerBasedRLEnvCfg)


def as_written(configs: Configs) -> dict[str, Any]:
    """Return the configuration as plain data, before a live environment changes it."""
    from isaaclab.utils import to_dict

    if not is_manager_based(configs):
        raise WqError(f"it is not manager-based, so it has no terms to read; {_OWN_FILE}")
    return dict(to_dict(configs))


def capture(written: dict[str, Any], trace: PortTrace, groups: Sequence[str], model: str) -> Draft:
    """Return the task file, or raise if the evaluator lacks one of the task's terms."""
    env = written["env"]
    for actuator in filter(None, robot_cfg(env)["actuators"].values()):
        names = select(patterns(actuator["joint_names_expr"]), trace.joints)
        for key, quantity in _LIVE.items():
            row = dict(zip(trace.joints, finite(trace.built[quantity][0].tolist()), strict=True))
            actuator[key] = {name: float(f"{row[name]:.6g}") for name in names}
    # Isaac Lab does the training, so its rewards and randomisation are no part of the file.
    resets = {n: e for n, e in entries(env["events"], "func") if "reset_root_state" in e["func"]}
    draft = from_isaac(env | {"rewards": {}, "events": resets}, trace.joints, Training(groups))
    left_out = [note for note in draft.notes if re.fullmatch(r"Termination .* left out\.", note)]
    if problems := draft.todo + [f"{note[:-1]}: register one that equals it" for note in left_out]:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise WqError(
            f"it cannot be evaluated as it is:{listed}\nOr set the term to false, or {_OWN_FILE}"
        )
    if (trace.built["static_friction_nm"] > trace.built["friction_nm"]).any():
        draft.notes.append(
            "Its joints have more friction at rest than in motion; here they do not."
        )
    document = draft.document
    document["robot"] = {"model": model, **document["robot"]}
    del document["rewards"], document["privileged"]
    if (clip := written["agent"]["clip_actions"]) is not None:
        document["action_clip"] = clip
    return draft
