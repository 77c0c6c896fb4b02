"""Actuators and losses: against a plain MuJoCo loop, and alike on every engine."""

import json
import math
import tempfile
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support import STILL_START, configure, mujoco_env
from wq_common.errors import WqError
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

DT_S, SUBSTEPS = 0.005, 4


def write(folder, xml, robot, actions, **more):
    (folder / "robot.xml").write_text(xml)
    document = {"robot": {"model": "robot.xml", **robot}, "actions": actions}
    (folder / "task.yaml").write_text(
        json.dumps({"observations": ["base_ang_vel"]} | document | more)
    )
    return get_task(folder / "task.yaml")


def lift(env, height_m=50):
    env.sim.state.base_pos_w[:, 2] = height_m
    env.sim.write(env.sim.backend.array(np.ones(env.sim.num_envs, bool)))
    return env


def paths(env, actions):
    """Return the joints' angles and speeds after each step, (2, steps, N, joints)."""
    seen = []
    for action in actions:
        env.step(env.sim.backend.array(np.tile(np.array(action, float), (env.sim.num_envs, 1))))
        seen.append([to_numpy(part).copy() for part in env.sim.state[-2:]])
    return np.swapaxes(seen, 0, 1)


def sometimes(low, high):
    return st.one_of(st.just(0.0), st.floats(low, high))


LINK = st.fixed_dictionaries(
    {
        "drive": st.sampled_from(["position", "velocity", "torque"]),
        "kind": st.sampled_from(["hinge", "slide"]),
        "axis": st.sampled_from(["1 0 0", "0 1 0", "0 1 1"]),
        "stiffness": st.floats(1, 30),
        "damping": st.floats(0.05, 1),
        "effort_limit": st.floats(0.5, 8),
        "armature": st.floats(0.01, 0.05),
        "friction": sometimes(0.01, 0.3),
        "viscous_friction": sometimes(0.01, 0.5),
        "saturation_effort": sometimes(1, 10),
        "free_speed": st.floats(4, 20),
        "spring": sometimes(0.5, 5),
        "late_steps": st.integers(0, 9),
    }
)


def chain(links, losses):
    body = ""
    for index, link in reversed(list(enumerate(links))):
        armature = link["armature"] + (link["drive"] == "velocity") * link["damping"] * DT_S
        own = (
            f'armature="{armature}" frictionloss="{link["friction"]}" '
            f'damping="{link["viscous_friction"]}"'
            if losses
            else 'armature="9" frictionloss="9" damping="9"'
        )
        body = f"""<body pos="0.1 0.02 0"><joint name="j{index}" type="{link["kind"]}"
            axis="{link["axis"]}" stiffness="{link["spring"]}" {own}/>
            <geom size="0.03" pos="0.1 0 0" mass="0.3" contype="0" conaffinity="0"/>{body}</body>"""
    return f"""<mujoco><option timestep="{DT_S}"/><worldbody><body pos="0 0 50"><freejoint/>
        <geom type="box" size="0.2 0.1 0.05" mass="4"/>{body}</body></worldbody></mujoco>"""


def plain_torque(link, target, pos, vel, strength):
    wanted = {
        "position": link["stiffness"] * (target - pos) - link["damping"] * vel,
        "velocity": link["damping"] * (target - vel),
        "torque": target - link["damping"] * vel,
    }[link["drive"]]
    low, high = -link["effort_limit"], link["effort_limit"]
    if stall := link["saturation_effort"]:
        corner = link["free_speed"] * (1 + high / stall)
        used = np.clip(vel, -corner, corner) / link["free_speed"]
        low, high = max(low, stall * (-1 - used)), min(high, stall * (1 - used))
    return strength * min(max(wanted, low), high)


# Its back EMF exceeds its damping, which MuJoCo can mistake for a damping ratio.
STEEP = {"drive": "position", "kind": "hinge", "axis": "0 1 0", "stiffness": 20, "damping": 0.1}
STEEP |= {"effort_limit": 8, "armature": 0.03, "saturation_effort": 10, "free_speed": 8}
STEEP |= dict.fromkeys(["friction", "viscous_friction", "spring", "late_steps"], 0)


