"""The Simulator seam over an Isaac Lab scene."""

from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import warp as wp

from wq_onboard import frames
from wq_tasks.arrays import Array, Backend, assign
from wq_tasks.env.seam import Physics, Simulator
from wq_tasks.sims.isaac import kinematics
from wq_tasks.sims.isaac.engines import Newton, Physx
from wq_tasks.sims.isaac.forces import BodyForces, JointForces
from wq_tasks.sims.isaac.newton.motors import add_motors
from wq_tasks.sims.isaac.newton.startup import quick_start
from wq_tasks.sims.isaac.physics import RowPhysics
from wq_tasks.sims.isaac.physx_touches import PhysxTouches, add_contact_sensor
from wq_tasks.sims.isaac.plain import usd_name
from wq_tasks.sims.isaac.scene import prepare_warp, scene_cfg, simulation_cfg
from wq_tasks.task import Task
from wq_tasks.terms.bodies import Motion, Parts
from wq_tasks.terms.contacts import Touch
from wq_tasks.terms.records import RobotState
from wq_tasks.terrain.ground import Plane, Terrain

# To close Isaac Sim's application ends the process, so it stays for the next scene. Isaac Lab
# finds it running, and closes it at exit.
_UNTIL_EXIT = ExitStack()


def launch(sim: str, task: Task, terrain: Terrain, num_envs: int, device: str) -> Simulator:
    """Start Isaac Lab with a scene of its own, which `close` takes down."""
    from isaaclab.app import launch_simulation

    prepare_warp()
    config = simulation_cfg(sim, task, terrain, device, num_envs)
    with quick_start() if sim == "newton" else nullcontext(), ExitStack() as stack:
        # Under Isaac Sim this starts the application, which the imports below need.
        (_UNTIL_EXIT if sim == "isaacsim" else stack).enter_context(
            launch_simulation(SimpleNamespace(sim=config), {"device": config.device})
        )
        from isaaclab.scene import InteractiveScene
        from isaaclab.sim import SimulationContext, use_stage

        context = SimulationContext(config)
        stack.callback(context.clear_instance)
        with use_stage(context.stage):
            layout = scene_cfg(sim, task, terrain, num_envs)
            add_contact_sensor(layout, task, sim)
            scene = InteractiveScene(layout)
            context.reset()
        scene.update(config.dt)
        return IsaacSim(sim, task, terrain, context, scene, stack.pop_all())


