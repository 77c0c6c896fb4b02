"""The published policies in our harness, beside the reference values measured for them.

    python benchmarks/published.py FOLDER_OF_PUBLISHED_POLICIES [--episodes N]

Each cell is survival; speed error in m/s; yaw rate error in rad/s.
"""

import argparse
import tempfile
from pathlib import Path

import wq_lab

BUMPS = Path(__file__).parents[1] / "examples" / "bumps.yaml"

# Policy, task, suite, scenario, reference.
ROWS = [
    ("velocity", "WQ-Velocity-v0", "cruise", "cruise", (1.00, 0.175, 0.004)),
    ("velocity", "WQ-Velocity-v0", "nominal", "nominal", (0.96, 0.139, 0.130)),
    ("velocity", "WQ-Velocity-v0", BUMPS, "nominal", (0.41, 0.227, 0.236)),
    ("velocity_rough", "WQ-Velocity-v0", BUMPS, "cruise", (0.86, 0.365, 0.079)),
    ("velocity_rough", "WQ-Velocity-v0", BUMPS, "nominal", (0.84, 0.329, 0.201)),
    ("balance", "WQ-Balance-v0", "nominal", "nominal", (1.00, 0.079, 0.076)),
    ("balance_rough", "WQ-Balance-v0", BUMPS, "nominal", (1.00, 0.059, 0.078)),
]


def agrees(measured, reference):
    """Within 0.05 on survival, and 15% or 0.01 on each error."""
    allowed = (0.05, *(max(0.01, 0.15 * error) for error in reference[1:]))
    return all(abs(a - b) <= most for a, b, most in zip(measured, reference, allowed, strict=True))


def measure(policy, task, suite, scenario, out, episodes):
    (standing,) = wq_lab.evaluate(policy, task, suite, out, episodes=episodes).ranking
    (result,) = (each for each in standing.scenarios if each.scenario.name == scenario)
    return result.survival, result.metrics["lin_vel_mae"], result.metrics["yaw_rate_mae"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path)
    parser.add_argument("--episodes", type=int, default=256)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, task, suite, scenario, reference in ROWS:
            ground = "bumps" if suite == BUMPS else "flat"
            out = Path(folder, name, Path(suite).stem)
            policy = args.policies / name / "policy.onnx"
            measured = measure(policy, task, suite, scenario, out, args.episodes)
            cells = ("{:.2f}; {:.3f}; {:.3f}".format(*values) for values in (measured, reference))
            verdict = "agrees" if agrees(measured, reference) else "DIFFERS"
            print(f"{name:15}{ground:6}{scenario:8}", *cells, verdict, sep="  ", flush=True)


if __name__ == "__main__":
    main()
