"""Contacts with tiled ground, as one kernel that adds to MuJoCo Warp's own.

Newton's general pipeline costs over twenty flat steps on this ground. Here the scene has a plane,
which lends its material and touches nothing, and each of the robot's probes is tested against the
few grid cells under it. MuJoCo Warp still finds the robot's contacts with itself.
"""

from typing import Any

import numpy as np
import warp as wp
from mujoco_warp._src.collision_core import contact_material_params, write_contact
from mujoco_warp._src.math import make_frame
from mujoco_warp._src.types import vec5

from wq_tasks.sims.isaac.newton.foam import softener
from wq_tasks.sims.isaac.newton.points import FAR, Grid, Hit, ball_hit, cell_of
from wq_tasks.sims.isaac.newton.probes import probes
from wq_tasks.sims.isaac.newton.rims import rim_hits
from wq_tasks.sims.isaac.newton.structs import sharing
from wq_tasks.terrain.ground import Ground
from wq_tasks.terrain.tiles import GRID_M

# A point must be this much deeper than an earlier one to take its place.
_TIE_M = 1e-4


@wp.struct
class Probes:
    """Each probe's geom, radius, and rows of `points`; a rim's radius is negated."""

    geom: wp.array[int]
    radius: wp.array[float]
    first: wp.array[int]
    points: wp.array[wp.vec3]


@wp.struct
class Materials:
    geom_rbound: wp.array2d[float]
    geom_margin: wp.array2d[float]
    geom_condim: wp.array[int]
    geom_priority: wp.array[int]
    geom_solmix: wp.array2d[float]
    geom_solref: wp.array2d[wp.vec2]
    geom_solimp: wp.array2d[vec5]
    geom_friction: wp.array2d[wp.vec3]
    pair_dim: wp.array[int]
    pair_solref: wp.array2d[wp.vec2]
    pair_solreffriction: wp.array2d[wp.vec2]
    pair_solimp: wp.array2d[vec5]
    pair_friction: wp.array2d[vec5]


@wp.struct
class Contacts:
    dist: wp.array[float]
    pos: wp.array[wp.vec3]
    frame: wp.array[wp.mat33]
    includemargin: wp.array[float]
    friction: wp.array[vec5]
    solref: wp.array[wp.vec2]
    solreffriction: wp.array[wp.vec2]
    solimp: wp.array[vec5]
    dim: wp.array[int]
    geom: wp.array[wp.vec2i]
    efc_address: wp.array2d[int]
    worldid: wp.array[int]
    type: wp.array[int]
    geomcollisionid: wp.array[int]


@wp.func
def _add(hit: Hit, geoms: wp.vec2i, world: int, m: Materials, c: Contacts, count: wp.array[int]):  # type: ignore[no-untyped-def]
    margin = m.geom_margin[world % m.geom_margin.shape[0], geoms[1]]
    if hit.gap >= margin:
        return
    condim, friction, solref, solreffriction, solimp = contact_material_params(
        m.geom_condim, m.geom_priority, m.geom_solmix, m.geom_solref, m.geom_solimp,
        m.geom_friction, m.pair_dim, m.pair_solref, m.pair_solreffriction, m.pair_solimp,
        m.pair_friction, geoms, -1, world,
    )  # fmt: skip
    write_contact(
        c.dist.shape[0], 0, hit.gap, hit.point + 0.5 * hit.gap * hit.normal,
        make_frame(hit.normal), margin, 0.0, condim, friction, solref, solreffriction, solimp,
        geoms, wp.vec2i(-1, -1), world, c.dist, c.pos, c.frame, c.includemargin, c.friction,
        c.solref, c.solreffriction, c.solimp, c.dim, c.geom, c.efc_address, c.worldid, c.type,
        c.geomcollisionid, count,
    )  # fmt: skip


