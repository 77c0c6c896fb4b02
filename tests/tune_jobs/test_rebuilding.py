import io
import math

import pytest
import torch

from tests.support import VELOCITY
from tune_jobs.scheduling.layout import plan_layout
from tune_jobs.search.spec import build_sweep
from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.rebuilding import RebuildingPack
from wq_cluster.actors import Capacity

pytestmark = pytest.mark.once
SMALL = VELOCITY.resolve({"ppo.hidden": [16, 8], "ppo.steps_per_env": 4, "ppo.epochs": 1})
PLAN = Plan(VELOCITY, "mujoco", "cpu", envs=4, iterations=8, checkpoint_every=4)


def weights(pack, slot):
    return torch.cat([p.flatten() for p in pack._pack.learner.get_policy(slot).parameters()])


@pytest.mark.parametrize("moves_at", [3, 4])
def test_members_move_to_a_pack_of_their_size_and_back_and_lose_nothing(moves_at):
    pack, reports = RebuildingPack(PLAN, 3, math.inf), []
    for name in "abc":
        pack.join(Trial(name, ord(name), SMALL))
    pack.leave("a", "b")
    for _ in range(moves_at):
        reports += pack.iterate()
    assert pack.slots == 3
    before = weights(pack, 2)
    pack._rebuild(1)
    assert (pack.slots, pack.iterations) == (1, {"c": moves_at})
    assert torch.equal(weights(pack, 0), before)

    pack.join(Trial("d", 0, SMALL))
    assert (pack.slots, pack.iterations) == (3, {"c": moves_at, "d": 0})
    while "c" in pack.iterations:
        reports += pack.iterate()
    own = [report for report in reports if report.trial_id == "c"]
    assert [[n for n, _ in report.curve] for report in own] == [[1, 2, 3, 4], [5, 6, 7, 8]]
    optimiser = torch.load(io.BytesIO(own[-1].file), weights_only=True)["optimizer_state_dict"]
    assert optimiser["state"][0]["step"] == 8 * SMALL["ppo.minibatches"]


def test_a_pack_shrinks_only_while_slots_stay_empty_and_iterations_are_left():
    pack, sizes = RebuildingPack(PLAN, 2, rebuild_s=1e-9), []
    for name in "ab":
        pack.join(Trial(name, 0, SMALL))
    for iteration in range(PLAN.iterations):
        if iteration == 3:
            pack.leave("a")
        pack.iterate()
        sizes.append(pack.slots)
    assert sizes == [2, 2, 2, 2, 1, 1, 1, 1]


def test_a_pack_fits_the_card_and_its_robots_buffers():
    def slots(task, gigabytes):
        sweep = build_sweep({"task": task, "sim": "newton", "trials": 64, "envs": 2048}, {})
        return plan_layout(sweep, 64, Capacity(16, 1), gigabytes * 10**9).slots

    assert slots("WQ-Velocity-v0", 16) == slots("Go1-Velocity-Rough-v0", 80) == 16
    assert 4 <= slots("Go1-Velocity-Rough-v0", 16) < slots("Go1-Velocity-v0", 16) <= 16
