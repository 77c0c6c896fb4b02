"""A policy holds only while it does the task, judged against what doing nothing scores."""

import csv
import io
import json
import shutil
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import wq_lab
from tests.own_robot import cart, write_task
from tests.support import table, traces, write_suite
from tests.synthetic_runs import add_episodes, add_policy, new_run
from wq_evaluators.judging.check import _moved_points
from wq_evaluators.judging.judge import idle_scores
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy
from wq_evaluators.replay.episode import rerun
from wq_evaluators.suites.files import load_suite
from wq_onboard.networks import Mlp
from wq_results.report.tables import print_ranking
from wq_tasks.catalog import get_task

LADDERS = "ladders: {payload: [1, 400], friction: [0.8], push: [0.1]}"


def geared(task, gain):
    """Turn the wheels at `gain` times the commanded speed."""
    weight = np.zeros((task.contract.obs_width, task.contract.action_width), np.float32)
    weight[0, 1:] = gain
    ones = np.ones(len(weight), np.float32)
    return Policy("geared", Mlp(((weight, 0 * weight[0]),), "elu", 0 * ones, ones), task.contract)


def judged(folder, gains, suite, episodes=6, **changes):
    """Evaluate a cart under each named gain, and return the standings by name."""
    task = write_task(folder, **changes)
    for name, gain in gains.items():
        (folder / f"{name}.onnx").write_bytes(to_onnx(geared(get_task(task), gain)))
    files = [folder / f"{name}.onnx" for name in gains]
    result = wq_lab.evaluate(
        files, task, write_suite(folder, suite), folder / "run", episodes=episodes
    )
    return {standing.policy_name: standing for standing in result.ranking}


