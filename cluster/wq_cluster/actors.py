"""What a cluster has, and starting one actor on it."""

import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from wq_common.errors import WqError

_WORKERS_PER_CORE = 2
_NODE_LABEL = "ray.io/node-id"


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    cores: int
    gpus: int

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Node":
        cores, gpus = (int(record["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
        return cls(record["NodeID"], record["NodeManagerHostname"], cores, gpus)


@dataclass(frozen=True)
class Booking:
    """What an actor holds while it lives. It runs on one of `nodes`, as long as any is left."""

    cpus: float = 0
    gpus: int = 0
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Capacity:
    """What the cluster has now. One that can grow is asked for what it lacks, and waited for."""

    cores: int
    gpus: int
    can_grow: bool = False
    nodes: tuple[Node, ...] = ()

    @classmethod
    def of_cluster(cls) -> "Capacity":
        nodes = tuple(Node.of(record) for record in ray.nodes() if record["Alive"])
        # Ray does not tell whether it autoscales. Only a head that this process started, or that
        # `wq cluster up` did, is known to stay alone.
        own: Any = ray._private.worker.global_worker.node
        alone = (own is not None and own.is_head()) or "WQ_CLUSTER" in os.environ
        return cls(sum(n.cores for n in nodes), sum(n.gpus for n in nodes), not alone, nodes)

    def require_room(self, workers: int) -> None:
        if workers > self.cores * _WORKERS_PER_CORE and not self.can_grow:
            raise WqError(
                f"{workers} workers do not fit the cluster's {self.cores} cores; "
                f"it takes at most {self.cores * _WORKERS_PER_CORE}"
            )

    def cpu_share(self, workers: int) -> float:
        """Return how much of a core each of so many busy workers books."""
        crowded = self.cores < workers <= self.cores * _WORKERS_PER_CORE
        return 1 / _WORKERS_PER_CORE if crowded else 1

    def off_gpus(self, count: int, cpus: float) -> list[Booking]:
        """Book workers on the nodes without a GPU, and anywhere once those are full."""
        plain = [node for node in self.nodes if node.cores and not node.gpus] if self.gpus else []
        room, ids = sum(node.cores for node in plain) / cpus, tuple(node.id for node in plain)
        return [Booking(cpus, nodes=ids if index < room else ()) for index in range(count)]


def start_actor(
    kind: type, name: str, arguments: Sequence[Any], booking: Booking, **options: Any
) -> Any:
    """Start an actor, which dies with its caller. The dashboard shows `name`."""
    if booking.nodes:
        options["label_selector"] = on_nodes(booking.nodes)
        options["fallback_strategy"] = [{"label_selector": {}}]
    remote: Any = ray.remote(kind)
    return remote.options(
        name=name,
        # A successor may start before its name is free.
        namespace=uuid.uuid4().hex,
        num_cpus=booking.cpus,
        num_gpus=booking.gpus,
        **options,
    ).remote(*arguments)


def on_nodes(ids: Iterable[str]) -> dict[str, str]:
    return {_NODE_LABEL: f"in({','.join(ids)})"}


def off_nodes(ids: Sequence[str]) -> dict[str, str]:
    return {_NODE_LABEL: f"!in({','.join(ids)})"} if ids else {}


def try_on(nodes: Sequence[Node], call: Callable[[], None], timeout_s: float) -> dict[Node, str]:
    """Make a call on each node, and return why it failed wherever it did."""
    task: Any = ray.remote(lambda: call())
    calls = {n: task.options(num_cpus=0, label_selector=on_nodes([n.id])).remote() for n in nodes}
    ray.wait(list(calls.values()), num_returns=len(calls), timeout=timeout_s)
    failures = {}
    for node, pending in calls.items():
        try:
            ray.get(pending, timeout=0)
        except ray.exceptions.GetTimeoutError:
            ray.cancel(pending, force=True)
            failures[node] = f"no answer within {timeout_s:g} s"
        except ray.exceptions.RayError as error:
            failures[node] = describe(error)
    return failures


def root_cause(error: BaseException) -> BaseException:
    """Return the error that Ray has wrapped in a traceback."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return error


def describe(error: BaseException) -> str:
    cause = root_cause(error)
    return str(cause) if isinstance(cause, WqError) else f"{type(cause).__name__}: {cause}".strip()
