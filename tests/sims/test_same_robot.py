"""A user's mechanisms and contacts behave on Newton and PhysX as they do on MuJoCo."""

import json
from contextlib import closing

import numpy as np
import pytest

from tests.deck import APART, GRAVITY, Rig, deck, four_bar, gate, link, mimic
from tests.support import STILL_START, configure
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Bumps

RIGS = {
    "mimic": mimic("geared", "0.02 -1.5 0 0 0"),
    "mimic slide": mimic("rack", "0 0.2 0 0 0", 'type="slide" axis="1 0 0"'),
    "inactive equality": mimic("loose", "0 1 0 0 0", more='active="false"'),
    "connect": four_bar("loop", '<connect body1="loop_rod" body2="loop_rocker" anchor="0 .2 0"/>'),
    "connect by sites": four_bar("sited", '<connect site1="sited_a" site2="sited_b"/>'),
    "connect through a ball joint": four_bar(
        "balled",
        '<connect site1="balled_a" site2="balled_b"/>',
        '<joint name="balled_rod" type="ball" damping="0.05" armature="0.01"/>',
        ("rocker",),
    ),
    "locked": Rig(
        link("locked"),
        {"locked": 0.6},
        sections='<equality><joint joint1="locked" polycoef="0.2 0 0 0 0"/></equality>',
    ),
    "weld": Rig(
        link("welded", inside='<body name="lug" pos="0.1 0.05 0" euler="0.3 0 1"/>')
        + link("welded_after", "0 0 0.1", body='euler="0 0 0.7"'),
        {"welded": 0.6},
        ("welded_after",),
        '<equality><weld body1="lug" body2="welded_after" anchor="0.1 0 0"/></equality>',
    ),
    "two joints in a body, and odd names": Rig(
        link(
            "wrist (left)",
            joints='<joint name="1/lift" type="slide" axis="1 0 0"/>'
            '<joint name="wrist-yaw.2" axis="0 0 1" pos="0.05 0 0"/>',
        ),
        {"1/lift": 0.1, "wrist-yaw.2": -0.5},
    ),
    "ref and range": Rig(link("offset", joint='ref="-0.4" range="-0.6 0.2"'), {"offset": 0.3}),
    "gravcomp": Rig(link("light", joint='axis="0 1 0"', body='gravcomp="1"'), {"light": 0}),
    "self-contact": gate("stopped"),
    "masks": gate("masked", APART),
    "exclude": gate(
        "excluded", sections='<contact><exclude body1="excluded" body2="excluded_post"/></contact>'
    ),
    "pair": gate("paired", APART, '<contact><pair geom1="paired" geom2="paired_post"/></contact>'),
}


# Its armature keeps the tail level as it is lifted, which leaves it a long lever on the servo.
TAIL = link("tail", "0.2 0 0", body='gravcomp="4"', joints='<joint type="ball" armature="3"/>')
NEWTON_RIGS = {
    "a ball joint's armature": Rig(
        link("tailed", joint='axis="0 1 0"', inside=TAIL), {"tailed": 0}
    ),
    "curved mimic": mimic("cam", "0 0.5 1 0.5 0"),
    "tendon": Rig(
        link("pulling", joint='ref="0.2"') + link("pulled", joint='damping="0.3"'),
        {"pulling": 0.8},
        ("pulled",),
        '<tendon><fixed stiffness="8" springlength="0.1"><joint joint="pulling" coef="1"/>'
        '<joint joint="pulled" coef="-2"/></fixed></tendon>',
    ),
    "partial gravcomp": Rig(
        link("buoyant", joint='axis="0 1 0"', body='gravcomp="4"'), {"buoyant": 0}
    ),
    "self-contact": gate("stopped"),
    "masks": gate("masked", APART),
}


def experiments(sim, task, rigs, terrain):
    """Return each joint's position after a drive in the air, and how the base falls and slides."""
    with closing(open_simulator(sim, task, terrain, 2)) as simulator:
        env, array = Env(task, simulator, auto_reset=False), simulator.backend.array
        state, names = simulator.state, [joint.name for joint in task.robot.joints]

        def run(steps, **changes):
            for field, (column, value) in changes.items():
                getattr(state, field)[:, column] = value
                simulator.write(array(np.ones(2, bool)))
            for _ in range(steps):
                simulator.step()
            return type(state)(*(to_numpy(part)[1].copy() for part in state))

        configure(env, STILL_START | {"physics.friction": 0.4})
        simulator.targets[...] = array([joint.default_pos for joint in task.robot.joints])
        found = {"height": run(25).base_pos_w[2]}
        # In MuJoCo's solver a sliding body hops, so the load is not simply its weight.
        ahead, _, up = run(25, com_lin_vel_w=(0, 2)).com_lin_vel_w
        found["friction"] = (2 - ahead) / (25 * task.control_dt_s * GRAVITY + up)

        targets = {name: value for rig in rigs.values() for name, value in rig.targets.items()}
        configure(env, STILL_START)
        simulator.targets[...] = array([float(targets.get(name, 0)) for name in names])
        aloft = run(40, base_pos_w=(2, 10))
        simulator.check_health()
        return (
            found
            | dict(zip(names, aloft.joint_pos, strict=True))
            | {"fall": aloft.com_lin_vel_w[2]}
        )


