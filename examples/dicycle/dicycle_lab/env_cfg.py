import math
from pathlib import Path

import isaaclab.sim as sim_utils
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.envs import ManagerBasedRLEnvCfg, mdp
from isaaclab.managers import (
    EventTermCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    RewardTermCfg,
    SceneEntityCfg,
    TerminationTermCfg,
)
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.utils import configclass
from isaaclab.utils.noise import UniformNoiseCfg
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_tasks.utils import preset

HERE = Path(__file__).parent
COMMAND = {"command_name": "velocity"}


def wheel_speed_gap(env):
    """A reward of the project's own. Only training runs it."""
    robot = env.scene["robot"]
    speeds = robot.data.joint_vel.torch[:, robot.find_joints(".*_wheel")[0]]
    return (speeds[:, 0] - speeds[:, 1]).square()


def noise(size):
    return UniformNoiseCfg(n_min=-size, n_max=size)


@configclass
class SceneCfg(InteractiveSceneCfg):
    ground = AssetBaseCfg(
        prim_path="/World/ground", spawn=sim_utils.GroundPlaneCfg(usd_path=str(HERE / "floor.usda"))
    )
    robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=sim_utils.UsdFileCfg(usd_path=str(HERE / "dicycle.usda")),
        init_state=ArticulationCfg.InitialStateCfg(pos=(0, 0, 0.155), joint_pos={"mast": 0.3}),
        actuators={
            "wheels": ImplicitActuatorCfg(
                joint_names_expr=[".*_wheel"], stiffness=0.0, damping=0.15, joint_effort_limit=1.5
            ),
            "mast": ImplicitActuatorCfg(
                joint_names_expr=["mast"], stiffness=4.0, damping=0.2, joint_effort_limit=3.0
            ),
        },
    )


@configclass
class ActionsCfg:
    wheels = mdp.JointVelocityActionCfg(
        asset_name="robot", joint_names=["right_wheel", "left_wheel"], scale=5.0
    )
    mast = mdp.JointPositionActionCfg(asset_name="robot", joint_names=["mast"], scale=0.25)


@configclass
class CommandsCfg:
    velocity = mdp.UniformVelocityCommandCfg(
        asset_name="robot",
        resampling_time_range=(4.0, 4.0),
        rel_standing_envs=0.1,
        ranges=mdp.UniformVelocityCommandCfg.Ranges(
            lin_vel_x=(-1, 1), lin_vel_y=(0, 0), ang_vel_z=(-1, 1)
        ),
    )


@configclass
class PolicyCfg(ObservationGroupCfg):
    gyro = ObservationTermCfg(func=mdp.base_ang_vel, scale=0.25, noise=noise(0.1))
    gravity = ObservationTermCfg(func=mdp.projected_gravity, noise=noise(0.02))
    command = ObservationTermCfg(func=mdp.generated_commands, params=COMMAND)
    mast_angle = ObservationTermCfg(
        func=mdp.joint_pos_rel, params={"asset_cfg": SceneEntityCfg("robot", joint_names="mast")}
    )
    speeds = ObservationTermCfg(func=mdp.joint_vel_rel, clip=(-20, 20), scale=0.1, noise=noise(0.5))
    actions = ObservationTermCfg(func=mdp.last_action)
    enable_corruption = True
    history_length = 3


@configclass
class CriticCfg(ObservationGroupCfg):
    velocity = ObservationTermCfg(func=mdp.base_lin_vel)


@configclass
class ObservationsCfg:
    policy = PolicyCfg()
    critic = CriticCfg()


@configclass
class RewardsCfg:
    track_speed = RewardTermCfg(mdp.track_lin_vel_xy_exp, COMMAND | {"std": 0.5}, weight=2)
    track_turn = RewardTermCfg(mdp.track_ang_vel_z_exp, COMMAND | {"std": 0.5}, weight=1)
    tilt = RewardTermCfg(mdp.flat_orientation_l2, weight=-1)
    action_rate = RewardTermCfg(mdp.action_rate_l2, weight=-0.02)
    spin = RewardTermCfg(wheel_speed_gap, weight=-0.001)


@configclass
class TerminationsCfg:
    time_out = TerminationTermCfg(func=mdp.time_out, time_out=True)
    tilt = TerminationTermCfg(func=mdp.bad_orientation, params={"limit_angle": math.radians(70)})


@configclass
class EventsCfg:
    payload = EventTermCfg(
        func=mdp.randomize_rigid_body_mass,
        mode="startup",
        params={
            "asset_cfg": SceneEntityCfg("robot", body_names="hull"),
            "mass_distribution_params": (-0.5, 1.0),
            "operation": "add",
        },
    )
    base = EventTermCfg(
        func=mdp.reset_root_state_uniform,
        mode="reset",
        params={"pose_range": {"yaw": (-math.pi, math.pi)}, "velocity_range": {}},
    )
    joints = EventTermCfg(
        func=mdp.reset_joints_by_offset,
        mode="reset",
        params={"position_range": (-0.1, 0.1), "velocity_range": (0, 0)},
    )
    push = EventTermCfg(
        func=mdp.push_by_setting_velocity,
        mode="interval",
        interval_range_s=(4.0, 8.0),
        params={"velocity_range": {"x": (-0.3, 0.3), "y": (-0.3, 0.3)}},
    )


@configclass
class DicycleEnvCfg(ManagerBasedRLEnvCfg):
    sim = sim_utils.SimulationCfg(
        dt=0.005,
        render_interval=4,
        physics=preset(
            default=OvPhysxCfg(), newton_mjwarp=NewtonCfg(solver_cfg=MJWarpSolverCfg(njmax=32))
        ),
    )
    decimation = 4
    episode_length_s = 8.0
    scene = SceneCfg(num_envs=2048, env_spacing=3.0)
    actions = ActionsCfg()
    commands = CommandsCfg()
    observations = ObservationsCfg()
    rewards = RewardsCfg()
    terminations = TerminationsCfg()
    events = EventsCfg()
