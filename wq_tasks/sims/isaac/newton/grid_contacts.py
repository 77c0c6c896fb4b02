"""Contacts between wheels and tiled ground, as one Warp kernel that feeds Newton's solver.

Newton's general pipeline costs over twenty flat steps on this ground. Here a tyre is its two rims,
and a sphere is its great circle across the body. Each circle is tested in its own plane against the
faces and edges of the few grid cells under it, which is exact for whatever a rim meets. A peak
narrower than the tyre can pass between the rims, and a tyre's flat side meets nothing.
"""

from typing import Any

import numpy as np
import warp as wp
from newton import GeoType

from wq_tasks.terrain.ground import Ground
from wq_tasks.terrain.tiles import GRID_M

_FAR = 1e6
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
def _at(corner: wp.vec2, across_x: float, across_y: float, z: float) -> wp.vec3:
    return wp.vec3(corner[0] + across_x * GRID_M, corner[1] + across_y * GRID_M, z)


@wp.func
def _search(
    circle: Circle,
    radius: float,
    heights: wp.array2d[float],
    tops: wp.array2d[float],
    half_extent: wp.vec2,
) -> Nearest:
    nearest = Nearest()
    nearest.ahead.reach = _FAR
    nearest.behind.reach = _FAR
    x = (circle.centre[0] + half_extent[0]) / GRID_M
    y = (circle.centre[1] + half_extent[1]) / GRID_M
    cells = radius / GRID_M
    for i in range(wp.max(int(x - cells), 1), wp.min(int(x + cells) + 1, heights.shape[0] - 1)):
        for j in range(wp.max(int(y - cells), 1), wp.min(int(y + cells) + 1, heights.shape[1] - 1)):
            corner = wp.vec2(float(i), float(j)) * GRID_M - half_extent
            top = tops[i, j]
            near = _at(corner, 0.0, 0.0, wp.max(heights[i, j], top))
            along_x = _at(corner, 1.0, 0.0, wp.max(heights[i + 1, j], top))
            along_y = _at(corner, 0.0, 1.0, wp.max(heights[i, j + 1], top))
            far = _at(corner, 1.0, 1.0, wp.max(heights[i + 1, j + 1], top))
            nearest = _face(nearest, circle, near, along_x, far)
            nearest = _face(nearest, circle, near, far, along_y)
            nearest = _edge(nearest, circle, near, far)
            # On a grid line the higher cell counts. A riser above the axle is met at axle height.
            lip = wp.min(wp.max(top, tops[i, j - 1]), circle.centre[2])
            start = _at(corner, 0.0, 0.0, wp.max(heights[i, j], lip))
            end = _at(corner, 1.0, 0.0, wp.max(heights[i + 1, j], lip))
            nearest = _edge(nearest, circle, start, end)
            lip = wp.min(wp.max(top, tops[i - 1, j]), circle.centre[2])
            start = _at(corner, 0.0, 0.0, wp.max(heights[i, j], lip))
            end = _at(corner, 0.0, 1.0, wp.max(heights[i, j + 1], lip))
            nearest = _edge(nearest, circle, start, end)
    return nearest


@wp.kernel(enable_backward=False)
def _collide(
    circle_shape: wp.array[int],
    circle_side: wp.array[float],
    shape_body: wp.array[int],
    shape_pose: wp.array[wp.transform],
    shape_size: wp.array[wp.vec3],
    body_pose: wp.array[wp.transform],
    heights: wp.array2d[float],
    tops: wp.array2d[float],
    half_extent: wp.vec2,
    ground_shape: int,
    count: wp.array[int],
    shape0: wp.array[int],
    shape1: wp.array[int],
    point0: wp.array[wp.vec3],
    point1: wp.array[wp.vec3],
    normal: wp.array[wp.vec3],
) -> None:
    shape = circle_shape[wp.tid()]
    side = circle_side[wp.tid()]
    body = body_pose[shape_body[shape]]
    pose = body * shape_pose[shape]
    radius = shape_size[shape][0]
    circle = Circle()
    circle.centre = wp.transform_point(pose, wp.vec3(0.0, 0.0, side * shape_size[shape][1]))
    circle.axis = wp.transform_vector(pose, wp.vec3(0.0, 0.0, 1.0))
    if side == 0.0:
        across = wp.transform_vector(body, wp.vec3(0.0, 1.0, 0.0))
        circle.axis = wp.normalize(wp.vec3(across[0], across[1], 0.0))
    circle.forward = wp.cross(circle.axis, wp.vec3(0.0, 0.0, 1.0))
    # A blown-up robot must not walk the whole grid.
    if not wp.length(circle.centre) < _FAR:
        return

    nearest = _search(circle, radius, heights, tops, half_extent)
    touch = nearest.ahead
    other = nearest.behind
    if other.reach < touch.reach:
        touch = nearest.behind
        other = nearest.ahead
    for _ in range(2):
        if touch.reach < radius:
            index = wp.atomic_add(count, 0, 1)
            if index < shape0.shape[0]:
                rim = circle.centre - radius * touch.inward
                shape0[index] = ground_shape
                shape1[index] = shape
                point0[index] = circle.centre - touch.reach * touch.inward
                point1[index] = wp.transform_point(wp.transform_inverse(body), rim)
                normal[index] = touch.normal
        if wp.dot(touch.inward, other.inward) > _DISTINCT_COS:
            return
        touch = other


class GridContacts:
    """Stands in for Newton's `CollisionPipeline`. The one static shape lends its material."""

    def __init__(self, model: Any, ground: Ground) -> None:
        bodies, kinds = model.shape_body.numpy(), model.shape_type.numpy()
        tyres = np.flatnonzero((bodies >= 0) & (kinds == GeoType.CYLINDER))
        spheres = np.flatnonzero((bodies >= 0) & (kinds == GeoType.SPHERE))
        (ground_shape,) = np.flatnonzero(bodies < 0)
        if len(tyres) + len(spheres) + 1 != len(bodies):
            raise ValueError("on tiled ground, Newton collides only cylinders and spheres")
        sides = np.repeat([-1, 1, 0], [len(tyres), len(tyres), len(spheres)])
        self._device, self._circles = model.device, len(sides)
        self._shapes = [
            wp.array(np.concatenate([tyres, tyres, spheres]), dtype=int, device=model.device),
            wp.array(sides, dtype=float, device=model.device),
            model.shape_body,
            model.shape_transform,
            model.shape_scale,
        ]
        self._ground = [
            wp.array(ground.heights_m, dtype=float, device=model.device),
            wp.array(ground.box_tops_m(), dtype=float, device=model.device),
            wp.vec2(*ground.half_extent_m),
            int(ground_shape),
        ]

    def collide(self, state: Any, contacts: Any) -> None:
        contacts.clear()
        fields = ("count", "shape0", "shape1", "point0", "point1", "normal")
        wp.launch(
            _collide,
            dim=self._circles,
            inputs=[*self._shapes, state.body_q, *self._ground],
            outputs=[getattr(contacts, f"rigid_contact_{field}") for field in fields],
            device=self._device,
        )
