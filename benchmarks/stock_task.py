"""The peer: the same tasks written manager-based, from Isaac Lab's own `mdp` functions.

Run as a script it is one stock training process, which `gpu_sweep.py` drives: for each number on
standard input it trains that many iterations, then prints a line.
"""

import contextlib
import math
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
from isaaclab.envs import ManagerBasedRLEnvCfg, mdp
from isaaclab.managers import (
    EventTermCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    RewardTermCfg,
    SceneEntityCfg,
    TerminationTermCfg,
)
from isaaclab.utils.noise import UniformNoiseCfg

from wq_tasks.arrays import Backend
from wq_tasks.catalog import get_task
from wq_tasks.sims.isaac.scene import prepare_warp, scene_cfg, simulation_cfg
from wq_tasks.sims.isaac.trainer_cfg import agent_cfg
from wq_tasks.sims.isaac.usd import ground_usd
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.surface import surface

THIGHS, WHEELS = ["left_thigh", "right_thigh"], ["left_wheel", "right_wheel"]
COMMAND = {"command_name": "velocity"}


def joints(names):
    return {"asset_cfg": SceneEntityCfg("robot", joint_names=names, preserve_order=True)}


def observation_terms():
    """Our name for each observation, to Isaac Lab's function and its parameters."""
    return {
        "base_ang_vel": (mdp.base_ang_vel, {}),
        "projected_gravity": (mdp.projected_gravity, {}),
        "thigh_pos": (mdp.joint_pos_rel, joints(THIGHS)),
        "joint_vel": (mdp.joint_vel_rel, joints(THIGHS + WHEELS)),
        "last_action": (mdp.last_action, {}),
        "command": (mdp.generated_commands, COMMAND),
        "base_lin_vel": (mdp.base_lin_vel, {}),
        "base_height": (mdp.base_pos_z, {}),
    }


def reward_terms(task, settings):
    def tracking(key):
        return {**COMMAND, "std": math.sqrt(settings.get(key, 1))}

    return {
        "alive": (mdp.is_alive, {}),
        "termination": (mdp.is_terminated, {}),
        "height": (mdp.base_height_l2, {"target_height": task.robot.standing_height_m}),
        "tilt": (mdp.flat_orientation_l2, {}),
        "vertical_speed": (mdp.lin_vel_z_l2, {}),
        "roll_pitch_rate": (mdp.ang_vel_xy_l2, {}),
        "torque": (mdp.joint_torques_l2, {}),
        "joint_acc": (mdp.joint_acc_l2, {}),
        "action_rate": (mdp.action_rate_l2, {}),
        "wheel_speed": (mdp.joint_vel_l2, joints(WHEELS)),
        "track_lin_vel": (mdp.track_lin_vel_xy_exp, tracking("reward.lin_vel_variance")),
        "track_yaw_rate": (mdp.track_ang_vel_z_exp, tracking("reward.yaw_rate_variance")),
    }


def observation_group(terms, settings, *, noisy):
    group = ObservationGroupCfg(enable_corruption=noisy, concatenate_terms=True)
    for term in terms:
        func, params = observation_terms()[term.name]
        size = settings.get(f"noise.{term.name}")
        noise = UniformNoiseCfg(n_min=-size, n_max=size) if size else None
        setattr(group, term.name, ObservationTermCfg(func=func, params=params, noise=noise))
    return group


def event_terms(settings):
    def span(key):
        return settings[f"{key}.low"], settings[f"{key}.high"]

    def around_zero(key, axes=None):
        ends = (-settings[key], settings[key])
        return dict.fromkeys(axes, ends) if axes else ends

    material = {
        "asset_cfg": SceneEntityCfg("robot"),
        "static_friction_range": span("physics.friction"),
        "dynamic_friction_range": span("physics.dynamic_friction"),
        "restitution_range": span("physics.restitution"),
        "num_buckets": 64,
    }
    mass = {
        "asset_cfg": SceneEntityCfg("robot", body_names="base"),
        "mass_distribution_params": span("physics.added_mass_kg"),
        "operation": "add",
    }
    base = {
        "pose_range": {**around_zero("reset.xy_m", "xy"), "yaw": (-math.pi, math.pi)},
        "velocity_range": {
            **around_zero("reset.lin_vel_m_s", "xyz"),
            **around_zero("reset.ang_vel_rad_s", ("roll", "pitch", "yaw")),
        },
    }
    pose = {
        "position_range": around_zero("reset.joint_pos_rad"),
        "velocity_range": around_zero("reset.joint_vel_rad_s"),
    }
    return {
        "material": EventTermCfg(
            func=mdp.randomize_rigid_body_material, mode="startup", params=material
        ),
        "mass": EventTermCfg(func=mdp.randomize_rigid_body_mass, mode="startup", params=mass),
        "base": EventTermCfg(func=mdp.reset_root_state_uniform, mode="reset", params=base),
        "joints": EventTermCfg(func=mdp.reset_joints_by_offset, mode="reset", params=pose),
        "push": EventTermCfg(
            func=mdp.push_by_setting_velocity,
            mode="interval",
            interval_range_s=span("push.interval_s"),
            params={"velocity_range": around_zero("push.speed_m_s", "xy")},
        ),
    }


