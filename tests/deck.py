"""A robot that carries many small mechanisms on a heavy deck, as opening Isaac Lab is slow."""

import json
from typing import NamedTuple

from wq_tasks.catalog import get_task

GRAVITY = 6.0
APART = 'contype="1" conaffinity="0"'


class Rig(NamedTuple):
    """Bodies on the deck, the model's other sections, and each servo's target."""

    bodies: str
    targets: dict
    passive: tuple = ()
    sections: str = ""
    pose: tuple = ()


def link(name, pos="0 0 0", joint="", inside="", body="", joints=None):
    """A rod of 0.2 m along x, which by default turns about z and touches nothing."""
    axis = "" if "axis" in joint else 'axis="0 0 1"'
    joints = f'<joint name="{name}" {axis} {joint}/>' if joints is None else joints
    inertial = '<inertial pos="0.1 0 0" mass="0.5" diaginertia="0.004 0.01 0.01"/>'
    return f'<body name="{name}" pos="{pos}" {body}>{joints}{inertial}{inside}</body>'


def gate(name, masks="", sections=""):
    """A rod is driven to 1.2 rad, past a post on another link that would stop it near 0.5."""
    ball = '<geom name="{}" size="0.03" pos="{}" ' + masks + "/>"
    post = link(f"{name}_post", inside=ball.format(f"{name}_post", "0.139 0.143 0"))
    rod = link(name, inside=ball.format(name, "0.2 0 0"))
    return Rig(post + rod, {name: 1.2, f"{name}_post": 0}, sections=sections)


def four_bar(name, closure, rod=None, passive=("rod", "rocker")):
    """A parallelogram, whose rocker can only follow its crank."""
    site = f'<site name="{name}_a" pos="0 0.2 0"/>'
    rod = link(f"{name}_rod", "0.2 0 0", inside=site, joints=rod)
    crank = link(name, joint='ref="0.3" range="-0.1 1"', inside=rod)
    rocker = link(f"{name}_rocker", "0 0.2 0", inside=f'<site name="{name}_b" pos="0.2 0 0"/>')
    passive = tuple(f"{name}_{part}" for part in passive)
    return Rig(
        crank + rocker, {name: 0.8}, passive, f"<equality>{closure}</equality>", ((name, 0.3),)
    )


def mimic(name, polycoef, follower="", more=""):
    equality = f'<joint joint1="{name}_after" joint2="{name}" polycoef="{polycoef}" {more}/>'
    bodies = link(name) + link(f"{name}_after", joint=follower)
    return Rig(bodies, {name: 0.6}, (f"{name}_after",), f"<equality>{equality}</equality>")


def deck(folder, rigs, option="", feet="", **robot):
    """Return a task whose robot stands on a bar and a dome, with a rig on each shelf above them."""
    shelves = "".join(
        f'<frame pos="0 0 {0.1 * (index + 1)}">{rig.bodies}</frame>'
        for index, rig in enumerate(rigs.values())
    )
    (folder / "deck.xml").write_text(f"""<mujoco>
      <compiler angle="radian"/><option gravity="0 0 {-GRAVITY}" {option}/>
      <worldbody><body name="main deck"><freejoint/>
        <inertial pos="0 0 0" mass="200" diaginertia="100 100 100"/>
        <geom name="front" type="capsule" size="0.1" fromto="1 -1 0 1 1 0" {APART} {feet}/>
        <geom name="rear" type="ellipsoid" size="0.2 0.2 0.1" pos="-1 0 0" {APART}/>
        {shelves}
      </body></worldbody>
      {"".join(rig.sections for rig in rigs.values())}
    </mujoco>""")
    driven = [name for rig in rigs.values() for name in rig.targets]
    passive = [name for rig in rigs.values() for name in rig.passive]
    document = {
        "robot": {
            "model": "deck.xml",
            "joints": driven + passive,
            "default_pose": {name: at for rig in rigs.values() for name, at in rig.pose},
            "stiffness": {name: 200 if name.endswith("post") else 10 for name in driven},
            "damping": dict.fromkeys(driven, 1) | dict.fromkeys(passive, 0),
            "effort_limit": 50,
            **robot,
        },
        "actions": [{"joints": driven, "scale": 1}],
        "observations": ["projected_gravity"],
        "rewards": {"action_rate": -0.01},
    }
    (folder / "deck.yaml").write_text(json.dumps(document))
    return get_task(folder / "deck.yaml")
