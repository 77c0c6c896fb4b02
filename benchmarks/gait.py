"""Playground's Go1 policy in our judge, beside what a plain MuJoCo loop measured of it.

    python benchmarks/gait.py POLICY.onnx [--episodes N]

The loop's protocol: episodes of 10 s, noise of 0.1 m/s on the speed, and a new command at 5 s. Its
errors leave out the first second of each command. A push adds 2.5 m/s in any direction every 2 s.
"""

import argparse
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

from wq_evaluators.hardware.gauges import gauges_of
from wq_evaluators.judging.rollout import EpisodeId, roll_out
from wq_evaluators.policies.load import load_policy
from wq_evaluators.suites.files import load_suite
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terms.objectives import velocities
from wq_tasks.terrain.ground import Plane

PROTOCOL = """
set: {episode_s: 10, noise.base_lin_vel: 0.1, command: {period_s: 5, standing_fraction: 0}}
scenarios: {nominal: {}}
"""
PLAIN_LOOP = {
    "survival": 1.0,
    "planar error": 0.082,
    "yaw error": 0.097,
    "swing_height_m": 0.064,
    "step_rate_hz": 3.3,
    "transport_cost": 1.23,
    "survival with pushes": 0.98,
}


def play(task, policy, suite, episodes, push_m_s=0.0):
    env = Env(task, open_simulator("mujoco", task, Plane(), episodes), training=False)
    steps, rng = count(), np.random.default_rng(0)

    def push():
        if (step := next(steps)) and step % 100 == 0:
            angle = rng.uniform(0, 2 * np.pi, episodes)
            env.sim.state.com_lin_vel_w[:, :2] += push_m_s * np.c_[np.cos(angle), np.sin(angle)]
            env.sim.write(np.ones(episodes, bool))

    wanted = [EpisodeId(suite.scenarios[0], number) for number in range(episodes)]
    return list(roll_out(env, policy, suite, 0, wanted, push if push_m_s else lambda: None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", type=Path)
    parser.add_argument("--episodes", type=int, default=128)
    args, task = parser.parse_args(), get_task("Go1-Velocity-v0")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "protocol.yaml").write_text(PROTOCOL)
        suite = load_suite(Path(folder, "protocol.yaml"), task)
    policy, gauges = load_policy(args.policy, task.contract), gauges_of(task)

    start = time.process_time()
    traces = play(task, policy, suite, args.episodes)
    played = time.process_time()
    rows = [gauges.read(trace) for trace in traces]
    share = (time.process_time() - played) / (time.process_time() - start)
    errors = np.concatenate(
        [(velocities(t) - t.signals.command)[np.arange(t.steps) % 250 >= 50] for t in traces]
    )
    pushed = play(task, policy, suite, args.episodes, push_m_s=2.5)
    measured = {
        "survival": np.mean([trace.completed for trace in traces]),
        "planar error": np.hypot(*errors.T[:2]).mean(),
        "yaw error": abs(errors[:, 2]).mean(),
        "survival with pushes": np.mean([trace.completed for trace in pushed]),
    }
    for name, theirs in PLAIN_LOOP.items():
        ours = measured.get(name, np.mean([row[name] for row in rows if name in row] or 0))
        print(f"{name:22}{ours:7.3f}{theirs:7.3f}{ours / theirs - 1:+7.1%}")
    print(f"Measuring took {share:.1%} of the CPU time.")


if __name__ == "__main__":
    main()
