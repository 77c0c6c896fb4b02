"""Ports of Isaac Lab tasks with every kind of actuator, held against flights in both engines."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wq_lab
import wq_tasks
from tests.actuated_robots import MODELS
from wq_common.config import read_yaml
from wq_evaluators.port.check import check_port
from wq_evaluators.port.observations import compare_observations
from wq_evaluators.port.rewards import compare_rewards, rebuild
from wq_tasks.files.build import build_task
from wq_tasks.sims.port_trace import PortTrace

pytestmark = pytest.mark.isaac

RECORDED = {"physx": ["rover", "walker", "play", "rewarded"]}
RECORDED["newton"] = ["rover", "walker", "rewarded"]
CASES = [f"{sim}/{robot}" for sim in RECORDED for robot in MODELS]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded")
    for sim, cases in RECORDED.items():
        command = [sys.executable, "-m", "tests.actuated_project", root / sim, sim, *cases]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    return root


class Port:
    """The captured task file of a case, to change and check."""

    def __init__(self, recorded, tmp_path, case, trace_of=None):
        self.folder, self.model = tmp_path, MODELS[Path(case).name]
        self.document = read_yaml(recorded / case / "captured.yaml")
        self.trace = PortTrace.read(recorded / (trace_of or case) / "port.trace")

    def scale(self, key, joint, factor):
        robot = self.document["robot"]
        if not isinstance(robot[key], dict):
            robot[key] = dict.fromkeys(robot["joints"], robot[key])
        robot[key][joint] *= factor

    def edit(self, body, old, new):
        before, name, after = self.model.partition(f'<body name="{body}"')
        assert old in after
        self.model = before + name + after.replace(old, new, 1)

    def task(self):
        (self.folder / "robot.xml").write_text(self.model)
        return build_task(self.document, self.folder, "port")

    def check(self):
        return check_port(self.task(), self.trace)

    def faults(self):
        return {(fault.term, fault.cause): fault.detail for fault in self.check().faults}


@pytest.fixture
def port(recorded, tmp_path):
    return lambda *case: Port(recorded, tmp_path, *case)


@pytest.mark.parametrize("case", CASES)
def test_the_captured_port_passes(port, case):
    checked = port(case).check()
    assert checked.passed, checked
    assert checked.tested_dynamics
    assert {finding.cause for finding in checked.findings} <= {"time step", "armature"}


@pytest.mark.parametrize("case", CASES)
def test_the_port_drafted_from_the_logged_configuration_passes(recorded, tmp_path, case):
    folder = recorded / case
    draft = wq_lab.init(folder / "robot.xml", tmp_path / "task.yaml", source=folder / "env.yaml")
    # All that it leaves open is the order of the joints, which Isaac Lab does not log.
    assert (draft.todo, draft.document["robot"].pop("order_guessed")) == ([], True)
    trace = PortTrace.read(folder / "port.trace")
    draft.document["robot"]["joints"] = trace.joints
    checked = check_port(build_task(draft.document, tmp_path, "drafted"), trace)
    assert checked.passed, checked
    assert checked.tested_dynamics


def joint_of(case, kind):
    return kind if case.endswith("rover") else f"{kind}_knee"


CHANGES = [
    ("damping", "implicit", 0.7),
    ("damping", "delayed", 1.3),
    ("effort_limit", "implicit", 1.3),
    ("effort_limit", "ideal", 0.7),
    ("free_speed", "dc", 1.3),
    ("saturation_effort", "dc", 0.7),
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("key", "kind", "factor"), CHANGES)
def test_a_drive_that_is_30_percent_off_is_named(port, case, key, kind, factor):
    (wrong := port(case)).scale(key, joint := joint_of(case, kind), factor)
    # PhysX takes this stiff servo to its target within a step, with either gain.
    shown = set() if (case, key, kind) == ("physx/rover", "damping", "implicit") else {"motion"}
    assert wrong.faults().keys() == {(joint, cause) for cause in {key.replace("_", " "), *shown}}


def test_a_viscous_friction_that_is_30_percent_off_is_named(port):
    (wrong := port("physx/rover")).scale("viscous_friction", "ideal", 1.3)
    assert wrong.faults().keys() - {("ideal", "motion")} == {("ideal", "viscous friction")}


@pytest.mark.parametrize("robot", MODELS)
@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_a_speed_limit_that_is_30_percent_off_is_named(port, robot, factor):
    (wrong := port(f"physx/{robot}")).scale(
        "speed_limit", joint := joint_of(robot, "implicit"), factor
    )
    assert wrong.faults().keys() == {(joint, "speed limit"), (joint, "motion")}


def test_a_speed_limit_that_newton_ignored_is_named(port):
    (wrong := port("newton/rover")).document["robot"]["speed_limit"] = {"implicit": 25}
    assert wrong.faults().keys() == {("implicit", "speed limit"), ("implicit", "motion")}


@pytest.mark.parametrize("sim", RECORDED)
@pytest.mark.parametrize(
    ("robot", "body", "old", "new"),
    [
        ("rover", "hull", "4", "5.2"),
        ("rover", "dc", "0.5", "0.35"),
        ("walker", "trunk", "6", "4.2"),
        ("walker", "ideal_calf", "0.25", "0.325"),
    ],
)
def test_a_mass_that_is_30_percent_off_is_named(port, sim, robot, body, old, new):
    (wrong := port(f"{sim}/{robot}")).edit(body, f'mass="{old}"', f'mass="{new}"')
    faults = wrong.faults()
    assert {term for term, cause in faults if cause == "mass"} - {"robot"} == {body}
    # A heavy base hardly moves in the air, so may show only by its weight.
    expected = {"mass"} if body in ("hull", "trunk") else {"mass", "motion"}
    assert expected <= {cause for _, cause in faults} <= {"mass", "inertia", "motion"}


@pytest.mark.parametrize("sim", RECORDED)
def test_the_models_own_losses_on_top_of_the_drives_are_named(port, sim):
    wrong = port(f"{sim}/rover")
    del wrong.document["robot"]["friction"], wrong.document["robot"]["viscous_friction"]
    assert {(wheel, "viscous friction") for wheel in ("dc", "delayed")} <= wrong.faults().keys()


@pytest.mark.parametrize("case", CASES)
def test_a_lost_delay_is_named(port, case):
    del (wrong := port(case)).document["robot"]["delay_s"]
    named = {term for term, cause in wrong.faults() if cause == "delay"}
    assert named == {name for name in wrong.trace.joints if name.startswith("delayed")}


@pytest.mark.parametrize("sim", RECORDED)
def test_what_a_trace_has_no_value_of_is_found_from_the_motion_alone(port, sim):
    (wrong := port(f"{sim}/walker")).edit("dc_calf", "<joint ", '<joint stiffness="2" ')
    faults = wrong.faults()
    assert faults.keys() == {("dc_knee", "spring"), ("dc_knee", "motion")}
    assert faults["dc_knee", "spring"].endswith("and here it is 2")


def test_what_acts_only_in_the_judges_simulator_is_a_fault(port):
    wrong = port("physx/rover")
    brake = '<tendon><fixed frictionloss="1"><joint joint="turret" coef="1"/></fixed></tendon>'
    wrong.model = wrong.model.replace("</mujoco>", f"{brake}</mujoco>")
    assert wrong.faults().keys() == {("turret", "judge")}


def test_the_gap_of_the_judges_own_step_is_told(port):
    (note,) = (each for each in port("physx/rover").check().findings if each.cause == "time step")
    assert not note.fault
    assert re.fullmatch(r"at 200 Hz .* up to \d+% .*; with physics_hz: \d+, by \d+%", note.detail)


def test_randomisation_pushes_and_resets_neither_fail_a_port_nor_hide_a_fault(port):
    played = port("physx/walker", "physx/play")
    assert (played.trace.age[1:] == 0).any()
    assert np.ptp(played.trace.flights.drawn["delay_s"], axis=0).max() == pytest.approx(0.01)
    played.document["robot"]["delay_s"] = {"delayed.*": [0.005, 0.015]}
    checked = played.check()
    assert checked.passed, checked
    assert checked.tested_dynamics
    played.scale("damping", "dc_knee", 1.3)
    played.edit("ideal_calf", 'mass="0.25"', 'mass="0.325"')
    assert {("dc_knee", "damping"), ("ideal_calf", "mass")} <= played.faults().keys()


@wq_tasks.observation
@wq_tasks.remembers(count=1)
def gyro_if_it_has_counted_right(view):
    count = view.episode.memory["count"]
    error = count - view.episode.age[:, None]
    count += 1
    return view.robot.base_ang_vel_b + error


def test_a_term_that_remembers_is_replayed_in_order(port):
    played = port("physx/walker", "physx/play")
    played.document["observations"][0]["term"] = "gyro_if_it_has_counted_right"
    assert not list(compare_observations(played.task(), played.trace))


def test_a_trace_of_format_1_is_checked_but_for_its_dynamics(port, tmp_path):
    old = port("physx/walker")
    arrays = vars(old.trace).copy()
    built = arrays.pop("built")
    del arrays["flights"], arrays["torque_target"], arrays["paid"]
    kept = ["body_mass_kg", "joint_range", "armature", "stiffness", "damping", "effort_limit_nm"]
    np.savez(tmp_path / "old.npz", format_version=1, **arrays, **{key: built[key] for key in kept})
    old.trace = PortTrace.read(tmp_path / "old.npz")
    assert str(old.check()).startswith(
        "The port matches its trace, but its dynamics were not tested"
    )
    old.scale("damping", "dc_knee", 1.3)
    assert old.faults().keys() == {("dc_knee", "damping")}


def drafted(recorded, tmp_path, sim):
    """Return the draft of the task that has every stock reward, and its trace."""
    folder = recorded / sim / "rewarded"
    draft = wq_lab.init(folder / "robot.xml", tmp_path / "task.yaml", source=folder)
    assert draft.todo == []
    return draft.document, PortTrace.read(folder / "port.trace")


@pytest.mark.parametrize("sim", RECORDED)
def test_each_drafted_reward_and_fall_equals_isaac_labs_on_its_own_states(recorded, tmp_path, sim):
    document, trace = drafted(recorded, tmp_path, sim)
    task, paid = build_task(document, tmp_path, "t"), trace.paid
    assert [term.name for term in task.rewards] == paid.names
    assert len(paid.names) == 22
    view, effects = rebuild(task, trace, paid)
    for term, theirs in zip(task.rewards, np.concatenate(paid.per_s).T, strict=True):
        assert np.count_nonzero(theirs) > 10, term.name
        ours = term.weight * term.value(view, effects)
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-3), term.name
    assert (task.terminations[0].test(view) == effects.fell).all()
    assert list(compare_rewards(task, trace)) == []


def test_a_wrong_reward_is_named_and_is_no_fault(recorded, tmp_path):
    document, trace = drafted(recorded, tmp_path, "physx")
    rewards = document["rewards"]
    rewards["joint_vel_l2"]["weight"] *= 2
    rewards["feet_air_time"]["params"]["target_s"] = 0.2
    del rewards["feet_air_time_positive_biped"]["when"]
    rewards["own"] = rewards.pop("is_alive")
    found = list(compare_rewards(build_task(document | {"terrain": "rough"}, tmp_path, "t"), trace))
    assert {each.term.removeprefix("reward."): each.cause for each in found} == {
        "joint_vel_l2": "weight",
        "feet_air_time": "value",
        "feet_air_time_positive_biped": "value",
        "own": "missing",
        "is_alive": "missing",
        "base_height_l2": "unknown",
    }
    assert not any(each.fault for each in found)
