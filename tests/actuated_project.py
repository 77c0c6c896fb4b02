"""Isaac Lab tasks for `actuated_robots`. As a script it records them: FOLDER SIM CASE..."""

# Isaac Lab reads where its assets are as it is imported.
# ruff: noqa: E402

import sys
from pathlib import Path

from wq_tasks.sims.isaac.foreign.offline import stay_offline

stay_offline()

import isaaclab.sim as sim_utils
import yaml
from isaaclab import actuators
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg, mdp
from isaaclab.managers import (
    EventTermCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    RewardTermCfg,
    SceneEntityCfg,
    TerminationTermCfg,
)
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import ContactSensorCfg
from isaaclab.utils import configclass
from isaaclab.utils.io import dump_yaml
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_physx.sim.schemas import PhysxArticulationCfg
from isaaclab_tasks.core.velocity import mdp as legged

import wq_lab
from tests.actuated_robots import MODELS
from wq_tasks.sims.isaac.foreign import capture, project
from wq_tasks.sims.port_trace import PortTrace


@configclass
class SceneCfg(InteractiveSceneCfg):
    ground = AssetBaseCfg(prim_path="/World/ground", spawn=sim_utils.GroundPlaneCfg())
    robot = ArticulationCfg(prim_path="{ENV_REGEX_NS}/Robot")


@configclass
class PolicyCfg(ObservationGroupCfg):
    gyro = ObservationTermCfg(func=mdp.base_ang_vel)
    speeds = ObservationTermCfg(func=mdp.joint_vel_rel)


@configclass
class Terms:
    """A section that is filled in later."""


def section(**terms):
    filled = Terms()
    vars(filled).update(terms)
    return filled


def four_kinds(limit, speed, **shared):
    """Return an actuator of each kind, for the joints that are named after it."""
    explicit = shared | {"actuator_effort_limit": limit}
    return {
        "implicit": actuators.ImplicitActuatorCfg(
            joint_names_expr=["implicit.*"],
            joint_effort_limit=limit,
            joint_velocity_limit=speed,
            **shared,
        ),
        "ideal": actuators.IdealPDActuatorCfg(joint_names_expr=["ideal.*"], **explicit),
        "dc": actuators.DCMotorCfg(
            joint_names_expr=["dc.*"],
            saturation_effort=1.5 * limit,
            actuator_velocity_limit=speed,
            **explicit,
        ),
        "delayed": actuators.DelayedPDActuatorCfg(
            joint_names_expr=["delayed.*"], min_delay=1, max_delay=3, **explicit
        ),
    }


def rover(cfg):
    """The task takes the model's friction from its wheels, and gives one of them its own."""
    losses = {"friction": 0.0, "dynamic_friction": 0.0, "viscous_friction": 0.0}
    drives = four_kinds(2.0, 25.0, stiffness=0.0, damping=0.3, armature=0.002, **losses)
    drives["ideal"].friction = drives["ideal"].dynamic_friction = 0.15
    drives["ideal"].viscous_friction = 0.05
    # Too stiff for its wheel, so that the judge needs `servo_armature`.
    drives["implicit"].damping = 2.0
    drives["turret"] = actuators.ImplicitActuatorCfg(
        joint_names_expr=["turret"], stiffness=6.0, damping=0.3, joint_effort_limit=3.0, **losses
    )
    drives["flywheel"] = actuators.IdealPDActuatorCfg(
        joint_names_expr=["flywheel"], stiffness=0.0, damping=0.0, actuator_effort_limit=0.4
    )
    # It has no limit, and the caster no actuator.
    drives["lift"] = actuators.ImplicitActuatorCfg(
        joint_names_expr=["lift"], stiffness=200.0, damping=10.0, joint_effort_limit=1e9
    )
    cfg.scene.robot.actuators, cfg.scene.robot.init_state.pos = drives, (0, 0, 0.1)
    cfg.actions = section(
        wheels=mdp.JointVelocityActionCfg(asset_name="robot", joint_names=["[id].*"], scale=5.0),
        turret=mdp.JointPositionActionCfg(asset_name="robot", joint_names=["turret"], scale=0.5),
        lift=mdp.JointPositionActionCfg(asset_name="robot", joint_names=["lift"], scale=0.02),
        flywheel=mdp.JointEffortActionCfg(asset_name="robot", joint_names=["flywheel"], scale=0.1),
    )


