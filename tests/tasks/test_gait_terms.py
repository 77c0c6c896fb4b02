"""Terms that Isaac Lab lacks, on cases worked by hand, and the keys and gates of any reward."""

import math

import mujoco
import numpy as np
import pytest

import wq_tasks
from tests.sims.walker import JOINTS, trot, walker
from tests.support import mujoco_env
from wq_common.errors import WqError
from wq_tasks.arrays import Backend
from wq_tasks.draws import keys_for
from wq_tasks.terms.records import Episode, RobotState, StepEffects, View
from wq_tasks.terms.rewards import Tunable
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

pytestmark = pytest.mark.once

FEET = {"feet": ".*_foot", "foot_sites": "[fh][lr]"}
LEGS = ".*(hip|knee)"


class Case:
    """One walker with straight legs, whose feet's sites are 0.3 m under its base, and one term."""

    def __init__(self, folder, term, when=None, joints=None, **params):
        entry = {"term": term, "weight": 1, "params": params, "when": when, "joints": joints}
        self.task = walker(folder, FEET, rewards={"r": entry})
        env = mujoco_env(1, task=self.task)
        self.senses, self.grade = env.view().senses, 0.0
        self.robot = RobotState.at_rest(env.sim.backend, 1, len(JOINTS))
        self.robot.base_pos_w[0, 2] = 0.34
        self.command, self.torque = np.zeros(3), np.zeros((1, len(JOINTS)))
        self.read = {need.kind: kept for need, kept in self.senses.readings.items()}

    def turn(self, axis, angle):
        self.robot.base_quat_w[0] = math.cos(angle / 2), *math.sin(angle / 2) * np.eye(3)[axis]

    def bend(self, **angles):
        for column, joint in enumerate(self.task.robot.joints):
            self.robot.joint_pos[0, column] = joint.default_pos + angles.get(joint.name, 0)

    def value(self, command=None):
        episode = Episode.blank(Backend(), 1, len(JOINTS))
        episode.command[0] = self.command if command is None else command
        view = View(self.robot, episode, {}, PlaneSurface(Plane(grade=self.grade)), self.senses)
        (value,) = self.task.rewards[0].value(view, StepEffects(self.torque, None, None, None))
        return pytest.approx(value, abs=1e-9)


def test_tracking_at_the_origin_counts_vertical_speed(tmp_path):
    case = Case(tmp_path, "track_lin_vel", variance=0.25, vertical=True, pos_b=[0, 0, 0])
    case.robot.com_lin_vel_w[0], case.robot.base_ang_vel_b[0] = (1, 0.5, 0.2), (0, 0, 10)
    # The centre of mass is 1 cm ahead of the origin, so the spin adds 0.1 m/s to its left.
    assert case.value([0.7, 0.4, 9]) == math.exp(-(0.3**2 + 0.2**2) / 0.25)


def test_tracking_a_turn_counts_roll_and_pitch(tmp_path):
    case = Case(tmp_path, "track_yaw_rate", variance=0.5, roll_pitch=True)
    case.robot.base_ang_vel_b[0] = 0.3, -0.4, 1
    assert case.value([9, 9, 0.5]) == math.exp(-1)


def test_upright_follows_a_part(tmp_path):
    case = Case(tmp_path, "upright", variance=0.5, parts="fl_thigh")
    case.robot.joint_pos[0, 0] = math.pi / 6
    assert case.value() == math.exp(-0.5)


@pytest.mark.parametrize(("axis", "angle", "lean"), [(1, -0.3, 0), (1, 0.2, 0.5), (2, 2, 0.3)])
def test_upright_follows_the_normal_of_the_ground(tmp_path, axis, angle, lean):
    case = Case(tmp_path, "upright", variance=0.2, ground_m=[1.6, 1.0])
    case.grade = math.tan(0.3)
    case.turn(axis, angle)
    assert case.value() == math.exp(-(math.sin(lean) ** 2) / 0.2)


def test_height_is_above_the_mean_of_a_patch(tmp_path):
    case = Case(tmp_path, "height", target_m=0.3, ground_m=[0.3, 0.2], resolution_m=0.2)
    # Its rays are 0.15 m behind and 0.05 m ahead.
    case.grade = 0.4
    assert case.value() == (0.34 + 0.02 - 0.3) ** 2


