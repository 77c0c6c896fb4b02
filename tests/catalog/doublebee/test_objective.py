"""How DoubleBee is judged: its measures, its suites, its report and its replay."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wq_lab
from tests.support import constant_policy, traces, write_suite
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.replay.episode import rerun
from wq_evaluators.replay.stage import Stage
from wq_evaluators.suites.files import load_suite
from wq_evaluators.suites.trained import trained_ranges
from wq_results.report.tables import print_ranking
from wq_tasks.catalog import get_task
from wq_tasks.settings import span
from wq_tasks.terms.objectives import Signals

BEE = get_task("DoubleBee-Stairs-v0")
PRETRAINED = Path(__file__).parents[3] / "pretrained/doublebee/policy.onnx"
STEPS = """
set: {noise.scale: 0, episode_s: 8}
scenarios:
  step_3cm: {ground: {steps_cm: [3, 3, 3]}}
  step_6cm: {ground: {steps_cm: [6, 6, 6]}}
"""


def ends(scenario, key):
    return scenario.settings[f"{key}.low"], scenario.settings[f"{key}.high"]


@pytest.mark.parametrize(
    ("steps_up", "upright", "cleared", "strict"),
    [(0, 1, 0, 0), (5, 1, 1, 0), (40, 0.5, 1, 0), (40, 1, 1, 1)],
)
def test_a_hop_or_a_fall_onto_the_step_passes_only_the_papers_measure(
    steps_up, upright, cleared, strict
):
    blank = np.zeros((100, 3), np.float32)
    pos, gravity = np.add(blank, [0, 0, 0.06]), np.add(blank, [0, 0, -upright])
    pos[:, 0] = np.linspace(0, 2, 100)
    pos[50 : 50 + steps_up, 2] += 0.0598
    signals = Signals(*[blank] * len(Signals._fields))._replace(
        base_pos_w=pos, projected_gravity_b=gravity
    )
    (fallen,) = traces(constant_policy([0, 0, 0, -1], task=BEE), "nominal", 1, BEE)
    trace = replace(fallen, signals=signals, memory={"centre_w": blank, "rise_m": blank + 0.06})
    measured = {metric.name: metric.value(trace) for metric in BEE.objective.metrics[:2]}
    assert measured == {"cleared": cleared, "cleared_strict": strict}


@pytest.mark.parametrize(
    ("suite", "stored"), [("steps", "3df3404665f3df1d"), ("hardware", "6cb95819b26cd482")]
)
def test_ids_are_those_of_release_0_3_1_whatever_keys_are_added(suite, stored):
    more = span("physics.wind_m_s", 0.0, 5.0, within=(0, 50), nominal=0.0)
    grown = replace(BEE, settings={**BEE.settings, **more})
    assert load_suite(suite, BEE).id == load_suite(suite, grown).id == stored


def test_a_push_comes_before_a_robot_can_reach_its_goal():
    pushed = [s for s in load_suite("robustness", BEE).scenarios if s.settings["push.speed_m_s"]]
    assert len(pushed) == 8
    assert {ends(scenario, "push.interval_s")[1] for scenario in pushed} == {1}


def test_delays_add_to_those_that_the_robot_is_built_with():
    scenarios = {each.name: each for each in load_suite("robustness", BEE).scenarios}
    names = ("baseline", "action_delay_20", "action_delay_120", "combined_severe")
    wheels, rotors = (
        [ends(scenarios[name], f"delay.{part}_steps") for name in names]
        for part in ("action", "rotor")
    )
    assert wheels == [(2, 4), (3, 5), (8, 10), (2, 5)]
    assert rotors == [(2, 5), (3, 6), (8, 11), (2, 6)]
    assert trained_ranges(BEE.resolve({"delay.action_steps": [2, 6]}), BEE)["action_delay"] == [
        0,
        40,
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The pretrained policy, and its weights under a fixed thrust."""
    folder = tmp_path_factory.mktemp("steps")
    contract = BEE.contract_under(BEE.resolve({"policy.thrust": "fixed_0.55"}))
    fixed = replace(load_policy(PRETRAINED, BEE.contract), contract=contract, training=None)
    (folder / "fixed.onnx").write_bytes(to_onnx(fixed))
    policies, suite = [PRETRAINED, folder / "fixed.onnx"], write_suite(folder, STEPS)
    return wq_lab.evaluate(policies, BEE.name, suite, folder / "run", episodes=3).out


def test_the_report_has_clearance_by_recipe_its_cost_and_one_climb(run, capsys):
    page = wq_lab.report(run).read_text()
    chart = page[page.index('id="chart"') : page.index('id="episode"')]
    for text in (
        "Clearance and power",
        ">learned<",
        ">fixed_0.55<",
        "mean power W at 6",
        "100%",
    ):
        assert text in chart
    assert "step_6cm episode 0: arrived" in page
    print_ranking(wq_lab.rank(run))
    assert ", by scenario" in capsys.readouterr().out


def test_a_run_without_a_legend_gets_the_same_report(run, tmp_path):
    older = shutil.copytree(run, tmp_path / "run")
    (older / "legend.json").unlink()
    assert wq_lab.report(older).read_text() == wq_lab.report(run).read_text()


def test_a_replay_marks_the_goal_where_the_robot_arrives(run):
    played = rerun(run, None, "step_6cm", 0)
    stage = Stage(played)
    stage.pose(played.trace.steps - 1)
    assert played.matches
    assert np.linalg.norm(stage.data.mocap_pos[0] - stage.data.qpos[:3]) < 0.26
