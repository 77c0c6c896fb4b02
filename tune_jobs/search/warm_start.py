"""The policy that every trial of a sweep starts from."""

from collections.abc import Collection
from dataclasses import replace

from wq_common.errors import WqError, blaming
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.policy import Policy
from wq_onboard.networks import Mlp
from wq_results.ranking.winner import WARM_START
from wq_tasks import settings
from wq_tasks.task import Task

# What a policy's network decides for the trials that start from it.
NETWORK_KEYS = ("ppo.hidden", "ppo.activation", "ppo.symmetric")


def read_warm_start(
    path: str, task: Task, given: settings.Settings, swept: Collection[str]
) -> tuple[Policy, Mlp, dict[str, settings.Value]]:
    """Return the policy, its network, and `given` with the keys that its shape decides."""
    with blaming("warm_start"):
        policy = load_policy(path, task.contract)
        network = policy.network
        if not isinstance(network, Mlp):
            raise WqError(f"{path} is not a plain multilayer perceptron")
        sizes = [len(bias) for _, bias in network.layers[:-1]]
        shape = settings.parse(
            task.schema, {"ppo.hidden": sizes, "ppo.activation": network.activation}
        )
        if not (policy.training and policy.training.settings.get("ppo.symmetric")):
            shape["ppo.symmetric"] = False
        for key, value in shape.items():
            if key in swept or given.get(key, value) != value:
                raise WqError(f"{path} has {key} {value}, which its trials must keep")
    return replace(policy, name=WARM_START), network, {**given, **shape}