def test_a_parts_roll_and_pitch_rate_is_in_the_worlds_axes(tmp_path):
    case = Case(tmp_path, "roll_pitch_rate", frame="world", parts="fl_thigh")
    case.robot.joint_vel[0, 0], case.robot.base_ang_vel_b[0] = 2, (1, 0, 3)
    assert case.value() == 1 + 4
    case.turn(0, math.pi / 2)
    assert case.value() == 1 + 9


def test_angular_momentum_is_mujocos(tmp_path):
    case = Case(tmp_path, "angular_momentum")
    model, data = case.task.robot.model, mujoco.MjData(case.task.robot.model)
    case.robot.base_ang_vel_b[0] = data.qvel[3:6] = 1, -2, 0.5
    data.qpos[7:] = 0
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    assert case.value() == (data.subtree_angmom[1] ** 2).sum()


@pytest.mark.parametrize(
    ("command", "std"), [([0.02, 0, -0.02], 0.1), ([0.3, 0.4, 0.9], 0.2), ([0.3, 0.4, -1], 0.4)]
)
def test_posture_loosens_with_the_command(tmp_path, command, std):
    stds = {"std": 0.1, "walking_std": {".*hip": 0.2, ".*knee": 0.4}}
    case = Case(tmp_path, "posture", None, LEGS, **stds, running_std={".*hip": 0.4, ".*knee": 0.8})
    case.bend(fl_hip=0.2, hr_knee=0 if std == 0.1 else -0.4, boom=1)
    assert case.value(command) == math.exp(-((0.2 / std) ** 2) * (1 if std == 0.1 else 2) / 8)


def test_the_terms_of_a_wheeled_dogs_joints(tmp_path):
    case = Case(tmp_path, "joint_deviation", size="norm")
    case.bend(fl_hip=0.3, hr_knee=-0.4)
    assert case.value() == 0.5
    for signs, expected in ((1, 0.3**2 + 0.1**2), ({"fl.*": 1, "hr.*": -1}, 1.7**2 + 2.7**2)):
        case = Case(tmp_path, "joint_mirror", None, ["fl.*", "hr.*"], signs=signs)
        case.bend(fl_hip=0.3, hr_knee=0.1)
        assert case.value() == expected
    for braking, expected in ((True, 6 + 4), (False, 6)):
        case = Case(tmp_path, "power", None, LEGS, braking=braking)
        case.torque[0, [0, 1, -1]], case.robot.joint_vel[0, [0, 1, -1]] = (2, 4, 9), (3, -1, 9)
        assert case.value() == expected
    case = Case(tmp_path, "upward")
    case.turn(0, math.pi / 3)
    assert case.value() == 1.5**2


def test_feet_aloft_and_touchdowns_are_counted(tmp_path):
    case = Case(tmp_path, "feet_aloft", least_s=0.05, most_s=0.5)
    case.read["timing"].air_s[0] = 0.04, 0.06, 0.49, 0.51
    assert case.value() == 2
    case = Case(tmp_path, "touchdowns")
    case.read["timing"].touchdown[0] = True, True, False, True
    assert case.value() == 3


def test_clearance_is_weighed_by_level_speed(tmp_path):
    case = Case(tmp_path, "foot_clearance", target_m=0.1, radius_m=0.04)
    case.robot.com_lin_vel_w[0] = 0.3, 0.4, 9
    assert case.value() == 4 * 0.06 * 0.5
    # Under the ring's highest point, the ground is at 0.022 m in front and -0.014 m behind.
    case.grade = 0.1
    assert case.value() == 2 * (0.082 + 0.046) * 0.5


def test_a_swing_and_its_landing_are_paid_at_touchdown(tmp_path):
    case = Case(tmp_path, "swing_height", target_m=0.1)
    case.read["peak"][0], case.read["timing"].touchdown[0] = (0.05, 0.12, 0.3, 0), (1, 1, 0, 0)
    assert case.value() == 0.5**2 + 0.2**2
    case = Case(tmp_path, "landing_force")
    case.read["force"][0, :] = 99
    case.read["force"][0, -1, 0], case.read["timing"].touchdown[0, 0] = (30, 0, 40), True
    assert case.value() == 50


