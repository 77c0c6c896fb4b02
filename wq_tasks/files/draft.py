"""A draft of a task file, and what a model alone can tell of one."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mujoco
from ruamel.yaml import YAML

from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.model_file import mujoco_errors, read_spec

# Task files hold no infinity, and no reading or target comes near this.
_HUGE = 1e9


@dataclass
class Draft:
    """A task file as plain data.

    `todo` is what could not be known and would make a policy act wrongly: the file is refused until
    it is empty. `notes` is what was assumed or left out.
    """

    document: dict[str, Any] = field(default_factory=dict)
    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_yaml(self) -> bytes:
        text, writer = io.StringIO(), YAML(typ="safe", pure=True)
        writer.width, writer.sort_base_mapping_type_on_output = 96, False  # type: ignore[assignment]
        text.writelines(f"# {' '.join(note.split())}\n" for note in self.notes)
        if self.todo:
            text.write("\ntodo:  # Settle each, then delete it. Until then the file is refused.\n")
            text.writelines(f"  - {json.dumps(item)}\n" for item in self.todo)
        text.write("\n")
        # Through JSON, so that no tuple or shared list turns into a tag or an alias.
        writer.dump(json.loads(json.dumps(self.document)), text)
        return text.getvalue().lstrip().replace(" \n", "\n").encode()


def compact(values: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Return one value if all the names have it, and otherwise each name's."""
    first = values.get(names[0])
    return (
        first if first is not None and all(values.get(n) == first for n in names) else dict(values)
    )


def finite(limits: Sequence[float]) -> list[float]:
    return [min(max(float(end), -_HUGE), _HUGE) for end in limits]


def bare_model(path: Path) -> mujoco.MjModel:
    with mujoco_errors():
        return mujoco.MjModel.from_xml_string(bare_xml(path))


def joint_names(model: mujoco.MjModel, *, breadth_first: bool = False) -> list[str]:
    """Return the joints limb by limb, as MuJoCo has them, or level by level, as PhysX does."""

    def depth(dof: int) -> int:
        return 0 if dof < 0 else 1 + depth(model.dof_parentid[dof])

    joints = [model.joint(index) for index in range(1, model.njnt)]
    return [j.name for j in sorted(joints, key=lambda j: breadth_first and depth(j.dofadr[0]))]


def followers(model: mujoco.MjModel) -> list[str]:
    """Return the joints that an equality moves with another, or holds still."""
    tied = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0
    return [model.joint(index).name for index in model.eq_obj1id[tied]]


def about_model(path: Path) -> Draft:
    """Return what every draft must say of its model, whatever else it is drawn from."""
    return Draft()


def from_model(path: Path) -> Draft:
    """Draft a task to train, from the model's servos and first keyframe if it has them."""
    model = bare_model(path)
    names = joint_names(model)
    with mujoco_errors():
        whole = read_spec(path).compile()
    servos = {
        whole.joint(each.trnid[0]).name: -each.biasprm[1:3] * each.gear[0] ** 2 + 0.0
        for each in map(whole.actuator, range(whole.nu))
        if each.biasprm[1:3].any()
    }
    wheels = [
        n for n in names if (not servos[n][0] if n in servos else not model.joint(n).limited[0])
    ]
    limbs = [name for name in names if name not in wheels]
    gains = {name: servos.get(name, (0, 1) if name in wheels else (20, 0.5)) for name in names}
    pose = whole.key_qpos[0] if whole.nkey else whole.qpos0
    robot = {
        "joints": limbs + wheels,
        "default_pose": {n: float(x) for n in limbs if (x := pose[whole.joint(n).qposadr[0]])},
        "stiffness": compact({name: float(gains[name][0]) for name in limbs}, names),
        "damping": compact({name: float(gains[name][1]) for name in names}, names),
    }
    groups = (("position", limbs, 0.25), ("velocity", wheels, 5))
    draft = Draft(
        {
            "robot": robot,
            "control_hz": 50,
            "physics_hz": 200,
            "actions": [{"drive": d, "joints": j, "scale": s} for d, j, s in groups if j],
            "observations": [
                "base_ang_vel",
                "projected_gravity",
                "command",
                *([{"term": "joint_pos", "joints": limbs}] if limbs else []),
                {"term": "joint_vel", "scale": 0.05},
                "last_action",
            ],
            "commands": {"forward_m_s": [-1, 1], "sideways_m_s": 0, "yaw_rate_rad_s": [-1, 1]},
            "terminations": {"tilt_deg": 60},
            "rewards": {
                "track_lin_vel": 1,
                "track_yaw_rate": 0.5,
                "tilt": -2,
                "action_rate": -0.01,
            },
        }
    )
    draft.todo.append(
        "A model says nothing of a policy. To judge one, copy from its training code the order of "
        "robot.joints, control_hz, actions and observations. To train one, these will do to start."
    )
    if guessed := [name for name in names if name not in servos]:
        draft.todo.append(f"robot.stiffness and robot.damping are guesses for {', '.join(guessed)}")
    if not whole.nkey:
        draft.todo.append("robot.default_pose is the model's zero pose, as it has no keyframe")
    return draft
