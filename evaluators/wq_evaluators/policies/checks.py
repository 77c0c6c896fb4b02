"""What a file, and the network in it, must satisfy before it becomes a policy."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wq_common.errors import WqError
from wq_evaluators.policies.policy import Policy, Training
from wq_onboard.contract import Contract
from wq_onboard.networks import Floats, Mlp, Network, Rnn

MAX_MIB = 512
FROZEN_STATE = (
    "it is a recurrent policy that forgets its state after every step; export it with the state "
    "as inputs and outputs, or with torch.jit.script"
)
NON_FINITE = "it has non-finite weights"

_ALIKE_STEPS, _ALIKE_TOLERANCE = 200, 1e-3
_LFS_POINTER = b"version https://git-lfs"


class Saved(NamedTuple):
    """What a file holds. `stored` is its own "contract" and "training" JSON, where it has them.

    `assumed` is what had to be taken on trust, to be said if the policy is used.
    """

    network: Network
    stored: Mapping[str, str]
    assumed: str = ""


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_MIB * 2**20:
        raise WqError(f"it holds {-(-size_bytes // 2**20)} MiB, past the limit of {MAX_MIB} MiB")


def check_file(path: Path) -> None:
    """Raise for the faults that look the same in every format."""
    if not path.is_file():
        raise WqError("the file is missing")
    if (size := path.stat().st_size) == 0:
        raise WqError("the file is empty")
    check_size(size)
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise WqError("it is a Git LFS pointer; `git lfs pull` fetches the real file")


def check_obs_width(width: int, contract: Contract) -> None:
    if width != contract.obs_width:
        raise WqError(f"it takes {width} inputs, but the task gives {contract.obs_width}")


def probe_obs(width: int, rows: int = 8) -> Floats:
    """Return seeded observations (rows, width). Zeros would hide the first layer's weights."""
    return np.random.default_rng(0).standard_normal((rows, width), dtype=np.float32)


def play(step: Callable[..., Any], obs: Any, *state: Any) -> Floats:
    """Return the actions (steps, N, actions) of `step(obs, *state) -> (actions, *state)`."""
    played, kept = [], list(state)
    for frame in obs:
        actions, *kept = step(frame, *kept)
        played.append(actions)
    return np.array(played)


def require_alike(graph: Network, policy: Policy) -> None:
    """Raise unless `graph` acts as the policy does, over an episode of small and large inputs."""
    scales = np.resize(np.array([1, 0.1, 1, 10], np.float32), (_ALIKE_STEPS, 1))
    obs = (scales * probe_obs(policy.contract.obs_width, _ALIKE_STEPS))[:, None]
    wanted, got = (
        play(each.step, obs, each.start(1)) for each in (policy, replace(policy, network=graph))
    )
    if not (error := (abs(got - wanted) / (1 + abs(wanted))).max()) <= _ALIKE_TOLERANCE:
        raise WqError(f"as ONNX it acts differently, by {error:.3g}")


def exportable(policy: Policy) -> Mlp | Rnn:
    if not isinstance(policy.network, Mlp | Rnn):
        raise WqError(
            f"{policy.name} is not a plain MLP, so it cannot be exported; for an LSTM or a GRU, "
            "give its rsl-rl checkpoint"
        )
    return policy.network


def provenance(policy: Policy) -> dict[str, str]:
    """Return the JSON texts that our files carry, in the form `checked_policy` takes back."""
    texts = {"contract": policy.contract.to_json()}
    if policy.training:
        texts["training"] = json.dumps(asdict(policy.training), sort_keys=True)
    return texts


def checked_policy(
    name: str, network: Network, stored: Mapping[str, str], contract: Contract
) -> Policy:
    """Return `network` as a policy under `contract`, or raise with the reason it cannot be one."""
    if isinstance(network, Mlp | Rnn):
        check_obs_width(len(network.obs_mean), contract)
    _check_outputs(Policy(name, network, contract))
    if text := stored.get("contract"):
        own = Contract.from_json(text)
        if any(not key.startswith("policy.") for key, _ in own.rules):
            raise WqError("its contract's rules may only set `policy.` keys")
        contract = replace(contract, rules=own.rules)
        if difference := next(_differences(_terms(own), _terms(contract)), None):
            raise WqError(f"its contract differs from the task's: {difference}")
    elif contract.doubt:
        raise WqError(contract.doubt)
    training = _training(text) if (text := stored.get("training")) else None
    return Policy(name, network, contract, training=training)


def _check_outputs(policy: Policy) -> None:
    contract, obs = policy.contract, probe_obs(policy.contract.obs_width)

    def second_actions() -> Floats:
        _, state = policy.network.step(obs, policy.start(len(obs)))
        return policy.network.step(obs, state)[0]

    with np.errstate(all="ignore"):
        actions, again = second_actions(), second_actions()
    if (width := actions.shape[1]) != contract.action_width:
        raise WqError(f"it gives {width} outputs, but the task takes {contract.action_width}")
    if not np.isfinite(actions).all():
        raise WqError("it gives non-finite outputs")
    if not np.array_equal(actions, again):
        raise WqError(
            "it answers the same observation differently each time; "
            "export the policy's mean, without sampling"
        )


def _terms(contract: Contract) -> dict[str, Any]:
    return asdict(replace(contract, wiring=None, doubt=""))


def _differences(own: Any, wanted: Any, where: str = "") -> Iterator[str]:
    if isinstance(wanted, dict):
        for key in wanted:
            yield from _differences(own[key], wanted[key], f"{where}.{key}" if where else key)
    elif isinstance(wanted, tuple):
        for index, pair in enumerate(zip(own, wanted, strict=False)):
            yield from _differences(*pair, f"{where}[{index}]")
        yield from _differences(len(own), len(wanted), f"the number of {where}")
    elif own != wanted:
        yield f"{where} is {own!r} in the file and {wanted!r} in the task"


def _training(text: str) -> Training:
    match json.loads(text):
        case {
            "task": str(task),
            "sim": str(sim),
            "seed": int(seed),
            "iteration": int(iteration),
            "settings": dict(settings),
            **later,
        } if isinstance(reached := later.get("reached", {}), dict):
            if all(isinstance(x, int | float) and math.isfinite(x) for x in reached.values()):
                return Training(task, sim, seed, iteration, settings, reached)
    raise WqError("its training record is malformed")
