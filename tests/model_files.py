"""Small models to read: a trike with two driven wheels and a skid, as MJCF and as URDF."""

import json

import mujoco
import numpy as np

from tests.support import STILL_START, mujoco_env
from wq_tasks.catalog import get_task
from wq_tasks.files.drafting.draft import about_model, bare_model
from wq_tasks.robots.shapes import outline

RADIUS_M = 0.08
FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'
HULL_INERTIA = 'ixx="0.01" iyy="0.03" izz="0.035" ixy="0" ixz="0" iyz="0"'


def mjcf(top="", *, world="", base="", skid="", tyre="", joint=""):
    """Each argument is XML, or attributes, to add at that place."""
    wheels = "".join(
        f'<body name="{name}" pos="0.1 {y} 0"><joint name="{name}" axis="0 1 0" armature="0.005" '
        f'{joint}/><geom name="{name}" size="{RADIUS_M}" mass="0.3" {tyre}/></body>'
        for name, y in (("port", 0.17), ("starboard", -0.17))
    )
    return f"""<mujoco><compiler angle="radian"/>{top}<worldbody>{world}
      <body name="hull" pos="0 0 {RADIUS_M}"><freejoint/>
        <geom name="hull" type="box" size="0.15 0.06 0.02" mass="3"/>
        <geom name="skid" size="0.02" pos="-0.15 0 -0.06" mass="0.05" {skid}/>{wheels}{base}
      </body></worldbody></mujoco>"""


def link(name, mass=None, inertia=HULL_INERTIA, shape="", *, origin="", more=""):
    inertial = f'<inertial>{origin}<mass value="{mass}"/><inertia {inertia}/></inertial>'
    collision = f"<collision><geometry>{shape}</geometry></collision>"
    return f'<link name="{name}">{inertial * bool(mass)}{collision * bool(shape)}{more}</link>'


def joint(child, kind="fixed", at="0 0 0", more="", parent="hull"):
    return (
        f'<joint name="{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{at}"/><axis xyz="0 1 0"/>{more}</joint>'
    )


def urdf(more="", *, hull='<box size="0.3 0.12 0.04"/>', port="", starboard=""):
    """It weighs 3.6 kg. `port` and `starboard` go into the wheels' joints."""
    round_ = 'ixx="0.006" iyy="0.006" izz="0.006" ixy="0" ixz="0" iyz="0"'
    parts = [link("hull", 3, shape=hull), joint("skid", at="-0.15 0 -0.06")]
    parts.append(link("skid", "0", round_.replace("0.006", "0"), '<sphere radius="0.02"/>'))
    for name, y, extra in (("port", 0.17, port), ("starboard", -0.17, starboard)):
        parts.append(link(name, 0.3, round_, f'<sphere radius="{RADIUS_M}"/>'))
        parts.append(joint(name, "continuous", f"0.1 {y} 0", extra))
    return '<robot name="trike">\n{}\n{}</robot>'.format("\n".join(parts), more)


def saved(folder, text, name=None):
    path = folder / (name or ("trike.urdf" if "<robot" in text else "trike.xml"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def bare(folder, text):
    return bare_model(saved(folder, text))


def extent(model, geom=0):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    points = outline(model, data, [geom], np.vstack([np.eye(3), -np.eye(3)]))
    return np.array([points.min(0), points.max(0)])


def todo(folder, text):
    return " | ".join(about_model(saved(folder, text)).todo)


def trike(folder, text, robot=None, **changes):
    """Return a task whose actions are the wheels' speeds, in rad/s."""
    own = {"joints": ["port", "starboard"], "damping": 0.2, "effort_limit": 4}
    document = {
        "robot": {"model": saved(folder, text).name} | own | (robot or {}),
        "actions": [{"drive": "velocity", "joints": ["port", "starboard"], "scale": 1}],
        "observations": ["projected_gravity"],
        "rewards": {"alive": 1},
    }
    return get_task(saved(folder, json.dumps(document | changes), "task.yaml"))


def driven(task, action, settings=None, steps=75):
    """Return the state after holding one action."""
    env = mujoco_env(1, STILL_START | (settings or {}), task, auto_reset=False)
    for _ in range(steps):
        env.step(np.array([action], float))
    return env.sim.state


def plain_speed(text, wheel_rad_s):
    """Return the speed that `trike`'s servos reach in a plain loop on the file as it is."""
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep = 0.001
    data, dofs = mujoco.MjData(model), [model.joint(n).dofadr[0] for n in ("port", "starboard")]
    for _ in range(1500):
        data.qfrc_applied[dofs] = np.clip(0.2 * (wheel_rad_s - data.qvel[dofs]), -4, 4)
        mujoco.mj_step(model, data)
    return data.qvel[0]
