"""Contact forces from MuJoCo Warp's own rows, as two kernels inside Newton's physics step."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from mujoco_warp._src.support import contact_force_fn
from mujoco_warp._src.types import vec5

from wq_tasks.arrays import Array
from wq_tasks.robots import Robot
from wq_tasks.terms.contacts import Touch


@wp.kernel(enable_backward=False)
def _age(forces: wp.array3d[wp.vec3]) -> None:
    """Move each force one physics step into the past."""
    world, touch = wp.tid()
    last = forces.shape[1] - 1
    for step in range(last):
        forces[world, step, touch] = forces[world, step + 1, touch]
    forces[world, last, touch] = wp.vec3()


@wp.kernel(enable_backward=False)
def _add_contacts(
    is_robot: wp.array[int],
    touches: wp.array3d[int],
    cone: int,
    most_rows: int,
    count: wp.array[int],
    geoms: wp.array[wp.vec2i],
    worlds: wp.array[int],
    frame: wp.array[wp.mat33],
    friction: wp.array[vec5],
    dim: wp.array[int],
    rows: wp.array2d[int],
    row_force: wp.array2d[float],
    forces: wp.array3d[wp.vec3],
) -> None:
    """`touches` lists, for a geom against the ground or the robot, those that it adds to, or -1."""
    contact = wp.tid()
    if contact >= count[0]:
        return
    pair, world = geoms[contact], worlds[contact]
    wrench = contact_force_fn(
        cone, frame, friction, dim, rows, row_force, most_rows, count, world, contact, True
    )
    for side in range(2):
        # The contact's frame points from its first geom to its second.
        force = float(2 * side - 1) * wp.spatial_top(wrench)
        for place in range(touches.shape[2]):
            touch = touches[pair[side], is_robot[pair[1 - side]], place]
            if touch >= 0:
                wp.atomic_add(forces, world, forces.shape[1] - 1, touch, force)


class NewtonTouches:
    """Fills the array given to `watch` with no work on the host."""

    def __init__(self, manager: Any, robot: Robot) -> None:
        self._manager, self._robot, self._solver = manager, robot, manager._solver

    def watch(self, touches: Sequence[Touch], forces_w: Array) -> None:
        manager, solver = self._manager, self._solver
        manager.unregister_post_step_callback(self._launch)
        manager._invalidate_graph()
        if not touches:
            return
        labels = [solver.model.shape_label[s] for s in solver.mjc_geom_to_newton_shape.numpy()[0]]
        numbers = [re.search(r"/shape_(\d+)[^/]*$", label) for label in labels]
        names = [number and self._robot.model.geom(int(number[1])).name for number in numbers]
        adds_to = np.array(
            [
                [name in t.shapes and t.against in (other, "any") for t in touches]
                for name in names
                for other in ("ground", "self")
            ]
        ).reshape(len(names), 2, -1)
        table = np.sort(np.where(adds_to, np.arange(len(touches)), -1))
        tables = [bool(number) for number in numbers], table[..., -adds_to.sum(-1).max() :]
        self._tables = [
            wp.array(np.asarray(each, np.int32), device=solver.model.device) for each in tables
        ]
        self._forces = wp.from_torch(forces_w, dtype=wp.vec3)
        manager.register_post_step_callback(self._launch)

    def read(self, substep: int) -> None:
        """Nothing is left to do after a physics step."""

    def _launch(self) -> None:
        data, forces = self._solver.mjw_data, self._forces
        contact, device = data.contact, forces.device
        wp.launch(_age, forces.shape[::2], [forces], device=device)
        arrays = [*self._tables, int(self._solver.mjw_model.opt.cone), data.njmax, data.nacon]
        arrays += [contact.geom, contact.worldid, contact.frame, contact.friction, contact.dim]
        arrays += [contact.efc_address, data.efc.force, forces]
        wp.launch(_add_contacts, data.naconmax, arrays, device=device)