def walker(cfg):
    robot = cfg.scene.robot
    robot.actuators = four_kinds(20.0, 18.0, stiffness=25.0, damping=0.5, armature=0.01)
    robot.init_state.pos = (0, 0, 0.32)
    robot.init_state.joint_pos = {".*_pitch": 0.8, ".*_knee": -1.5}
    robot.spawn.articulation_props = [
        PhysxArticulationCfg(
            enabled_self_collisions=False,
            solver_position_iteration_count=4,
            solver_velocity_iteration_count=0,
        )
    ]
    if isinstance(cfg.sim.physics, NewtonCfg):
        cfg.sim.physics.solver_cfg.integrator, cfg.sim.physics.num_substeps = "implicitfast", 2
    cfg.actions = section(
        legs=mdp.JointPositionActionCfg(asset_name="robot", joint_names=[".*"], scale=0.25)
    )


def randomised(cfg):
    """A play script's task: few robots, which are randomised, pushed and often reset."""

    def event(func, mode, **params):
        return EventTermCfg(func=func, mode=mode, params={"asset_cfg": everything, **params})

    walker(cfg)
    everything, wide = SceneEntityCfg("robot"), {"operation": "scale"}
    cfg.sim.use_newton_actuators, cfg.scene.num_envs, cfg.episode_length_s = False, 4, 0.3
    gains = {f"{gain}_distribution_params": (0.5, 2.0) for gain in ("stiffness", "damping")}
    vars(cfg.events).update(
        mass=event(
            mdp.randomize_rigid_body_mass, "startup", mass_distribution_params=(1.1, 1.6), **wide
        ),
        com=event(mdp.randomize_rigid_body_com, "startup", com_range={"x": (-0.03, 0.03)}),
        gains=event(mdp.randomize_actuator_gains, "reset", **gains, **wide),
        joints=event(
            mdp.randomize_joint_parameters, "startup", armature_distribution_params=(1, 2), **wide
        ),
        wind=event(
            mdp.apply_external_force_torque, "reset", force_range=(-5, 5), torque_range=(-1, 1)
        ),
        push=EventTermCfg(
            func=mdp.push_by_setting_velocity,
            mode="interval",
            interval_range_s=(0.02, 0.1),
            params={"velocity_range": {"x": (-1, 1)}},
        ),
    )


def rewarded(cfg):
    """Every reward of Isaac Lab's legged tasks, on a robot that stumbles and falls."""

    def bodies(pattern, of="touch"):
        return SceneEntityCfg(of, body_names=pattern, preserve_order=True)

    walker(cfg)
    robot, go = cfg.scene.robot, {"command_name": "go"}
    robot.actuators = {
        "legs": actuators.ImplicitActuatorCfg(
            joint_names_expr=[".*"],
            stiffness=25.0,
            damping=0.5,
            joint_effort_limit=20.0,
            armature=0.01,
        )
    }
    robot.soft_joint_pos_limit_factor, robot.spawn.activate_contact_sensors = 0.4, True
    cfg.actions.legs.scale, cfg.sim.use_newton_actuators = 0.6, False
    cfg.events.base.params["pose_range"] = dict.fromkeys(("roll", "pitch", "yaw"), (-0.5, 0.5))
    cfg.scene.touch = ContactSensorCfg(
        prim_path="{ENV_REGEX_NS}/Robot/.*", history_length=3, track_air_time=True
    )
    ranges = mdp.UniformVelocityCommandCfg.Ranges((-0.3, 0.3), (-0.1, 0.1), (-1, 1))
    cfg.commands = section(
        go=mdp.UniformVelocityCommandCfg(
            asset_name="robot", resampling_time_range=(0.1, 0.3), ranges=ranges
        )
    )
    cfg.terminations.down = TerminationTermCfg(
        func=mdp.illegal_contact, params={"sensor_cfg": bodies("trunk|dc_calf"), "threshold": 99}
    )
    # On PhysX the sensor and the robot list bodies in different orders, which `feet_slide` mixes.
    calves = [f"{leg}_calf" for leg in ("implicit", "ideal", "dc", "delayed")]
    feet = {"sensor_cfg": bodies(calves)}
    knees = {"asset_cfg": SceneEntityCfg("robot", joint_names=[".*_knee", "dc_roll"])}
    terms = {
        **dict.fromkeys(PLAIN_REWARDS.split(), {}),  # noqa: RUF024
        "joint_torques_l2": knees,
        "joint_deviation_l1": knees,
        "base_height_l2": {"target_height": 0.3},
        "track_lin_vel_xy_exp": go | {"std": 0.5},
        "track_lin_vel_xy_yaw_frame_exp": go | {"std": 0.8},
        "track_ang_vel_z_exp": go | {"std": 0.6},
        "track_ang_vel_z_world_exp": go | {"std": 1.2},
        "stand_still_joint_deviation_l1": go | {"command_threshold": 0.15},
        "feet_air_time": go | feet | {"threshold": 0.1},
        "feet_air_time_positive_biped": go | feet | {"threshold": 0.02},
        "feet_slide": feet | {"asset_cfg": bodies(calves, "robot")},
        "undesired_contacts": {"sensor_cfg": bodies(".*_(thigh|calf)"), "threshold": 20.0},
        "contact_forces": feet | {"threshold": 50.0},
    }
    for index, (name, params) in enumerate(terms.items()):
        term = RewardTermCfg(func=getattr(legged, name), weight=index - 9.5, params=params)
        setattr(cfg.rewards, name, term.copy())


