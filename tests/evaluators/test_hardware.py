"""The metrics of motors and feet, on episodes that are worked out by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.sims.walker import walker
from tests.support import VELOCITY, constant_policy, extending, traces, write_suite
from wq_evaluators.hardware.gait import measure_gait
from wq_evaluators.hardware.gauges import gauges_of
from wq_evaluators.judging.rollout import still_trace
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.files import load_suite
from wq_onboard.networks import Mlp
from wq_tasks.arrays import Backend
from wq_tasks.catalog import get_task
from wq_tasks.files.parts import PartFinder
from wq_tasks.terms.contacts import Senses
from wq_tasks.terms.objectives import Effort, Signals
from wq_tasks.terms.records import RobotState, View
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.surface import surface
from wq_tasks.terrain.tiles import Stairs

GO1, M20, G1 = (get_task(f"{robot}-Velocity-v0") for robot in ("Go1", "M20", "G1"))
# 4 s at 50 Hz.
STEPS, DT = 200, 0.02
TIME = np.arange(STEPS) * DT


def episode(task=GO1, *, torque_nm=0.0, load=0.0, terrain=None, **signals):
    """A robot that stands in its default pose and is told to go 1 m/s, but for `signals`."""
    still = still_trace(task, load_suite("nominal", task).scenarios[0], "completed")
    given = {
        "command": [1, 0, 0],
        "base_pos_w": [0, 0, task.robot.standing_height_m],
        "joint_pos": [joint.default_pos for joint in task.robot.joints],
    } | signals
    columns = (
        np.broadcast_to(given.get(name, own[0]), (STEPS, own.shape[1])).astype(np.float32)
        for name, own in still.signals._asdict().items()
    )
    shape = STEPS - 1, len(task.robot.joints)
    effort = Effort(*(np.broadcast_to(each, shape) for each in (torque_nm, load)))
    return replace(still, signals=Signals(*columns), effort=effort, terrain=terrain or Plane())


def read(task=GO1, **given):
    return gauges_of(task).read(episode(task, **given))


def on_joint(index, values, width=12):
    return np.outer(values, np.eye(width)[index])


def test_heat_is_the_worst_motors_rms_over_its_own_limit():
    # The calf's 12 N m is the greater, but the thigh has 23.7 N m to its 35.55.
    torque = on_joint(1, np.resize([0, 15], STEPS - 1)) + on_joint(2, np.full(STEPS - 1, -12))
    row = read(torque_nm=torque)
    assert row["hottest_motor"] == "FR_thigh_joint"
    assert row["motor_heat"] == pytest.approx(15 * (99 / 199) ** 0.5 / 23.7)


def test_saturation_counts_steps_in_which_any_motor_is_spent():
    load = np.zeros((STEPS - 1, 12))
    load[:20, 0], load[10:30, 5], load[100:, 7] = 0.96, -1, 0.94
    assert read(load=load)["torque_saturation"] == pytest.approx(30 / 199)


@pytest.mark.parametrize(
    ("cycle", "change", "chatter"),
    [([0.1, -0.1], 0.2, 1), ([0, 0.1, 0, -0.1], 0.1, 0.5), ([0.005, -0.005], 0.01, 0)],
)
def test_smoothness_is_the_size_of_torque_changes_and_how_often_they_reverse(
    cycle, change, chatter
):
    row = read(load=on_joint(4, np.resize(cycle, STEPS - 1)))
    assert row["torque_change"] == pytest.approx(change)
    assert row["torque_chatter"] == pytest.approx(chatter, abs=0.01)


def test_a_joint_is_at_its_limit_within_a_hundredth_of_its_range():
    pos = episode().signals.joint_pos.copy()
    # The hip's range is +-0.863.
    pos[:30, 0], pos[30:50, 3], pos[50:, 0] = 0.85, -0.9, 0.84
    assert read(joint_pos=pos)["joint_limit_share"] == 0.25


def test_transport_cost_is_positive_work_over_weight_and_distance():
    # 10 N m drives one joint at 2 rad/s, while another is braked, and the robot makes 0.5 m/s.
    moving = {
        "joint_pos": on_joint(1, 2 * TIME) - on_joint(4, TIME),
        "travel_m": np.outer(TIME, [0.3, 0.4]),
        "torque_nm": 10.0,
    }
    cost = 20 / (12.743 * 9.81 * 0.5)
    assert read(**moving)["transport_cost"] == pytest.approx(cost, rel=1e-3)
    assert "transport_cost" not in read(**moving, command=[0.2, 0, 0.5])
    assert read(**moving | {"travel_m": 0})["transport_cost"] == pytest.approx(10 * cost, rel=1e-3)
    metered = replace(GO1, objective=replace(GO1.objective, power_w=lambda _: np.full(STEPS, 60)))
    assert read(metered, **moving)["transport_cost"] == pytest.approx(3 * cost, rel=1e-3)


def test_a_response_is_the_share_of_a_command_that_is_followed():
    sign = np.where(TIME < 2, 1, -1)[:, None]
    row = read(
        command=sign * [0.8, 0.1, 0.4], com_lin_vel_b=sign * [0.6, 0, 0], base_ang_vel_b=[0, 0, 0.3]
    )
    assert (row["forward_response"], row["yaw_response"]) == pytest.approx((0.75, 0), abs=1e-6)
    assert "sideways_response" not in row


def gait_of(phases, *, period=25, swings=10, peaks_m=0.06, task=GO1, trace=None):
    """Each foot rises evenly to its peak and falls again, aloft for `swings` - 1 steps."""
    since = (np.arange(STEPS) - 1 - period * np.array(phases)[:, None]).round() % period
    rise = (1 - abs(2 * since / np.reshape(swings, (-1, 1)) - 1)).clip(0)
    height_m = np.reshape(peaks_m, (-1, 1)) * rise
    slip = np.where(height_m > 0, 9.0, 0.25) * (np.roll(height_m, -1, 1) == 0)
    walking = np.ones(STEPS, bool)
    return measure_gait(gauges_of(task).feet, height_m, slip, walking, trace or episode(task))


def test_a_trots_figures():
    # The feet are FR, FL, RR, RL. Each makes 8 whole swings of 9 steps, falling 1.2 cm a step.
    assert gait_of([0, 0.48, 0.48, 0]) == pytest.approx(
        {
            "swing_height_m": 0.06,
            "step_rate_hz": 2,
            "duty_factor": 16 / 25,
            "foot_slip_m_s": 0.25,
            "touchdown_m_s": 0.6,
            "gait_asymmetry": 0,
            "gait": "trot",
            "lame_foot": None,
        }
    )


@pytest.mark.parametrize(
    ("name", "phases", "more"),
    [
        ("pace", [0, 0.5, 0, 0.5], {}),
        ("bound", [0, 0, 0.5, 0.5], {}),
        ("pronk", [0, 0, 0, 0], {}),
        ("walk", [0, 0.5, 0.75, 0.25], {"swings": 6}),
        ("shuffle", [0, 0.5, 0.5, 0], {"period": 8, "swings": 4, "peaks_m": 0.014}),
        ("stand", [0, 0.5, 0.5, 0], {"peaks_m": 0.002}),
        ("walk", [0, 0.5], {"task": G1}),
        ("run", [0, 0.5], {"task": G1, "swings": 18}),
        ("roll", [0, 0.5, 0.5, 0], {"task": M20, "swings": 4}),
    ],
)
def test_a_gait_is_named_by_which_feet_move_together(name, phases, more):
    assert gait_of(phases, **more)["gait"] == name


def test_a_foot_is_lame_if_it_lifts_or_bears_far_less_than_its_mirror():
    trot = [0, 0.48, 0.48, 0]
    assert gait_of(trot, peaks_m=[0.06, 0.06, 0.02, 0.06])["lame_foot"] == "RR"
    assert gait_of(trot, peaks_m=[0.06, 0.06, 0.03, 0.06])["lame_foot"] is None
    spared = gait_of(trot, swings=[10, 18, 10, 10])
    assert (spared["lame_foot"], spared["gait_asymmetry"]) == ("FL", pytest.approx(0.5, abs=0.01))
    sent_left = episode()
    sent_left = replace(sent_left, settings={**sent_left.settings, "command.sideways_m_s.low": 0})
    assert gait_of(trot, swings=[10, 18, 10, 10], trace=sent_left)["lame_foot"] is None


@pytest.mark.parametrize(("rolled", "slip"), [(0, 2), (1, 0), (0.75, 0.5)])
def test_a_dragged_wheel_slips_and_a_rolling_one_does_not_even_on_a_slope(rolled, slip):
    angle, trace = 0.3, episode(M20)
    along, up = np.array([[np.cos(angle), 0, np.sin(angle)], [-np.sin(angle), 0, np.cos(angle)]])
    pos = trace.signals.joint_pos.copy()
    forward = M20.robot.model.joint("fl_wheel_joint").axis[1]
    pos[:, 12:] = (forward * rolled * 2 * TIME / 0.09)[:, None]
    row = read(
        M20,
        terrain=Plane(np.tan(angle)),
        joint_pos=pos,
        base_pos_w=np.outer(2 * TIME, along) + M20.robot.standing_height_m * up,
        base_quat_w=[np.cos(angle / 2), 0, -np.sin(angle / 2), 0],
    )
    assert (row["foot_slip_m_s"], row["gait"]) == (pytest.approx(slip, abs=0.002), "roll")
    assert (row["swing_height_m"], row["step_rate_hz"], row["duty_factor"]) == (0, 0, 1)


def test_the_feet_are_as_high_as_terms_see_them_in_any_pose(tmp_path):
    rng, stairs = np.random.default_rng(0), Tiles((Stairs(0.1, steps=5),))
    for task, terrain in ((G1, Plane()), (walker(tmp_path, {"feet": ["drum", "fist"]}), stairs)):
        quat = rng.normal(size=(STEPS, 4))
        trace = episode(
            task,
            terrain=terrain,
            joint_pos=rng.uniform(-1, 1, (STEPS, len(task.robot.joints))),
            base_pos_w=rng.uniform(-3, 3, (STEPS, 3)),
            base_quat_w=quat / np.linalg.norm(quat, axis=1, keepdims=True),
        )
        s, zeros = trace.signals, np.zeros((STEPS, 3))
        state = RobotState(s.base_pos_w, s.base_quat_w, zeros, zeros, s.joint_pos, s.joint_vel)
        view = View(state, None, {}, surface(terrain, Backend()), Senses(zeros))
        theirs = view.clearance_m(PartFinder(task.robot, task.robot.foot_patterns).feet)
        np.testing.assert_allclose(gauges_of(task).feet.follow(trace)[0].T, theirs, atol=1e-4)


def test_only_a_robot_on_legs_or_with_named_feet_has_a_gait(tmp_path):
    assert gauges_of(VELOCITY).feet is None
    feet = gauges_of(walker(tmp_path)).feet
    assert (feet.names, feet.pairs) == (("fl", "fr", "hl", "hr"), ((0, 1), (2, 3)))


def holding(task, action):
    width, action = task.contract.obs_width, np.asarray(action, np.float32)
    layer, ones = (np.zeros((width, len(action)), np.float32), action), np.ones(width, np.float32)
    return Policy("holding", Mlp((layer,), "elu", 0 * ones, ones), task.contract)


def test_load_is_measured_against_a_dc_motors_curve(tmp_path):
    """A flywheel under a steady 1 N m speeds up until its motor has no more than that to give."""
    (tmp_path / "top.xml").write_text("""<mujoco><worldbody><body pos="0 0 0.1"><freejoint/>
      <geom name="box" type="box" size="0.5 0.5 0.1" mass="50"/><body pos="0 0 0.2">
      <joint name="spin" axis="0 0 1" armature="0.1"/><geom size="0.01" mass="0.01"/>
      </body></body></worldbody></mujoco>""")
    motor = {"effort_limit": 4, "saturation_effort": 5, "speed_limit": 20, "damping": 0}
    document = {
        "robot": {"model": "top.xml", "joints": ["spin"], **motor},
        "actions": [{"drive": "torque", "scale": 1}],
        "observations": ["joint_vel"],
    }
    (tmp_path / "top.yaml").write_text(json.dumps(document))
    task = get_task(tmp_path / "top.yaml")
    suite = "set: {episode_s: 2, reset.joint_vel_rad_s: 0}\nscenarios: {spin: {}}"
    (trace,) = traces(holding(task, [1]), write_suite(tmp_path, suite), 1, task)
    # At 10 rad/s^2, it has 4 N m until 0.4 s, 2.5 N m at 1 s, and 1 / 0.95 N m at 1.58 s.
    assert trace.effort.load[[10, 50, 90], 0] == pytest.approx([0.25, 0.4, 1], abs=0.005)
    assert trace.effort.torque_nm[:75] == pytest.approx(1)
    assert gauges_of(task).read(trace)["torque_saturation"] == pytest.approx(0.21, abs=0.015)


@pytest.mark.parametrize(
    ("ends", "cause"),
    [({"tilt_deg": 3}, "tilt"), ({"height_m": 0.26}, "height"), ({}, None)],
)
def test_a_fall_names_the_rule_that_ended_it(tmp_path, ends, cause):
    task = extending(tmp_path, "Go1-Velocity-v0", terminations=ends)
    suite = write_suite(tmp_path, "set: {episode_s: 0.4}\nscenarios: {short: {}}")
    (trace,) = traces(holding(task, [0, 0.3, -0.6] * 2 + [0] * 6), suite, 1, task)
    assert gauges_of(task).read(trace)["fall_cause"] == cause


def test_an_episode_that_blew_up_has_a_cause_and_no_figures(tmp_path):
    (trace,) = traces(constant_policy([np.nan] * 4), "cruise", 1)
    assert gauges_of(VELOCITY).read(trace) == {"fall_cause": "blew_up"}
