"""How often Isaac Lab's engines agree with MuJoCo on which feet touch, over a policy's walk.

    python benchmarks/contact_flags.py POLICY --task TASK [--sim newton --sim physx]

The policy walks in MuJoCo. Each control step is then played again in the other engine, from the
same state and with the same action, and the feet's flags are compared in each physics step.
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

from wq_evaluators.policies.load import load_policy
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

ROBOTS, STEPS = 16, 150


def started(task, sim):
    env = Env(task, sim, auto_reset=False)
    settings = task.resolve({**task.nominal, "command.standing_fraction": 0})
    env.configure(slice(0, ROBOTS), settings, keys_for("walk", np.arange(ROBOTS)))
    return env


def flags(task, policy, sim):
    """Return the flags (steps, robots, substeps, feet) in this simulator, over MuJoCo's."""
    walking = started(task, open_simulator("mujoco", task, Plane(), ROBOTS))
    copy, feet = started(task, sim), next(n.parts for n in task.needs if n.kind == "timing")
    state, seen = policy.start(ROBOTS), []
    for _ in range(STEPS):
        for own, walked in zip(sim.state, walking.sim.state, strict=True):
            own[...] = sim.backend.array(walked)
        sim.write(sim.backend.array(np.ones(ROBOTS, bool)))
        action, state = policy.step(walking.last.actor_obs.astype(np.float32), state)
        walking.step(action)
        copy.step(sim.backend.array(action))
        seen.append([to_numpy(env.view().contact(feet).forces_n) > 0 for env in (copy, walking)])
    return np.swapaxes(seen, 0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", type=Path)
    parser.add_argument("--task", required=True)
    parser.add_argument("--sim", action="append")
    args = parser.parse_args()
    task = get_task(args.task)
    policy = load_policy(args.policy, task.contract)
    for name in args.sim or ("newton", "physx"):
        with closing(open_simulator(name, task, Plane(), ROBOTS)) as sim:
            theirs, mujocos = flags(task, policy, sim)
        same = theirs == mujocos
        print(
            f"{name}: {same.mean():.1%} of physics steps, {same[:, :, -1].mean():.1%} of control "
            f"steps; feet are down in {theirs.mean():.1%}, and in MuJoCo {mujocos.mean():.1%}"
        )


if __name__ == "__main__":
    main()