def stock_env_cfg(task, settings, sim, device, envs):
    """The scene and solver settings are ours, with Newton's own collisions on rough ground."""
    terrain, rewards = task.terrain(settings), reward_terms(task, settings)
    period = settings.get("command.period_s", 10)
    cfg = ManagerBasedRLEnvCfg(
        sim=simulation_cfg(sim, task, terrain, device),
        scene=scene_cfg(sim, task, terrain, envs),
        decimation=task.substeps,
        episode_length_s=settings["episode_s"],
        actions=SimpleNamespace(
            thighs=mdp.JointPositionActionCfg(
                asset_name="robot", joint_names=THIGHS, scale=task.action_scales[0]
            ),
            wheels=mdp.JointVelocityActionCfg(
                asset_name="robot", joint_names=WHEELS, scale=task.action_scales[2]
            ),
        ),
        commands=SimpleNamespace(
            velocity=mdp.UniformVelocityCommandCfg(
                asset_name="robot",
                resampling_time_range=(period, period),
                rel_standing_envs=settings.get("command.standing_fraction", 1),
                ranges=mdp.UniformVelocityCommandCfg.Ranges(
                    lin_vel_x=(-1.0, 1.0), lin_vel_y=(0.0, 0.0), ang_vel_z=(-1.0, 1.0)
                ),
            )
        ),
        observations={
            "policy": observation_group(task.actor, settings, noisy=True),
            "critic": observation_group(task.actor + task.privileged, settings, noisy=False),
        },
        rewards={
            term.name: RewardTermCfg(
                func=rewards[term.name][0],
                params=rewards[term.name][1],
                weight=settings[f"reward.{term.name}"],
            )
            for term in task.rewards
            if term.weight
        },
        terminations={
            "time_out": TerminationTermCfg(func=mdp.time_out, time_out=True),
            "tilt": TerminationTermCfg(
                func=mdp.bad_orientation, params={"limit_angle": math.radians(task.fall_tilt_deg)}
            ),
            "height": TerminationTermCfg(
                func=mdp.root_height_below_minimum, params={"minimum_height": task.fall_height_m}
            ),
        },
        events=event_terms(settings),
    )
    if sim == "newton":
        # The library's own solver is faster on a dense Jacobian for so small a robot.
        cfg.sim.physics.solver_cfg.jacobian = "auto"
    if isinstance(terrain, Tiles):
        put_on_tiles(cfg, terrain, sim)
    return cfg


def put_on_tiles(cfg, terrain, sim):
    """Spread the robots over the tiles. There is no curriculum or height scan, which spares stock.

    As in the published task, the height reward reads world z. Its fall limit is left to the tilt.
    """
    cfg.scene.ground.spawn.usd_path = str(ground_usd(terrain, sim))
    cfg.sim.physics.solver_cfg.use_mujoco_contacts = False
    cfg.sim.physics.solver_cfg.nconmax, cfg.sim.physics.solver_cfg.njmax = 32, 132
    ground, rng = surface(terrain, Backend()), np.random.default_rng(0)
    tiles = (
        rng.integers(count, size=cfg.scene.num_envs) for count in (ground.rows // 2, ground.columns)
    )
    xy = ground.spawn_xy_m(*tiles, rng.uniform(-1, 1, (cfg.scene.num_envs, 2)))
    spots = np.c_[xy, ground.height_m(*xy.T) + 0.03].tolist()
    cfg.events = {
        "origins": EventTermCfg(func=set_origins, mode="startup", params={"spots": spots}),
        **cfg.events,
    }
    del cfg.terminations["height"]


def set_origins(env, env_ids, spots):
    env.scene.env_origins[:] = env.scene.env_origins.new_tensor(spots)


def serve(task_name, sim, device, envs, seed):
    import torch
    from isaaclab.envs import ManagerBasedRLEnv
    from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper, handle_deprecated_rsl_rl_cfg
    from rsl_rl.runners import OnPolicyRunner

    torch.backends.cuda.matmul.allow_tf32 = True
    prepare_warp()
    task, replies = get_task(task_name), sys.stdout
    with tempfile.TemporaryDirectory() as logs, contextlib.redirect_stdout(sys.stderr):
        cfg = stock_env_cfg(task, task.resolve(), sim, device, envs)
        cfg.seed = seed
        env = RslRlVecEnvWrapper(ManagerBasedRLEnv(cfg))
        agent = handle_deprecated_rsl_rl_cfg(agent_cfg(task), "5.5.1")
        runner = OnPolicyRunner(env, agent.to_dict(), logs, cfg.sim.device)
        for index, line in enumerate(sys.stdin):
            runner.learn(int(line), init_at_random_ep_len=index == 0)
            print("trained", file=replies, flush=True)
        env.close()


if __name__ == "__main__":
    serve(*sys.argv[1:4], *map(int, sys.argv[4:]))
