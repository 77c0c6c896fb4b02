"""Where a wheel's rim touches tiled ground.

The rim is tested in its own plane against the faces and edges of the few grid cells under it, which
is exact for whatever it meets. A peak narrower than the tyre can pass between its two rims, and a
tyre's flat side meets nothing.
"""

import warp as wp

from wq_tasks.sims.isaac.newton.points import FAR, Grid, Hit, cell_of, vertex

# A second touch closer than 0.2 rad to the first is the same one, seen through the contact's
# softness. Keeping it would slow the wheel at every edge of a flat grid.
_DISTINCT_COS = 0.98


@wp.struct
class Circle:
    centre: wp.vec3
    axis: wp.vec3
    forward: wp.vec3


@wp.struct
class Touch:
    """A point of the ground in a circle's plane: `centre - reach * inward`."""

    reach: float
    inward: wp.vec3
    normal: wp.vec3


@wp.struct
class Nearest:
    """A wheel in a groove, or at the foot of a step, touches on both sides."""

    ahead: Touch
    behind: Touch


@wp.func
def _keep(nearest: Nearest, circle: Circle, point: wp.vec3, normal: wp.vec3) -> Nearest:
    touch = Touch()
    touch.reach = wp.length(circle.centre - point)
    touch.inward = wp.normalize(circle.centre - point)
    touch.normal = normal * wp.sign(wp.dot(normal, touch.inward))
    if wp.dot(touch.inward, circle.forward) < 0.0:
        if touch.reach < nearest.ahead.reach:
            nearest.ahead = touch
    elif touch.reach < nearest.behind.reach:
        nearest.behind = touch
    return nearest


@wp.func
def _edge(nearest: Nearest, circle: Circle, start: wp.vec3, end: wp.vec3) -> Nearest:
    before = wp.dot(start - circle.centre, circle.axis)
    after = wp.dot(end - circle.centre, circle.axis)
    if before * after > 0.0 or before == after:
        return nearest
    point = start + (end - start) * (before / (before - after))
    tangent = wp.cross(circle.axis, circle.centre - point)
    return _keep(nearest, circle, point, wp.normalize(wp.cross(tangent, end - start)))


@wp.func
def _face(nearest: Nearest, circle: Circle, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> Nearest:
    """The triangle's corners run anticlockwise, seen from above."""
    normal = wp.normalize(wp.cross(b - a, c - a))
    inward = normal - circle.axis * wp.dot(normal, circle.axis)
    point = circle.centre - inward * (wp.dot(circle.centre - a, normal) / wp.length_sq(inward))
    sides = wp.vec3(
        wp.cross(b - a, point - a)[2], wp.cross(c - b, point - b)[2], wp.cross(a - c, point - c)[2]
    )
    if wp.min(sides) >= 0.0:
        return _keep(nearest, circle, point, normal)
    return nearest


@wp.func
def _lip(grid: Grid, i: int, j: int, across_x: int, across_y: int, top: float) -> wp.vec3:
    point = vertex(grid, i, j, across_x, across_y)
    point[2] = wp.max(grid.heights[i + across_x, j + across_y], top)
    return point


@wp.func
def _hit(circle: Circle, touch: Touch, radius: float) -> Hit:
    hit = Hit()
    hit.point = circle.centre - touch.reach * touch.inward
    hit.normal = touch.normal
    hit.gap = (touch.reach - radius) * wp.dot(touch.inward, touch.normal)
    if touch.reach >= FAR:
        hit.gap = FAR
    return hit


@wp.func
def rim_hits(grid: Grid, centre: wp.vec3, axis: wp.vec3, radius: float) -> tuple[Hit, Hit]:
    """The nearest ground ahead of the axle and behind it, nearer first."""
    circle = Circle()
    circle.centre = centre
    circle.axis = axis
    circle.forward = wp.cross(axis, wp.vec3(0.0, 0.0, 1.0))
    nearest = Nearest()
    nearest.ahead.reach = FAR
    nearest.behind.reach = FAR
    low = cell_of(grid, centre[0] - radius, centre[1] - radius)
    high = cell_of(grid, centre[0] + radius, centre[1] + radius)
    for i in range(low[0], high[0] + 1):
        for j in range(low[1], high[1] + 1):
            near, far = vertex(grid, i, j, 0, 0), vertex(grid, i, j, 1, 1)
            nearest = _face(nearest, circle, near, vertex(grid, i, j, 1, 0), far)
            nearest = _face(nearest, circle, near, far, vertex(grid, i, j, 0, 1))
            nearest = _edge(nearest, circle, near, far)
            # On a grid line the higher cell counts. A riser above the axle is met at axle height.
            top = wp.min(wp.max(grid.tops[i, j], grid.tops[i, j - 1]), centre[2])
            nearest = _edge(
                nearest, circle, _lip(grid, i, j, 0, 0, top), _lip(grid, i, j, 1, 0, top)
            )
            top = wp.min(wp.max(grid.tops[i, j], grid.tops[i - 1, j]), centre[2])
            nearest = _edge(
                nearest, circle, _lip(grid, i, j, 0, 0, top), _lip(grid, i, j, 0, 1, top)
            )
    touch = nearest.ahead
    other = nearest.behind
    if other.reach < touch.reach:
        touch = nearest.behind
        other = nearest.ahead
    if wp.dot(touch.inward, other.inward) > _DISTINCT_COS:
        other.reach = FAR
    return _hit(circle, touch, radius), _hit(circle, other, radius)
