"""The actor inside an rsl-rl checkpoint, or its distilled student, in each layout from 2.x on."""

import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from wq_common.config import read_yaml
from wq_common.errors import WqError, blaming
from wq_evaluators.policies.checks import Saved, checked_policy
from wq_evaluators.policies.mlp import DEFAULT_ACTIVATION, build_network, cell_keys
from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Contract

_NORMALISER_EPS = 0.01  # rsl-rl adds this to the standard deviation, and does not save it.
_NORMALISER_KEYS = {"obs_normalizer._mean", "obs_normalizer._std"}
_MOST_KEYS_LISTED = 24
_RNN = "rnn.rnn."

# Tensors with no part in the deterministic action.
_UNUSED = re.compile(
    r"(log_)?std|distribution\.(log_)?std_param|obs_normalizer\.(_var|count)"
    r"|(critic|critic_obs_normalizer|memory_c|teacher|teacher_obs_normalizer|memory_t)\..*"
)
# Before 4.0 one model held every network.
_OLD_NAMES = {
    r"^(actor|student)\.": "mlp.",
    r"^(actor|student)_(?=obs_norm)": "",
    r"^memory_[as]\.rnn\.": _RNN,
}


def checkpoint_policy(
    checkpoint: Mapping[str, Any],
    name: str,
    contract: Contract,
    activation: str = DEFAULT_ACTIVATION,
) -> Policy:
    """Return a copy of the checkpoint's actor. `activation` is for one that names none itself."""
    network, stored, _ = _saved(checkpoint, activation)
    return checked_policy(name, network, stored, contract)


def _saved(checkpoint: Mapping[str, Any], activation: str) -> Saved:
    state = actor_state(checkpoint)
    infos = checkpoint.get("infos")
    stored = infos.get("wq_lab", {}) if isinstance(infos, Mapping) else {}
    layers = [(state[weight].numpy(), state[bias].numpy()) for weight, bias in _layer_keys(state)]
    normaliser = []
    if state.keys() >= _NORMALISER_KEYS:
        scale = state["obs_normalizer._std"] + _NORMALISER_EPS
        normaliser = [state["obs_normalizer._mean"].numpy(), scale.numpy()]
    # rsl-rl ignores case, and its "crelu" is CELU with alpha 1, which is ELU.
    activation = stored.get("activation", activation).lower().replace("crelu", "elu")
    cells = [[state[key].numpy() for key in cell] for cell in cell_keys(state, _RNN)]
    return Saved(build_network(cells, layers, activation, *normaliser), stored)


def actor_state(checkpoint: object) -> dict[str, torch.Tensor]:
    """Return the tensors that decide the action, as float32 on the CPU, under their 5.x names."""
    if not isinstance(checkpoint, Mapping):
        raise WqError(f"unknown checkpoint layout: it holds a {type(checkpoint).__name__}")
    if saved := checkpoint.get("actor_state_dict") or checkpoint.get("student_state_dict"):
        state = saved
    elif saved := checkpoint.get("model_state_dict"):
        state = dict(saved)
        for key, tensor in checkpoint.get("obs_norm_state_dict", {}).items():
            state[f"obs_normalizer.{key}"] = tensor
    else:
        raise _unknown_layout(checkpoint)
    for old, new in _OLD_NAMES.items():
        state = {re.sub(old, new, key): tensor for key, tensor in state.items()}
    state = {key: tensor for key, tensor in state.items() if not _UNUSED.fullmatch(key)}
    # A tensor left over belongs to some part, such as an encoder, that an MLP would leave out.
    layers = {key for group in [*_layer_keys(state), *cell_keys(state, _RNN)] for key in group}
    if len(layers) < 4 or set(state) not in (layers, layers | _NORMALISER_KEYS):
        raise _unknown_layout(saved)
    return {key: tensor.detach().to("cpu", torch.float32) for key, tensor in state.items()}


def _layer_keys(state: Mapping[str, Any]) -> list[tuple[str, str]]:
    count = sum(key.endswith(".weight") for key in state)
    return [(f"mlp.{2 * index}.weight", f"mlp.{2 * index}.bias") for index in range(count)]


def _unknown_layout(keys: Iterable[object]) -> WqError:
    names = [str(key) for key in keys]
    listed = ", ".join(names[:_MOST_KEYS_LISTED]) + ", ..." * (len(names) > _MOST_KEYS_LISTED)
    return WqError(
        f"unknown checkpoint layout with keys [{listed}]; expected an rsl-rl actor or student"
    )


def load_tensors(path: Path) -> Any:
    """Return what a checkpoint file holds, provided that is only tensors and plain data."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise WqError(
            "it holds pickled objects other than tensors and plain data, which are never loaded"
        ) from error


def read_checkpoint(path: Path, contract: Contract) -> Saved:
    checkpoint, logged = load_tensors(path), _logged_activation(path)
    saved = _saved(checkpoint, logged or DEFAULT_ACTIVATION)
    if logged or "training" in saved.stored:
        return saved
    # The weights cannot tell, and ELU is rsl-rl's default.
    return saved._replace(
        assumed="read as ELU, since no params/agent.yaml beside it names its activation"
    )


def _logged_activation(checkpoint: Path) -> str | None:
    """Return the activation in the agent settings that Isaac Lab logs beside its checkpoints."""
    path = checkpoint.parent / "params" / "agent.yaml"
    if not path.is_file():
        return None
    with blaming(f"{path}, which names its activation"):
        agent = read_yaml(path, logged=True)
    match agent:
        case (
            {"student": {"activation": str(name)}}
            | {"actor": {"activation": str(name)}}
            | {"policy": {"activation": str(name)}}
        ):
            return name
    return None
