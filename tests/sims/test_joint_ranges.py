"""`robot.ranges`: joints' losses that are drawn for each robot, on every engine."""

import json
from contextlib import closing

import numpy as np
import pytest

from tests.support import STILL_START, configure
from wq_common.errors import WqError
from wq_evaluators.suites.files import load_suite
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

# A heavy base with a flywheel for each loss, which has none of it until that is drawn.
RANGES = {"armature": [0.02, 0.08], "friction": [0.1, 0.6], "viscous_friction": [0.1, 0.4]}
INERTIA, TORQUE_NM, DURATION_S = 0.04, 1.0, 0.2


def flywheels(folder, ranges, **robot):
    wheels = "".join(
        f'<body name="{name}"><joint name="{name}" axis="0 1 0"/>'
        f'<inertial pos="0 0 0" mass="1" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/></body>'
        for name in RANGES
    )
    (folder / "robot.xml").write_text(
        f'<mujoco><worldbody><body name="base"><freejoint/>{wheels}'
        '<geom type="box" size="2 2 .1" mass="100"/></body></worldbody></mujoco>'
    )
    own = {"model": "robot.xml", "joints": [*RANGES], "damping": 0, "effort_limit": 5}
    document = {
        "robot": own | {"ranges": ranges} | robot,
        "actions": [{"drive": "torque", "scale": TORQUE_NM}],
        "observations": ["joint_vel"],
    }
    (folder / "task.yaml").write_text(json.dumps(document))
    return get_task(folder / "task.yaml")


@pytest.mark.parametrize(
    "sim", ["mujoco", *(pytest.param(n, marks=pytest.mark.isaac) for n in ("newton", "physx"))]
)
def test_each_flywheel_spins_up_as_its_own_drawn_loss_allows(tmp_path, sim):
    task = flywheels(tmp_path, {name: {name: ends} for name, ends in RANGES.items()})
    keys = {f"physics.joint.{name}.{name}": ends for name, ends in RANGES.items()}
    with closing(open_simulator(sim, task, Plane(), 8)) as simulator:
        env = Env(task, simulator, training=False, auto_reset=False)
        configure(configure(env, STILL_START | keys), STILL_START, slice(0, 2))
        simulator.state.base_pos_w[:, 2] = 50
        simulator.write(simulator.backend.array(np.ones(8, bool)))
        for _ in range(round(DURATION_S / task.control_dt_s)):
            env.step(simulator.backend.array(np.ones((8, 3))))
        simulator.check_health()
        speeds = to_numpy(simulator.state.joint_vel).copy()
        drawn = np.array([to_numpy(env.params[key]) for key in keys])
    assert not drawn[:, :2].any()
    assert np.all(np.ptp(drawn[:, 2:], axis=1) > 0.3 * np.ptp([*RANGES.values()], axis=1))
    armature, dry, viscous = drawn + 1e-6
    expected = [
        TORQUE_NM * DURATION_S / (INERTIA + armature),
        (TORQUE_NM - dry) * DURATION_S / INERTIA,
        -TORQUE_NM / viscous * np.expm1(-viscous * DURATION_S / INERTIA),
    ]
    np.testing.assert_allclose(speeds.T, expected, rtol=0.03)


def test_training_draws_from_the_ranges_and_the_judge_keeps_the_robot_and_its_ids(tmp_path):
    plain, ranged = (flywheels(tmp_path, r, friction=0.2) for r in ({}, {"friction": [0.1, 0.6]}))
    key = "physics.joint.armature.friction"
    assert [ranged.resolve()[f"{key}.{end}"] for end in ("low", "high")] == [0.1, 0.6]
    assert [ranged.nominal[f"{key}.{end}"] for end in ("low", "high")] == [0.2, 0.2]
    assert ranged.model_id == plain.model_id
    assert load_suite("nominal", ranged).id == load_suite("nominal", plain).id


@pytest.mark.parametrize(
    ("ranges", "robot", "message"),
    [
        ({"friction": [-1, 1]}, {}, r"robot\.ranges\.friction"),
        ({"friction": {"elbow": [0, 1]}}, {}, r"robot\.ranges: unknown joint 'elbow'"),
        ({"armature": [0, 1]}, {"armature": 0.5, "damping": 30}, r"robot\.ranges: .* too light"),
    ],
)
def test_a_range_that_makes_no_sense_is_refused(tmp_path, ranges, robot, message):
    with pytest.raises(WqError, match=message):
        flywheels(tmp_path, ranges, **robot)
