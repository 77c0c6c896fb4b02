"""Gives each of Isaac Lab's robots the masses, gains and losses that it has drawn."""

from typing import Any

import numpy as np
import warp as wp

from wq_tasks.arrays import Array, Backend
from wq_tasks.env.seam import Physics
from wq_tasks.robots.actuators import Drives
from wq_tasks.sims.isaac.forces import SPRING_SCALE, added_armature, is_explicit
from wq_tasks.sims.isaac.plain import usd_name
from wq_tasks.sims.masses import drawn_masses
from wq_tasks.task import Task
from wq_tasks.world import TURNING_FRICTIONS, turning_friction_m

_NEWTON_FRICTIONS = (
    "shape_material_mu",
    "shape_material_mu_torsional",
    "shape_material_mu_rolling",
)


class RowPhysics:
    def __init__(self, task: Task, sim: str, context: Any, asset: Any, engine: Any) -> None:
        self._task, self._sim, self._asset, self._engine = task, sim, asset, engine
        self._array = Backend(context.device).array
        model = task.robot.bare_model
        names = [usd_name(model.body(b).name or f"body_{b}") for b in range(1, model.nbody)]
        # Isaac Lab has its own order, and further links of a token mass.
        self._theirs = [index for index, name in enumerate(asset.body_names) if name in names]
        self._ours = [names.index(asset.body_names[index]) for index in self._theirs]
        self._mass = asset.data.body_mass.torch.clone()
        self._inertia = asset.data.body_inertia.torch.clone()
        self._com = engine.centres_of_mass()
        # PhysX has neither of these frictions, and refuses a robot that does.
        self._turning = {}
        for key, (column, _) in TURNING_FRICTIONS.items():
            if f"{key}.low" in task.schema:
                newton = context.physics_manager._solver.model
                name = _NEWTON_FRICTIONS[column]
                # A contact takes the larger of its two surfaces', so the ground must have none.
                wp.to_torch(getattr(newton, name))[wp.to_torch(newton.shape_body) < 0] = 0
                live = wp.to_torch(asset.root_view.get_attribute(name, newton))
                self._turning[key] = live, live[0] / turning_friction_m(task.robot, key)
        self._springs = None
        if sim == "newton" and f"{SPRING_SCALE}.low" in task.schema:
            # Newton takes these up with the joints' gains.
            springs = context.physics_manager._solver.model.mujoco.dof_passive_stiffness
            live = wp.to_torch(springs).view(asset.num_instances, -1)
            self._springs = live, live[0].clone()

    def set(self, rows: slice, physics: Physics, drives: Drives) -> None:
        """`drives` has the rows' gains already."""
        envs = self._array(np.arange(self._asset.num_instances, dtype=np.int32)[rows])
        self._set_bodies(rows, physics, envs)
        for key, (live, shares) in self._turning.items():
            live[rows] = self._array(physics[key])[:, None, None] * shares
        if self._springs:
            live, built = self._springs
            live[rows] = self._array(physics[SPRING_SCALE])[:, None] * built
        # This also has Newton take up the frictions above.
        self._engine.set_materials(rows, physics)
        if joints := len(self._task.robot.joints):
            where = {"env_ids": envs, "joint_ids": self._array(np.arange(joints, dtype=np.int32))}
            self._set_gains(rows, drives, where)
            if self._task.robot.loss_keys:
                self._set_losses(physics, where)

    def _set_bodies(self, rows: slice, physics: Physics, envs: Array) -> None:
        asset, own, masses = self._asset, self._theirs, drawn_masses(self._task.robot, physics)
        added_kg, scale, shift_m = (self._array(each[:, self._ours]) for each in masses)
        mass, inertia, com = (each[rows].clone() for each in (self._mass, self._inertia, self._com))
        ratio = (1 + added_kg / mass[:, own].clip(1e-12)) * scale
        mass[:, own] *= ratio
        inertia[:, own] *= ratio[..., None]
        com[:, own, :3] += shift_m
        asset.set_masses_index(masses=mass, env_ids=envs)
        # In this order: in PhysX, a centre of mass brings axes with it, which turn the inertia.
        asset.set_coms_index(coms=com, env_ids=envs)
        asset.set_inertias_index(inertias=inertia, env_ids=envs)

    def _set_gains(self, rows: slice, drives: Drives, where: dict[str, Array]) -> None:
        asset, joints, strength = self._asset, self._task.robot.joints, drives.strength[rows]
        scale = drives.gain[rows] * self._array([not is_explicit(j, self._sim) for j in joints])
        limits = self._array([float(joint.effort_limit_nm) for joint in joints]) * strength
        stiffness, damping = (
            g[rows] * strength * scale for g in (drives.stiffness, drives.damping)
        )
        asset.write_joint_stiffness_to_sim_index(stiffness=stiffness, **where)
        asset.write_joint_damping_to_sim_index(damping=damping, **where)
        asset.write_joint_effort_limit_to_sim_index(limits=limits, **where)

    def _set_losses(self, physics: Physics, where: dict[str, Array]) -> None:
        joints, asset = self._task.robot.joints, self._asset
        losses = np.zeros((3, len(where["env_ids"]), len(joints)))
        for column, joint in enumerate(joints):
            for values, drawn in zip(losses, joint.drawn_losses(physics), strict=True):
                values[:, column] = drawn
        losses[0] += [added_armature(j, self._sim, self._task.physics_dt_s) for j in joints]
        armature, dry, viscous = self._array(losses)
        asset.write_joint_armature_to_sim_index(armature=armature, **where)
        asset.write_joint_friction_coefficient_to_sim_index(
            joint_friction_coeff=dry,
            joint_dynamic_friction_coeff=None if self._sim == "newton" else dry,
            joint_viscous_friction_coeff=viscous,
            **where,
        )
