"""What a policy did when it was played once more, for the report's pictures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wq_results.store.run import Run

type Floats = NDArray[np.floating]

# The share of what a motor can give, past which it counts as saturated.
SATURATED = 0.95
AXES = (("forward", "m/s"), ("sideways", "m/s"), ("yaw", "rad/s"))


@dataclass(frozen=True)
class Motor:
    """`speed`, `torque` and `load` are (steps,). `envelope` is its outline (points, 2).

    `reach` is the greatest speed to draw. With no top speed, the envelope goes on past it.
    """

    name: str
    slides: bool
    speed: Floats
    torque: Floats
    load: Floats
    envelope: Floats
    reach: float


@dataclass(frozen=True)
class Footfalls:
    """Part of one episode: by foot, its height and whether it is in a swing, each (steps,)."""

    caption: str
    seconds: Floats
    height_m: Mapping[str, Floats]
    aloft: Mapping[str, NDArray[np.bool_]]


@dataclass(frozen=True)
class Responses:
    """One episode to each of `commands` (episodes, 3), and the mean velocity that it `reached`.

    Both are along `AXES`. An episode that fell reached NaN.
    """

    commands: Floats
    reached: Floats

    @property
    def fell(self) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(self.reached).any(1))


@dataclass(frozen=True)
class Probe:
    motors: list[Motor]
    footfalls: Footfalls | None
    responses: Responses | None


# Plays a run's policy, if it can. Reports do not simulate.
type Prober = Callable[[Run, str], Probe | None]
