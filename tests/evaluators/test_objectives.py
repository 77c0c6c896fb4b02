"""A user's objective: the example plugin from sweep to replay, and faults that are refused."""

import os
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.support import VELOCITY, constant_policy, table, write_suite
from wq_common.legend import Legend, Measure
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.judging.judge import Exam
from wq_evaluators.suites.files import load_suite
from wq_lab import WqError
from wq_results.report.tables import print_ranking
from wq_tasks import Chart, Metric, Objective, get_task

EXAMPLE = Path(__file__).parents[2] / "examples" / "stool"
SCRIPT = """
import wq_lab
small = {"trials": 2, "envs": 8, "iterations": 1, "evaluation.episodes": 2, "evaluation.every": 1}
wq_lab.sweep("stool", "run", set=small, quiet=True)
assert wq_lab.replay("run", scenario="height_19cm").matches
"""


@pytest.fixture(scope="module")
def stool(tmp_path_factory):
    """The example's run, from a process that finds the plugin by its entry point."""
    folder = tmp_path_factory.mktemp("stool")
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    ((group, points),) = groups.items()
    (installed := folder / "wq_stool-0.1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: wq-stool\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\nstool = {points['stool']}\n")
    paths = filter(None, [str(folder), str(EXAMPLE), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=environment, check=True)
    return folder / "run"


@pytest.mark.once
def test_a_plugins_objective_is_swept_reported_and_replayed(stool):
    rows = table(stool, "episodes")
    measured = list(rows.select_dtypes("float64").columns.drop(["rung", "severity", "score"]))
    assert measured[:2] + measured[-2:] == ["height_mae", "settling_s", "idle_score", "stood"]
    # The stool stands 15.4 cm high, and 4 cm of error earns nothing.
    idle = rows.groupby("scenario").idle_score.mean()
    assert (idle.height_11cm, idle.height_17cm) == pytest.approx((0, 0.61), abs=0.01)
    page = (stool / "report.html").read_text()
    for text in ("Error by commanded height", "error sum cm s", "settle within 1 cm"):
        assert text in page
    with imageio.get_reader(stool / "replay.mp4") as video:
        red, green, _ = np.moveaxis(video.get_data(0)[:, :480].astype(int), -1, 0)
    assert (green - red > 60).mean() > 0.005


@pytest.mark.once
def test_its_run_ranks_and_reports_without_the_plugin(stool, tmp_path, capsys):
    with pytest.raises(WqError, match="draw_height"):
        get_task(stool / "task.json")
    print_ranking(wq_lab.rank(stool))
    assert "settling" in capsys.readouterr().out
    page = wq_lab.report(stool, tmp_path / "report.html").read_text()
    assert "Error by commanded height" in page
    assert ">height error m<" in page


def judged(folder, objective):
    task = replace(VELOCITY, objective=objective)
    suite = load_suite(
        write_suite(folder, "set: {episode_s: 0.1}\nladders: {payload: [1, 2]}"), task
    )
    evaluate([constant_policy([0] * 4)], Exam(task, suite), folder / "run", 2, 1)
    return wq_lab.rank(folder / "run")[0]


def test_what_counts_as_coping_decides_the_breaking_point(tmp_path):
    def coped(trace):
        return trace.settings["physics.added_mass_kg.low"] < 2

    (point,) = judged(tmp_path, Objective(lambda trace: 0.01, coped=coped)).breaking_points
    assert (point.holds_to, point.breaks_at) == (1, 2)


def test_a_label_stays_text_and_a_damaged_legend_is_repaired(tmp_path):
    objective = Objective(lambda trace: 1, (Metric("x", "<i>", value=lambda trace: 2),))
    assert judged(tmp_path, objective).metrics["x"] == 2
    assert "&lt;i&gt;" in wq_lab.report(tmp_path / "run").read_text()
    (tmp_path / "run/legend.json").write_text("{")
    with pytest.raises(WqError, match=r"legend\.json cannot be read; give its command again"):
        wq_lab.rank(tmp_path / "run")
    assert judged(tmp_path, objective).legend.measure("x").label == "<i>"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": lambda trace: 7}, "0 to 1, got 7"),
        ({"plots": lambda trace: trace.memory["goal"]}, "raises KeyError"),
        ({"idle_score": lambda *given: np.zeros(3)}, "raises ValueError"),
        ({"metrics": (Metric("x", "x", value=lambda trace: trace.signals.command),)}, "TypeError"),
        ({"metrics": (Metric("steps", "steps", value=len),)}, "no metric may be called 'steps'"),
        ({"metrics": (Metric("x", "x", value=len),) * 2}, "two metrics are called 'x'"),
        ({"chart": Chart("", "a_{}", "", "", ("x",), 1)}, "metric 'x'"),
        ({"chart": Chart("", "a", "", "", ("x",), 1)}, "one {} in the name"),
    ],
)
def test_a_faulty_objective_is_refused_before_anything_is_written(tmp_path, fields, message):
    with pytest.raises(WqError, match=message):
        judged(tmp_path, Objective(**{"score": lambda trace: 1} | fields))
    assert not (tmp_path / "run").exists()


@given(st.lists(st.builds(Measure), max_size=3), st.none() | st.builds(Chart, usual=st.integers()))
def test_a_legend_is_read_as_it_was_written(measures, chart):
    legend = Legend(tuple(measures), "cope", chart, {"policy.gait": "trot"})
    assert Legend.from_json(legend.to_json().encode()) == legend
