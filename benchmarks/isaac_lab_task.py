"""Isaac Lab's stock flat Go2 task on Newton, as a peer of `gpu_legged.py`.

    python benchmarks/isaac_lab_task.py torch|warp ENVS

Its own model lies on a server, so ours stands in. There the feet are part of the calves.
For each number on its input it trains so many iterations, and then prints `trained`.
"""

import contextlib
import sys
import tempfile

from wq_tasks import get_task
from wq_tasks.sims.isaac.foreign import keys
from wq_tasks.sims.isaac.foreign.project import Project, configure, launched, load_configs
from wq_tasks.sims.isaac.usd import robot_usd

TASK = "Isaac-Velocity-Flat-UnitreeGo2"
BODIES = {"base": "base_link", ".*_foot": ".*_calf"}


def serve(frontend, envs, device="cuda"):
    import gymnasium
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True
    replies = sys.stdout
    with tempfile.TemporaryDirectory() as logs, contextlib.redirect_stdout(sys.stderr):
        configs = load_configs(
            Project(TASK, ".", "newton", "isaaclab_tasks.core.velocity.config.go2")
        )
        model = robot_usd(get_task("Go2-Velocity-v0").robot, "newton")
        changes = {"env.scene.robot.spawn.usd_path": str(model), "env.scene.num_envs": int(envs)}
        changes |= {
            k: BODIES[x]
            for k, x in keys.leaves(configs)
            if k.endswith(".body_names") and x in BODIES
        }
        # Our links lie inside one another.
        changes["env.scene.contact_forces.prim_path"] = "{ENV_REGEX_NS}/Robot/.*"
        configure(configs, changes)
        with launched(configs, device):
            from isaaclab_experimental.envs.frontend import WarpFrontend
            from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper, handle_deprecated_rsl_rl_cfg
            from rsl_rl.runners import OnPolicyRunner

            cfg, agent = configs["env"], handle_deprecated_rsl_rl_cfg(configs["agent"], "5.5.1")
            cfg.sim.device = "cuda:0" if device == "cuda" else device
            env = (
                WarpFrontend.build_env(cfg, TASK)
                if frontend == "warp"
                else gymnasium.make(TASK, cfg=cfg)
            )
            runner = OnPolicyRunner(RslRlVecEnvWrapper(env), agent.to_dict(), logs, cfg.sim.device)
            for index, line in enumerate(sys.stdin):
                runner.learn(int(line), init_at_random_ep_len=index == 0)
                print("trained", file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
