"""A trolley, and what Isaac Lab and mjlab would log of training it."""

import copy
import json
from functools import reduce

import wq_lab
from tests.support import STILL_START, mujoco_env
from wq_common.config import read_yaml
from wq_tasks.files.build import build_task

WHEELS = {"a": "0.25 0.2", "b": "0.25 -0.2", "c": "-0.25 0.2", "d": "-0.25 -0.2"}
RADIUS_M = 0.08
MOTOR = "scene.robot.actuators.hubs"
NEWTON = {"sim.physics": {"class_type": "isaaclab_newton.physics.mjwarp_manager:Manager"}}
LOSSLESS = {f"{MOTOR}.{key}friction": 0.0 for key in ("", "dynamic_", "viscous_")}


def trolley(wheel="", mast=False):
    """`wheel` is attributes for its wheels' joints."""
    wheels = "".join(
        f'<body pos="{at} 0"><joint name="{name}" axis="0 1 0" armature="0.01" {wheel}/>'
        f'<geom size="{RADIUS_M}" mass="0.3"/></body>'
        for name, at in WHEELS.items()
    )
    pole = """<body pos="0 0 0.1"><joint name="mast" axis="0 1 0" armature="0.01"/>
        <geom size="0.02" mass="0.1"/></body>"""
    return f"""<mujoco><worldbody><body name="deck" pos="0 0 {RADIUS_M}"><freejoint/>
        <geom type="box" size="0.25 0.1 0.02" pos="0.03 0 0" mass="3"/>
        <site name="imu" pos="0.1 -0.05 0.02"/><site name="askew" euler="0 0 90"/>
        {wheels}{pole * mast}</body></worldbody>
        <sensor><velocimeter name="speed" site="imu"/><gyro name="spin" site="imu"/>
        <gyro name="askew" site="askew"/></sensor></mujoco>"""


def stock(name, params=None, **fields):
    return {"func": f"isaaclab.envs.mdp:{name}", "params": params or {}, **fields}


RANGES = {"lin_vel_x": [-0.2, 0.2], "lin_vel_y": [0, 0], "ang_vel_z": [-0.3, 0.3]}
ISAAC = {
    "sim": {"dt": 0.005, "physics": None},
    "decimation": 4,
    "episode_length_s": 10,
    "scene": {
        "robot": {
            "joint_ordering": list(WHEELS),
            "init_state": {"pos": [0, 0, RADIUS_M], "rot": [0, 0, 0, 1], "joint_pos": {".*": 0}},
            "actuators": {
                "hubs": {
                    "class_type": "isaaclab.actuators:ImplicitActuator",
                    "joint_names_expr": ["[a-d]"],
                    "stiffness": 0,
                    "damping": 0.4,
                    "joint_effort_limit": 3,
                }
            },
        }
    },
    "actions": {
        "hubs": {
            "class_type": "isaaclab.envs.mdp:JointVelocityAction",
            "asset_name": "robot",
            "joint_names": ["[a-d]"],
            "scale": 8,
        }
    },
    "observations": {"policy": {"go": stock("generated_commands", {"command_name": "go"})}},
    "commands": {
        "go": {
            "class_type": "isaaclab.envs.mdp:UniformVelocityCommand",
            "resampling_time_range": [5, 5],
            "ranges": RANGES,
        }
    },
}


def changed(document, changes):
    """Return a copy with values set at dotted keys."""
    document = copy.deepcopy(document)
    for dotted, value in changes.items():
        *parents, key = dotted.split(".")
        reduce(lambda part, name: part.setdefault(name, {}), parents, document)[key] = (
            copy.deepcopy(value)
        )
    return document


def init(folder, changes=None, model=None, env=ISAAC, agent=None):
    """Run `wq init`, and return its draft."""
    (folder / "m.xml").write_text(model or trolley())
    text = env if isinstance(env, str) else json.dumps(changed(env, changes or {}))
    (folder / "env.yaml").write_text(text)
    (folder / "agent.yaml").write_text(json.dumps(agent or {"clip_actions": None}))
    (folder / "task.yaml").unlink(missing_ok=True)
    return wq_lab.init(folder / "m.xml", folder / "task.yaml", source=folder / "env.yaml")


def settled(path):
    """Return the task as if its `todo` were deleted, with a reward if it has none to train on."""
    document = read_yaml(path)
    document |= {"todo": [], "rewards": document.get("rewards") or {"alive": 1}}
    return build_task(document, path.parent, "settled")


def play(folder, action, steps=75):
    """Return the environment, and its last step, after one action has been held."""
    env = mujoco_env(1, STILL_START | {"noise.scale": 0}, settled(folder / "task.yaml"))
    for _ in range(steps):
        step = env.step(env.action * 0 + action)
    return env, step
