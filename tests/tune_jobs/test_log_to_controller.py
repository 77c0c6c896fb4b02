"""The commands of the page that goes from a robot's log to its controller's files."""

import re
import shlex
from pathlib import Path

import mujoco
import numpy as np
import pytest
from typer.testing import CliRunner

import wq_lab
from tests.support import table, wq
from wq_common.config import read_yaml
from wq_lab.cli import app
from wq_onboard import Controller
from wq_tasks.catalog import get_task

PAGE = Path(__file__).parents[2] / "docs/calibration.md"
SMALL = {
    "sweep": "--sim mujoco --set trials=2 --set envs=8 --set iterations=2 --set ppo.hidden=[8] "
    "--set evaluation.episodes=2 --set resources.packs=1",
    "limits": "--episodes 1 --workers 1",
}


def write_log(path, robot, friction_nm):
    """Four seconds of sweeps, with the base fixed and the page's gains."""
    spec = mujoco.MjSpec.from_file(str(robot.mjcf))
    for each in (spec.joints[0], *spec.keys):
        spec.delete(each)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model = spec.compile()
    model.opt.timestep, model.dof_frictionloss, model.dof_damping = 0.005, friction_nm, 1.6
    data, time_s = mujoco.MjData(model), np.arange(800) * 0.005
    data.qpos = pose = [joint.default_pos for joint in robot.joints]
    targets, angles = pose + 0.25 * np.sin(4 * time_s**2)[:, None], []
    for target in targets:
        angles.append(data.qpos.copy())
        data.qfrc_applied = 20 * (target - data.qpos)
        mujoco.mj_step(model, data)
    np.savez(path, time=time_s, dof_pos=angles, des_dof_pos=targets)


@pytest.mark.once
@pytest.mark.faults
def test_the_pages_commands_run_at_small_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log("traj_0.npz", get_task("Go2-Velocity-v0").robot, friction_nm=0.5)
    section = PAGE.read_text().partition("## From a log to the controller")[2].split("\n## ")[0]
    for line in re.findall(r"^wq (.*)", section, re.MULTILINE):
        words = shlex.split(line, comments=True)
        words += SMALL.get(words[0], "").split()
        if words[0] == "sweep":
            with Path("my_go2.yaml").open("a") as file:
                file.write("set: {episode_s: 0.2}\n")
            done = wq(*words)
            assert done.returncode == 0, done.stderr
        else:
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output

    knee = get_task("my_go2.yaml").robot.joints[2]
    assert knee.friction_nm == pytest.approx(0.5, rel=0.15)
    trials = table(Path("runs/my_go2"), "trials")
    assert list(trials.state) == ["finished"] * 2
    assert (trials[f"{knee.key('friction')}.low"] < knee.friction_nm).all()
    # Two iterations teach no walking, and standing still passes no rung.
    points = {each.axis: each for each in wq_lab.rank("runs/my_go2_limits")[0].breaking_points}
    assert (points["stairs_up"].holds_to, points["stairs_up"].breaks_at) == (None, 2)
    assert all(point.holds_to is None for point in points.values())
    assert read_yaml(Path("deploy/unitree/params/deploy.yaml"))["joint_ids_map"][:4] == [3, 4, 5, 0]
    assert "go2/my_go2" in read_yaml(Path("deploy/my_go2/go2/my_go2/config.yaml"))
    assert Controller("deploy/python").check() < 1e-5
