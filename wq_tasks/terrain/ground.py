"""From a terrain description to geometry that has no edge.

Tiled ground repeats: the geometry carries a margin copied from the far side, and a robot that
crosses the seam is moved by one period onto identical ground.
"""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wq_common.files import digest
from wq_tasks.settings import Settings
from wq_tasks.terrain.tiles import GRID_M, TILE_M, Box, Course, Lane, Patch, Tile

# More than a robot's reach plus its travel in one control step.
_MARGIN_CELLS = 15
_MARGIN_M = _MARGIN_CELLS * GRID_M


@dataclass(frozen=True)
class Plane:
    """An infinite plane that rises along +x by `grade` metres per metre."""

    grade: float = 0.0

    @property
    def quat(self) -> tuple[float, float, float, float]:
        """The rotation, wxyz, that takes a level plane to this one."""
        half_angle = math.atan(self.grade) / 2
        return (math.cos(half_angle), 0.0, -math.sin(half_angle), 0.0)

    def deal(self, settings: Settings, draw: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.zeros(len(draw), np.int64)


@dataclass(frozen=True)
class Tiles:
    """One column per tile, repeated in `rows` rows that run along x.

    If `graded`, row r has difficulty (r + 1) / rows; otherwise every row has full difficulty.
    """

    columns: tuple[Tile, ...]
    rows: int = 1
    graded: bool = False

    @property
    def has_foam(self) -> bool:
        return any(isinstance(tile, Course) and tile.soft_top for tile in self.columns)

    @property
    def only_in_mujoco(self) -> str:
        """What of this ground no other engine has, if anything."""
        lanes = [tile for tile in self.columns if isinstance(tile, Lane)]
        if any(lane.friction is not None for lane in lanes):
            return "a slippery patch"
        if lanes and not all(box.is_on_grid for box in build(self).boxes):
            return f"edges off the {GRID_M:g} m grid"
        return ""

    def difficulty(self, row: int) -> float:
        return (row + 1) / self.rows if self.graded else 1

    def hardest(self) -> "Tiles":
        return Tiles(self.columns, rows=2) if self.graded else self

    def deal(self, settings: Settings, draw: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the column of each robot, given a draw in [0, 1) for each."""
        return (draw * len(self.columns)).astype(np.int64)


type Terrain = Plane | Tiles


@dataclass(frozen=True, eq=False)
class Ground:
    """Tiled geometry, centred on the origin.

    `heights_m` (nx, ny) holds grid vertices, margin included. Each cell is split into two
    triangles along the diagonal from its (-x, -y) corner. `scatter_m` is (rows, columns).
    """

    heights_m: NDArray[np.float64]
    boxes: tuple[Box, ...]
    scatter_m: NDArray[np.float64]

    @property
    def period_m(self) -> NDArray[np.float64]:
        return np.array([count * TILE_M for count in self.scatter_m.shape])

    @property
    def half_extent_m(self) -> NDArray[np.float64]:
        return self.period_m / 2 + _MARGIN_M

    @property
    def floor_m(self) -> float:
        return float(self.heights_m.min())

    @property
    def is_level(self) -> bool:
        """Whether a plane can stand in for the grid. Wheels roll truer on one."""
        return bool(self.heights_m.max() == self.floor_m)

    def fingerprint(self) -> str:
        return digest(self.heights_m.shape, self.heights_m.tobytes(), self.boxes)

    def mesh(self) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Return the grid as points (vertices, 3) and upward-facing triangles (faces, 3)."""
        xy = np.moveaxis(np.indices(self.heights_m.shape), 0, -1) * GRID_M - self.half_extent_m
        index = np.arange(self.heights_m.size, dtype=np.int32).reshape(self.heights_m.shape)
        near, far = index[:-1, :-1], index[1:, 1:]
        triangles = np.stack([near, index[1:, :-1], far, near, far, index[:-1, 1:]], -1)
        return np.dstack([xy, self.heights_m]).reshape(-1, 3), triangles.reshape(-1, 3)

    def box_tops_m(self, without: Container[Box] = ()) -> NDArray[np.float64]:
        """Return the top of each cell's block, or the floor's height, shaped as `heights_m`."""
        tops = np.full(self.heights_m.shape, self.floor_m)
        for box in (box for box in self.boxes if box not in without):
            corners = np.reshape(box[:4], (2, 2)) + self.half_extent_m[:, None]
            (x0, x1), (y0, y1) = np.rint(corners / GRID_M).astype(int)
            tops[x0:x1, y0:y1] = np.maximum(tops[x0:x1, y0:y1], box.top_m)
        return tops

    def box_shapes(self) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        """Return each block's centre (3,) and half sizes (3,)."""
        bottom = self.floor_m - 0.5
        corners = [
            np.array([[b.x_min_m, b.y_min_m, bottom], [b.x_max_m, b.y_max_m, b.top_m]])
            for b in self.boxes
        ]
        return [((low + high) / 2, (high - low) / 2) for low, high in corners]


def hardest(terrain: Terrain) -> Terrain:
    """Return the ground that a curriculum leads up to."""
    return terrain if isinstance(terrain, Plane) else terrain.hardest()


def geometry(terrain: Terrain) -> Plane | Ground:
    return terrain if isinstance(terrain, Plane) else build(terrain)


@lru_cache(maxsize=8)
def build(terrain: Tiles, rows: range | None = None, columns: range | None = None) -> Ground:
    """Return the terrain's geometry, which is the same on every call and machine.

    `rows` and `columns` cut out a window, which may reach past the seam.
    """
    rng, count = np.random.default_rng(0), terrain.rows
    whole = [
        [tile.build(terrain.difficulty(row), rng) for tile in terrain.columns]
        for row in range(count)
    ]
    width = len(terrain.columns)
    patches = [
        [whole[row % count][column % width] for column in columns or range(width)]
        for row in rows or range(count)
    ]
    heights = np.block([[patch.heights_m for patch in row] for row in patches])
    return Ground(
        heights_m=np.pad(heights, (_MARGIN_CELLS, _MARGIN_CELLS + 1), mode="wrap"),
        boxes=_place_boxes(patches),
        scatter_m=np.array([[patch.scatter_m for patch in row] for row in patches]),
    )


def _place_boxes(patches: list[list[Patch]]) -> tuple[Box, ...]:
    rows, columns = len(patches), len(patches[0])
    reach_x, reach_y = rows * TILE_M / 2 + _MARGIN_M, columns * TILE_M / 2 + _MARGIN_M
    placed = []
    # One ring of tiles beyond the map fills the margin.
    for row, column in itertools.product(range(-1, rows + 1), range(-1, columns + 1)):
        x, y = (row + 0.5 - rows / 2) * TILE_M, (column + 0.5 - columns / 2) * TILE_M
        for box in patches[row % rows][column % columns].boxes:
            x_min, x_max = np.clip([x + box.x_min_m, x + box.x_max_m], -reach_x, reach_x).tolist()
            y_min, y_max = np.clip([y + box.y_min_m, y + box.y_max_m], -reach_y, reach_y).tolist()
            if x_min < x_max and y_min < y_max:
                placed.append(Box(x_min, x_max, y_min, y_max, *box[4:]))
    return tuple(placed)
