"""A draft drives its robot as the trainer did: with the limits that it enforced, and no others."""

import pytest

from tests.trainer_logs import (
    ISAAC,
    LOSSLESS,
    MOTOR,
    NEWTON,
    RADIUS_M,
    WHEELS,
    changed,
    init,
    play,
    stock,
    trolley,
)
from wq_tasks.files.drafting.isaac import from_isaac

LOSSY = trolley('damping="0.3" frictionloss="0.2"')
TORQUE = {"actions.hubs.class_type": "isaaclab.envs.mdp:JointEffortAction"}


def motor(kind=None, **keys):
    keys |= {"class_type": f"isaaclab.actuators:{kind}"} if kind else {}
    return {f"{MOTOR}.{key}": value for key, value in keys.items()}


def robot(changes, env=ISAAC):
    return from_isaac(changed(env, changes), list(WHEELS)).document["robot"]


DC = motor("DCMotor", saturation_effort=3, actuator_effort_limit=3, actuator_velocity_limit=5)


# The servo asks for 8 rad/s with a torque of 0.4 (8 - w).
@pytest.mark.parametrize(
    ("changes", "model", "rad_s"),
    [
        (LOSSLESS, LOSSY, 8),
        (NEWTON, LOSSY, (0.4 * 8 - 0.2) / (0.4 + 0.3)),
        (motor(viscous_friction=0.2), None, 0.4 * 8 / 0.6),
        (motor(friction=0.8, dynamic_friction=0.8), None, 6),
        (motor(friction=0.8, dynamic_friction=0.1) | NEWTON, None, 6),
        (motor(joint_velocity_limit=3), None, 3),
        (motor(velocity_limit_sim=3), None, 3),
        (motor(joint_velocity_limit=3) | NEWTON, None, 8),
        (motor(actuator_velocity_limit=3), None, 8),
        (motor("IdealPDActuator", effort_limit=3, velocity_limit=3), None, 8),
        (DC, None, 5),
        (DC | NEWTON, None, 5),
        (DC | motor(joint_velocity_limit=2), None, 2),
        (TORQUE | motor(damping=0, viscous_friction=2), None, 8 / 2),
    ],
)
def test_the_top_speed_is_the_trainers(tmp_path, changes, model, rad_s):
    assert init(tmp_path, changes, model).todo == []
    env, _ = play(tmp_path, 1)
    assert env.sim.state.com_lin_vel_w[0, 0] == pytest.approx(rad_s * RADIUS_M, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "limit_nm"),
    [
        (motor(actuator_effort_limit=1), 3),
        (motor(joint_effort_limit=None, actuator_effort_limit=1), None),
        (motor(joint_effort_limit=None, effort_limit=1), 1),
        (motor(joint_effort_limit=None, effort_limit_sim=2, effort_limit=1), 2),
        (motor("IdealPDActuator", actuator_effort_limit=7), 7),
        (motor("IdealPDActuator"), None),
        (TORQUE, 1e9),
    ],
)
def test_only_the_torque_limit_that_acted_is_taken(changes, limit_nm):
    assert robot(changes).get("effort_limit") == limit_nm


def test_a_joint_that_a_map_leaves_out_gets_0_and_not_the_models_value(tmp_path):
    assert init(tmp_path, motor(armature={"[ab]": 0.05})).todo == []
    joints = play(tmp_path, 0, 1)[0].task.robot.joints
    assert [joint.armature for joint in joints] == [0.05, 0.05, 0, 0]


def test_a_delay_is_drawn_only_where_isaac_lab_drew_it():
    delayed = motor("DelayedPDActuator", min_delay=1, max_delay=4)
    assert robot(delayed)["delay_s"] == 0.02
    assert robot(delayed | {"sim.use_newton_actuators": False})["delay_s"] == [0.005, 0.02]
    assert robot(delayed, ISAAC | {"sim": {"dt": 0.005}})["delay_s"] == [0.005, 0.02]


@pytest.mark.parametrize(
    ("changes", "model", "cause"),
    [
        (motor(friction=0.3), None, "friction at rest"),
        (motor(friction=0, dynamic_friction=0), LOSSY, "give robot.viscous_friction"),
        (motor(friction=0, viscous_friction=0), LOSSY, "give robot.friction"),
        (motor(joint_velocity_limit={"a": 4}), None, "a limit of 0"),
        (motor("ActuatorNetLSTM", network_file="x.pt", effort_limit=3), None, "ActuatorNetLSTM"),
        (motor(class_type="my_lab:DCMotor", effort_limit=3), None, "my_lab:DCMotor"),
    ],
)
def test_a_motor_that_cannot_be_matched_is_one_todo(tmp_path, changes, model, cause):
    (todo,) = init(tmp_path, changes, model).todo
    assert cause in todo


MAST = {
    "scene.robot.joint_ordering": [*WHEELS, "mast"],
    "scene.robot.init_state.joint_pos": {"mast": 0.6},
    "scene.robot.actuators.mast": ISAAC["scene"]["robot"]["actuators"]["hubs"]
    | {"joint_names_expr": ["mast"], "stiffness": 10},
}


@pytest.mark.parametrize(
    ("changes", "angle"),
    [
        ({}, 0),
        ({"actions.idle": ISAAC["actions"]["hubs"] | {"joint_names": []}}, 0),
        ({"events.all": stock("reset_scene_to_default", {"reset_joint_targets": True})}, 0.6),
    ],
)
def test_a_joint_that_no_action_names_goes_where_its_target_was(tmp_path, changes, angle):
    assert init(tmp_path, MAST | changes, trolley(mast=True)).todo == []
    env, _ = play(tmp_path, 0)
    assert env.task.contract.action_width == 4
    assert env.sim.state.joint_pos[0, -1] == pytest.approx(angle, abs=0.01)


@pytest.mark.parametrize(
    ("ends", "operation", "damping"),
    [
        ([0.8, 1.2], "scale", 0.4),
        ([2, 2], "scale", 0.8),
        ([0.1, 0.3], "add", 0.6),
        ([0.1, 0.9], "abs", 0.4),
        ([0.7, 0.7], "abs", 0.7),
    ],
)
def test_an_event_that_changes_gains_for_good_is_carried_over(ends, operation, damping):
    params = {"damping_distribution_params": ends, "operation": operation}
    params["asset_cfg"] = {"name": "robot", "joint_names": ["a"]}
    drafted = robot({"events.gains": stock("randomize_actuator_gains", params, mode="startup")})
    expected = {"a": damping, "b": 0.4, "c": 0.4, "d": 0.4}
    assert drafted["damping"] == (0.4 if damping == 0.4 else expected)