def points(standing):
    return {p.axis: (p.holds_to, p.breaks_at) for p in standing.breaking_points}


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A run with commands so small that doing nothing scores well."""
    folder, gains = tmp_path_factory.mktemp("slow"), {"driver": 1, "statue": 0, "reversed": -1}
    commands = {"forward_m_s": [-0.2, 0.2], "yaw_rate_rad_s": 0}
    return folder, judged(folder, gains, LADDERS, commands=commands)


def test_a_statue_holds_nowhere_and_a_driver_until_it_cannot_move(slow):
    _, by_name = slow
    assert {standing.survival for standing in by_name.values()} == {1}
    nowhere = {"payload": (None, 1), "friction": (None, 0.8), "push": (None, 0.1)}
    assert points(by_name["statue"]) == points(by_name["reversed"]) == nowhere
    assert points(by_name["driver"]) == {
        "payload": (1, 400),
        "friction": (0.8, None),
        "push": (0.1, None),
    }


def test_every_format_shows_what_doing_nothing_scores_and_marks_who_is_no_better(slow, capsys):
    folder, by_name = slow
    idle, marks = by_name["statue"].idle_score, [True, False, False]
    assert idle == pytest.approx(by_name["statue"].score, abs=0.015)
    assert [standing.does_task for standing in by_name.values()] == marks

    def printed(format):
        print_ranking(list(by_name.values()), format)
        return capsys.readouterr().out

    assert [(r["idle_score"], r["does_task"]) for r in json.loads(printed("json"))] == [
        (idle, mark) for mark in marks
    ]
    rows = csv.DictReader(io.StringIO(printed("csv")))
    assert [(float(r["idle_score"]), r["does_task"]) for r in rows] == [
        (idle, str(mark)) for mark in marks
    ]
    for text in (printed("table"), wq_lab.report(folder / "run").read_text()):
        assert f"Doing nothing, without falling, scores {idle:.3f}" in text
        assert "no better than doing nothing: statue, reversed." in text
        assert "statue*" in text
        assert "driver*" not in text


@settings(max_examples=6)
@example(1.0, 0.005, 0.0, 1)
@given(st.floats(0.1, 1.5), st.floats(0, 1.2), st.floats(0, 1), st.integers(1, 3))
def test_the_idle_score_is_the_score_of_keeping_still(tmp_path_factory, period, stop, share, reach):
    folder, span = tmp_path_factory.mktemp("idle"), [-reach / 2, reach / 2]
    commands = {"period_s": period, "stop_after_s": stop, "standing_fraction": share}
    task = cart(folder, commands={"forward_m_s": span, "sideways_m_s": span, **commands})
    still = []
    for trace in traces(geared(task, 0), "nominal", 4, task):
        zero = 0 * trace.signals.command
        signals = trace.signals._replace(com_lin_vel_b=zero, base_ang_vel_b=zero)
        still.append(task.objective.score(replace(trace, signals=signals)))
    suite = load_suite("nominal", task)
    assert idle_scores(task, suite, 0, 0, range(4)) == pytest.approx(still, abs=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {"commands": None, "observations": ["projected_gravity"]},
        {"commands": {"standing_fraction": 1}},
    ],
)
def test_where_standing_is_the_task_a_statue_holds_until_it_slides(tmp_path, changes):
    suite = "set: {episode_s: 3, physics.friction: 0.15}\nladders: {slope: [1, 20]}"
    statue = judged(tmp_path, {"statue": 0}, suite, episodes=3, **changes)["statue"]
    assert (statue.survival, statue.idle_score, statue.does_task) == (1, 1, True)
    assert points(statue) == {"slope": (1, 20)}


def test_speed_error_is_in_the_plane(tmp_path, capsys):
    commands = {
        "forward_m_s": 0.3,
        "sideways_m_s": 0.4,
        "yaw_rate_rad_s": 0,
        "standing_fraction": 0,
    }
    statue = judged(tmp_path, {"statue": 0}, "scenarios: {a: }", commands=commands)["statue"]
    errors = [statue.metrics[name] for name in ("planar_vel_mae", "lin_vel_mae")]
    assert errors == pytest.approx([0.5, 0.3], abs=0.01)
    print_ranking([statue])
    text = capsys.readouterr().out
    assert f"{errors[0]:.3f}" in text
    assert f"{errors[1]:.3f}" not in text


@pytest.fixture
def older(slow, tmp_path):
    return without_newer_columns(shutil.copytree(slow[0] / "run", tmp_path / "run"))


def without_newer_columns(run):
    """Make a run as release 0.3.1 wrote it."""
    newer = {"planar_vel_mae", "idle_score", "stood", "trained_shares"}
    (run / "legend.json").unlink()
    for part in run.glob("*/*.parquet"):
        rows = pq.read_table(part)
        pq.write_table(rows.drop_columns(list(newer & set(rows.column_names))), part)
    return run


def test_older_rows_get_the_same_verdicts_and_still_replay(slow, older, capsys):
    ranking = wq_lab.rank(older)
    for standing, new in zip(ranking, slow[1].values(), strict=True):
        assert standing.idle_score == pytest.approx(new.idle_score)
        assert (standing.does_task, points(standing)) == (new.does_task, points(new))
    print_ranking(ranking)
    assert "forward" in capsys.readouterr().out
    assert rerun(older, "driver", "push_0.1", 2).matches


def test_older_rows_whose_suite_is_lost_get_no_verdict(older, capsys):
    (older / "suite/suite.yaml").write_text("scenarios: {other: }")
    ranking = wq_lab.rank(older)
    assert {(s.idle_score, s.does_task) for s in ranking} == {(None, None)}
    assert {p.holds_to for s in ranking for p in s.breaking_points} == {None}
    print_ranking(ranking)
    for text in (capsys.readouterr().out, wq_lab.report(older).read_text()):
        assert "cannot show that it does the task" in text
        assert "holds to" not in text


def test_an_older_run_that_is_added_to_stays_one_table(slow, older):
    folder, before = slow[0], table(older, "episodes")
    arguments = (folder / "driver.onnx", folder / "cart.yaml", folder / "suite.yaml", older)
    driver = wq_lab.evaluate(*arguments, episodes=7).ranking[0]
    assert (driver.does_task, "planar_vel_mae" in driver.metrics) == (True, False)
    for name, count in (("episodes", len(before) + 4), ("policies", 3)):
        assert len(polars.read_parquet(older / name)) == count
        assert len(duckdb.read_parquet(f"{older / name}/*.parquet").fetchall()) == count
    after = table(older, "episodes")
    kept = after[after.planar_vel_mae.isna()][before.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, before)


def test_older_rows_of_standing_hold_only_where_their_scores_show_it(tmp_path):
    suite = "set: {episode_s: 3, physics.friction: 0.15}\nladders: {slope: [1, 20]}"
    judged(tmp_path, {"statue": 0}, suite, episodes=2, commands={"standing_fraction": 1})
    (point,) = wq_lab.rank(without_newer_columns(tmp_path / "run"))[0].breaking_points
    assert (point.holds_to, point.breaks_at, point.undecided_at) == (1, None, 20)


def on_a_rung(folder, scores, **columns):
    with new_run(folder) as run:
        add_policy(run, "a")
        add_episodes(run, "a", scores, axis="payload", rung=1, severity=3.0, unit="kg", **columns)
    return wq_lab.rank(folder)[0]


def test_a_rung_whose_commands_were_all_to_stand_shows_nothing(tmp_path):
    (point,) = on_a_rung(tmp_path, [0.99], idle_score=1.0).breaking_points
    assert (point.holds_to, point.breaks_at, point.undecided_at) == (None, None, 3)


@pytest.mark.parametrize(("finer", "certain"), [(0.35, True), (0.59, False)])
def test_check_notices_a_rung_that_is_survived_but_no_longer_done(tmp_path, finer, certain):
    usual = on_a_rung(tmp_path / "usual", [0.65] * 64, idle_score=0.5)
    (moved,) = _moved_points(usual, on_a_rung(tmp_path / "fine", [finer] * 64, idle_score=0.5))
    assert (moved.fine.breaks_at, moved.certain) == (3, certain)
