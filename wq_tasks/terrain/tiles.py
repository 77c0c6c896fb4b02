"""Kinds of square tile. Each is level with the others, at z = 0, along its border.

A tile's size is given at full difficulty and shrinks in proportion to difficulty.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

TILE_M = 8.0
GRID_M = 0.1
CELLS = round(TILE_M / GRID_M)

# Grid vertices from the tile's centre. The far edge belongs to the next tile.
X_M, Y_M = np.meshgrid(*[(np.arange(CELLS) - CELLS // 2) * GRID_M] * 2, indexing="ij")
_PLATFORM_RADIUS_M = 1.0
# How far the floor of a `Course` or of `Ramps` reaches from its centre.
COURSE_FLOOR_M = 1.5


class Box(NamedTuple):
    """A block with vertical sides. It reaches down through the ground.

    Only MuJoCo takes one that is off the grid, or whose `friction` replaces the robot's. PhysX
    takes no soft one.
    """

    x_min_m: float
    x_max_m: float
    y_min_m: float
    y_max_m: float
    top_m: float
    soft: bool = False
    friction: float | None = None

    @property
    def is_on_grid(self) -> bool:
        return all(abs(side / GRID_M - round(side / GRID_M)) < 1e-6 for side in self[:4])


class Patch(NamedTuple):
    """One built tile: vertex heights (CELLS, CELLS), blocks, and how far off centre to spawn."""

    heights_m: NDArray[np.float64]
    boxes: tuple[Box, ...] = ()
    scatter_m: float = 0.0


class Tile(Protocol):
    def build(self, difficulty: float, rng: np.random.Generator) -> Patch: ...


@dataclass(frozen=True)
class Bumps:
    """Independent random heights at every grid vertex, in fifths of `height_m`."""

    height_m: float

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        heights = rng.integers(6, size=X_M.shape) / 5
        return Patch(heights * self.height_m * difficulty, scatter_m=TILE_M / 4)


@dataclass(frozen=True)
class Pyramid:
    """Four slopes up to a level platform. A negative grade makes a bowl."""

    grade: float

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        radius = np.maximum(np.maximum(abs(X_M), abs(Y_M)), _PLATFORM_RADIUS_M)
        return Patch(self.grade * difficulty * (TILE_M / 2 - radius))


@dataclass(frozen=True)
class Ramp:
    """A level strip with a ramp ahead (+x) and behind, each up to level ground."""

    grade: float
    length_m: float = 1.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        run = np.clip(abs(X_M) - _PLATFORM_RADIUS_M, 0, self.length_m)
        return Patch(self.grade * difficulty * (run - self.length_m))


@dataclass(frozen=True)
class Stairs:
    """A pit with vertical risers leading up on all four sides. One step makes a kerb."""

    rise_m: float
    steps: int = 1
    tread_m: float = 0.4

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        levels = np.arange(-self.steps, 1) * (self.rise_m * difficulty)
        return _pit(levels.tolist(), self.tread_m, _PLATFORM_RADIUS_M)


@dataclass(frozen=True)
class Course:
    """As `Stairs`, around a wider floor, with a rise for each step. The top may be of foam."""

    rises_m: tuple[float, ...]
    tread_m: float = 0.4
    soft_top: bool = False

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        climbed = np.cumsum([0, *self.rises_m]) * difficulty
        levels = (climbed - climbed[-1]).tolist()
        return _pit(levels, self.tread_m, COURSE_FLOOR_M, soft_top=self.soft_top)


@dataclass(frozen=True)
class Ramps:
    """A course of two ramps with a landing between them, each 0.4 m long, ahead and behind."""

    grade: float

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        run = np.interp(abs(X_M) - COURSE_FLOOR_M, [0, 0.4, 0.8, 1.2], [-0.8, -0.4, -0.4, 0])
        return Patch(self.grade * difficulty * run)


@dataclass(frozen=True)
class Lane:
    """Level stretches across the tile, the same ahead of its centre (+x) and behind.

    The first lies under the centre. Each further one begins at one of `edges_m`. `tops_m` has the
    height of each, and the second has `friction`, if that is given.
    """

    edges_m: tuple[float, ...]
    tops_m: tuple[float, ...]
    friction: float | None = None

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        half_m, tops_m = TILE_M / 2, [top_m * difficulty for top_m in self.tops_m]
        # A foot that sinks into a slippery block must not find the floor's grip under it.
        floor_m = min(tops_m) - (0 if self.friction is None else GRID_M)
        boxes = [Box(-self.edges_m[0], self.edges_m[0], -half_m, half_m, tops_m[0])]
        for index, (near, far) in enumerate(pairwise((*self.edges_m, half_m)), start=1):
            rest = (-half_m, half_m, tops_m[index], False, self.friction if index == 1 else None)
            boxes += [Box(near, far, *rest), Box(-far, -near, *rest)]
        return Patch(np.full(X_M.shape, floor_m), tuple(b for b in boxes if b.top_m > floor_m))


def _pit(levels_m: list[float], tread_m: float, floor_m: float, *, soft_top: bool = False) -> Patch:
    """`levels_m` are the heights of the floor and of each step, the last of which is 0."""
    tread = round(tread_m / GRID_M) * GRID_M
    boxes: list[Box] = []
    for step, top in enumerate(levels_m[1:]):
        near, is_last = floor_m + step * tread, step == len(levels_m) - 2
        far, soft = TILE_M / 2 if is_last else near + tread, is_last and soft_top
        boxes += ring(near, far, top, soft=soft)
    return Patch(np.full(X_M.shape, levels_m[0]), tuple(boxes))


def ring(near_m: float, far_m: float, top_m: float, *, soft: bool = False) -> list[Box]:
    """Return the four blocks between two squares around a tile's centre."""
    return [
        Box(near_m, far_m, -far_m, far_m, top_m, soft),
        Box(-far_m, -near_m, -far_m, far_m, top_m, soft),
        Box(-near_m, near_m, near_m, far_m, top_m, soft),
        Box(-near_m, near_m, -far_m, -near_m, top_m, soft),
    ]
