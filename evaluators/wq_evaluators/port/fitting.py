"""Explains a column of a trace as a straight function of one thing that the evaluator knows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_tasks.sims.port_trace import Floats

# A trace is float32, and positions in it may be hundreds of metres.
_TOLERANCE = 2e-4
_FEWEST_SAMPLES = 16


class Fit(NamedTuple):
    """The column is `gain * source + offset`. A constant one has no gain."""

    source: int
    gain: float
    offset: float


def differ(ours: Floats | float, theirs: Floats | float) -> NDArray[np.bool]:
    return ~np.isclose(ours, theirs, rtol=5 * _TOLERANCE, atol=_TOLERANCE)


def fit(column: Floats, sources: Floats, likeliest: Sequence[int]) -> Fit | None:
    """Return the first of the `likeliest` sources (samples, K) that the column follows.

    A source is NaN where it is not known.
    """
    if np.ptp(column) < _TOLERANCE / 100:
        return Fit(likeliest[0], 0.0, float(column[0]))
    # The extremes may have been clipped.
    known = ((column > column.min()) & (column < column.max()))[:, None] & np.isfinite(sources)
    count = known.sum(0)
    with np.errstate(all="ignore"):
        x, y = np.where(known, sources, 0), known * column[:, None]
        mean_x, mean_y = x.sum(0) / count, y.sum(0) / count
        x, y = known * (x - mean_x), known * (y - mean_y)
        gain = (x * y).sum(0) / (x * x).sum(0)
        error = abs(y - gain * x).max(0) / abs(y).max(0)
    follows = (count >= _FEWEST_SAMPLES) & (error < 10 * _TOLERANCE)
    index = next((index for index in likeliest if follows[index]), None)
    if index is None:
        return None
    return Fit(index, float(gain[index]), float(mean_y[index] - gain[index] * mean_x[index]))


def blame(found: Fit, scale: float, offset: float, unit: float = 1.0) -> tuple[str, str]:
    """Return the cause and its detail, where the source is the right one.

    Offsets are told in multiples of `unit`.
    """
    if differ(found.gain, scale):
        cause = "sign" if found.gain * scale < 0 else "scale"
        return cause, f"its scale is {found.gain:.4g} in training and {scale:.4g} here"
    if differ(found.offset, offset):
        return "default pose", f"it is {(found.offset - offset) / unit:+.4g} more in training"
    return "clip", "it is limited otherwise in training"
