"""A two-wheeled robot that follows velocity commands, as an ordinary Isaac Lab project."""

import gymnasium

gymnasium.register(
    "Dicycle-Velocity-v0",
    entry_point="isaaclab.envs:ManagerBasedRLEnv",
    disable_env_checker=True,
    kwargs={
        "env_cfg_entry_point": f"{__name__}.env_cfg:DicycleEnvCfg",
        "rsl_rl_cfg_entry_point": f"{__name__}.agent_cfg:DicycleAgentCfg",
    },
)
