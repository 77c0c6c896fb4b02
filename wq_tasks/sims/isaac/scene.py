"""Isaac Lab's configuration records for a task."""

from math import inf
from typing import Any

import warp as wp
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sim import SimulationCfg, UsdFileCfg

from wq_tasks.robots.actuators import Joint
from wq_tasks.sims.isaac.forces import added_armature, is_explicit
from wq_tasks.sims.isaac.newton.sizes import room, row_entries, solver_options
from wq_tasks.sims.isaac.plain import rest_pose, usd_name
from wq_tasks.sims.isaac.usd import NEWTON_GROUND_FRICTION, ground_usd, robot_usd
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain


def prepare_warp() -> None:
    """Call this before Isaac Lab's kernels are imported, which is when Warp reads its options."""
    # Nothing differentiates a step, and a kernel's gradient takes most of its time to compile.
    wp.config.enable_backward = False
    wp.init()
    # PhysX must start on a machine with no CUDA driver too, where pinned memory cannot be had.
    if not wp.is_cuda_available():
        cpu = wp.get_device("cpu")
        cpu.pinned_allocator = cpu.default_allocator


def simulation_cfg(sim: str, task: Task, terrain: Terrain, device: str, num_envs: int = 0) -> Any:
    return SimulationCfg(
        device="cuda:0" if device == "cuda" else device,
        dt=task.physics_dt_s,
        render_interval=task.substeps,
        gravity=tuple(task.robot.model.opt.gravity.tolist()),
        physics=physics_cfg(sim, task, terrain, num_envs),
        save_logs_to_file=False,
    )


def scene_cfg(sim: str, task: Task, terrain: Terrain, num_envs: int) -> Any:
    # PhysX's broad phase slows down when robots overlap. Newton's worlds never meet, and stacking
    # them at the origin keeps float32 positions precise.
    spread = sim != "newton" and isinstance(terrain, Plane)
    scene = InteractiveSceneCfg(num_envs=num_envs, env_spacing=4.0 if spread else 0.0)
    if sim == "newton" and not isinstance(terrain, Plane):
        # `add_ground_contacts` finds the contacts with the real ground.
        terrain = Plane()
    scene.ground = AssetBaseCfg(
        prim_path="/World/ground",
        spawn=UsdFileCfg(usd_path=str(ground_usd(terrain, sim))),
        collision_group=-1,
    )
    scene.robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=UsdFileCfg(usd_path=str(robot_usd(task.robot, sim))),
        init_state=ArticulationCfg.InitialStateCfg(
            pos=(0.0, 0.0, task.robot.standing_height_m),
            joint_pos=rest_pose(task.robot),
        ),
        joint_ordering=list(rest_pose(task.robot)),
        actuators={j.name: _actuator_cfg(j, sim, task.physics_dt_s) for j in task.robot.joints},
    )
    return scene


def _actuator_cfg(joint: Joint, sim: str, physics_dt_s: float) -> Any:
    on_physx, explicit = sim != "newton", is_explicit(joint, sim)
    return ImplicitActuatorCfg(
        joint_names_expr=[usd_name(joint.name)],
        stiffness=0.0 if explicit else joint.stiffness,
        damping=0.0 if explicit else joint.damping,
        joint_effort_limit=joint.effort_limit_nm,
        joint_velocity_limit=joint.speed_limit if on_physx and joint.speed_limit < inf else None,
        armature=joint.armature + added_armature(joint, sim, physics_dt_s),
        friction=joint.friction_nm,
        dynamic_friction=joint.friction_nm if on_physx else None,
        viscous_friction=joint.viscous_friction,
    )


def physics_cfg(sim: str, task: Task, terrain: Terrain, num_envs: int = 0) -> Any:
    contacts, rows = room(task.robot, terrain, num_envs * (sim == "newton"))
    if sim != "newton":
        if sim == "physx":
            from isaaclab_ov.physics import OvPhysxCfg as PhysxCfg
        else:
            from isaaclab_physx.physics import PhysxCfg
        config = PhysxCfg()
        # The first buffer that a pack outgrows. A patch has a contact or more.
        config.gpu_max_rigid_patch_count = max(
            config.gpu_max_rigid_patch_count, num_envs * contacts
        )
        return config
    from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg, NewtonShapeCfg

    solver = MJWarpSolverCfg(
        nconmax=contacts,
        njmax=rows,
        tolerance=1e-4,
        integrator="euler",
        use_mujoco_contacts=True,
        disable_sensors=True,
        **solver_options(task.robot.model),
    )
    # Isaac Lab passes on whatever Newton takes. Our kernels read only a sparse Jacobian.
    solver.jacobian, solver.njmax_nnz = "sparse", rows * row_entries(task.robot.model)
    return NewtonCfg(solver_cfg=solver, default_shape_cfg=NewtonShapeCfg(mu=NEWTON_GROUND_FRICTION))
