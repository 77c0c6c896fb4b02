"""What an environment asks of the terrain: heights, spawn points and the wrap at the seam."""

from wq_tasks.arrays import Array, Backend, namespace
from wq_tasks.terrain.ground import Plane, Terrain, Tiles, build
from wq_tasks.terrain.tiles import GRID_M, TILE_M


class PlaneSurface:
    """An infinite plane: one tile, and no seam."""

    rows = columns = 1

    def __init__(self, plane: Plane) -> None:
        self._grade = plane.grade

    def height_m(self, x_m: Array, y_m: Array) -> Array:
        """Return the ground's height under points of any one shape."""
        return self._grade * x_m

    def spawn_xy_m(self, row: Array, column: Array, offset: Array) -> Array:
        """Return (N, 2) points on tiles (N,), spread over their free area by offsets in +-1."""
        return 0 * offset

    def wrap(self, pos_w: Array, moved: Array) -> None:
        """Bring positions (N, 3) that crossed the seam back onto the map, setting `moved` (N,)."""


class TiledSurface:
    """Ground that repeats in x and y. The methods are those of `PlaneSurface`."""

    def __init__(self, tiles: Tiles, backend: Backend) -> None:
        ground = build(tiles)
        self.rows, self.columns = ground.scatter_m.shape
        self._half_x_m, self._half_y_m = ground.half_extent_m.tolist()
        self._heights_m = backend.array(ground.heights_m)
        self._scatter_m = backend.array(ground.scatter_m)
        self._period_m = backend.array(ground.period_m)
        loose = [box for box in ground.boxes if not box.is_on_grid]
        self._box_tops_m = backend.array(ground.box_tops_m(without=loose))
        self._loose_boxes = backend.array([box[:5] for box in loose]).T if loose else None

    def height_m(self, x_m: Array, y_m: Array) -> Array:
        xp, grid = namespace(x_m), self._heights_m
        i, u = _cell(x_m + self._half_x_m, grid.shape[0])
        j, v = _cell(y_m + self._half_y_m, grid.shape[1])
        near, far = grid[i, j], grid[i + 1, j + 1]
        side = xp.where(u > v, grid[i + 1, j], grid[i, j + 1])
        on_triangle = near + (side - near) * xp.maximum(u, v) + (far - side) * xp.minimum(u, v)
        height_m = xp.maximum(on_triangle, self._box_tops_m[i, j])
        if self._loose_boxes is None:
            return height_m
        (x_min, x_max, y_min, y_max, top), x, y = self._loose_boxes, x_m[..., None], y_m[..., None]
        over = (x_min <= x) & (x < x_max) & (y_min <= y) & (y < y_max)
        return xp.amax(xp.where(over, top, height_m[..., None]), -1)

    def spawn_xy_m(self, row: Array, column: Array, offset: Array) -> Array:
        centre = (namespace(row).stack([row, column], -1) + 0.5) * TILE_M - self._period_m / 2
        return centre + self._scatter_m[row, column][:, None] * offset

    def wrap(self, pos_w: Array, moved: Array) -> None:
        periods = namespace(pos_w).round(pos_w[:, :2] / self._period_m)
        pos_w[:, :2] -= periods * self._period_m
        moved |= (periods != 0).any(-1)


type Surface = PlaneSurface | TiledSurface


def surface(terrain: Terrain, backend: Backend) -> Surface:
    return PlaneSurface(terrain) if isinstance(terrain, Plane) else TiledSurface(terrain, backend)


def _cell(distance_m: Array, vertices: int) -> tuple[Array, Array]:
    """Return the grid cell and the fraction across it. A blown-up state must not index outside."""
    xp = namespace(distance_m)
    position = xp.clip(xp.nan_to_num(distance_m / GRID_M), 0, vertices - 1.001)
    index = xp.asarray(position, dtype=xp.int64)
    return index, position - index
