"""What an engine cannot simulate is refused by name, and a dropped contact is an error."""

import logging
import re
from contextlib import closing

import mujoco
import numpy as np
import pytest

import wq_lab
from tests.deck import APART, Rig, deck, gate, link, mimic
from tests.support import VELOCITY
from wq_tasks.sims import SIMS, open_simulator, require_robot
from wq_tasks.sims.isaac import physx_log
from wq_tasks.sims.isaac.newton.sizes import room
from wq_tasks.sims.self_contacts import self_pairs
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Bumps

PHYSX, ISAAC_LAB = {"physx", "isaacsim"}, {"newton", "physx", "isaacsim"}
BUMPS = Tiles((Bumps(1e-3),))


def two_rods(sections="", first="", second=""):
    a = link("a", inside=f'<site name="a" pos="0.2 0 0"/>{first}')
    b = link("b", "0 0.1 0", inside=f'<site name="b" pos="0.2 0 0"/>{second}')
    return Rig(a + b, {"a": 0, "b": 0}, sections=sections)


def equality(text):
    return two_rods(f"<equality>{text}</equality>")


FIXED = '<tendon><fixed name="belt" {}><joint joint="a" coef="1"/></fixed></tendon>'
SPATIAL = '<tendon><spatial name="cord" {}><site site="a"/><site site="b"/></spatial></tendon>'
BALL = '<joint name="b3" type="ball" {}/>'
PAIR = '<contact><pair geom1="{}" geom2="{}" {}/></contact>'
# A rig, what else the deck has, who refuses it, and the words that must name it.
REFUSED = [
    (two_rods(FIXED.format('stiffness="1"')), {}, PHYSX, "tendon 'belt'"),
    (two_rods(FIXED.format('range="0 1"')), {}, PHYSX, "tendon 'belt'"),
    (two_rods(SPATIAL.format('damping="1"')), {}, ISAAC_LAB, "spatial tendon 'cord'"),
    (two_rods(SPATIAL.format("")), {}, set(), ""),
    (mimic("cam", "0 1 0.5 0 0"), {}, PHYSX, "joint 'cam_after' follows a curve"),
    (mimic("cam", "0 1 0.5 0 0", more='active="false"'), {}, set(), ""),
    (mimic("gear", "0 1 0 0 0", more='name="band" solref="0.3 1"'), {}, PHYSX, "softness of.*band"),
    (
        two_rods(first=link("rod", joints=BALL.format('range="0 1"'))),
        {},
        ISAAC_LAB,
        "ball joint 'b3'",
    ),
    (equality('<joint joint1="a" joint2="b"/>' * 2), {}, ISAAC_LAB, "second that joint 'a'"),
    (equality('<connect site1="a" site2="b"/>'), {}, ISAAC_LAB, "sites are apart"),
    (equality('<weld body1="a" body2="b" torquescale="0"/>'), {}, PHYSX, "torquescale"),
    (Rig(link("a", body='gravcomp="0.5"'), {"a": 0}), {}, PHYSX, "gravcomp of body 'a'"),
    (two_rods(), {"option": 'density="1.2"'}, PHYSX, "fluid drag"),
    (two_rods(), {"option": 'viscosity="1"', "feet": 'fluidshape="ellipsoid"'}, ISAAC_LAB, "fluid"),
    (two_rods(), {"feet": 'condim="4"'}, PHYSX, r"friction of shape 'front' \(condim 4"),
    (two_rods(), {"feet": 'margin="0.02"'}, ISAAC_LAB, "margin of shape 'front'"),
    (two_rods(), {"feet": 'margin="0.001"'}, set(), ""),
    (gate("g", 'condim="1"'), {}, PHYSX, "no friction.*'g_post' and shape 'g'.*self_collisions"),
    (gate("g", 'condim="1"'), {"self_collisions": False}, set(), ""),
    (gate("g", APART, PAIR.format("g", "g_post", 'friction=".1 .1"')), {}, ISAAC_LAB, "its own"),
    (
        gate("g", 'contype="0" conaffinity="0"', PAIR.format("g", "g_post", "")),
        {},
        ISAAC_LAB,
        "shape 'g', which passes through the ground",
    ),
    (
        two_rods(PAIR.format("front", "hub", ""), f'<geom name="hub" size="0.5" {APART}/>'),
        {},
        ISAAC_LAB,
        "'front' and shape 'hub', whose links are joined",
    ),
]


