"""What a trial costs in scheduling, and whether the driver grows, over many tiny trials.

Each trial trains for two steps and plays one episode, and that work is counted too, so the figure
is an upper bound. The first tenth of the trials, which pays for start-up, is left out.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SWEEP = """
task: WQ-Velocity-v0
envs: 4
iterations: 1
evaluation: {suite: cruise, episodes: 1}
set: {ppo.hidden: [4], ppo.steps_per_env: 2, ppo.epochs: 1, ppo.minibatches: 1}
space:
  reward.alive: {low: 0.1, high: 1}
  reward.track_lin_vel: {low: 1, high: 6}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    step, marks = trials // 10, []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(f"{SWEEP}trials: {trials}")
        command = [sys.executable, "-m", "wq_lab", "sweep", "sweep.yaml", "--out=run"]
        started = time.monotonic()
        driver = psutil.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        done = 0
        for line in driver.stderr:
            if " finished at " in line and (done := done + 1) % step == 0:
                marks.append((done, time.monotonic(), driver.memory_info().rss / 1e6))
                print(f"{done:5} trials {marks[-1][1] - started:6.1f} s {marks[-1][2]:6.0f} MB")
        if driver.wait():
            sys.exit(f"the sweep failed: {line}")
    (first, began, before), (last, ended, after) = marks[0], marks[-1]
    print(f"{(ended - began) / (last - first):.3f} s a trial (target: under 0.5)")
    print(f"{(time.monotonic() - started) / trials:.3f} s with start-up, export and the report")
    print(
        f"driver: {before:.0f} MB, then {1000 * (after - before) / (last - first):.0f} kB a trial"
    )


if __name__ == "__main__":
    main()
