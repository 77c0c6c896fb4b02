"""The stairs that DoubleBee trains on: the paper's, and flights of narrow and of soft treads."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_tasks.registry import ground
from wq_tasks.settings import Settings
from wq_tasks.terrain.ground import Terrain, Tiles
from wq_tasks.terrain.tiles import COURSE_FLOOR_M, TILE_M, X_M, Box, Course, Patch, Tile, ring

_SHARES = ("terrain.narrow_share", "terrain.soft_share")
_COLUMNS_OF_A_KIND = 5
# Each rise is drawn from these shares of its row's.
_RISE_SHARES = (0.7, 1.2)
_ALSO_SOFT = 0.3


@dataclass(frozen=True)
class Flight:
    """A pit of two to four steps, each with a rise and a tread of its own.

    With `soft`, one of the steps is of foam, and each other may be.
    """

    rise_m: float
    treads_m: tuple[float, ...]
    soft: bool = False

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        steps = rng.integers(2, 5)
        # From half the full rise: on lower steps a wheel would sink too deep in foam to arrive.
        rises_m = self.rise_m * (1 + difficulty) / 2 * rng.uniform(*_RISE_SHARES, steps)
        tops_m = np.cumsum(rises_m) - rises_m.sum()
        edges_m = COURSE_FLOOR_M + np.cumsum([0, *rng.choice(self.treads_m, steps - 1)])
        is_soft = (rng.random(steps) < _ALSO_SOFT) | (np.arange(steps) == rng.integers(steps))
        treads = pairwise([*edges_m.tolist(), TILE_M / 2])
        boxes: list[Box] = []
        for tread, top_m, soft in zip(treads, tops_m.tolist(), is_soft.tolist(), strict=True):
            boxes += ring(*tread, top_m, soft=self.soft and soft)
        return Patch(np.full(X_M.shape, -rises_m.sum()), tuple(boxes))


@dataclass(frozen=True)
class VariedStairs(Tiles):
    """The paper's column, then the narrow ones, then the soft ones. Shares never split a pack."""

    @property
    def has_foam(self) -> bool:
        return True

    def deal(self, settings: Settings, draw: NDArray[np.float64]) -> NDArray[np.int64]:
        shares = np.array([settings[key] for key in _SHARES])
        by_column = (shares / _COLUMNS_OF_A_KIND).repeat(_COLUMNS_OF_A_KIND)
        bounds = np.cumsum([max(0, 1 - shares.sum()), *by_column])
        return np.searchsorted(bounds[:-1] / bounds[-1], draw, side="right")


@ground
def stairs(settings: Settings) -> Terrain:
    rise_m = settings["terrain.step_height_m"]
    even = Course((rise_m,) * 6)
    if not settings.get("terrain.varied"):
        if asked := [key for key in _SHARES if settings.get(key)]:
            raise WqError(f"{asked[0]} has no effect unless terrain.varied is true")
        return Tiles((even,), rows=8, graded=True)
    narrow, soft = Flight(rise_m, (0.2, 0.2, 0.3)), Flight(rise_m, (0.3, 0.4, 0.5), soft=True)
    columns: list[Tile] = [even, *[narrow] * _COLUMNS_OF_A_KIND, *[soft] * _COLUMNS_OF_A_KIND]
    return VariedStairs(tuple(columns), rows=8, graded=True)
