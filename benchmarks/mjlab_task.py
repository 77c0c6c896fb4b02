"""A stock mjlab task as the peer of `gpu_legged.py`. Run it where mjlab is installed.

    python benchmarks/mjlab_task.py TASK_ID ENVS

For each number on its input it trains so many iterations, and then prints `trained`.
"""

import contextlib
import sys
import tempfile
from dataclasses import asdict


def serve(task_id, envs, device="cuda:0"):
    import mjlab.tasks  # noqa: F401
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.rl import RslRlVecEnvWrapper
    from mjlab.tasks import registry
    from mjlab.utils.torch import configure_torch_backends

    configure_torch_backends()
    task, agent, replies = registry.load_env_cfg(task_id), registry.load_rl_cfg(task_id), sys.stdout
    task.scene.num_envs = int(envs)
    # Its default logger uploads.
    agent.logger = "tensorboard"
    with tempfile.TemporaryDirectory() as logs, contextlib.redirect_stdout(sys.stderr):
        env = RslRlVecEnvWrapper(ManagerBasedRlEnv(task, device), agent.clip_actions)
        runner = registry.load_runner_cls(task_id)(env, asdict(agent), logs, device)
        # It would export its policy after each of these short calls.
        runner.save = lambda *_, **__: None
        for index, line in enumerate(sys.stdin):
            runner.learn(int(line), init_at_random_ep_len=index == 0)
            print("trained", file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
