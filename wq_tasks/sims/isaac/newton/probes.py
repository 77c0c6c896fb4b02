"""A robot's shapes as probes, each of which may touch the ground in one or two places."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from wq_tasks.robots.shapes import Points, mesh_vertices

_KIND = mujoco.mjtGeom
# Between a hull's points. A corner of the ground can pass between them, but an edge cannot go far.
_SPACING_M = 0.0125
_OCTANTS = np.array(list(itertools.product((1.0, -1.0), repeat=3)))


class Probe(NamedTuple):
    """Balls of `radius` at `points` in a geom's frame, of which the deepest touches; or a rim.

    A rim is the circle of `radius` about its one point, across the geom's z axis.
    """

    geom: int
    radius: float
    points: Points
    is_rim: bool = False


def probes(model: mujoco.MjModel, geoms: list[int]) -> list[Probe]:
    return [probe for geom in geoms for probe in _probes(model, geom)]


def _probes(model: mujoco.MjModel, geom: int) -> Iterator[Probe]:
    kind, size = _KIND(model.geom_type[geom]), model.geom_size[geom]
    ends = [np.array([[0, 0, way * size[1]]]) for way in (1, -1)]
    if kind == _KIND.mjGEOM_SPHERE:
        yield Probe(geom, size[0], np.zeros((1, 3)))
    elif kind == _KIND.mjGEOM_CYLINDER:
        yield from (Probe(geom, size[0], end, is_rim=True) for end in ends)
    elif kind == _KIND.mjGEOM_CAPSULE:
        # Outermost first, so that a capsule that lies flat rests on its ends.
        shares = np.linspace(1, 0, int(size[1] / size[0]) + 2)[:, None]
        yield from (Probe(geom, size[0], shares * end) for end in ends)
    else:
        is_mesh = kind == _KIND.mjGEOM_MESH
        points = _along_edges(
            mesh_vertices(model, geom).astype(float) if is_mesh else size * _OCTANTS
        )
        points = points[np.argsort(-np.linalg.norm(points, axis=1), kind="stable")]
        octant = (points @ _OCTANTS.T).argmax(1)
        yield from (Probe(geom, 0.0, points[octant == index]) for index in np.unique(octant))


def _along_edges(vertices: Points) -> Points:
    """Return a hull's vertices, and points along its edges that are near no other."""
    from scipy.spatial import ConvexHull

    hull = ConvexHull(vertices)
    edges = np.unique(np.sort(hull.simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    corners = hull.points[hull.vertices]
    lines = [
        np.linspace(a, b, int(np.linalg.norm(a - b) / _SPACING_M) + 2)
        for a, b in hull.points[edges]
    ]
    points = np.concatenate([corners, *lines])
    _, firsts = np.unique(np.round(points / _SPACING_M), axis=0, return_index=True)
    return np.concatenate([corners, points[firsts[firsts >= len(corners)]]])
