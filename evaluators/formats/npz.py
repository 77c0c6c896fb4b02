"""NumPy archives of an ELU network: `n_layers`, then `W0` (outputs, inputs), `b0`, and so on."""

from pathlib import Path

import numpy as np

from evaluators.formats.checks import checked_policy
from evaluators.formats.mlp import build_mlp
from evaluators.policy import Policy
from wq_common.errors import WqError
from wq_tasks.contract import Contract


def read_npz(path: Path, name: str, contract: Contract) -> Policy:
    with np.load(path, allow_pickle=False) as arrays:
        keys = [(f"W{index}", f"b{index}") for index in range(len(arrays) // 2)]
        # Any further array could be a normaliser, and ignoring it would change the policy.
        expected = {"n_layers", *(key for pair in keys for key in pair)}
        if set(arrays) != expected or arrays["n_layers"] != len(keys):
            raise WqError(
                f"unknown .npz layout with keys {', '.join(arrays)}; "
                "expected n_layers and that many of W0, b0, W1, b1, ..."
            )
        network = build_mlp([(arrays[weight], arrays[bias]) for weight, bias in keys])
    return checked_policy(name, network, {}, contract)
