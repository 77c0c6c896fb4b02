"""Soft blocks of ground, as a kernel that softens the contacts already found on them."""

from collections.abc import Callable
from typing import Any

import warp as wp
from mujoco_warp._src.types import vec5

from wq_tasks.sims.mujoco_model import FOAM
from wq_tasks.terrain.ground import Ground
from wq_tasks.terrain.tiles import GRID_M

# A contact with a riser lies on the line between two cells. This much further in is the block.
_INSIDE_M = 1e-3


@wp.kernel(enable_backward=False)
def _soften(
    is_soft: wp.array2d[wp.bool],
    half_extent: wp.vec2,
    plane: int,
    foam_solref: wp.vec2,
    foam_solimp: wp.array[vec5],
    count: wp.array[int],
    geom: wp.array[wp.vec2i],
    dist: wp.array[float],
    pos: wp.array[wp.vec3],
    frame: wp.array[wp.mat33],
    solref: wp.array[wp.vec2],
    solimp: wp.array[vec5],
) -> None:
    contact = wp.tid()
    if contact >= count[0] or geom[contact][0] != plane:
        return
    inside = pos[contact] - (0.5 * dist[contact] + _INSIDE_M) * frame[contact][0]
    i = wp.clamp(int((inside[0] + half_extent[0]) / GRID_M), 0, is_soft.shape[0] - 1)
    j = wp.clamp(int((inside[1] + half_extent[1]) / GRID_M), 0, is_soft.shape[1] - 1)
    if is_soft[i, j]:
        solref[contact] = foam_solref
        solimp[contact] = foam_solimp[0]


def softener(ground: Ground, plane: int, device: Any) -> Callable[[Any], None]:
    """Return what softens the contacts with `plane` in MuJoCo Warp's data."""
    hard_m = ground.box_tops_m(without={box for box in ground.boxes if box.soft})
    is_soft = wp.array(ground.box_tops_m() > hard_m, wp.bool, device=device)
    solimp = wp.array([FOAM["solimp"]], vec5, device=device)
    fixed = [is_soft, wp.vec2(*ground.half_extent_m), plane, wp.vec2(*FOAM["solref"]), solimp]

    def soften(data: Any) -> None:
        found = data.contact
        arrays = [
            data.nacon,
            found.geom,
            found.dist,
            found.pos,
            found.frame,
            found.solref,
            found.solimp,
        ]
        wp.launch(_soften, data.naconmax, [*fixed, *arrays], device=device)

    return soften