PLAIN_REWARDS = """is_alive is_terminated flat_orientation_l2 lin_vel_z_l2 ang_vel_xy_l2
    joint_acc_l2 joint_vel_l2 joint_pos_limits action_rate_l2"""
CASES = {
    "rover": ("rover", rover),
    "walker": ("walker", walker),
    "play": ("walker", randomised),
    "rewarded": ("walker", rewarded),
}


def to_usd(model):
    from mujoco_usd_converter import Converter
    from pxr import Usd, UsdPhysics

    asset = Converter(layer_structure=False, scene=False).convert(str(model), f"{model}.usd")
    stage = Usd.Stage.Open(asset.path)
    for prim in stage.Traverse():
        if axis := {"PhysicsRevoluteJoint": "angular", "PhysicsPrismaticJoint": "linear"}.get(
            prim.GetTypeName()
        ):
            UsdPhysics.DriveAPI.Apply(prim, axis).CreateTypeAttr("force")
    stage.Export(usd := str(model.with_suffix(".usdc")))
    return usd


def configs_of(case, sim, folder):
    folder.mkdir(parents=True, exist_ok=True)
    name, finish = CASES[case]
    (model := folder / "robot.xml").write_text(MODELS[name])
    physics = OvPhysxCfg() if sim == "physx" else NewtonCfg(solver_cfg=MJWarpSolverCfg(njmax=96))
    cfg = ManagerBasedRLEnvCfg(
        sim=sim_utils.SimulationCfg(dt=0.005, device="cpu", physics=physics, render_interval=4),
        decimation=4,
        episode_length_s=8.0,
        seed=0,
        scene=SceneCfg(num_envs=16, env_spacing=3.0),
        observations=section(policy=PolicyCfg()),
        rewards=section(),
        terminations=section(time_out=TerminationTermCfg(func=mdp.time_out, time_out=True)),
        events=section(
            base=EventTermCfg(
                func=mdp.reset_root_state_uniform,
                mode="reset",
                params={"pose_range": {}, "velocity_range": {}},
            ),
            pose=EventTermCfg(
                func=mdp.reset_joints_by_offset,
                mode="reset",
                params={"position_range": (0, 0), "velocity_range": (0, 0)},
            ),
        ),
    )
    cfg.sim.save_logs_to_file = False
    cfg.scene.robot.spawn = sim_utils.UsdFileCfg(usd_path=to_usd(model))
    finish(cfg)
    return {"env": cfg, "agent": {"clip_actions": 100.0}}


def record(root, sim, cases):
    """Leave in each case's folder its model, what Isaac Lab logs, its trace and its capture."""
    every = {root / case: configs_of(case, sim, root / case) for case in cases}
    with project.launched(next(iter(every.values())), "cpu"):
        for folder, configs in every.items():
            written = capture.as_written(configs)
            env = ManagerBasedRLEnv(configs["env"])
            dump_yaml(str(folder / "env.yaml"), configs["env"])
            (folder / "agent.yaml").write_text(yaml.dump(configs["agent"]))
            wq_lab.record_trace(env, folder / "port.trace")
            env.close()
            trace = PortTrace.read(folder / "port.trace")
            if folder.name in MODELS:
                draft = capture.capture(written, trace, ["policy"], "robot.xml")
                (folder / "captured.yaml").write_bytes(draft.to_yaml())


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
