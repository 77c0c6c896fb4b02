"""All that a GPU replays as a CUDA graph keeps a graph's rules."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.capture import CaptureError, Guarded
from tests.own_robot import cart, every_stock
from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.pack import Pack
from wq_tasks import registry
from wq_tasks.arrays import Backend, constant, maybe_any
from wq_tasks.catalog import get_task, task_names
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Tiles

ENVS = 4
SMALL = {"ppo": {"hidden": [8], "steps_per_env": 2, "epochs": 1, "minibatches": 2}}


@pytest.fixture
def graphs(monkeypatch):
    made = []

    def replayable(backend, work):
        made.append(Guarded(work))
        return made[-1]

    monkeypatch.setattr(Backend, "replayable", replayable)
    return made


def train(task, sim, graphs, overrides=None):
    """Train a pack of two, of which the second joins once everything has been captured."""
    settings = task.resolve(SMALL | (overrides or {}))
    plan = Plan(task, sim, "cpu", ENVS, 9, 9)
    terrain = task.terrain(settings)
    if isinstance(terrain, Tiles):
        terrain = replace(terrain, rows=2)
    with closing(open_simulator(sim, task, terrain, 2 * ENVS)) as simulator:
        pack = Pack(plan, simulator, settings)
        for seed, iterations in enumerate((2, 1)):
            pack.join(Trial(f"t{seed}", seed, settings))
            for _ in range(iterations):
                assert pack.iterate() == []
    compared = {graph.work.__name__ for graph in graphs if graph.runs > 2}
    assert compared >= {"_apply_action", "_finish_step", "_choose_actions", "_learn"}


# These two use nearly every term of the other legged tasks.
CAPTURED = [name for name in task_names() if re.match("(WQ|DoubleBee)-(?!.*Play)", name)]
CAPTURED += ["Go1-Velocity-Rough-v0", "M20-Velocity-v0"]


@pytest.mark.parametrize("name", CAPTURED)
@pytest.mark.isaac
def test_a_built_in_task_and_its_learner_can_be_captured(name, graphs):
    additions = {f"ppo.{key}": True for key in ("symmetric", "informed_critic", "normalize")}
    train(get_task(name), "physx", graphs, additions if "WQ-Velocity-Rough" in name else {})


@pytest.mark.isaac
def test_every_stock_term_with_dc_motors_and_delays_can_be_captured(tmp_path, graphs):
    when = {"command_above": 0.1, "command_below": 2, "speed_below": 3, "upright": 0.7}
    rewards, ground = every_stock(registry.REWARDS), {"ground_m": [0.4, 0.2]}
    rewards |= {f"{n}_2": {"term": n, "params": ground, "when": when} for n in ("tilt", "height")}
    task = cart(
        tmp_path,
        robot={"saturation_effort": 8, "speed_limit": 30, "delay_s": [0, 0.03]},
        observations=[*every_stock(registry.OBSERVATIONS).values()],
        rewards={name: entry | {"weight": 0} for name, entry in rewards.items()},
        terminations={"also": [*every_stock(registry.TERMINATIONS).values()], "kneel_tilt_deg": 30},
        history={"length": 3},
        terrain="rough",
    )
    train(task, "physx", graphs, {"delay": {"action_steps": [0, 2], "sensor_steps": [0, 2]}})


def test_the_guard_passes_work_that_keeps_the_rules():
    total = torch.zeros(3)

    def work():
        if maybe_any(total < 0):
            total[...] += constant((1.0, 2.0, 3.0), total)
        total[0] = 0.0

    guarded = Guarded(work)
    for _ in range(3):
        guarded()
    assert total.tolist() == [0, 6, 9]


FAULTS = {
    "a branch": lambda held: bool(held["x"].any()),
    "a number read back": lambda held: float(held["x"][0]),
    "a list read back": lambda held: held["x"].tolist(),
    "a NumPy function": lambda held: np.sin(held["x"]),
    "a mask as an index": lambda held: held["x"][held["x"] > 0],
    "a list as an index": lambda held: held["x"][[2, 0]],
    "a new array": lambda held: held["x"].add_(torch.tensor([1.0, 2, 3])),
    "a NumPy operand": lambda held: held["x"] * np.ones(3),
    "an array replaced": lambda held: held.update(x=held["x"] + 1),
    "a count in Python": lambda held: held["x"].fill_(next(held["count"])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_guard_catches(fault):
    held = {"x": torch.ones(3), "count": iter(range(3))}
    guarded = Guarded(lambda: FAULTS[fault](held))
    guarded()
    with pytest.raises(CaptureError):
        _ = guarded(), guarded()