@wp.kernel(enable_backward=False)
def _collide(
    heights: wp.array3d[float],
    half_extent: wp.vec2,
    shapes: Probes,
    materials: Materials,
    plane: int,
    geom_pos: wp.array2d[wp.vec3],
    geom_axes: wp.array2d[wp.mat33],
    contacts: Contacts,
    count: wp.array[int],
) -> None:
    # Neighbouring threads hold the same probe, and so take the same branches.
    probe, world = wp.tid()
    # Given this struct as an argument, CUDA's compiler reads it from the wrong memory.
    grid = Grid(heights[0], heights[1], heights[2], half_extent)
    geom, radius = shapes.geom[probe], shapes.radius[probe]
    pos, axes = geom_pos[world, geom], geom_axes[world, geom]
    cell = cell_of(grid, pos[0], pos[1])
    lowest = pos[2] - materials.geom_rbound[0, geom]
    # A blown-up robot must not walk the whole grid.
    if lowest > grid.ceilings[cell[0], cell[1]] or not wp.length(pos) < FAR:
        return
    first = Hit()
    second = Hit()
    first.gap = FAR
    second.gap = FAR
    if radius < 0.0:
        centre = pos + axes * shapes.points[shapes.first[probe]]
        first, second = rim_hits(grid, centre, axes * wp.vec3(0.0, 0.0, 1.0), -radius)
    else:
        deepest = wp.vec3()
        for index in range(shapes.first[probe], shapes.first[probe + 1]):
            centre = pos + axes * shapes.points[index]
            if centre[2] - radius < grid.ceilings[cell[0], cell[1]]:
                hit = ball_hit(grid, centre, radius, second)
                if hit.gap < first.gap - _TIE_M:
                    first = hit
                    deepest = centre
        if first.gap < 0.0:
            second = ball_hit(grid, deepest, radius, first)
    _add(first, wp.vec2i(plane, geom), world, materials, contacts, count)
    _add(second, wp.vec2i(plane, geom), world, materials, contacts, count)


def add_ground_contacts(solver: Any, ground: Ground) -> None:
    """Have the solver's robots meet `ground` in place of the scene's plane."""
    from scipy.ndimage import maximum_filter

    host, model, device = solver.mj_model, solver.mjw_model, solver.model.device
    (plane,) = np.flatnonzero(host.geom_type == 0).tolist()
    pairs = model.nxn_geom_pair_filtered.numpy()
    on_ground = (pairs == plane).any(1)
    geoms = (pairs[on_ground].sum(1) - plane).tolist()
    for name in ("nxn_geom_pair_filtered", "nxn_pairid_filtered"):
        kept = getattr(model, name).numpy()[~on_ground]
        setattr(model, name, wp.array(kept, dtype=wp.vec2i, shape=len(kept), device=device))

    tops, reach = ground.box_tops_m(), int(host.geom_rbound[geoms].max() / GRID_M) + 2
    ceilings = maximum_filter(np.maximum(ground.heights_m, tops), 2 * reach + 1) + 0.002
    heights = wp.array(np.stack([ground.heights_m, tops, ceilings]), dtype=float, device=device)
    grid = [heights, wp.vec2(*ground.half_extent_m)]
    each = probes(host, geoms)
    shapes = Probes()
    shapes.geom = wp.array([probe.geom for probe in each], int, device=device)
    radii = [-probe.radius if probe.is_rim else probe.radius for probe in each]
    shapes.radius = wp.array(radii, float, device=device)
    shapes.first = wp.array(np.cumsum([0, *(len(p.points) for p in each)]), int, device=device)
    shapes.points = wp.array(np.concatenate([p.points for p in each]), wp.vec3, device=device)
    soften = softener(ground, plane, device) if any(box.soft for box in ground.boxes) else None

    def collide(model: Any, data: Any) -> None:
        arrays = [*grid, shapes, sharing(Materials(), model), plane, data.geom_xpos, data.geom_xmat]
        arrays += [sharing(Contacts(), data.contact), data.nacon]
        wp.launch(_collide, (len(each), data.nworld), arrays, device=device)
        if soften:
            soften(data)

    model.callback.contactfilter = collide
