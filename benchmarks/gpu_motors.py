"""What DC motors and speed limits cost in a sweep of a task file, against its plain servos.

python benchmarks/gpu_motors.py TASK_FILE [--speed 25]
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import wq_lab
from wq_common.config import read_yaml
from wq_tasks import get_task


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--speed", type=float, default=25, help="of the motors, in rad/s")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--iterations", type=int, default=50)
    args = parser.parse_args()

    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    document, robot = read_yaml(args.task), get_task(args.task).robot
    stall = {joint.name: joint.effort_limit_nm for joint in robot.joints}
    motors = {
        "plain servos": {"speed_limit": 0},
        "DC motors": {"speed_limit": args.speed, "saturation_effort": stall},
        "speed limits": {"speed_limit": args.speed},
    }
    rates = []
    for label, keys in motors.items():
        with tempfile.TemporaryDirectory() as folder:
            task, sweep = Path(folder, "task.yaml"), Path(folder, "sweep.yaml")
            section = document["robot"] | keys | {"model": str(robot.mjcf)}
            task.write_text(json.dumps(document | {"robot": section}))
            sweep.write_text("task: task.yaml\nspace: {reward.track_lin_vel: {low: 1, high: 2}}")
            sizes = {"trials": args.trials, "iterations": args.iterations}
            sizes |= {"pruning.enabled": False, "evaluation.every": 25, "confirm.finalists": 0}
            result = wq_lab.sweep(sweep, Path(folder, "run"), sim="newton", set=sizes, quiet=True)
        rates.append(result.throughput.steps_per_s)
        print(
            f"{label}: {rates[-1]:,.0f} steps/s, {rates[-1] / rates[0]:.0%}; "
            f"best score {result.ranking[0].score:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
