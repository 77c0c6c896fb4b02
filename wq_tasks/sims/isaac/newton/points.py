"""Where a point, or a ball around it, touches tiled ground.

Each grid cell is two triangles, with solid ground below them and a riser wherever a neighbour is
lower.
"""

import warp as wp

from wq_tasks.terrain.tiles import GRID_M

FAR = 1e6
# A second touch must stand this far above the first one's plane. Lower, it is the next triangle of
# the same slope, seen through the contact's softness.
_CONCAVE_M = 5e-4


@wp.struct
class Grid:
    """Heights at the vertices, the top of each cell's block, and the highest ground near a cell."""

    heights: wp.array2d[float]
    tops: wp.array2d[float]
    ceilings: wp.array2d[float]
    half_extent: wp.vec2


@wp.struct
class Hit:
    """A point of the ground, its normal, and how far along that the shape's surface is."""

    gap: float
    point: wp.vec3
    normal: wp.vec3


@wp.func
def cell_of(grid: Grid, x: float, y: float) -> wp.vec2i:
    i = wp.clamp(int((x + grid.half_extent[0]) / GRID_M), 1, grid.heights.shape[0] - 3)
    j = wp.clamp(int((y + grid.half_extent[1]) / GRID_M), 1, grid.heights.shape[1] - 3)
    return wp.vec2i(i, j)


@wp.func
def vertex(grid: Grid, i: int, j: int, across_x: int, across_y: int) -> wp.vec3:
    """A corner of cell (i, j), which may differ from its neighbour's by a riser."""
    xy = wp.vec2(float(i + across_x), float(j + across_y)) * GRID_M - grid.half_extent
    return wp.vec3(xy[0], xy[1], wp.max(grid.heights[i + across_x, j + across_y], grid.tops[i, j]))


@wp.func
def _on_edge(point: wp.vec3, a: wp.vec3, b: wp.vec3) -> wp.vec3:
    return a + (b - a) * wp.clamp(wp.dot(point - a, b - a) / wp.length_sq(b - a), 0.0, 1.0)


@wp.func
def _is_over(point: wp.vec3, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> bool:
    """The triangle's corners run anticlockwise, seen from above."""
    sides = wp.vec3(
        wp.cross(b - a, point - a)[2], wp.cross(c - b, point - b)[2], wp.cross(a - c, point - c)[2]
    )
    return wp.min(sides) >= 0.0


@wp.func
def _nearest(centre: wp.vec3, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    """The point of the solid under a triangle that is nearest to a point outside it."""
    normal = wp.normalize(wp.cross(b - a, c - a))
    above = wp.dot(centre - a, normal)
    if above >= 0.0 and _is_over(centre - above * normal, a, b, c):
        return centre - above * normal
    best = wp.vec3(FAR, FAR, FAR)
    for _ in range(3):
        # Below an edge is a wall, which is nearest at the point's own height.
        level = _on_edge(centre, wp.vec3(a[0], a[1], centre[2]), wp.vec3(b[0], b[1], centre[2]))
        on_edge = wp.where(wp.dot(level - a, normal) < 0.0, level, _on_edge(centre, a, b))
        if wp.length_sq(on_edge - centre) < wp.length_sq(best - centre):
            best = on_edge
        first = a
        a = b
        b = c
        c = first
    return best


@wp.func
def _from_inside(grid: Grid, centre: wp.vec3) -> Hit:
    """The way out for a point under the ground: up, or through a riser. Else `gap` is positive."""
    cell = cell_of(grid, centre[0], centre[1])
    i, j = cell[0], cell[1]
    near, far = vertex(grid, i, j, 0, 0), vertex(grid, i, j, 1, 1)
    hit = Hit()
    if centre[0] - near[0] > centre[1] - near[1]:
        hit.normal = wp.normalize(wp.cross(vertex(grid, i, j, 1, 0) - near, far - near))
    else:
        hit.normal = wp.normalize(wp.cross(far - near, vertex(grid, i, j, 0, 1) - near))
    hit.gap = wp.dot(centre - near, hit.normal)
    for side in range(4):
        axis, way = side // 2, 2 * (side % 2) - 1
        beside_i, beside_j = i + way * (1 - axis), j + way * axis
        gap = wp.where(way > 0, centre[axis] - far[axis], near[axis] - centre[axis])
        is_open = wp.max(grid.tops[beside_i, beside_j], grid.heights[beside_i, beside_j])
        if gap > hit.gap and grid.tops[i, j] > centre[2] and is_open < centre[2]:
            hit.gap = gap
            hit.normal = float(way) * wp.vec3(float(1 - axis), float(axis), 0.0)
    hit.point = centre - hit.gap * hit.normal
    return hit


@wp.func
def ball_hit(grid: Grid, centre: wp.vec3, radius: float, first: Hit) -> Hit:
    """The nearest ground to a ball; given a `first` hit, the nearest that makes a groove."""
    hit = _from_inside(grid, centre)
    is_second = first.gap < FAR
    if hit.gap <= 0.0 or radius == 0.0:
        hit.gap = wp.where(is_second, FAR, hit.gap - radius)
        return hit
    hit.gap = FAR
    low = cell_of(grid, centre[0] - radius, centre[1] - radius)
    high = cell_of(grid, centre[0] + radius, centre[1] + radius)
    for i in range(low[0], high[0] + 1):
        for j in range(low[1], high[1] + 1):
            near, far = vertex(grid, i, j, 0, 0), vertex(grid, i, j, 1, 1)
            for half in range(2):
                if half == 0:
                    point = _nearest(centre, near, vertex(grid, i, j, 1, 0), far)
                else:
                    point = _nearest(centre, near, far, vertex(grid, i, j, 0, 1))
                gap = wp.length(centre - point) - radius
                is_new = wp.dot(point - first.point, first.normal) > _CONCAVE_M
                if gap < hit.gap and (is_new or not is_second):
                    hit.gap = gap
                    hit.point = point
                    hit.normal = wp.normalize(centre - point)
    return hit
