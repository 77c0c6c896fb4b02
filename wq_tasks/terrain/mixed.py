"""The ground of the stock legged recipes: a column for each kind of tile, and a row for each level.

A robot starts at a tile's centre, so it goes down a pyramid and up out of a pit. A size given as a
pair runs from the easiest level to the hardest. Each field is annotated with its least and
greatest value.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.settings import Setting, Settings, parse, span
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.tiles import GRID_M, TILE_M, X_M, Y_M, Box, Patch, Tile, ring

type Pair = tuple[float, float]

_HALF_M = TILE_M / 2
_RADIUS_M = np.maximum(abs(X_M), abs(Y_M))
_MOST_KINDS = 20


def _at(size: Pair, difficulty: float) -> float:
    return size[0] + difficulty * (size[1] - size[0])


def _on_grid(length_m: float) -> float:
    """Return the nearest grid line. Halves go up, however floats have rounded them."""
    return round(length_m / GRID_M + 1e-6) * GRID_M


def _reach_m(border_m: float) -> float:
    """Return how far a height field reaches. Its last cell always leads to the next tile."""
    return _HALF_M - max(1, int(border_m / GRID_M + 1e-6)) * GRID_M


def _square(reach_m: float, top_m: float) -> Box:
    return Box(-reach_m, reach_m, -reach_m, reach_m, top_m)


def _paved(boxes: list[Box]) -> Patch:
    """Return a tile that these blocks cover, since small feet snag in MuJoCo 3's height fields.

    The field lies below them. It rises at the tile's edge, or neighbours would have a trench.
    """
    below_m = min(box.top_m for box in boxes) - GRID_M
    return Patch(np.where(_RADIUS_M < _HALF_M, below_m, 0.0), tuple(boxes))


@dataclass(frozen=True)
class Flat:
    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        return _paved([_square(_HALF_M, 0.0)])


@dataclass(frozen=True)
class StairsDown:
    """A pyramid with as many steps as fit between its border and its platform."""

    rise_m: Annotated[Pair, 0, 1] = (0.05, 0.23)
    tread_m: Annotated[float, GRID_M, _HALF_M] = 0.3
    platform_m: Annotated[float, 1, 6] = 3.0
    border_m: Annotated[float, GRID_M, 1.5] = 1.0

    @property
    def risers_m(self) -> list[float]:
        """How far from the centre each riser is, the outermost first."""
        outer_m = _HALF_M - self.border_m
        count = max(0, int((outer_m - self.platform_m / 2) / self.tread_m + 1e-6)) + 1
        return [_on_grid(outer_m - step * self.tread_m) for step in range(count)]

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        rise_m = _at(self.rise_m, difficulty)
        steps = enumerate([_HALF_M, *self.risers_m] if rise_m else [_HALF_M])
        return _paved([_square(reach_m, step * rise_m) for step, reach_m in steps])


@dataclass(frozen=True)
class StairsUp(StairsDown):
    """The same steps, around a pit."""

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        rise_m = _at(self.rise_m, difficulty)
        edges_m = [_HALF_M, *self.risers_m] if rise_m else [_HALF_M]
        boxes = [_square(edges_m[-1], (1 - len(edges_m)) * rise_m)]
        for step, (far_m, near_m) in enumerate(itertools.pairwise(edges_m)):
            boxes += ring(near_m, far_m, -step * rise_m)
        return _paved(boxes)


@dataclass(frozen=True)
class Boxes:
    """Squares at random heights within `height_m` either way, around a platform at the highest."""

    height_m: Annotated[Pair, 0, 1] = (0.05, 0.2)
    width_m: Annotated[float, 0.3, 2] = 0.45
    platform_m: Annotated[float, 1, 6] = 2.0

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        if not (height_m := _at(self.height_m, difficulty)):
            return Flat().build(difficulty, rng)
        count, inner = int((TILE_M - 2 * GRID_M) / self.width_m), _on_grid(self.platform_m / 2)
        lines = [_on_grid((line - count / 2) * self.width_m) for line in range(count + 1)]
        # The border is the same on all sides.
        lines[0] = -lines[-1]
        boxes = [*ring(lines[-1], _HALF_M, 0.0), _square(inner, height_m)]
        for xs, ys in itertools.product(itertools.pairwise(lines), repeat=2):
            if max(map(abs, xs + ys)) > inner:
                boxes.append(Box(*xs, *ys, rng.uniform(-height_m, height_m)))
        return _paved(boxes)


@dataclass(frozen=True)
class SlopeDown:
    """A hill with a level top. It has `grade` along the axes, and is gentler between them."""

    grade: Annotated[Pair, 0, 2] = (0.0, 0.4)
    platform_m: Annotated[float, 1, 6] = 2.0
    border_m: Annotated[float, 0, 1] = 0.2
    _WAY: ClassVar[int] = 1

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        reach_m = _reach_m(self.border_m)
        x, y = (np.clip(1 - abs(along) / reach_m, 0, 1) for along in (X_M, Y_M))
        shape = np.minimum(x * y, (1 - self.platform_m / 2 / reach_m) ** 2)
        return Patch(self._WAY * _at(self.grade, difficulty) * reach_m * shape)


@dataclass(frozen=True)
class SlopeUp(SlopeDown):
    """The same, as a bowl."""

    _WAY: ClassVar[int] = -1


@dataclass(frozen=True)
class Noise:
    """Each vertex at its own height, from `heights_m` in whole `step_m`. All levels are alike."""

    heights_m: Annotated[Pair, -0.5, 0.5] = (0.02, 0.1)
    step_m: Annotated[float, 0.001, 0.5] = 0.02
    border_m: Annotated[float, 0, 1] = 0.2

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        low, high = self.heights_m
        steps = rng.integers(int((high - low) / self.step_m + 1e-6) + 1, size=X_M.shape)
        return _bordered(low + steps * self.step_m, self.border_m)


@dataclass(frozen=True)
class Waves:
    """`count` waves along x and as many along y, which add up to `amplitude_m` either way."""

    amplitude_m: Annotated[Pair, 0, 1] = (0.0, 0.2)
    count: Annotated[int, 1, 20] = 4
    border_m: Annotated[float, 0, 1] = 0.2

    def build(self, difficulty: float, rng: np.random.Generator) -> Patch:
        x, y = (np.pi * self.count * (1 + along / _reach_m(self.border_m)) for along in (X_M, Y_M))
        shape = (np.sin(x) + np.cos(y)) / 2
        return _bordered(_at(self.amplitude_m, difficulty) * shape, self.border_m)


def _bordered(heights_m: NDArray[np.float64], border_m: float) -> Patch:
    return Patch(np.where(_reach_m(border_m) + GRID_M / 2 > _RADIUS_M, heights_m, 0.0))


KINDS: dict[str, type[Any]] = {
    "flat": Flat,
    "stairs_down": StairsDown,
    "stairs_up": StairsUp,
    "boxes": Boxes,
    "slope_down": SlopeDown,
    "slope_up": SlopeUp,
    "noise": Noise,
    "waves": Waves,
}


@dataclass(frozen=True)
class Mix(Tiles):
    """Robots are dealt to columns by `share_keys`, so trials with other shares can share a pack."""

    share_keys: tuple[str, ...] = ()

    def difficulty(self, row: int) -> float:
        return row / (self.rows - 1) if self.rows > 1 else 1.0

    def hardest(self) -> Tiles:
        # One row, since the judge copies all the ground for each physical variant.
        return Mix(self.columns, share_keys=self.share_keys)

    def shares(self, settings: Settings) -> NDArray[np.float64]:
        """Return each column's share of the robots. If all are given as 0, they are equal."""
        given = np.array([settings[key] for key in self.share_keys])
        weights = given if given.any() else given + 1
        return np.asarray(weights / weights.sum())

    def deal(self, settings: Settings, draw: NDArray[np.float64]) -> NDArray[np.int64]:
        bounds = np.cumsum(self.shares(settings))
        return np.searchsorted(bounds[:-1] / bounds[-1], draw, side="right")

    def most_met(self, settings: Settings, stress: str) -> tuple[float, float]:
        """Return the greatest `bump_height_m` or `grade`, and the share that meets such ground."""
        met = [
            (tile.grade[1] if isinstance(tile, SlopeDown) else np.ptp(tile.heights_m), share)
            for tile, share in zip(self.columns, self.shares(settings), strict=True)
            if isinstance(tile, SlopeDown | Noise)
            and isinstance(tile, SlopeDown) == (stress == "grade")
            and share
        ]
        return float(max(met, default=(0, 0))[0]), float(sum(share for _, share in met))


