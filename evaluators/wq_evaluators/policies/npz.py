"""NumPy archives: `n_layers`, then `W0` (outputs, inputs), `b0`, and so on.

`activation`, `obs_mean` and `obs_scale` are optional, as are recurrent layers under torch's names.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wq_common.errors import WqError
from wq_evaluators.policies.checks import Saved
from wq_evaluators.policies.mlp import DEFAULT_ACTIVATION, build_network, cell_keys, cell_weights
from wq_onboard.contract import Contract
from wq_onboard.networks import Mlp, Rnn

_OPTIONAL = {"activation": DEFAULT_ACTIVATION, "obs_mean": 0.0, "obs_scale": 1.0}


def read_npz(path: Path, contract: Contract) -> Saved:
    with np.load(path, allow_pickle=False) as arrays:
        stored = {"contract": str(arrays["contract"])} if "contract" in arrays else {}
        return Saved(_network(arrays), stored)


def _network(arrays: Mapping[str, Any]) -> Mlp | Rnn:
    keys = [(f"W{index}", f"b{index}") for index in range(sum(key[0] == "W" for key in arrays))]
    cells = cell_keys(arrays)
    # Any further array could be part of the policy, and ignoring it would change that.
    expected = {"n_layers", *(key for group in keys + cells for key in group)}
    if set(arrays) - {*_OPTIONAL, "contract"} != expected or arrays["n_layers"] != len(keys):
        raise WqError(
            f"unknown .npz layout with keys {', '.join(arrays)}; "
            "expected n_layers and that many of W0, b0, W1, b1, ..."
        )
    activation, mean, scale = (arrays.get(key, default) for key, default in _OPTIONAL.items())
    layers = [(arrays[weight], arrays[bias]) for weight, bias in keys]
    recurrent = [[arrays[key] for key in cell] for cell in cells]
    return build_network(recurrent, layers, str(activation), mean, scale)


def to_npz(network: Mlp | Rnn, contract: Contract) -> bytes:
    head = network.head if isinstance(network, Rnn) else network
    arrays: dict[str, Any] = {
        "contract": contract.to_json(),
        "activation": head.activation,
        "obs_mean": network.obs_mean,
        "obs_scale": network.obs_scale,
        "n_layers": len(head.layers),
        **(cell_weights(network) if isinstance(network, Rnn) else {}),
    }
    for index, (weight, bias) in enumerate(head.layers):
        arrays |= {f"W{index}": weight.T, f"b{index}": bias}
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()
