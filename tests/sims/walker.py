"""A small four-legged robot that trots by the clock, and terms that read its parts."""

import json

import numpy as np

import wq_tasks
from wq_tasks.catalog import get_task

LEGS = {"fl": (0.18, 0.1), "fr": (0.18, -0.1), "hl": (-0.18, 0.1), "hr": (-0.18, -0.1)}
JOINTS = [*(f"{leg}_{joint}" for leg in LEGS for joint in ("hip", "knee")), "mast", "pan", "boom"]
_LEG = """<body name="{0}_thigh" pos="{1} {2} 0"><joint name="{0}_hip" axis="0 1 0"/>
  <geom name="{0}_femur" type="capsule" fromto="0 0 0 0 0 -0.13" size="0.015" mass="0.4"/>
  <body name="{0}_calf" pos="0 0 -0.15"><joint name="{0}_knee" axis="0 1 0"/>
    <geom name="{0}_shin" type="capsule" fromto="0 0 0 0 0 -0.1" size="0.012" mass="0.15"/>
    <body name="{0}_foot" pos="0 0 -0.15" euler="0 0 0.3"><site name="{0}"/>
      <geom name="{0}_pad" size="0.02" mass="0.05"/></body></body></body>"""
MJCF = f"""<mujoco><compiler angle="radian"/><default><joint armature="0.01"/></default>
  <worldbody><body name="trunk" pos="0 0 0.3"><freejoint/>
    <geom name="shell" type="box" size="0.2 0.06 0.04" pos="0.01 0 0" mass="4"/>
    <site name="imu" pos="0.05 -0.02 0.01" euler="0.1 0.2 0.3"/>
    {"".join(_LEG.format(leg, *at) for leg, at in LEGS.items())}
    <body name="mast" pos="0 0 0.1" euler="0 0 0.4">
      <joint name="mast" type="slide" axis="0 0 1"/>
      <joint name="pan" axis="0 0 1" pos="0.01 0 0" ref="0.2"/>
      <geom name="drum" type="cylinder" size="0.03 0.01" euler="0.3 0 0" mass="0.2"/>
      <body name="boom" pos="0 0 0.03"><joint name="boom" axis="0 1 0"/>
        <geom name="fist" size="0.02" pos="0.12 0 0" mass="0.1"/></body></body>
  </body></worldbody></mujoco>"""
TASK = {
    "robot": {
        "model": "walker.xml",
        "joints": JOINTS,
        "default_pose": {".*hip": 0.7, ".*knee": -1.4, "pan": 0.2},
        "stiffness": {".*(hip|knee)|pan|boom": 30, "mast": 300},
        "damping": {".*(hip|knee)|pan|boom": 0.6, "mast": 10},
        "effort_limit": 30,
    },
    "actions": [{"scale": 1}],
    "observations": ["joint_pos"],
    "rewards": {"alive": 1},
}


@wq_tasks.observation
def stride(view, feet):
    return view.swing_peak_m(feet)


@wq_tasks.observation
def pressed(view, parts, against="ground"):
    return view.contact(parts, against).peak_n()


@wq_tasks.observation
def carried(view, parts):
    return view.motion(parts).lin_vel_w.sum(-1)


def walker(folder, robot=None, model=MJCF, **changes):
    (folder / "walker.xml").write_text(model)
    document = TASK | {"robot": TASK["robot"] | (robot or {})} | changes
    (folder / "walker.yaml").write_text(json.dumps(document))
    return get_task(folder / "walker.yaml")


def trot(step):
    """Return the actions (joints,) of a trot with a period of 20 control steps."""
    phase = 2 * np.pi * step / 20 + np.array([0, np.pi, np.pi, 0])
    lift, swing = 0.3 * np.sin(phase).clip(0), 0.1 * np.cos(phase)
    return np.r_[np.c_[lift + swing, -2 * lift].ravel(), 0, 0, 0] * min(step / 10, 1)