def mixed(settings: Settings, **tiles: Mapping[str, Any]) -> Tiles:
    """Return the ground of these tiles, whose sizes and shares are the keys of `mixed_keys`."""

    def tile(name: str) -> Tile:
        def value(key: str) -> Any:
            return settings[key] if key in settings else (*map(value, _ends(key)),)

        kind = _kind(name, tiles[name])
        made: Tile = kind(*(value(f"terrain.{name}.{each.name}") for each in fields(kind)))
        return made

    shares = tuple(f"terrain.{name}.share" for name in tiles)
    return Mix(tuple(map(tile, tiles)), settings["terrain.levels"], True, shares)


def mixed_keys(tiles: Mapping[str, Any]) -> dict[str, Setting]:
    """Return a key for every size and share, whose default is the one that `tiles` gives."""
    if not 0 < len(tiles) <= _MOST_KINDS:
        raise WqError(f"its params must name 1 to {_MOST_KINDS} tiles, of: {', '.join(KINDS)}")
    keys = {"terrain.levels": Setting(10, 1, 20, structural=True, scope="training")}
    for name, entry in tiles.items():
        with blaming(name):
            if not name.isidentifier() or not isinstance(entry, Mapping):
                raise WqError("expected a plain name with a map, such as boxes: {share: 0.2}")
            own = {"share": Setting(1.0, 0, 1000, scope="task")}
            for each in fields(_kind(name, entry)):
                usual: Any = each.default
                low, high = get_args(each.type)[1:]
                own |= (
                    span(each.name, *usual, within=(low, high), structural=True, scope="task")
                    if isinstance(usual, tuple)
                    else {each.name: Setting(usual, low, high, structural=True, scope="task")}
                )
            given = parse(own, {key: x for key, x in entry.items() if key != "kind"})
        keys |= {
            f"terrain.{name}.{key}": replace(
                each, default=given.get(key, each.default), nominal=None
            )
            for key, each in own.items()
        }
    return keys


def _ends(key: str) -> tuple[str, str]:
    return f"{key}.low", f"{key}.high"


def _kind(name: str, entry: Mapping[str, Any]) -> type[Any]:
    if (kind := str(entry.get("kind", name))) not in KINDS:
        raise unknown("kind of tile", kind, KINDS)
    return KINDS[kind]