@example([STEEP], 1, 0)
@given(st.lists(LINK, min_size=1, max_size=3), st.sampled_from([1, 0.7]), st.integers(0, 99))
def test_joint_paths_equal_a_plain_loop(links, strength, seed):
    names = [f"j{index}" for index in range(len(links))]
    for link in links:
        link["stiffness"] *= link["drive"] == "position"
        link["free_speed"] *= link["saturation_effort"] > 0
        link["delay_s"] = link["late_steps"] * DT_S
    keys = links[0].keys() - {"drive", "kind", "axis", "spring", "late_steps"}
    robot = {key: {n: link[key] for n, link in zip(names, links, strict=True)} for key in keys}
    actions = [
        {"drive": link["drive"], "joints": name, "scale": 1 if link["drive"] == "position" else 8}
        for name, link in zip(names, links, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        task = write(Path(folder), chain(links, False), robot | {"joints": names}, actions)
    env = mujoco_env(
        1,
        STILL_START | {"physics.motor_strength": strength},
        task,
        training=False,
        auto_reset=False,
    )
    sent = np.random.default_rng(seed).normal(size=(5, len(links))).repeat(4, 0)
    ours = paths(lift(env), sent)[:, :, 0]

    model = mujoco.MjModel.from_xml_string(chain(links, True))
    data, theirs = mujoco.MjData(model), []
    for step in range(len(sent) * SUBSTEPS):
        for j, link in enumerate(links):
            target = sent[max(0, step - link["late_steps"]) // SUBSTEPS, j] * actions[j]["scale"]
            now = data.qpos[7 + j], data.qvel[6 + j]
            data.qfrc_applied[6 + j] = plain_torque(link, target, *now, strength)
        mujoco.mj_step(model, data)
        theirs.append([data.qpos[7:].copy(), data.qvel[6:].copy()])
    np.testing.assert_allclose(ours, np.swapaxes(theirs[3::4], 0, 1), atol=1e-4)
    np.testing.assert_allclose(env.sim.torque_nm()[0], data.qfrc_applied[6:], atol=1e-4)


def cart(folder, root_m=0.1, extra="", **robot):
    """Four wheels of 0.1 m on a base whose own frame lies `root_m` above the ground."""
    z = 0.1 - root_m
    wheels = "".join(
        f'<body pos="{x} {y} {z}"><joint name="w{index}" axis="0 1 0" armature=".01"/>'
        '<geom size="0.1" mass="0.4"/></body>'
        for index, (x, y) in enumerate([(0.2, 0.2), (0.2, -0.2), (-0.2, 0.2), (-0.2, -0.2)])
    )
    xml = f"""<mujoco><worldbody><body><freejoint/>{wheels}{extra}
        <geom type="box" size=".2 .05 .03" pos="0 0 {z}" mass="9"/></body></worldbody></mujoco>"""
    robot = {"joints": [f"w{i}" for i in range(4)], "damping": 0.4, "effort_limit": 4} | robot
    return write(folder, xml, robot, [{"drive": "velocity", "scale": 1}])


def cruise_m_s(task, wheel_rad_s=8, terrain=None):
    env = mujoco_env(1, STILL_START, task, terrain, training=False, auto_reset=False)
    for _ in range(150):
        assert not env.step(np.full((1, 4), wheel_rad_s)).fell.any()
    return np.linalg.norm(env.sim.state.com_lin_vel_w[0])


@pytest.mark.parametrize(
    ("keys", "speed_m_s"),
    [
        ({}, 0.8),
        ({"speed_limit": 3}, 0.3),
        ({"speed_limit": 0}, 0.8),
        ({"speed_limit": 1e30}, 0.8),
        ({"viscous_friction": 1.2}, 0.2),
        ({"friction": 0.8}, 0.6),
        ({"saturation_effort": 4, "speed_limit": 5}, 0.5),
        ({"saturation_effort": 4, "free_speed": 5, "speed_limit": 4}, 0.4),
    ],
)
def test_a_cart_makes_the_speed_that_its_motors_allow(tmp_path, keys, speed_m_s):
    assert cruise_m_s(cart(tmp_path, **keys)) == pytest.approx(speed_m_s, abs=0.003)


def test_a_speed_limit_holds_downhill_and_backwards_and_costs_no_torque_uphill(tmp_path):
    task = cart(tmp_path, speed_limit=1, damping=4)
    for wheel_rad_s in (8, -8):
        assert cruise_m_s(task, wheel_rad_s, Plane(0.2)) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("root_m", [0, 0.0005, -0.3, 2])
def test_where_the_root_frame_lies_changes_nothing(tmp_path, root_m):
    task = cart(tmp_path, root_m)
    assert len(task.robot.left_tyres + task.robot.right_tyres) == 4
    assert cruise_m_s(task) == pytest.approx(0.8, abs=0.003)


def test_a_push_leaves_a_ball_joint_swinging_and_a_reset_does_not(tmp_path):
    bob = (
        '<body pos="0 0 0.5"><joint name="bob" type="ball"/><geom size=".02" pos=".2 0 0"/></body>'
    )
    task = cart(tmp_path, extra=bob)
    calm, pushed = (
        mujoco_env(1, STILL_START | more, task, training=False)
        for more in ({}, {"push.speed_m_s": 1e-9, "push.interval_s": 0.1})
    )
    still = np.zeros((20, 4))
    first = paths(calm, still)
    assert abs(first[1]).max() > 1e-3
    np.testing.assert_allclose(paths(pushed, still), first, atol=1e-6)
    np.testing.assert_array_equal(paths(configure(calm, STILL_START), still), first)


@pytest.mark.parametrize(
    ("belly_m", "sag_m", "falls"), [(0.02, 0.1, False), (0.02, 0.2, True), (0.2, 0.2, True)]
)
def test_a_base_that_stays_down_has_fallen(tmp_path, belly_m, sag_m, falls):
    xml = f"""<mujoco><worldbody><body><freejoint/>
        <geom type="box" size=".1 .1 {belly_m}" mass="2"/>
        <body><joint name="leg" type="slide" axis="0 0 1"/>
        <geom type="box" size=".3 .3 .01" pos="0 0 -.29" mass="1"/>
        </body></body></worldbody></mujoco>"""
    robot = {"joints": ["leg"], "stiffness": 2000, "damping": 100, "effort_limit": 500}
    task = write(tmp_path, xml, robot, [{"scale": 1}], terminations={"height_m": 0.01})
    env = mujoco_env(1, STILL_START, task, training=False, auto_reset=False)
    dip = [env.step(np.array([[sag_m * (step < 20)]])).fell[0] for step in range(60)]
    assert not any(dip)
    assert any(env.step(np.array([[sag_m]])).fell[0] for _ in range(50)) == falls


def test_each_episode_draws_one_delay_from_the_range(tmp_path):
    env = mujoco_env(64, task=cart(tmp_path, delay_s=[0.005, 0.015]), training=False)
    for speed in (1, 2):
        env.step(np.full((64, 4), speed))
    late = (env.sim.targets == 1).sum(1)
    assert set(late.ravel()) == {1, 2, 3}
    assert not np.ptp(late, axis=1).any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"saturation_effort": 3}, "w0: a DC motor needs"),
        ({"free_speed": 3}, "w0: a DC motor needs"),
        ({"friction": -1}, "robot.friction"),
        ({"delay_s": [0.02, 0.01]}, "expected .low, high"),
    ],
)
def test_a_motor_that_makes_no_sense_is_refused(tmp_path, keys, message):
    with pytest.raises(WqError, match=message):
        cart(tmp_path, **keys)


