"""A small robot of a user's own, as MJCF and as URDF: a cart with four wheels and an arm."""

import json

import numpy as np

from wq_evaluators.policies.policy import Policy
from wq_onboard.networks import Mlp
from wq_tasks import registry
from wq_tasks.catalog import get_task

WHEELS = {"fl": (0.2, 0.15), "fr": (0.2, -0.15), "hl": (-0.2, 0.15), "hr": (-0.2, -0.15)}
JOINTS = ["arm", *(f"{corner}_wheel" for corner in WHEELS)]

TASK = {
    "robot": {
        "model": "cart.xml",
        "joints": JOINTS,
        "default_pose": {"arm": 0.3},
        "stiffness": {"arm": 20},
        "damping": {"arm": 0.5, ".*wheel": 0.3},
    },
    "actions": [
        {"joints": "arm", "scale": 0.5},
        {"drive": "velocity", "joints": ".*wheel", "scale": 10},
    ],
    "observations": [
        "command",
        {"term": "base_ang_vel", "scale": 0.25},
        "projected_gravity",
        {"term": "joint_pos", "joints": "arm"},
        {"term": "joint_vel", "scale": 0.05, "clip": [-30, 30]},
        "last_action",
    ],
    "commands": {"forward_m_s": [-1, 1], "yaw_rate_rad_s": 0},
    "rewards": {"track_lin_vel": 1, "action_rate": -0.01},
    "set": {"episode_s": 1},
}

# The parameters that stock terms cannot do without.
NEEDS = {
    **{name: {"parts": ".*"} for name in ("contact", "contacts", "contact_force")},
    **{name: {"target_m": 0.1} for name in ("foot_clearance", "swing_height")},
    "posture": {"std": 0.5, "walking_std": 1, "walking_from": 0.3},
    "clock": {"period_s": 0.5},
    "drawn": {"keys": ["physics.friction"]},
    "ground_along_tyres": {"hubs_b": [[0.2, 0, -0.05]], "ahead_m": [0, 0.1]},
}

_TYRE = '<geom type="cylinder" size="0.1 0.02" zaxis="0 1 0" mass="0.5"/>'
MESH_TYRE = '<geom type="mesh" mesh="tyre" mass="0.5"/>'


def write_tyre_mesh(path):
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    rims = [(0.1 * np.cos(a), y, 0.1 * np.sin(a)) for y in (-0.02, 0.02) for a in angles]
    faces = []
    for i in range(1, 401):
        j = i % 400 + 1
        faces += [(i, i + 400, j), (j, i + 400, j + 400)]
        faces += [(1, i, j), (401, j + 400, i + 400)] if 1 < i < 400 else []
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"v {x} {y} {z}" for x, y, z in rims] + [f"f {a} {b} {c}" for a, b, c in faces]
    path.write_text("\n".join(lines))


def mjcf(order=WHEELS, tyre=_TYRE):
    """With torque motors, a floor and a crate of its own, and a massless frame for a top body."""
    wheels = "".join(
        f'<body name="{name}" pos="{WHEELS[name][0]} {WHEELS[name][1]} -0.05">'
        f'<joint name="{name}_wheel" axis="0 1 0"/>{tyre}</body>'
        for name in order
    )
    motors = "".join(f'<motor joint="{name}" gear="2" ctrlrange="-3 3"/>' for name in JOINTS)
    mesh = '<mesh name="tyre" file="meshes/tyre.obj"/>' * (tyre == MESH_TYRE)
    return f"""<mujoco>
      <compiler angle="radian"/>
      <asset>{mesh}<material name="paint" rgba="1 0 0 1"/></asset>
      <default><geom material="paint"/></default>
      <worldbody>
        <geom name="floor" type="plane" size="5 5 1" pos="0 0 0.3" friction="2"/>
        <body name="crate" pos="1 0 1"><freejoint/><geom type="box" size=".1 .1 .1"/></body>
        <body name="frame" pos="0 0 1"><freejoint/>
          <body name="hull" pos="0.02 0 0"><geom type="box" size="0.2 0.1 0.04" mass="6"/></body>
          <body name="arm" pos="0 0 0.1">
            <joint name="arm" axis="0 1 0" range="-1 1"/>
            <geom type="sphere" size="0.03" pos="0 0 0.2" mass="0.4"/>
          </body>
          {wheels}
        </body>
      </worldbody>
      <actuator>{motors}</actuator>
      <keyframe><key name="home"/></keyframe>
    </mujoco>"""


def urdf():
    """The same cart as ROS has it, with a visual mesh that MuJoCo could not read."""

    def link(name, mass, inertia, shape, at="0 0 0"):
        moments = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*inertia)
        return f"""<link name="{name}">
          <inertial><origin xyz="{at}"/><mass value="{mass}"/><inertia {moments}/></inertial>
          <visual><geometry><mesh filename="package://cart/meshes/{name}.dae"/></geometry></visual>
          <collision><origin xyz="{at}"/><geometry>{shape}</geometry></collision></link>"""

    def joint(name, kind, child, at, limits=""):
        return f"""<joint name="{name}" type="{kind}"><parent link="frame"/><child link="{child}"/>
          <origin xyz="{at}"/><axis xyz="0 1 0"/>
          <limit effort="6" velocity="50" {limits}/></joint>"""

    tyre = '<mesh filename="package://cart/meshes/tyre.obj"/>'
    parts = [
        '<link name="frame"/>',
        link("hull", 6, (0.0232, 0.0832, 0.1), '<box size="0.4 0.2 0.08"/>'),
        joint("mount", "fixed", "hull", "0.02 0 0"),
        link("arm", 0.4, [1.44e-4] * 3, '<sphere radius="0.03"/>', "0 0 0.2"),
        joint("arm", "revolute", "arm", "0 0 0.1", 'lower="-1" upper="1"'),
    ]
    for name, (x, y) in WHEELS.items():
        parts += [
            link(name, 0.5, (0.001317, 0.0025, 0.001317), tyre),
            joint(f"{name}_wheel", "continuous", name, f"{x} {y} -0.05"),
        ]
    return f'<robot name="cart">{"".join(parts)}</robot>'


def write_task(folder, model=None, robot=None, **changes):
    """Write the cart and its task file, with some of the file's sections replaced."""
    document = TASK | {"robot": TASK["robot"] | (robot or {})} | changes
    write_tyre_mesh(folder / "meshes/tyre.obj")
    path = folder / document["robot"]["model"]
    path.parent.mkdir(exist_ok=True)
    path.write_text(model or mjcf())
    (folder / "cart.yaml").write_text(json.dumps(document))
    return folder / "cart.yaml"


def cart(folder, *args, **changes):
    return get_task(write_task(folder, *args, **changes))


def every_stock(terms):
    """Return an entry that suits the cart for each of our own terms in a registry, by name."""
    return {
        name: {"term": name, "params": NEEDS.get(name, {})}
        | ({"joints": ".*wheel"} if name == "joint_mirror" else {})
        for name, term in terms.items()
        if not registry.is_custom(term)
    }


def driver(task):
    """Return a policy that turns the wheels at the commanded speed, and reads the rest a little."""
    inputs, actions = task.contract.obs_width, task.contract.action_width
    weight = np.random.default_rng(0).normal(0, 0.01, (inputs, actions)).astype(np.float32)
    weight[0, 1:] = 1
    ones = np.ones(inputs, np.float32)
    layers = ((weight, np.zeros(actions, np.float32)),)
    return Policy("driver", Mlp(layers, "elu", 0 * ones, ones), task.contract)
