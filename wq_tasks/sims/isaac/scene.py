"""Isaac Lab's configuration records for a task."""

from typing import Any

import warp as wp
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sim import SimulationCfg, UsdFileCfg

from wq_tasks.robots import Robot
from wq_tasks.sims.isaac.usd import NEWTON_GROUND_FRICTION, ground_usd, robot_usd
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain


def prepare_warp() -> None:
    """Let PhysX start on a machine with no CUDA driver, where pinned memory cannot be had."""
    wp.init()
    if not wp.is_cuda_available():
        cpu = wp.get_device("cpu")
        cpu.pinned_allocator = cpu.default_allocator


def simulation_cfg(sim: str, task: Task, terrain: Terrain, device: str) -> Any:
    return SimulationCfg(
        device="cuda:0" if device == "cuda" else device,
        dt=task.physics_dt_s,
        render_interval=task.substeps,
        physics=physics_cfg(sim, task, terrain),
        save_logs_to_file=False,
    )


def scene_cfg(sim: str, task: Task, terrain: Terrain, num_envs: int) -> Any:
    # PhysX's broad phase slows down when robots overlap. Newton's worlds never meet, and stacking
    # them at the origin keeps float32 positions precise.
    spread = sim != "newton" and isinstance(terrain, Plane)
    scene = InteractiveSceneCfg(num_envs=num_envs, env_spacing=4.0 if spread else 0.0)
    if sim == "newton" and not isinstance(terrain, Plane) and task.robot.is_round:
        # `GridContacts` finds the contacts with the real ground.
        terrain = Plane()
    scene.ground = AssetBaseCfg(
        prim_path="/World/ground",
        spawn=UsdFileCfg(usd_path=str(ground_usd(terrain, sim))),
        collision_group=-1,
    )
    scene.robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=UsdFileCfg(usd_path=str(robot_usd(task.robot))),
        init_state=ArticulationCfg.InitialStateCfg(
            pos=(0.0, 0.0, task.robot.standing_height_m),
            joint_pos={joint.name: joint.default_pos for joint in task.robot.joints},
        ),
        joint_ordering=[joint.name for joint in task.robot.joints],
        actuators={
            joint.name: ImplicitActuatorCfg(
                joint_names_expr=[joint.name],
                stiffness=joint.stiffness,
                damping=joint.damping,
                joint_effort_limit=joint.effort_limit_nm,
                armature=joint.armature
                + (sim == "newton") * joint.servo_armature(task.physics_dt_s),
            )
            for joint in task.robot.joints
        },
    )
    return scene


def _most_contacts(robot: Robot, terrain: Terrain) -> int:
    # A tyre may have four, two on each rim, but not every shape touches at once. Other shapes have
    # more, above all from Newton's own pipeline on tiled ground.
    each = 3 if robot.is_round else 4 if isinstance(terrain, Plane) else 8
    return each * len(robot.shapes)


def physics_cfg(sim: str, task: Task, terrain: Terrain) -> Any:
    if sim == "physx":
        from isaaclab_ov.physics import OvPhysxCfg

        return OvPhysxCfg()
    if sim == "isaacsim":
        from isaaclab_physx.physics import PhysxCfg

        return PhysxCfg()
    from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg, NewtonShapeCfg

    contacts = _most_contacts(task.robot, terrain)
    solver = MJWarpSolverCfg(
        nconmax=contacts,
        # Four rows for each contact, and the joint limits.
        njmax=4 * contacts + len(task.robot.joints),
        # The whole pack waits for its slowest world. Under 1 in 1,000 needs more iterations.
        iterations=6,
        ls_iterations=12,
        tolerance=1e-4,
        integrator="euler",
        use_mujoco_contacts=isinstance(terrain, Plane),
        disable_sensors=True,
    )
    return NewtonCfg(solver_cfg=solver, default_shape_cfg=NewtonShapeCfg(mu=NEWTON_GROUND_FRICTION))