# A heavy base with one flywheel for each kind of actuator: its drive, its keys and its target.
BENCH = {
    "servo": ("position", {"stiffness": 8, "damping": 0.3}, 1),
    "saturated": ("position", {"stiffness": 50, "damping": 0.1, "effort_limit": 0.5}, 3),
    "wheel": ("velocity", {"damping": 0.3}, 6),
    "torque": ("torque", {"damping": 0, "effort_limit": 0.4}, 0.6),
    "dc": ("velocity", {"damping": 1, "saturation_effort": 2, "speed_limit": 4}, 20),
    "dc_servo": ("position", {"stiffness": 30, "damping": 0.5, "saturation_effort": 3,
                              "speed_limit": 3}, 2),
    "limited": ("velocity", {"damping": 0.5, "speed_limit": 2}, -9),
    "dry": ("torque", {"damping": 0, "friction": 0.3}, 0.7),
    "viscous": ("velocity", {"damping": 0.3, "viscous_friction": 0.4}, 6),
    "armature": ("torque", {"damping": 0, "armature": 0.1}, 0.5),
    "late": ("velocity", {"damping": 0.3, "delay_s": 0.03}, 6),
    "spring": ("torque", {"damping": 0}, 0.2),
    "slide": ("position", {"stiffness": 200, "damping": 10, "effort_limit": 50, "speed_limit": 0.4,
                           "viscous_friction": 3}, 0.3),
}  # fmt: skip


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    own = {"spring": 'stiffness="3" springref="0.4" ref="0.1"', "slide": 'type="slide"'}
    wheels = "".join(
        f'<body name="{name}"><joint name="{name}" axis="0 1 0" {own.get(name, "")}/>'
        '<inertial pos="0 0 0" mass="1" diaginertia=".04 .04 .04"/></body>'
        for name in BENCH
    )
    xml = f"""<mujoco><compiler angle="radian"/><worldbody><body name="base"><freejoint/>{wheels}
        <geom type="box" size="1 1 .1" pos=".05 -.1 .1" mass="30"/>
        <site name="ahead" pos=".5 .2 0" euler="0.3 0 0"/><site name="behind" pos="-.3 0 0"/></body>
        </worldbody><actuator>
        <general name="ahead" site="ahead" gear="0 0 1 0 0 .1" ctrlrange="0 90"
                 dyntype="filter" dynprm=".04"/>
        <motor name="behind" site="behind" gear="0 0 1 0 0 -.2" ctrlrange="0 30"/>
        </actuator></mujoco>"""
    robot = {"joints": list(BENCH), "effort_limit": dict.fromkeys(BENCH, 5)}
    for name, (_, keys, _) in BENCH.items():
        for key, value in keys.items():
            robot.setdefault(key, {})[name] = value
    actions = [{"drive": d, "joints": name, "scale": x} for name, (d, _, x) in BENCH.items()]
    actions.append({"drive": "thrust", "scale": 40})
    return write(tmp_path_factory.mktemp("bench"), xml, robot, actions)


