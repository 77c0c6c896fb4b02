"""What Isaac Lab's common interface leaves to each engine."""

from contextlib import ExitStack
from typing import Any

import mujoco
import numpy as np
import torch
import warp as wp

from wq_common.errors import WqError
from wq_tasks.env.seam import Physics
from wq_tasks.robots import Robot
from wq_tasks.sims.abilities import has_fluid
from wq_tasks.sims.isaac.physx_log import PhysxLog
from wq_tasks.terrain.ground import Terrain, Tiles, build


class Newton:
    """Reaches into Isaac Lab's Newton manager, whose version is pinned."""

    def __init__(self, context: Any, asset: Any, robot: Robot, terrain: Terrain) -> None:
        from mujoco_warp import DisableBit

        from wq_tasks.sims.isaac.newton.solver import use_own_solver
        from wq_tasks.sims.isaac.newton.spared import spare_gravity_compensation

        self._manager, self._asset = context.physics_manager, asset
        self._solver = self._manager._solver
        model = self._solver.mjw_model
        # Implicit joint damping factorises the mass matrix a second time, damped or not.
        if not (model.dof_damping.numpy().any() or robot.loss_keys):
            model.opt.disableflags |= DisableBit.EULERDAMP
        # `check_health` raises instead.
        model.opt.warn_overflow = False
        if has_fluid(own := robot.model):
            # USD has no place for it.
            model.has_fluid = True
            for name in ("density", "viscosity", "wind"):
                wp.to_torch(getattr(model.opt, name))[:] = torch.tensor(getattr(own.opt, name))
        balls = own.dof_armature[own.jnt_type[own.dof_jntid] == mujoco.mjtJoint.mjJNT_BALL]
        if balls.any():
            # Newton reads a ball joint's damping, but not its armature.
            armature = asset.data.joint_armature.torch.clone()
            armature[:, -len(balls) :] = torch.tensor(balls)
            asset.write_joint_armature_to_sim_index(armature=armature)
        self._friction = asset.root_view.get_attribute("shape_material_mu", self._solver.model)
        self._grips = wp.to_torch(self._friction)[0].clone()
        use_own_solver(self._solver)
        spare_gravity_compensation(self._solver)
        if isinstance(terrain, Tiles):
            from wq_tasks.sims.isaac.newton.ground import add_ground_contacts

            add_ground_contacts(self._solver, build(terrain))

    def centres_of_mass(self) -> torch.Tensor:
        com: torch.Tensor = self._asset.data.body_com_pos_b.torch.clone()
        return com

    def set_materials(self, rows: slice, physics: Physics) -> None:
        from newton import ModelFlags

        friction = self._grips.new_tensor(physics["physics.friction"])[:, None, None]
        wp.to_torch(self._friction)[rows] = friction * self._grips
        self._manager.add_model_change(ModelFlags.SHAPE_PROPERTIES)

    def check_health(self) -> None:
        from mujoco_warp import OverflowType

        # All worlds share one contact buffer, and Newton only prints a line when it is full.
        flags = OverflowType(int(np.bitwise_or.reduce(self._solver.mjw_data.overflow.numpy())))
        unconverged = OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS
        if full := [flag.name.lower() for flag in flags & ~unconverged]:
            raise _overflowed("Newton", ", ".join(full))


class Physx:
    """PhysX on its own, or under Isaac Sim, which reaches materials by other names."""

    def __init__(self, asset: Any, cleanup: ExitStack, *, under_isaac_sim: bool) -> None:
        self._asset, self._under_isaac_sim = asset, under_isaac_sim
        self._log = PhysxLog(cleanup, under_isaac_sim=under_isaac_sim)
        # Of friction, static and dynamic, the USD gives each shape its grip.
        self._shares = wp.to_torch(self._materials())[0].clone()
        self._shares[:, 2] = 1

    def centres_of_mass(self) -> torch.Tensor:
        com: torch.Tensor = self._asset.data.body_com_pose_b.torch.clone()
        return com

    def set_materials(self, rows: slice, physics: Physics) -> None:
        static = physics["physics.friction"]
        dynamic = np.minimum(physics["physics.dynamic_friction"], static)
        values = torch.tensor(np.stack([static, dynamic, physics["physics.restitution"]], -1))
        envs = wp.array(np.arange(self._asset.num_instances)[rows], dtype=wp.int32, device="cpu")
        view, materials = self._asset.root_view, self._materials()
        wp.to_torch(materials)[rows] = values[:, None].to(self._shares) * self._shares
        if self._under_isaac_sim:
            view.set_material_properties(materials, envs)
        else:
            from isaaclab_ov.tensor_types import SHAPE_FRICTION_AND_RESTITUTION

            view.set_attribute(SHAPE_FRICTION_AND_RESTITUTION, materials, indices=envs)

    def check_health(self) -> None:
        if self._log.overflow:
            raise _overflowed("PhysX", self._log.overflow)

    def _materials(self) -> Any:
        """Return static friction, dynamic friction and restitution, (N, shapes, 3)."""
        if self._under_isaac_sim:
            return self._asset.root_view.get_material_properties()
        from isaaclab_ov.tensor_types import SHAPE_FRICTION_AND_RESTITUTION

        return self._asset.root_view.get_attribute(SHAPE_FRICTION_AND_RESTITUTION)


def _overflowed(engine: str, detail: str) -> WqError:
    return WqError(
        f"{engine}'s contact buffers overflowed ({detail}), so its physics cannot be trusted"
    )
