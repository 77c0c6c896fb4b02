"""The stairs that DoubleBee trains on: the paper's, and flights of narrow and of soft treads."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_tasks.registry import ground
from wq_tasks.settings import Settings
from wq_tasks.terrain.ground import Terrain, Tiles
from wq_tasks.terrain.tiles import COURSE_FLOOR_M, TILE_M, X_M, Box, Course, Patch, Tile

_SHARES = ("terrain.narrow_share", "terrain.soft_share")
_COLUMNS_OF_A_KIND = 5
# A flight's rise in the first and the last row, as shares of the even stairs' highest. A robot that
# masters the last row starts again in any, so easy rows would take most of the training.
_ROW_SHARES = (0.75, 1.05)
# Each step's rise is drawn from these shares of its flight's.
_RISE_SHARES = (0.8, 1.15)
_ALSO_SOFT = 0.3


@dataclass(frozen=True)
class Even:
    """The paper's stairs, on the side where goals are."""

    rise_m: float

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        return _ahead([self.rise_m * difficulty] * 5, [0.4] * 4, [False] * 5)


@dataclass(frozen=True)
class Flight:
    """Steps that each have a rise and a tread of their own.

    With `soft`, one of the steps is of foam, and each other may be.
    """

    rise_m: float
    steps: tuple[int, ...]
    treads_m: tuple[float, ...]
    soft: bool = False

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        steps = rng.choice(self.steps)
        rise_m = self.rise_m * np.interp(difficulty, (0, 1), _ROW_SHARES)
        rises_m = rise_m * rng.uniform(*_RISE_SHARES, steps)
        is_soft = (rng.random(steps) < _ALSO_SOFT) | (np.arange(steps) == rng.integers(steps))
        treads_m = rng.choice(self.treads_m, steps - 1)
        return _ahead(rises_m.tolist(), treads_m.tolist(), (is_soft & self.soft).tolist())


def _ahead(rises_m: list[float], treads_m: list[float], is_soft: list[bool]) -> Patch:
    """Return steps that rise along +x from a floor at 0, one block each.

    An episode ends at its tile's edge, so tiles need not meet. A level floor and few blocks make
    MuJoCo twice as fast as pits do.
    """
    half_m = TILE_M / 2
    spans_m = pairwise([*accumulate(treads_m, initial=COURSE_FLOOR_M), half_m])
    steps = zip(spans_m, accumulate(rises_m), is_soft, strict=True)
    boxes = (Box(*span_m, -half_m, half_m, top_m, soft) for span_m, top_m, soft in steps)
    return Patch(np.zeros(X_M.shape), tuple(boxes))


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
    if not settings.get("terrain.varied"):
        if asked := [key for key in _SHARES if settings.get(key)]:
            raise WqError(f"{asked[0]} has no effect unless terrain.varied is true")
        return Tiles((Course((rise_m,) * 6),), rows=8, graded=True)
    narrow = Flight(rise_m, (3,), (0.2, 0.2, 0.2, 0.3))
    soft = Flight(rise_m, (2, 2, 3), (0.3, 0.4, 0.5), soft=True)
    flights: list[Tile] = [*[narrow] * _COLUMNS_OF_A_KIND, *[soft] * _COLUMNS_OF_A_KIND]
    return VariedStairs((Even(rise_m), *flights), rows=8, graded=True)