@pytest.mark.parametrize("point", ["origin", "contact"])
def test_slip_counts_the_feet_that_are_down_now(tmp_path, point):
    case = Case(tmp_path, "foot_slip", squared=True, point=point)
    case.robot.com_lin_vel_w[0] = 0.3, 0.4, 9
    case.read["force"][0, -1, :2, 2] = case.read["force"][0, 0, 3, 2] = 0.1
    assert case.value() == 2 * 0.5**2


def test_contacts_count_physics_steps_or_parts(tmp_path):
    for count, expected in (("steps", 3), ("parts", 2)):
        case = Case(tmp_path, "contacts", parts=".*_shin", above_n=10, count=count)
        case.read["force"][0, :, :3, 0] = [[11, 11, 0], [11, 0, 0], [9, 9, 9], [0, -11, 0]]
        assert case.value() == expected


def test_the_critic_reads_the_feet(tmp_path):
    terms = ["foot_height", "foot_air_time", "foot_contact", "foot_force"]
    env = mujoco_env(1, task=walker(tmp_path, FEET, privileged=terms))
    for step in range(46):
        seen = env.step(trot(step)[None]).critic_obs[0, len(JOINTS) :]
    (height_m, air_s, down), force = seen[:12].reshape(3, 4), seen[12:].reshape(4, 3)
    assert 0 < down.sum() < 4
    assert (air_s > 0).tolist() == (down == 0).tolist() == (height_m > 0.02).tolist()
    assert np.sign(force) * np.expm1(abs(force)) == pytest.approx(env.sim.contact_force_w[0, -1])
    assert (force[:, 2] > 0).tolist() == (down == 1).tolist()


@pytest.mark.parametrize(
    ("when", "share"),
    [
        ({"command_above": 1.69}, 1),
        ({"command_above": 1.71}, 0),
        ({"command_above": 0.51, "size": "xy"}, 0),
        ({"command_below": 1.31, "size": "norm"}, 1),
        ({"command_below": 1.29, "size": "norm"}, 0),
        ({"speed_below": 0.9}, 0),
        ({"speed_below": 1.1, "upright": 0.8}, 0.5 / 0.8),
        ({"upright": 0.4}, 1),
    ],
)
def test_a_gate_opens_as_it_says(tmp_path, when, share):
    case = Case(tmp_path, "upward", when)
    case.turn(0, math.pi / 3)
    case.robot.com_lin_vel_w[0, 0] = 1
    assert case.value([0.3, 0.4, -1.2]) == share * 1.5**2


@wq_tasks.reward
def above_a_mark(view, step, mark_m: Tunable):
    return 0 * view.height_m + mark_m


def test_rows_of_one_environment_differ_in_a_rewards_numbers(tmp_path):
    entry = {"term": "above_a_mark", "weight": 50, "params": {"mark_m": 2}}
    task = walker(tmp_path, commands={}, rewards={"r": entry | {"when": {"command_below": 9}}})
    env = mujoco_env(3, task=task)
    for row, keys in enumerate([{}, {"reward.r.mark_m": 3}, {"reward": {"r.command_below": 0}}]):
        env.configure(slice(row, row + 1), task.resolve(keys), keys_for("k", np.arange(1)))
    assert env.step(env.action).reward == pytest.approx([2, 3, 0])
    assert not task.schema["reward.r.mark_m"].open_to_suites


@pytest.mark.parametrize(
    ("term", "params", "cause"),
    [
        ("upright", {"variance": 0}, "variance: 0 is outside"),
        ("upright", {"variance": "wide"}, "variance: .*valid number"),
        ("upright", {"parts": ".*_thigh"}, "one part"),
        ("track_lin_vel", {"frame": "world"}, "unknown frame 'world'"),
        ("posture", {"std": {".*hip": 1}}, "std: it has no number for fl_knee"),
        ("posture", {"std": 0}, "above 0"),
        ("joint_mirror", {}, "even number"),
        ("contacts", {"parts": "trunk", "steps": -1}, "steps: -1 is outside"),
    ],
)
def test_a_bad_parameter_is_refused(tmp_path, term, params, cause):
    with pytest.raises(WqError, match=f"rewards: r: .*{cause}"):
        Case(tmp_path, term, **params)
