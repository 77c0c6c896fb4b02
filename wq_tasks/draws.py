"""Random numbers as a pure function of an environment's key, a purpose and a step.

No generator is shared, so an episode is the same in any batch, beside any neighbour, and on NumPy
and torch alike. The mixer is SplitMix64's, on wrapping int64.
"""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wq_common.files import digest
from wq_tasks.arrays import Array, namespace
from wq_tasks.settings import Setting, Settings, start_up_keys

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_MIX_1 = 0xBF58476D1CE4E5B9 - 2**64
_MIX_2 = 0x94D049BB133111EB - 2**64


class Purpose(IntEnum):
    """Independent streams, so that one kind of draw never shifts another."""

    NOISE = 1
    COMMAND = 2
    PUSH = 3
    SPAWN = 4
    START_UP = 5
    CURRICULUM = 6
    PLACEMENT = 7
    GYRO_SIGN = 8
    GOAL = 9
    DELAY = 10


def keys_for(label: object, numbers: ArrayLike) -> NDArray[np.int64]:
    """Return one key per number, unrelated to those of any other label."""
    offset = int(digest(label)[:15], 16)
    return np.asarray(next_keys(np.asarray(numbers, np.int64) + offset))


def next_keys(keys: Array) -> Array:
    """Return the keys of the following episodes."""
    return _mix(keys + _GOLDEN)


def uniform(keys: Array, purpose: Purpose, width: int, step: Array | int = 0) -> Array:
    """Return (N, width) draws in [0, 1) for keys (N,) at step (N,)."""
    start = keys + (step * 2**20 + int(purpose) * 2**16)
    counter = start[:, None] + namespace(keys).arange(width, device=keys.device)
    # 24 bits are exact in float32.
    return ((_mix(counter * _GOLDEN) >> 40) & 0xFFFFFF) * 2.0**-24


def draw_start_up(
    schema: Mapping[str, Setting], settings: Settings, keys: NDArray[np.int64]
) -> dict[str, NDArray[np.float64]]:
    """Return what the robots of `keys` draw from each start-up range: (N,), or (N, parts)."""
    drawn, share = {}, settings.get("randomise.share", 1.0)
    for key in start_up_keys(schema):
        low, high, setting = settings[f"{key}.low"], settings[f"{key}.high"], schema[f"{key}.low"]
        draw = uniform(keys_for(key, keys), Purpose.START_UP, 2 + (setting.parts or 0))
        fraction = draw[:, :1] if setting.parts is None else draw[:, 2:]
        if isinstance(low, int):
            values = low + np.floor((high - low + 1) * fraction)
        elif setting.log:
            values = low * (high / low) ** fraction
        else:
            values = low + (high - low) * fraction
        values = np.where(draw[:, 1:2] < share, values, setting.judged)
        drawn[key] = values[:, 0] if setting.parts is None else values
    return drawn


def _mix(x: Array) -> Array:
    # The masks turn int64's arithmetic shift into a logical one.
    x = (x ^ ((x >> 30) & (2**34 - 1))) * _MIX_1
    x = (x ^ ((x >> 27) & (2**37 - 1))) * _MIX_2
    return x ^ ((x >> 31) & (2**33 - 1))
