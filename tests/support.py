"""Small builders that several test files share."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd

from wq_common.files import digest
from wq_evaluators.judging.judge import Exam, Judge
from wq_evaluators.policies.policy import Policy
from wq_evaluators.suites.files import load_suite
from wq_onboard.networks import Mlp
from wq_tasks.catalog import get_task
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

VELOCITY = get_task("WQ-Velocity-v0")
STILL_START = {
    "reset": {
        "xy_m": 0,
        "yaw_deg": 0,
        "lin_vel_m_s": 0,
        "ang_vel_rad_s": 0,
        "joint_pos_rad": 0,
        "joint_vel_rad_s": 0,
    }
}


def configure(env, overrides=None, rows=None, label="test"):
    """Start `rows` on the nominal robot, but for `overrides`."""
    rows = rows or slice(0, env.sim.num_envs)
    settings = env.task.resolve({**env.task.nominal, **(overrides or {})})
    env.configure(rows, settings, keys_for(label, np.arange(rows.start, rows.stop)))
    return env


def mujoco_env(envs, overrides=None, task=VELOCITY, terrain=None, **options):
    sim = open_simulator("mujoco", task, terrain or Plane(), envs)
    return configure(Env(task, sim, **options), overrides)


def constant_policy(action, name="constant", task=VELOCITY):
    width = task.contract.obs_width
    hidden = (np.zeros((width, 2), np.float32), np.zeros(2, np.float32))
    output = (np.zeros((2, 4), np.float32), np.asarray(action, np.float32))
    ones = np.ones(width, np.float32)
    return Policy(name, Mlp((hidden, output), "elu", 0 * ones, ones), task.contract)


def write_suite(folder, text, name="suite"):
    path = folder / f"{name}.yaml"
    path.write_text(text)
    return path


def traces(policy, suite, episodes, task=VELOCITY, sim="mujoco"):
    exam = Exam(task, load_suite(suite, task), sim=sim)
    with closing(Judge(exam)) as judge:
        return [trace for batch in exam.batches(episodes) for trace in judge.traces(policy, batch)]


def table(run, dataset):
    return pd.read_parquet(run / dataset)


def wq(*arguments, prefix=(), python=sys.executable, **options):
    """Run the command line in a process of its own."""
    command = [*prefix, python, "-m", "wq_lab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def sweep_id(name, **overrides):
    """Return a digest of what a run of this sweep must share with a stored one."""
    from tune_jobs.search.spec import load_sweep

    return digest(load_sweep(name, {"sim": "mujoco", "device": "cpu", **overrides}).identity)


def extending(folder, base, **changes):
    """Return the task of a file that extends `base`."""
    (folder / "own.yaml").write_text(json.dumps({"extends": base, **changes}))
    return get_task(folder / "own.yaml")


def reflect(reflection, vectors):
    return vectors[..., list(reflection.order)] * np.float32(reflection.signs)
