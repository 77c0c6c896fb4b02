"""The Simulator seam over an Isaac Lab scene."""

from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from wq_tasks import frames
from wq_tasks.arrays import Array, Backend
from wq_tasks.sims.isaac.engines import Newton, Physx
from wq_tasks.sims.isaac.plain import usd_name
from wq_tasks.sims.isaac.scene import prepare_warp, scene_cfg, simulation_cfg
from wq_tasks.sims.seam import Physics, Simulator
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain

# To close Isaac Sim's application ends the process, so it stays for the next scene. Isaac Lab
# finds it running, and closes it at exit.
_UNTIL_EXIT = ExitStack()


def launch(sim: str, task: Task, terrain: Terrain, num_envs: int, device: str) -> Simulator:
    """Start Isaac Lab with a scene of its own, which `close` takes down."""
    from isaaclab.app import launch_simulation

    prepare_warp()
    config = simulation_cfg(sim, task, terrain, device, num_envs)
    with ExitStack() as stack:
        # Under Isaac Sim this starts the application, which the imports below need.
        (_UNTIL_EXIT if sim == "isaacsim" else stack).enter_context(
            launch_simulation(SimpleNamespace(sim=config), {"device": config.device})
        )
        from isaaclab.scene import InteractiveScene
        from isaaclab.sim import SimulationContext, use_stage

        context = SimulationContext(config)
        stack.callback(context.clear_instance)
        with use_stage(context.stage):
            scene = InteractiveScene(scene_cfg(sim, task, terrain, num_envs))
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
        if sim == "newton":
            self.most_variants = None
        self._origins = scene.env_origins.clone()
        if isinstance(terrain, Plane):
            self._origins[:, 2] = terrain.grade * self._origins[:, 0]

        self._base = asset.body_names.index(usd_name(task.robot.base_body))
        self._nominal_mass = asset.data.body_mass.torch.clone()
        self._nominal_inertia = asset.data.body_inertia.torch.clone()
        self._nominal_com = self._engine.centres_of_mass()
        self._speed_driven = backend.array(
            [float(j.drive == "velocity") for j in self.robot.joints]
        )
        bodies = [asset.body_names.index(usd_name(rotor.body)) for rotor in task.robot.rotors]
        self._rotor_bodies = backend.array(np.array(bodies, np.int32))
        # Force, then torque, for one newton of thrust.
        wrench_b = np.zeros((2, 1, len(bodies), 3))
        wrench_b[:, 0, :, 2] = [1] * len(bodies), [r.torque_per_n_m for r in task.robot.rotors]
        self._rotor_wrench_b = backend.array(wrench_b)
        self._pose = backend.zeros(self.num_envs, 7)
        self._velocity = backend.zeros(self.num_envs, 6)
        self._import_root = backend.replayable(self._root_from_isaac)
        self._export_root = backend.replayable(self._root_to_isaac)

    def step(self, active: Array | None = None) -> None:
        asset, state = self._asset, self.state
        command = asset.actuators.target_command
        command.velocity.torch[...] = self.targets * self._speed_driven
        command.position.torch[...] = self.targets - command.velocity.torch
        substeps, rotors = self._task.substeps, self.robot.rotors
        for substep in range(substeps):
            if substep == substeps - 1:
                self.earlier_joint_pos[...] = asset.data.joint_pos.torch
                self.earlier_joint_vel[...] = asset.data.joint_vel.torch
            if rotors:
                # In the link's own frame: Isaac Lab turns it into the world's.
                wrench = self.thrust_n[None, :, substep, :, None] * self._rotor_wrench_b
                asset.permanent_wrench_composer.set_forces_and_torques_index(
                    forces=wrench[0], torques=wrench[1], body_ids=self._rotor_bodies
                )
            # The drives are implicit, so their targets hold through the substeps.
            if rotors or substep == 0:
                asset.write_data_to_sim()
            self._context.step(render=False)
            if rotors or substep >= substeps - 2:
                asset.update(self._task.physics_dt_s)

        state.joint_pos[...] = asset.data.joint_pos.torch
        state.joint_vel[...] = asset.data.joint_vel.torch
        self._pose[...] = asset.data.root_link_pose_w.torch
        self._velocity[...] = asset.data.root_com_vel_w.torch
        self._import_root()

    def write(self, mask: Array) -> None:
        self._export_root()
        asset, rows = self._asset, wp.from_torch(mask, dtype=wp.bool)
        asset.write_root_link_pose_to_sim_mask(root_pose=self._pose, env_mask=rows)
        asset.write_root_com_velocity_to_sim_mask(root_velocity=self._velocity, env_mask=rows)
        asset.write_joint_state_to_sim_mask(
            position=self.state.joint_pos, velocity=self.state.joint_vel, env_mask=rows
        )

    def set_physics(self, rows: slice, physics: Physics) -> None:
        asset, array, base = self._asset, self.backend.array, self._base
        envs = array(np.arange(self.num_envs, dtype=np.int32)[rows])

        mass, inertia = self._nominal_mass[rows].clone(), self._nominal_inertia[rows].clone()
        ratio = 1 + array(physics["physics.added_mass_kg"]) / mass[:, base]
        mass[:, base] *= ratio
        inertia[:, base] *= ratio[:, None]
        com = self._nominal_com[rows].clone()
        com[:, base, 0] += array(physics["physics.com_shift_m"])
        asset.set_masses_index(masses=mass, env_ids=envs)
        asset.set_inertias_index(inertias=inertia, env_ids=envs)
        asset.set_coms_index(coms=com, env_ids=envs)

        gains = [(j.stiffness, j.damping, j.effort_limit_nm) for j in self.robot.joints]
        stiffness, damping, limit = (
            array(np.outer(physics["physics.motor_strength"], gain)) for gain in np.transpose(gains)
        )
        scale = array(physics.get("physics.gain_scale", [1.0]))[:, None]
        asset.write_joint_stiffness_to_sim_index(stiffness=stiffness * scale, env_ids=envs)
        asset.write_joint_damping_to_sim_index(damping=damping * scale, env_ids=envs)
        asset.write_joint_effort_limit_to_sim_index(limits=limit, env_ids=envs)
        self._engine.set_materials(rows, physics)

    def check_health(self) -> None:
        self._engine.check_health()

    def close(self) -> None:
        self._cleanup.close()

    def _root_from_isaac(self) -> None:
        state = self.state
        state.base_pos_w[...] = self._pose[:, :3] - self._origins
        state.base_quat_w[...] = self._pose[:, 3:].roll(1, -1)
        state.com_lin_vel_w[...] = self._velocity[:, :3]
        rotation = frames.rotation_matrix(state.base_quat_w)
        state.base_ang_vel_b[...] = frames.to_base(rotation, self._velocity[:, 3:])

    def _root_to_isaac(self) -> None:
        state = self.state
        self._pose[:, :3] = state.base_pos_w + self._origins
        self._pose[:, 3:] = state.base_quat_w.roll(-1, -1)
        self._velocity[:, :3] = state.com_lin_vel_w
        rotation = frames.rotation_matrix(state.base_quat_w)
        self._velocity[:, 3:] = frames.to_world(rotation, state.base_ang_vel_b)
