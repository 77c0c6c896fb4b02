"""What the report says of a published walker, and of that walker with a fault planted in it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest

import wq_lab
from tests.support import write_suite
from tests.synthetic_runs import add_episodes, add_policy, new_run, robustness
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.judging.judge import Exam
from wq_evaluators.policies.load import load_policy
from wq_evaluators.suites.files import load_suite
from wq_results.report.engineering.answers import answers
from wq_results.report.engineering.faults import find_faults
from wq_results.report.engineering.probe import Probe, Responses
from wq_tasks.catalog import get_task

GO1 = get_task("Go1-Velocity-v0")
SUITE = """
set: {episode_s: 5, noise.base_lin_vel: 0.1, command: {period_s: 2.5, standing_fraction: 0}}
scenarios: {nominal: {}}
"""
# Each is given the network, its observations and the step's number.
FAULTS = {
    "limp": lambda act, obs, step: act(obs) * np.repeat([0.4, 1, 1, 1], 3),
    "pronk": lambda act, obs, step: np.sin(0.45 * step) * np.tile([0, -0.4, 0.8], 4),
    "dead yaw command": lambda act, obs, step: act(obs * (np.arange(48) != 47)),
    "chatter": lambda act, obs, step: act(obs) + 0.2 * (-1) ** step,
}


@dataclass
class Planted:
    sound: object
    fault: str
    initial_state = np.zeros(1)

    def step(self, obs, state):
        return FAULTS[self.fault](self.sound, obs, state), state + 1

    def fingerprint(self):
        return self.fault


@pytest.fixture(scope="module")
def planted(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    sound = load_policy(published.parent / "go1/playground.onnx", GO1.contract)
    faulty = [
        replace(sound, name=f"p{index}", network=Planted(sound, fault), source="")
        for index, fault in enumerate(FAULTS)
    ]
    exam = Exam(GO1, load_suite(write_suite(folder, SUITE), GO1))
    evaluate([sound, *faulty], exam, folder / "run", 8, 1)
    return folder / "run"


def section(page, name):
    html = re.search(rf'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]
    return re.sub(r"<img[^>]*>", "[picture]", html)


def test_each_planted_fault_is_named_and_the_sound_policy_is_not_accused(planted):
    page = wq_lab.report(planted).read_text()
    rows = re.findall(r'"row">(\w+).*<td>(.*?)</td></tr>', section(page, "habits"))
    named = {name: faults.split(", ") for name, faults in rows}
    assert "pronk" in named.pop("p1")
    assert named == {
        "playground": ["-"],
        "p0": ["limp"],
        "p2": ["dead yaw command"],
        "p3": ["chatter"],
    }
    assert page.index('id="answers"') < page.index('id="leaderboard"')
    assert "nothing amiss" in section(page, "answers")
    assert re.search(r"\w+_joint runs hottest", section(page, "answers"))
    for name in ("footfalls", "motors", "commands"):
        assert "[picture]" in section(page, name)


def test_playgrounds_gait_reads_as_in_a_plain_loop(planted):
    (sound,) = (s for s in wq_lab.rank(planted) if s.policy_name == "playground")
    plain = {"swing_height_m": 0.064, "step_rate_hz": 3.3, "transport_cost": 1.23}
    assert {name: sound.metrics[name] for name in plain} == pytest.approx(plain, rel=0.15)
    assert sound.labels["gait"] == {"trot": 8}


def walker(folder, **columns):
    """A sound trot on `nominal`, and a pronk with a lame foot under stress."""
    usual = {"gait": "trot", "swing_height_m": 0.05, "step_rate_hz": 3.0}
    with new_run(folder) as run:
        add_policy(run, "walker")
        add_episodes(run, "walker", [0.8] * 16, **usual | columns)
        stressed = {"scenario": "weak", "axis": "weak", "rung": 1, "severity": 5.0, "unit": "%"}
        stressed |= {"gait": "pronk", "lame_foot": "FL", "fall_cause": ["tilt"] * 3 + ["<b>"]}
        add_episodes(run, "walker", [0.1] * 4, **usual | stressed)
    return wq_lab.rank(folder)[0]


@pytest.mark.parametrize(
    ("columns", "faults"),
    [
        ({"lame_foot": ["RR"] * 11 + ["FL"] * 5, "yaw_response": 0.5}, []),
        ({"lame_foot": ["RR"] * 12 + [None] * 4}, ["limp"]),
        ({"gait": "shuffle", "sideways_response": -0.9}, ["shuffle", "reversed sideways command"]),
        ({"torque_chatter": 0.67, "torque_change": 0.3}, []),
        ({"torque_chatter": 0.67, "torque_change": 0.6}, ["chatter"]),
    ],
)
def test_a_fault_is_named_only_where_no_stress_or_chance_explains_it(tmp_path, columns, faults):
    assert [fault.name for fault in find_faults(walker(tmp_path, **columns))] == faults


def test_it_says_what_a_policy_ignores_and_why_it_falls(tmp_path):
    commands = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0.5], [0, 0, -1], [1, 0, 1], [1, 0, 0]])
    reached = commands * np.array([1, 0.1, 0, 0.9, 0.1, np.nan])[:, None]
    found = answers(walker(tmp_path), Probe([], None, Responses(commands, reached)))
    assert found["Where it breaks"] == [
        "weak at 5 % (the first rung).",
        "It falls in 4 of 20 episodes: tilt 3, <b> 1.",
    ]
    assert found["What it cannot do"] == [
        "It does not turn left on the spot at 1 rad/s: it reaches 0.10.",
        "It falls on flat ground under 1 of 6 steady commands.",
        "It holds on no rung of weak.",
    ]
    assert "<b> 1" not in wq_lab.report(tmp_path).read_text()


def test_a_ladder_that_breaks_inside_its_trained_range_is_told_first(tmp_path):
    (standing,) = wq_lab.rank(robustness(tmp_path, 1, episodes=4))
    points = [replace(point, trained=None) for point in standing.breaking_points]
    last = max((p for p in points if p.breaks_at), key=lambda point: point.axis)
    points[points.index(last)] = replace(last, trained=(0, 100))
    first, *_ = answers(replace(standing, breaking_points=points), None)["Where it breaks"]
    assert re.fullmatch(rf"{last.axis.replace('_', ' ')} at .*inside its trained range\)\.", first)
