"""What Isaac Lab's common interface leaves to each engine."""

from typing import Any

import numpy as np
import torch
import warp as wp

from wq_common.errors import WqError
from wq_tasks.robots import Robot
from wq_tasks.sims.seam import Physics
from wq_tasks.terrain.ground import Terrain, Tiles, build


class Newton:
    """Reaches into Isaac Lab's Newton manager, whose version is pinned."""

    def __init__(self, context: Any, asset: Any, robot: Robot, terrain: Terrain) -> None:
        from isaaclab_newton.physics import NewtonManager
        from mujoco_warp import DisableBit

        self._manager, self._asset = context.physics_manager, asset
        self._solver = self._manager._solver
        model = self._solver.mjw_model
        # Implicit joint damping factorises the mass matrix a second time, damped or not.
        if not model.dof_damping.numpy().any():
            model.opt.disableflags |= DisableBit.EULERDAMP
        # One warp covers so small a robot's matrices; a larger block only adds idle threads.
        model.block_dim.update_gradient_cholesky = model.block_dim.update_gradient_JTDAJ_dense = 32
        # `check_health` raises instead.
        model.opt.warn_overflow = False
        self._peak = None
        if isinstance(terrain, Tiles) and robot.is_round:
            from wq_tasks.sims.isaac.grid_contacts import GridContacts

            NewtonManager._collision_pipeline = GridContacts(self._solver.model, build(terrain))
        elif isinstance(terrain, Tiles):
            from wq_tasks.sims.isaac.contact_peak import ContactPeak

            self._peak = ContactPeak(NewtonManager._collision_pipeline, self._solver.model.device)
            NewtonManager._collision_pipeline = self._peak

    def centres_of_mass(self) -> torch.Tensor:
        com: torch.Tensor = self._asset.data.body_com_pos_b.torch.clone()
        return com

    def set_materials(self, rows: slice, physics: Physics) -> None:
        from newton import ModelFlags

        friction = self._asset.root_view.get_attribute("shape_material_mu", self._solver.model)
        wp.to_torch(friction)[rows] = torch.tensor(physics["physics.friction"])[:, None, None]
        self._manager.add_model_change(ModelFlags.SHAPE_PROPERTIES)

    def check_health(self) -> None:
        from mujoco_warp import OverflowType

        # All worlds share one contact buffer, and Newton only prints a line when it is full.
        flags = wp.to_torch(self._solver.mjw_data.overflow)
        unconverged = int(OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS)
        dropped = self._peak is not None and self._peak.most > self._solver.mjw_data.naconmax
        if dropped or (flags & ~unconverged).any():
            raise WqError("Newton's contact buffers overflowed, so its physics cannot be trusted")


class Physx:
    """PhysX on its own, or under Isaac Sim, which reaches materials by other names."""

    def __init__(self, asset: Any, *, under_isaac_sim: bool) -> None:
        self._asset, self._under_isaac_sim = asset, under_isaac_sim

    def centres_of_mass(self) -> torch.Tensor:
        com: torch.Tensor = self._asset.data.body_com_pose_b.torch.clone()
        return com

    def set_materials(self, rows: slice, physics: Physics) -> None:
        static = physics["physics.friction"]
        dynamic = np.minimum(physics["physics.dynamic_friction"], static)
        values = torch.tensor(np.stack([static, dynamic, physics["physics.restitution"]], -1))
        envs = wp.array(np.arange(self._asset.num_instances)[rows], dtype=wp.int32, device="cpu")
        view = self._asset.root_view
        if self._under_isaac_sim:
            materials = view.get_material_properties()
            wp.to_torch(materials)[rows] = values[:, None]
            view.set_material_properties(materials, envs)
        else:
            from isaaclab_ov.tensor_types import SHAPE_FRICTION_AND_RESTITUTION

            materials = view.get_attribute(SHAPE_FRICTION_AND_RESTITUTION)
            wp.to_torch(materials)[rows] = values[:, None]
            view.set_attribute(SHAPE_FRICTION_AND_RESTITUTION, materials, indices=envs)

    def check_health(self) -> None:
        """PhysX reports its own overflows."""
