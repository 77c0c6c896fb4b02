"""Evaluation speed on one core, against a plain one-robot MuJoCo loop on the published mesh model.

python benchmarks/evaluate_speed.py FOLDER_OF_THE_PUBLISHED_PROJECT
"""

import argparse
import os
import secrets
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import mujoco
import mujoco.rollout
import numpy as np
import pyarrow.parquet as pq

import wq_lab
from wq_evaluators.policies.load import load_policy
from wq_tasks.catalog import get_task

TASK = get_task("WQ-Velocity-v0")
NOISE = np.repeat([0.2, 0.05, 0.01, 1.5, 0], [3, 3, 2, 4, 7])
CONTROL_SCALE = np.array([0.5, 0.5, 12, 12])


def plain_loop(mjcf, layers, episodes, rng):
    """Return control steps per core-second, one robot at a time, with nothing recorded."""
    model = mujoco.MjModel.from_xml_path(str(mjcf))
    if model.nhfield:
        rows, columns = model.hfield_nrow[0], model.hfield_ncol[0]
        model.hfield_size[0, :3] = (columns - 1) * 0.05, (rows - 1) * 0.05, 0.05
        model.hfield_data[:] = rng.integers(6, size=rows * columns) / 5
    data, joints = mujoco.MjData(model), model.actuator_trnid[:, 0]
    angles, speeds = model.jnt_qposadr[joints[:2]], model.jnt_dofadr[joints]
    steps, start = 0, time.process_time()
    for _ in range(episodes):
        mujoco.mj_resetDataKeyframe(model, data, 0)
        data.qpos[2] += 0.05 * model.nhfield
        mujoco.mj_forward(model, data)
        action = np.zeros(4, np.float32)
        for step in range(1000):
            if step % 500 == 0:
                command = rng.uniform(-1, 1, 3) * [1, 0, 1]
            gravity = -data.xmat[1, 6:]
            if gravity[2] > -0.5 or data.qpos[2] < 0.4:
                break
            parts = [
                data.qvel[3:6],
                gravity,
                data.qpos[angles],
                data.qvel[speeds],
                action,
                command,
            ]
            x = (np.concatenate(parts) + NOISE * rng.uniform(-1, 1, 19)).astype(np.float32)
            for weight, bias in layers[:-1]:
                x = x @ weight + bias
                x = np.where(x > 0, x, np.expm1(np.minimum(x, 0)))
            action = x @ layers[-1][0] + layers[-1][1]
            data.ctrl[:] = action * CONTROL_SCALE
            mujoco.mj_step(model, data, 4)
            steps += 1
    print(f"  plain loop: {steps / episodes:.0f} steps an episode")
    return steps / (time.process_time() - start)


def ours(policy, suite, episodes, seed):
    """Return steps per core-second through the Python API, and the share spent inside MuJoCo."""
    inside, stock_rollout = [], mujoco.rollout.Rollout.rollout

    def timed_rollout(*arguments, **options):
        start = time.process_time()
        stock_rollout(*arguments, **options)
        inside.append(time.process_time() - start)

    with tempfile.TemporaryDirectory() as folder:
        # The first call pays for imports, which the peer's timing leaves out too.
        wq_lab.evaluate(policy, TASK.name, suite, Path(folder, "warm"), episodes=1)
        out, start = Path(folder, "run"), time.process_time()
        mujoco.rollout.Rollout.rollout = timed_rollout
        wq_lab.evaluate(policy, TASK.name, suite, out, episodes=episodes, seed=seed, workers=1)
        mujoco.rollout.Rollout.rollout = stock_rollout
        seconds = time.process_time() - start
        steps = pq.read_table(out / "episodes")["steps"].to_numpy().sum()
    return steps / seconds, sum(inside) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path)
    parser.add_argument("--episodes", type=int, default=256)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bumps = Path(folder, "bumps.yaml")
        bumps.write_text("ground: {bumps_cm: 5}\nscenarios: {nominal: }")
        for ground, suite, variant in (("flat", "nominal", ""), ("bumps", bumps, "_rough")):
            policy = args.published / f"policies/velocity{variant}/policy.onnx"
            mjcf = args.published / f"mjcf/wheeled_quadruped{variant}.xml"
            layers = load_policy(policy, TASK.contract).network.layers
            peer = plain_loop(mjcf, layers, 24, np.random.default_rng(args.seed))
            rate, share = ours(policy, suite, args.episodes, args.seed)
            print(
                f"{ground}: {rate:,.0f} steps/s against {peer:,.0f}: {rate / peer:.1f}x, "
                f"{share:.0%} of it inside MuJoCo"
            )


if __name__ == "__main__":
    main()