def compare(subtests, sim, task, rigs, terrain):
    """Hold every rig to MuJoCo's, and return what `sim` found."""
    ours, theirs = (experiments(name, task, rigs, terrain) for name in ("mujoco", sim))
    groups = {name: [*rig.targets, *rig.passive] for name, rig in rigs.items()}
    for group, keys in (groups | {key: [key] for key in ("fall", "friction", "height")}).items():
        with subtests.test(group):
            near = {"height": 0.002, "friction": 0.03}.get(group, 0.015)
            expected = {key: pytest.approx(ours[key], abs=near) for key in keys}
            assert {key: theirs[key] for key in expected} == expected
    return theirs


@pytest.mark.parametrize("sim", ["physx", "newton"])
def test_mechanisms_contacts_and_gravity_are_mujocos(sim, tmp_path, subtests):
    task = deck(tmp_path, RIGS, feet='priority="1" friction="0.25"')
    found = compare(subtests, sim, task, RIGS, Plane())
    # Half of the weight is on a shape with a quarter of the grip.
    assert found["friction"] == pytest.approx(0.4 * (1 + 0.25) / 2, abs=0.03)
    assert found["stopped"] == pytest.approx(found["paired"], abs=0.01)
    assert found["stopped"] < 0.6 < 1.19 < min(found["masked"], found["excluded"])
    assert found["fall"] == pytest.approx(-0.8 * GRAVITY, rel=0.01)


@pytest.mark.isaac
def test_newton_has_tendons_fluid_and_an_elliptic_cone_on_tiles_too(tmp_path, subtests):
    option = 'cone="elliptic" impratio="10" density="20" viscosity="0.5" wind="0 0 2"'
    task = deck(tmp_path, NEWTON_RIGS, option, 'condim="6"')
    found = compare(subtests, "newton", task, NEWTON_RIGS, Tiles((Bumps(1e-3),)))
    assert found["stopped"] < 0.6
    assert found["fall"] > -0.7 * GRAVITY


@pytest.mark.parametrize("sim", ["physx", "newton"])
def test_without_self_collisions_a_robot_passes_through_itself(sim, tmp_path, subtests):
    # Newton is also to sink into the ground as far as the model's default geom lets it.
    soft = '<default><geom solref="0.2 1"/></default>' * (sim == "newton")
    rigs = {"gate": gate("stopped", 'solref="0.02 1"', soft)}
    found = compare(subtests, sim, deck(tmp_path, rigs, self_collisions=False), rigs, Plane())
    assert found["stopped"] == pytest.approx(1.2, abs=0.01)
    assert (found["height"] < 0.095) == bool(soft)


@pytest.mark.parametrize("sim", ["physx", "newton"])
def test_a_multirotor_needs_no_joints(sim, tmp_path):
    (tmp_path / "drone.xml").write_text(f"""<mujoco>
      <option density="{20 * (sim == "newton")}"/>
      <worldbody><body name="frame"><freejoint/>
        <geom type="box" size="0.1 0.1 0.02" mass="1"/><site name="hub" pos="0.002 0 0"/>
      </body></worldbody>
      <actuator><motor name="prop" site="hub" gear="0 0 1 0 0 0.001" ctrlrange="0 30"/></actuator>
    </mujoco>""")
    document = {
        "robot": {"model": "drone.xml", "joints": [], "damping": {}},
        "actions": [{"drive": "thrust", "scale": 20}],
        "observations": ["projected_gravity"],
    }
    (tmp_path / "drone.yaml").write_text(json.dumps(document))
    task, ends = get_task(tmp_path / "drone.yaml"), []
    for name in ("mujoco", sim):
        with closing(open_simulator(name, task, Plane(), 2)) as simulator:
            env = configure(Env(task, simulator, training=False, auto_reset=False), STILL_START)
            for _ in range(15):
                env.step(simulator.backend.array(np.ones((2, 1))))
            state = simulator.state
            ends.append(np.hstack([to_numpy(state.com_lin_vel_w), to_numpy(state.base_ang_vel_b)]))
    assert ends[0][0, 2] > 2
    np.testing.assert_allclose(*ends, rtol=0.03, atol=0.05)