class IsaacSim(Simulator):
    """Copies between the seam's arrays and Isaac Lab's, where quaternions are xyzw."""

    def __init__(
        self,
        sim: str,
        task: Task,
        terrain: Terrain,
        context: Any,
        scene: Any,
        cleanup: ExitStack | None = None,
    ) -> None:
        backend = Backend(context.device)
        super().__init__(task, terrain, scene.num_envs, backend)
        self._task, self._context = task, context
        self._cleanup = cleanup or ExitStack()
        self._asset = asset = scene["robot"]
        self._engine = (
            Newton(context, asset, task.robot, terrain)
            if sim == "newton"
            else Physx(asset, self._cleanup, under_isaac_sim=sim == "isaacsim")
        )
        self._touches: Any = PhysxTouches(scene, task, backend)
        if sim == "newton":
            from wq_tasks.sims.isaac.newton.touches import NewtonTouches

            self._touches = NewtonTouches(context.physics_manager, task.robot)
        self._origins = scene.env_origins.clone()
        if isinstance(terrain, Plane):
            self._origins[:, 2] = terrain.grade * self._origins[:, 0]

        self._physics = RowPhysics(task, sim, context, asset, self._engine)
        robot, self._joints = task.robot, len(task.robot.joints)
        self._forces = JointForces(robot, sim, self.drives, backend)
        if sim == "newton":
            add_motors(
                context.physics_manager._solver, robot, self.drives.strength, task.physics_dt_s
            )
        self._pulls = BodyForces(task, sim, backend, self.num_envs)
        bodies = [asset.body_names.index(usd_name(name)) for name in self._pulls.bodies]
        self._pulled_bodies = backend.array(np.array(bodies, np.int32))
        # A pull is turned by its link's pose, and the owner of another's scene may read any.
        if sim == "newton" and cleanup and not bodies:
            from wq_tasks.sims.isaac.newton.spared import spare_link_poses

            spare_link_poses(context.physics_manager._solver)
        self._is_late = any(joint.delay_s[1] for joint in robot.joints)
        # Isaac Lab counts a joint from its `ref`, and has ball joints after ours.
        self._ref = backend.array([robot.model.joint(j.name).qpos0[0] for j in robot.joints])
        self._joint_state = backend.zeros(2, self.num_envs, asset.num_joints)

        self._pose = backend.zeros(self.num_envs, 7)
        self._velocity = backend.zeros(self.num_envs, 6)
        self._import_root = backend.replayable(self._root_from_isaac)
        self._export_state = backend.replayable(self._state_to_isaac)

    def most_variants(self, *, stressed: bool) -> int:
        is_newton = isinstance(self._engine, Newton)
        return self.num_envs if is_newton else super().most_variants(stressed=stressed)

    def watch(self, touches: tuple[Touch, ...]) -> None:
        super().watch(touches)
        self._touches.watch(touches, self.contact_force_w)

    def locate(self, parts: Parts, state: RobotState, com_b: Array) -> Motion:
        return kinematics.locate(parts, state, com_b)

    def step(self, active: Array | None = None) -> None:
        asset, state, substeps = self._asset, self.state, self._task.substeps
        command, own = asset.actuators.target_command, slice(self._joints)
        # Otherwise the drives are the engine's, and their targets hold through the substeps.
        varies = bool(self._pulls.bodies) or self._forces.any or self._is_late
        for substep, targets in enumerate(self.targets.unbind(1)):
            if substep == substeps - 1 or self._forces.any:
                self._read_joints(self.earlier_joint_pos, self.earlier_joint_vel)
            if substep == 0 or self._is_late:
                command.velocity.torch[:, own] = targets * self.drives.by_speed
                command.position.torch[:, own] = targets * self.drives.by_position - self._ref
            if self._forces.any:
                now = self.earlier_joint_pos, self.earlier_joint_vel
                command.effort.torch[:, own] = self._forces(targets, *now)
            if self._pulls.bodies:
                # In the link's own frame: Isaac Lab turns it into the world's.
                force, torque = self._pulls(self.thrust_n[:, substep])
                asset.permanent_wrench_composer.set_forces_and_torques_index(
                    forces=force, torques=torque, body_ids=self._pulled_bodies
                )
            if varies or substep == 0:
                asset.write_data_to_sim()
            self._context.step(render=False)
            self._touches.read(substep)
            if varies or substep >= substeps - 2:
                asset.update(self._task.physics_dt_s)
        self._read_joints(state.joint_pos, state.joint_vel)
        if asset.num_joints > self._joints:
            self._joint_state[0] = asset.data.joint_pos.torch
            self._joint_state[1] = asset.data.joint_vel.torch
        self._pose[...] = asset.data.root_link_pose_w.torch
        self._velocity[...] = asset.data.root_com_vel_w.torch
        self._import_root()

    def write(self, mask: Array) -> None:
        self._export_state()
        asset, rows = self._asset, wp.from_torch(mask, dtype=wp.bool)
        asset.write_root_link_pose_to_sim_mask(root_pose=self._pose, env_mask=rows)
        asset.write_root_com_velocity_to_sim_mask(root_velocity=self._velocity, env_mask=rows)
        position, velocity = self._joint_state
        asset.write_joint_state_to_sim_mask(position=position, velocity=velocity, env_mask=rows)

    def set_physics(self, rows: slice, physics: Physics) -> None:
        super().set_physics(rows, physics)
        self._forces.configure(rows, physics)
        self._pulls.configure(rows, physics)
        self._physics.set(rows, physics, self.drives)

    def check_health(self) -> None:
        self._engine.check_health()

    def close(self) -> None:
        self._cleanup.close()

    def _read_joints(self, pos: Array, vel: Array) -> None:
        data = self._asset.data
        torch.add(data.joint_pos.torch[:, : self._joints], self._ref, out=pos)
        vel[...] = data.joint_vel.torch[:, : self._joints]

    def _root_from_isaac(self) -> None:
        state = self.state
        state.base_pos_w[...] = self._pose[:, :3] - self._origins
        state.base_quat_w[...] = self._pose[:, 3:].roll(1, -1)
        state.com_lin_vel_w[...] = self._velocity[:, :3]
        rotation = frames.rotation_matrix(state.base_quat_w)
        state.base_ang_vel_b[...] = frames.to_base(rotation, self._velocity[:, 3:])

    def _state_to_isaac(self) -> None:
        state = self.state
        position, velocity = self._joint_state
        assign(self.restarted, position, 0.0)
        assign(self.restarted, velocity, 0.0)
        position[:, : self._joints] = state.joint_pos - self._ref
        velocity[:, : self._joints] = state.joint_vel
        self._pose[:, :3] = state.base_pos_w + self._origins
        self._pose[:, 3:] = state.base_quat_w.roll(-1, -1)
        self._velocity[:, :3] = state.com_lin_vel_w
        rotation = frames.rotation_matrix(state.base_quat_w)
        self._velocity[:, 3:] = frames.to_world(rotation, state.base_ang_vel_b)
