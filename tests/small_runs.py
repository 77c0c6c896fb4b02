"""Real runs that take a fraction of a second."""

import tarfile
from pathlib import Path

import wq_lab
from tests.support import VELOCITY, constant_policy, write_suite
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.store.run import Run

SUITE = "set: {episode_s: 0.2}\nscenarios: {a: , b: }"


def write_policy(path, speed):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(to_onnx(constant_policy([0, 0, speed, speed])))
    return path


def evaluate(folder, policies, episodes=2, out="run"):
    suite = write_suite(folder, SUITE)
    return wq_lab.evaluate(policies, VELOCITY.name, suite, folder / out, episodes=episodes)


def scores(ranking):
    return {each.policy_name: (each.score, each.episodes) for each in ranking}


def old_sweep(folder):
    with tarfile.open(Path(__file__).with_name("data") / "run-0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Run.open(folder / "run")
