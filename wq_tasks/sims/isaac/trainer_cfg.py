"""A task's configuration for Isaac Lab's own rsl-rl trainer."""

from typing import Any

from isaaclab.envs import DirectRLEnvCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab_rl.rsl_rl import RslRlMLPModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg

from wq_tasks.settings import Settings
from wq_tasks.sims.isaac.scene import physics_cfg, prepare_warp, simulation_cfg
from wq_tasks.task import Task


def env_cfg(task: Task) -> Any:
    """Return the environment's configuration. `physics=NAME` picks the engine, as in any task."""
    from isaaclab_tasks.utils import preset

    prepare_warp()
    settings = task.resolve()
    terrain = task.terrain(settings)
    sim = simulation_cfg("newton", task, terrain, "cuda")
    sim.physics = preset(
        default=sim.physics,
        newton_mjwarp=sim.physics,
        ovphysx=physics_cfg("physx", task, terrain),
        isaacsim_physx=physics_cfg("isaacsim", task, terrain),
    )
    return DirectRLEnvCfg(
        sim=sim,
        # The robot and the ground depend on the engine, so the environment adds them.
        scene=InteractiveSceneCfg(num_envs=task.envs, env_spacing=0.0),
        decimation=task.substeps,
        episode_length_s=settings["episode_s"],
        observation_space=task.contract.obs_width,
        state_space=task.critic_width,
        action_space=task.contract.action_width,
    )


def agent_cfg(task: Task, settings: Settings | None = None) -> Any:
    """Return stock rsl-rl's configuration for the task's `ppo.` settings."""
    ppo = {key.removeprefix("ppo."): value for key, value in (settings or task.resolve()).items()}
    network = {
        "hidden_dims": list(ppo["hidden"]),
        "activation": ppo["activation"],
        "obs_normalization": ppo["normalize"],
    }
    gaussian = RslRlMLPModelCfg.GaussianDistributionCfg(init_std=ppo["init_std"])
    return RslRlOnPolicyRunnerCfg(
        experiment_name=task.name,
        max_iterations=task.iterations,
        save_interval=50,
        num_steps_per_env=ppo["steps_per_env"],
        obs_groups={"actor": ["policy"], "critic": ["critic"]},
        actor=RslRlMLPModelCfg(**network, distribution_cfg=gaussian),
        critic=RslRlMLPModelCfg(**network),
        algorithm=RslRlPpoAlgorithmCfg(
            num_learning_epochs=ppo["epochs"],
            num_mini_batches=ppo["minibatches"],
            learning_rate=ppo["learning_rate"],
            schedule="adaptive" if ppo["adaptive"] else "fixed",
            desired_kl=ppo["desired_kl"],
            gamma=ppo["gamma"],
            lam=ppo["lam"],
            clip_param=ppo["clip"],
            entropy_coef=ppo["entropy_weight"],
            value_loss_coef=ppo["value_weight"],
            use_clipped_value_loss=True,
            max_grad_norm=ppo["max_grad_norm"],
        ),
    )
