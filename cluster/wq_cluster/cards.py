"""How much memory the cluster's GPUs have, which Ray does not tell."""

from typing import Any

import ray

from wq_cluster.actors import Capacity, on_nodes

# Assumed of a card that cannot be asked, as one that an autoscaler has yet to bring.
SMALL_CARD_BYTES = 16 * 10**9
_PATIENCE_S = 30


def least_card_bytes(capacity: Capacity) -> int:
    task: Any = ray.remote(_own_least_bytes)
    nodes = [node for node in capacity.nodes if node.gpus]
    calls = [task.options(num_cpus=0, label_selector=on_nodes([n.id])).remote() for n in nodes]
    try:
        return min(ray.get(calls, timeout=_PATIENCE_S), default=SMALL_CARD_BYTES)
    except ray.exceptions.RayError:
        return SMALL_CARD_BYTES


def _own_least_bytes() -> int:
    # Unlike torch, this makes no context on the cards.
    from ray._private.thirdparty import pynvml

    nvml: Any = pynvml
    nvml.nvmlInit()
    cards = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
    return min(int(nvml.nvmlDeviceGetMemoryInfo(card).total) for card in cards)
