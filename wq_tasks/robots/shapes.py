"""Where a compiled model's collision shapes reach to."""

from collections.abc import Iterable
from itertools import product

import mujoco
import numpy as np
from numpy.typing import NDArray

type Points = NDArray[np.float64]

_KIND = mujoco.mjtGeom

# A model's `<numeric>` of such a name and a geom's holds that geom's grip, or says that soft ground
# must prevail over it, although by MuJoCo's rules its own hardness would.
GRIP, YIELDS = "grip/", "yields/"
# One of this name and a joint's holds that joint's speed limit.
SPEED_LIMIT = "speed_limit/"
# Directions (124, 3) all round. The points that reach furthest along them stand in for a hull.
EVERY_WAY = np.array([way for way in product(range(-2, 3), repeat=3) if any(way)], float)


def mesh_vertices(model: mujoco.MjModel, geom: int) -> NDArray[np.float32]:
    """Return the model's own array (vertices, 3), in the geom's frame."""
    mesh = model.geom_dataid[geom]
    vertices: NDArray[np.float32] = model.mesh_vert[model.mesh_vertadr[mesh] :]
    return vertices[: model.mesh_vertnum[mesh]]


def colliding(model: mujoco.MjModel) -> list[int]:
    """Return the geoms that can touch the ground."""
    return [geom for geom in range(model.ngeom) if model.geom_contype[geom] & 1]


def is_round(model: mujoco.MjModel, geom: int) -> bool:
    return _KIND(model.geom_type[geom]) in (_KIND.mjGEOM_CYLINDER, _KIND.mjGEOM_SPHERE)


def grips(model: mujoco.MjModel) -> NDArray[np.float64]:
    """Return each geom's friction on the ground as a share of `physics.friction`, (ngeom,)."""
    shares = np.ones(model.ngeom)
    for numeric in map(model.numeric, range(model.nnumeric)):
        if numeric.name.startswith(GRIP):
            shares[model.geom(numeric.name.removeprefix(GRIP)).id] = numeric.data[0]
    return shares


def outline(
    model: mujoco.MjModel, data: mujoco.MjData, geoms: Iterable[int], directions: Points
) -> Points:
    """Return each geom's furthest point along each of `directions` (k, 3), in the world."""
    points = [np.zeros((0, 3))]
    for geom in geoms:
        rotation = data.geom_xmat[geom].reshape(3, 3)
        local = _furthest(model, geom, _unit(directions) @ rotation)
        points.append(data.geom_xpos[geom] + local @ rotation.T)
    return np.concatenate(points)


def outermost(points: Points) -> NDArray[np.intp]:
    """Return the indices of the points (..., points, 3) that reach furthest along `EVERY_WAY`."""
    return np.unique((points @ EVERY_WAY.T).argmax(-2))


def _furthest(model: mujoco.MjModel, geom: int, along: Points) -> Points:
    kind, size = _KIND(model.geom_type[geom]), model.geom_size[geom]
    # Rounding must not decide which end of a level cylinder is the lower.
    side = np.sign(along.round(6))
    if kind == _KIND.mjGEOM_MESH:
        vertices = mesh_vertices(model, geom).astype(float)
        points = vertices[(along @ vertices.T).argmax(1)]
    elif kind == _KIND.mjGEOM_BOX:
        points = side * size
    elif kind == _KIND.mjGEOM_ELLIPSOID:
        points = _unit(along * size) * size
    elif kind == _KIND.mjGEOM_CYLINDER:
        points = size[0] * _unit(along * [1, 1, 0]) + side * [0, 0, size[1]]
    else:
        points = size[0] * along + side * [0, 0, size[1] * (kind == _KIND.mjGEOM_CAPSULE)]
    return np.asarray(points, float)


def _unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6))
