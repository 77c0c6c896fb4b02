"""`wq limits`: the search on made-up ladders, and the command on a small cart."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import wq_lab
from tests.own_robot import driver, write_task
from tests.support import table, write_suite
from wq_common.errors import WqError
from wq_evaluators.limits.bisection import Played, bracket, next_look, sure_bracket
from wq_evaluators.policies.npz import to_npz
from wq_evaluators.replay.episode import rerun
from wq_lab.cli import app
from wq_tasks.catalog import get_task

pytestmark = pytest.mark.once

RUNGS, STATED, MOST = 14, 8, 32
SUITE = """
episodes: 12
pace_m_s: 1
set: {episode_s: 1}
ladders: {top_speed: [0.5, 1], motor_strength: [80, 50], payload: [1]}
scenarios: {baseline: }
"""


def played(coped):
    coped = np.asarray(coped, float)
    return Played(coped, np.ones(len(coped)), 0 * coped, coped)


def search(coped):
    """Search outcomes (rungs, episodes) to the end."""
    seen = {}
    while look := next_look(seen, len(coped), STATED, MOST):
        seen |= {rung: played(coped[rung, :count]) for rung, count in look.items()}
    return seen


@pytest.mark.parametrize("first_broken", range(RUNGS + 1))
def test_a_sharp_break_is_found_exactly_wherever_it_is(first_broken):
    seen = search(np.tile(np.arange(RUNGS)[:, None] < first_broken, MOST))
    assert bracket(seen, RUNGS) == sure_bracket(seen, RUNGS) == (first_broken - 1, first_broken)
    assert sum(map(len, seen.values())) <= 22


def test_a_break_on_the_mildest_rung_is_not_hidden_by_harsher_ones_that_hold():
    assert bracket(search(np.tile(np.arange(RUNGS)[:, None] > 0, MOST)), RUNGS) == (-1, 0)


def test_on_gradual_ladders_the_search_is_near_cheap_and_its_interval_covers():
    rng, outcomes = np.random.default_rng(0), []
    for middle, steepness in zip(rng.uniform(1, 9, 300), rng.uniform(1, 5, 300), strict=True):
        rate = 1 / (1 + np.exp(steepness * (np.arange(RUNGS) - middle)))
        seen, truth = search(rng.random((RUNGS, MOST)) < rate[:, None]), (rate >= 0.8).sum()
        (_, broken), (low, high) = bracket(seen, RUNGS), sure_bracket(seen, RUNGS)
        outcomes.append(
            [abs(broken - truth) <= 1, low < truth <= high, sum(map(len, seen.values()))]
        )
    near, covered, episodes = np.mean(outcomes, 0)
    assert near > 0.98
    assert covered > 0.93
    assert episodes < STATED * MOST / 5


def test_where_the_score_decides_a_rung_is_settled_only_well_clear_of_its_bar():
    def rung(score, count):
        return Played(*np.tile([[score], [1], [0.5], [np.nan]], count))

    assert [(r.holds, r.is_settled) for r in (rung(0.9, 8), rung(0.61, 8), rung(0.3, 2))] == [
        (True, True),
        (True, False),
        (False, True),
    ]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A cart that drives as told, and one that drives at up to 1 m/s."""
    folder = tmp_path_factory.mktemp("limits")
    task = write_task(folder)
    network, contract = (policy := driver(get_task(task))).network, policy.contract
    (folder / "able.npz").write_bytes(to_npz(network, contract))
    ((weight, bias),) = network.layers
    layers = ((weight, bias), (np.eye(len(bias), dtype=np.float32), bias))
    (folder / "slow.npz").write_bytes(
        to_npz(replace(network, layers=layers, activation="tanh"), contract)
    )
    given = {"task": task, "suite": write_suite(folder, SUITE), "workers": 1}
    words = [f"--{key}={value}" for key, value in given.items()]
    files = [str(folder / name) for name in ("able.npz", "slow.npz")]
    words = ["limits", *files, *words, f"--out={folder / 'run'}"]
    result = CliRunner().invoke(app, [*words, "--format=json"], catch_exceptions=False)
    return folder, files, given, words, json.loads(result.stdout)


def test_the_command_goes_past_the_ladders_end_and_ranks_and_replays_as_it_printed(searched):
    folder, _, _, words, (able, slow) = searched
    assert able["axes"]["top_speed"]["holds_to"] > slow["axes"]["top_speed"]["breaks_at"] > 1
    assert able["axes"]["payload"]["unit"] == "kg"
    rows, standings = table(folder / "run", "episodes"), wq_lab.rank(folder / "run")
    for each in (able, slow):
        name = each["policy_name"]
        assert each["steps"] == rows.steps[rows.policy_name == name].sum()
        points = next(s.breaking_points for s in standings if s.policy_name == name)
        assert {p.axis: (p.holds_to, p.breaks_at) for p in points} == {
            axis: (limit["holds_to"], limit["breaks_at"]) for axis, limit in each["axes"].items()
        }
    broken = f"top_speed_{able['axes']['top_speed']['breaks_at']:g}"
    assert rerun(folder / "run", "able", broken, None).matches
    assert "top speed" in wq_lab.report(folder / "run").read_text()
    assert "top_speed (m/s)" in CliRunner().invoke(app, words).stdout


def test_a_search_that_lost_episodes_ends_as_it_did(searched, tmp_path):
    folder, files, given, _, before = searched
    run = shutil.copytree(folder / "run", tmp_path / "run")
    for each in before:
        min((run / "episodes").glob(f"{each['policy_id']}-*")).unlink()
    (found,) = wq_lab.limits(files[0], out=run, **given)
    assert found.steps == before[0]["steps"]
    assert len(table(run, "episodes")) == len(table(folder / "run", "episodes"))
    assert not wq_lab.status(run).damage


def test_bad_input_is_named_and_costs_the_good_policies_nothing(searched, tmp_path):
    folder, files, given, _, before = searched
    (tmp_path / "bad.onnx").write_text("no network")
    with pytest.raises(WqError, match=r"bad\.onnx") as caught:
        wq_lab.limits([files[0], tmp_path / "bad.onnx"], out=folder / "run", **given)
    assert [each.steps for each in caught.value.found] == [before[0]["steps"]]
    with pytest.raises(WqError, match="nominal has no ladder"):
        wq_lab.limits(files, out=tmp_path / "new", **given | {"suite": "nominal"})
    with pytest.raises(WqError, match="holds a different run"):
        wq_lab.evaluate(files, out=folder / "run", **given)


def test_calibrating_refuses_a_folder_that_ray_will_delete(tmp_path, monkeypatch):
    (job := tmp_path / "runtime_resources/working_dir_files/job").mkdir(parents=True)
    monkeypatch.chdir(job)
    write_task(job)
    for out, option in (("fitted.yaml", "--out"), (tmp_path / "fitted.yaml", "--task")):
        with pytest.raises(WqError, match=f"give an absolute {option}"):
            wq_lab.calibrate("log.csv", "cart.yaml", out)
