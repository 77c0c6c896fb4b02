"""Building networks from stored arrays, and recognising an MLP in a graph's list of operations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wq_common.errors import WqError, unknown
from wq_evaluators.policies.checks import NON_FINITE
from wq_onboard.networks import ACTIVATIONS, Cell, Floats, Mlp, Rnn

DEFAULT_ACTIVATION = "elu"


@dataclass(frozen=True)
class Earlier:
    """The value made this many operations ago. The observation comes just before the first."""

    steps: int


PREVIOUS = Earlier(1)

# A name, then arguments: `Earlier` values and constants. Each reader renames its format's own
# operations to "sub", "div", "linear" (weight (outputs, inputs), bias or None) and "clip".
type Op = tuple[Any, ...]


def build_mlp(
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    activation: str = DEFAULT_ACTIVATION,
    obs_mean: ArrayLike = 0.0,
    obs_scale: ArrayLike = 1.0,
) -> Mlp:
    """Copy weights (outputs, inputs) and biases (outputs,) into the form that fixes an id."""
    if activation not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    own = tuple((_copy(np.transpose(weight)), _copy(bias)) for weight, bias in layers)
    if (
        not own
        or any(weight.ndim != 2 or bias.shape != weight.shape[1:] for weight, bias in own)
        or any(len(bias) != len(weight) for (_, bias), (weight, _) in pairwise(own))
    ):
        shapes = [(weight.T.shape, bias.shape) for weight, bias in own]
        raise WqError(f"its layers do not fit together; weights and biases have shapes {shapes}")
    width = len(own[0][0])
    mean, scale = (_copy(np.broadcast_to(part, (1, width))[0]) for part in (obs_mean, obs_scale))
    arrays = [mean, scale, *(part for pair in own for part in pair)]
    if not all(np.isfinite(array).all() for array in arrays):
        raise WqError(NON_FINITE)
    return Mlp(own, activation, mean, scale)


def cell_keys(names: Iterable[str], prefix: str = "") -> list[tuple[str, ...]]:
    """Return the names that torch gives each recurrent layer's arrays, in the order of `Cell`."""
    count = sum(name.startswith(f"{prefix}weight_hh_l") for name in names)
    return [tuple(f"{prefix}{part}_l{layer}" for part in Cell._fields) for layer in range(count)]


def cell_weights(rnn: Rnn) -> dict[str, Floats]:
    """Return the recurrent layers' arrays as torch has them."""
    return {
        f"{part}_l{layer}": array.T
        for layer, cell in enumerate(rnn.cells)
        for part, array in cell._asdict().items()
    }


def build_network(
    cells: Sequence[Sequence[ArrayLike]],
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    activation: str = DEFAULT_ACTIVATION,
    obs_mean: ArrayLike = 0.0,
    obs_scale: ArrayLike = 1.0,
) -> Mlp | Rnn:
    """Like `build_mlp`, with any recurrent layers first. Each is the arrays of `cell_keys`."""
    if not cells:
        return build_mlp(layers, activation, obs_mean, obs_scale)
    head = build_mlp(layers, activation)
    # A cell's two products are checked and copied as MLPs of one layer.
    first = build_mlp([(cells[0][0], cells[0][2])], activation, obs_mean, obs_scale)
    own = []
    for weight_ih, weight_hh, bias_ih, bias_hh in cells:
        (given,), (recalled,) = (
            build_mlp([p]).layers for p in ((weight_ih, bias_ih), (weight_hh, bias_hh))
        )
        own.append(Cell(given[0], recalled[0], given[1], recalled[1]))
    hidden, gates = len(head.obs_mean), len(own[0].bias_ih)
    shapes = {cell.weight_hh.shape for cell in own} | {cell.weight_ih.shape for cell in own[1:]}
    if shapes != {(hidden, gates)} or gates not in (3 * hidden, 4 * hidden):
        raise WqError("its recurrent layers are not an LSTM or a GRU that fits its other layers")
    return Rnn(tuple(own), head, first.obs_mean, first.obs_scale)


def recognise_mlp(
    ops: Sequence[Op], activations: Mapping[str, Sequence[Op]], action_clip: float
) -> Mlp | None:
    """Return the MLP that `ops` spell exactly, or None if they do anything more or else.

    The pattern is an optional subtraction, an optional division, linear layers with the same
    entry of `activations` between each pair, and an optional clip.
    """
    ops = list(ops)
    mean, scale = _take_constant(ops, "sub", 0.0), _take_constant(ops, "div", 1.0)
    match ops:
        # Every policy is clipped by its contract, which makes a clip no tighter redundant.
        case [*_, ("clip", Earlier(1), int() | float() as low, int() | float() as high)]:
            if np.float32(min(-low, high)) >= np.float32(action_clip):
                ops.pop()

    layers: list[tuple[Floats, Floats]] = []
    gaps: list[list[Op]] = [[]]
    for op in ops:
        match op:
            case ("linear", Earlier(1), np.ndarray(ndim=2) as weight, np.ndarray() | None as bias):
                bias = np.zeros(len(weight)) if bias is None else bias
                if not _is_row(bias, len(weight)):
                    return None
                layers.append((weight, np.broadcast_to(bias, (1, len(weight)))[0]))
                gaps.append([])
            case _ if any(isinstance(arg, np.ndarray) for arg in op):
                return None
            case _:
                gaps[-1].append(op)
    if not layers or gaps[0] or gaps[-1]:
        return None
    if not all(_is_row(part, layers[0][0].shape[1]) for part in (mean, scale)):
        return None
    # With one layer every activation fits, and the default gives the id other formats give.
    for name in (DEFAULT_ACTIVATION, *activations):
        if all(gap == list(activations[name]) for gap in gaps[1:-1]):
            return build_mlp(layers, name, mean, scale)
    return None


def _take_constant(ops: list[Op], name: str, neutral: float) -> ArrayLike:
    """Remove a leading `name` of the observation and a constant, and return that constant."""
    match ops:
        case [(found, Earlier(1), np.ndarray() | int() | float() as constant), *_] if found == name:
            del ops[0]
            return constant
    return neutral


def _is_row(constant: ArrayLike, width: int) -> bool:
    return np.shape(constant) in {(), (1,), (1, 1), (width,), (1, width)}


def _copy(array: ArrayLike) -> Floats:
    # Always a copy: the trainer goes on updating the tensors of a checkpoint held in memory.
    with np.errstate(over="ignore"):
        return np.array(array, dtype=np.float32, order="C")
