"""One pack on a GPU: whether neighbours or a NaN disturb a trial, and whether stairs are slower.

Half the slots train the default recipe twice, on the same seeds. The first time the other half does
the same. The second time it has other settings, and a NaN is put into its weights and its robots on
every iteration. A GPU does not repeat a run bit for bit, so the change is held against the spread
between seeds.

    python benchmarks/gpu_pack.py [--sim SIM] [--device DEVICE]
"""

import argparse
import time
from contextlib import closing

import numpy as np

from tune_jobs.training.messages import Checkpoint, Plan, Trial
from tune_jobs.training.pack import Pack
from wq_tasks.catalog import get_task
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Bumps, Stairs

TASK = get_task("WQ-Velocity-v0")
USUAL = TASK.resolve({"ppo": {"normalize": True, "init_std": 0.5}})
HOSTILE = TASK.resolve(
    {"reward.alive": 1000, "physics.added_mass_kg": 80, "push.speed_m_s": 9, "ppo.init_std": 10}
)
WARM_UP = 2


def train(pack, plan, slots, hostile):
    """Return the first half's last rewards per second, and the median seconds of an iteration."""
    half, seconds, rewards = slots // 2, [], []
    for iteration in range(plan.iterations):
        for slot in range(slots):
            if str(slot) not in pack.iterations and (hostile or not iteration):
                pack.join(Trial(str(slot), slot, HOSTILE if hostile and slot >= half else USUAL))
        if hostile:
            next(pack.learner.get_policy(slots - 1).mlp.parameters()).data[0] = np.nan
            poisoned = pack.env.sim.backend.array(np.arange(slots * plan.envs) >= half * plan.envs)
            pack.env.sim.state.joint_vel[poisoned] = np.nan
            pack.env.sim.write(poisoned)
        start = time.perf_counter()
        reports = pack.iterate()
        seconds.append(time.perf_counter() - start)
    for report in reports[:half]:
        assert isinstance(report, Checkpoint), report
        assert not any(values["train/blow_ups"] for _, values in report.curve)
        rewards.append(np.mean([values["train/reward_per_s"] for _, values in report.curve[-5:]]))
    pack.leave(*pack.iterations)
    return np.array(rewards), float(np.median(seconds[WARM_UP:]))


def neighbours(sim, device, envs, slots, iterations):
    """Return `train`'s results among equals, and among hostile neighbours."""
    plan = Plan(TASK, sim, device, envs, iterations, iterations)
    with closing(open_simulator(sim, TASK, Plane(), slots * envs, device)) as simulator:
        pack = Pack(plan, simulator, USUAL)
        return [train(pack, plan, slots, hostile) for hostile in (False, True)]


def seconds_on(tile, sim, device, envs, slots):
    plan = Plan(TASK, sim, device, envs, 8, 8)
    # Spawning up to a metre off centre puts robots against the risers from the start.
    settings = USUAL | {"reset.xy_m": 1.0}
    terrain = Tiles((tile,) * 4, rows=4)
    with closing(open_simulator(sim, TASK, terrain, slots * envs, device)) as simulator:
        pack, seconds = Pack(plan, simulator, settings), []
        for slot in range(slots):
            pack.join(Trial(str(slot), slot, settings))
        for _ in range(plan.iterations):
            start = time.perf_counter()
            pack.iterate()
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[WARM_UP:]))


def main():
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sim", default="newton")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--envs", type=int, default=2048)
    parser.add_argument("--slots", type=int, default=12)
    parser.add_argument("--iterations", type=int, default=30)
    args = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = True

    size = (args.sim, args.device, args.envs, args.slots)
    (calm, calm_s), (beside, beside_s) = neighbours(*size, args.iterations)
    print(f"reward among equals {calm.round(3)}, beside NaN {beside.round(3)}")
    change = beside - calm
    print(f"change {change.mean():+.3f} +- {change.std(ddof=1):.3f}; seeds {calm.std(ddof=1):.3f}")
    print(f"an iteration: {calm_s:.3f} s among equals, {beside_s:.3f} s beside NaN", flush=True)
    for name, tile in (("stairs", Stairs(0.05, steps=5)), ("bumps", Bumps(0.05))):
        print(f"an iteration on {name}: {seconds_on(tile, *size):.3f} s", flush=True)


if __name__ == "__main__":
    main()