def work_the_bench(sim, task, device="cpu"):
    with closing(open_simulator(sim, task, Plane(), 2, device)) as simulator:
        env = configure(Env(task, simulator, training=False, auto_reset=False), STILL_START)
        weak = {"physics.motor_strength": 0.5, "physics.com_shift_m": 0.2}
        lift(configure(env, STILL_START | weak, slice(1, 2)))
        pos, vel = paths(env, np.outer([0] + [1] * 12 + [-1] * 8, np.ones(len(BENCH) + 2)))
        simulator.check_health()
        return pos, vel, *(to_numpy(part).copy() for part in simulator.state[2:4])


@pytest.mark.parametrize("sim", ["newton", "physx"])
def test_every_actuator_moves_alike_on_every_engine(bench, sim, subtests):
    ours, theirs = work_the_bench("mujoco", bench), work_the_bench(sim, bench)
    # Newton has MuJoCo's integrator, and PhysX one of its own.
    share = 0.005 if sim == "newton" else 0.08
    for column, name in enumerate(BENCH):
        with subtests.test(name):
            for expected, found in zip(ours[:2], theirs[:2], strict=True):
                reach = abs(expected[..., column]).max()
                assert reach > 0.05
                np.testing.assert_allclose(
                    found[..., column], expected[..., column], atol=share * reach
                )
    for expected, found in zip(ours[2:], theirs[2:], strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02 * abs(expected).max())


def test_a_rotor_pushes_with_its_lag_and_within_its_range(bench):
    env = lift(mujoco_env(1, STILL_START, bench, training=False))
    paths(env, np.outer([0, 1], np.ones(len(BENCH) + 2)))
    assert env.sim.thrust_n[0, -1] == pytest.approx([40 * (1 - math.exp(-0.0175 / 0.04)), 30])
