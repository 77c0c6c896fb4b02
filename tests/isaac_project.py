"""Variants of the example's Isaac Lab project, as other people's would be."""

import gymnasium
import torch
from dicycle_lab.env_cfg import DicycleEnvCfg, SceneCfg
from isaaclab.actuators import DCMotorCfg
from isaaclab.envs import DirectRLEnv, DirectRLEnvCfg
from isaaclab.managers import ObservationTermCfg, RewardTermCfg, TerminationTermCfg
from isaaclab.sim import SimulationCfg
from isaaclab.terrains import TerrainImporterCfg
from isaaclab.utils import configclass


def battery(env):
    return torch.ones(env.num_envs, 1)


def overheated(env):
    return torch.zeros(env.num_envs, dtype=torch.bool)


def fragile(env, breaks_at_step):
    return torch.full((env.num_envs,), torch.nan if env.common_step_counter > breaks_at_step else 0)


def with_own_terms():
    cfg = DicycleEnvCfg()
    cfg.observations.policy.charge = ObservationTermCfg(func=battery)
    cfg.scene.robot.actuators["mast"] = DCMotorCfg(
        joint_names_expr=["mast"],
        stiffness=4.0,
        damping=0.2,
        actuator_effort_limit=2.0,
        actuator_velocity_limit=20.0,
        saturation_effort=4.0,
    )
    cfg.terminations.heat = TerminationTermCfg(func=overheated)
    cfg.rewards.fragile = RewardTermCfg(fragile, {"breaks_at_step": 10**9}, weight=1)
    return cfg


def with_stock_assets():
    """Isaac Lab would download this ground and the command's arrows."""
    cfg = DicycleEnvCfg()
    cfg.scene.ground = None
    cfg.scene.terrain = TerrainImporterCfg(prim_path="/World/ground", terrain_type="plane")
    cfg.commands.velocity.debug_vis = True
    return cfg


@configclass
class DirectCfg(DirectRLEnvCfg):
    sim = SimulationCfg(dt=0.005, render_interval=4)
    scene = SceneCfg(num_envs=8, env_spacing=3.0)
    decimation = 4
    episode_length_s = 8.0
    observation_space = 6
    action_space = 2
    wheel_scale = 5.0
    alive_weight = 1.0


class Direct(DirectRLEnv):
    def _pre_physics_step(self, actions):
        targets = self.scene["robot"].actuators.target_command
        wheels = self.scene["robot"].find_joints(".*_wheel")[0]
        targets.velocity.torch[:, wheels] = self.cfg.wheel_scale * actions
        targets.position.torch[:] = self.scene["robot"].data.default_joint_pos.torch

    def _apply_action(self):
        """The targets hold."""

    def _get_observations(self):
        data = self.scene["robot"].data
        obs = torch.cat([data.root_lin_vel_b.torch, data.projected_gravity_b.torch], -1)
        return {"policy": obs, "critic": obs}

    def _get_rewards(self):
        return torch.full((self.num_envs,), self.cfg.alive_weight)

    def _get_dones(self):
        return overheated(self), self.episode_length_buf >= self.max_episode_length


def register(name, cfg, entry_point="isaaclab.envs:ManagerBasedRLEnv"):
    agent = "dicycle_lab.agent_cfg:DicycleAgentCfg"
    kwargs = {"env_cfg_entry_point": cfg, "rsl_rl_cfg_entry_point": agent}
    gymnasium.register(name, entry_point, disable_env_checker=True, kwargs=kwargs)


register("OwnTerms-v0", with_own_terms)
register("StockAssets-v0", with_stock_assets)
register("Direct-v0", DirectCfg, Direct)
