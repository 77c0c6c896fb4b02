from dataclasses import replace

import imageio.v2 as imageio
import numpy as np
import pytest

import wq_lab
from tests.support import VELOCITY, table, wq, write_suite
from wq_evaluators.judging.check import check
from wq_evaluators.judging.judge import Exam
from wq_evaluators.replay.episode import rerun
from wq_evaluators.replay.stage import Stage
from wq_evaluators.suites.files import load_suite
from wq_lab import WqError
from wq_tasks.robots.actuators import Joint

SHORT = """
set: {episode_s: 3}
ladders: {action_delay: [20, 200]}
scenarios:
  kerb: {ground: {kerb_cm: 2}}
"""


def test_check_passes_a_converged_model(published, tmp_path):
    options = ["--task", VELOCITY.name, "--suite", write_suite(tmp_path, SHORT), "--episodes", 6]
    done = wq("check", published / "policies/velocity", *options, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stdout + done.stderr
    for text in ("5 ms > 1 ms", "holds", "1 of 1 stay", "flat height field"):
        assert text in done.stdout


def test_check_blames_the_model_when_a_stiff_servo_spins_a_light_wheel(
    velocity_policy, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        Joint, "servo_armature", lambda joint, dt: 0.012 * (joint.drive == "velocity")
    )
    task = replace(VELOCITY)
    suite = load_suite(write_suite(tmp_path, "set: {episode_s: 3}\nscenarios: {drive: }"), task)
    result = check([velocity_policy], Exam(task, suite), tmp_path / "out", 48, 1, lambda *_: None)
    assert result.gaps[0].gap > 0.1
    assert not result.passed


@pytest.fixture(scope="module")
def run(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    copy = folder / "moved" / "policy.onnx"
    copy.parent.mkdir()
    copy.write_bytes((published / "policies/velocity/policy.onnx").read_bytes())
    suite = write_suite(folder, SHORT)
    wq_lab.evaluate(copy, VELOCITY.name, suite, folder / "run", episodes=3)
    # A run replays from its own folder alone.
    copy.unlink()
    suite.unlink()
    return folder / "run"


@pytest.mark.once
def test_replay_writes_a_video_of_the_worst_episode(run):
    done = wq("replay", run)
    assert done.returncode == 0, done.stderr
    assert all(" frames" in line for line in done.stderr.splitlines())
    rows = table(run, "episodes")
    worst = rows.loc[rows.score.idxmin()]
    assert f"{worst.scenario} episode {worst.episode}: fell" in done.stdout
    with imageio.get_reader(run / "replay.mp4") as video:
        frames = np.array([frame for frame in video], int)  # noqa: C416
    assert len(frames) == pytest.approx(worst.steps / 2 + 12, abs=2)
    yellow = (frames[0, :, :480, 0] - frames[0, :, :480, 2]) > 100
    assert 0.01 < yellow.mean() < 0.3
    assert abs(frames[-1] - frames[0])[:, :480].mean() > 2


def test_any_row_replays_to_its_stored_result_on_its_own_ground(run):
    played = rerun(run, "moved", "kerb", 2)
    assert (played.row["scenario"], played.row["episode"], played.matches) == ("kerb", 2, True)
    stage = Stage(played)
    stage.pose(10)
    tyre_m = stage.data.geom(VELOCITY.robot.left_tyres[0]).xpos[2]
    assert tyre_m == pytest.approx(0.1 - 0.02, abs=0.003)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"policy": "move"}, "did you mean 'moved'"),
        ({"scenario": "kurb"}, "did you mean 'kerb'"),
        ({"against": "move"}, "did you mean 'moved'"),
        ({"against": "moved", "viewer": True}, "the viewer shows one policy"),
        ({"episode": 7}, "no episode 7"),
        ({"out": "clip.txt"}, "written as .mp4"),
    ],
)
def test_a_bad_selection_is_named(run, selection, message):
    with pytest.raises(WqError, match=message):
        wq_lab.replay(run, **selection)