@pytest.mark.parametrize(("rig", "changes", "refusing", "words"), REFUSED)
def test_an_engine_refuses_by_name_just_what_it_lacks(tmp_path, rig, changes, refusing, words):
    task = deck(tmp_path, {"rig": rig}, **changes)
    for sim in SIMS.keys() - refusing:
        require_robot(sim, task.robot)
    for sim in refusing:
        with pytest.raises(wq_lab.WqError, match=f"deck.xml: {sim} cannot.*{words}") as refusal:
            open_simulator(sim, task, Plane(), 1)
        assert ("or newton" in str(refusal.value)) == ("newton" not in refusing)


def random_tree(rng):
    def body(name, depth):
        def numbers(count, size):
            return " ".join(map(str, rng.uniform(-size, size, count)))

        kinds = rng.choice(["hinge", "hinge", "hinge", "slide"], rng.integers(3) if depth else 0)
        joints = "".join(
            f'<joint type="{kind}" axis="{numbers(3, 1)}" pos="{numbers(3, 0.03)}"/>'
            for kind in kinds
        )
        masks = 'contype="{}" conaffinity="{}"'.format(*rng.integers(1, 4, 2))
        shape = f'<geom type="capsule" size="0.05 0.04" pos="{numbers(3, 0.05)}" {masks}/>'
        below = "".join(body(name + side, depth + 1) for side in "lr" if depth < 3)
        joints = joints if depth else "<freejoint/>"
        return f'<body name="{name}" pos="{numbers(3, 0.2)}">{joints}{shape}{below}</body>'

    return mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody>{body('b', 0)}</worldbody>"
        '<contact><exclude body1="bl" body2="br"/></contact></mujoco>'
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_shapes_that_we_let_touch_are_those_that_mujoco_does(seed):
    rng = np.random.default_rng(seed)
    model = random_tree(rng)
    data = mujoco.MjData(model)

    def touching():
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        return {tuple(sorted(pair)) for pair in data.contact.geom.tolist()}

    pairs, is_hinge = self_pairs(model), model.jnt_type[1:] == mujoco.mjtJoint.mjJNT_HINGE
    for _ in range(300):
        data.qpos[7:] = rng.uniform(-1, 1, model.nq - 7) * np.where(is_hinge, np.pi, 0.3)
        assert touching() <= pairs
    # Shapes as large as a house all meet, unless they are filtered.
    model.geom_margin[:] = 10
    assert self_pairs(model) == touching() > set()


def test_newton_has_a_row_for_every_constraint(tmp_path):
    plain = deck(tmp_path, {"rig": two_rods()}).robot
    busy = deck(tmp_path, {"rig": equality('<weld body1="a" body2="b"/>')}, feet='condim="6"').robot
    # Two shapes of four contacts, and two limits. Then six rows more a contact on one, and a weld.
    assert room(plain, Plane()) == (8, 8 * 4 + 2)
    assert room(busy, Plane()) == (8, 8 * 4 + 2 + 4 * 6 + 6)


@pytest.mark.isaac
def test_contacts_that_physx_says_it_dropped_are_an_error():
    # Only its GPU pipeline has buffers that fill, so the line comes from here.
    line = (
        "Patch buffer overflow detected, please increase its size to at least 9 in the scene desc!"
    )
    with closing(open_simulator("physx", VELOCITY, Plane(), 1)) as simulator:
        log = logging.getLogger("wq_tasks.physx")
        log.warning("GPU broadphase requires a CUDA context manager; falling back to ePABP.")
        simulator.check_health()
        log.error(line)
        with pytest.raises(wq_lab.WqError, match=r"PhysX's contact buffers overflowed \(Patch"):
            simulator.check_health()


@pytest.mark.isaac
def test_physxs_own_log_reaches_us_in_one_scene_after_another(monkeypatch):
    from ovphysx._bindings import _lib

    monkeypatch.setattr(physx_log, "_DROPPED", re.compile("(?i)test"))
    for _ in range(2):
        with closing(open_simulator("physx", VELOCITY, Plane(), 1)) as simulator:
            simulator.check_health()
            _lib.ovphysx_log_emit_test_messages()
            with pytest.raises(wq_lab.WqError, match="overflowed"):
                simulator.check_health()
