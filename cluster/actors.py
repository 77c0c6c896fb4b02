"""Starting groups of actors, and refusing at once what the cluster cannot give."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray

from wq_common.errors import WqError

_START_TIMEOUT_S = 300
_RETRIES = 3
# A worker leaves a little of its core unbooked, for Tune's light trial actors.
_CORE_SHARE = 0.9
_WORKERS_PER_CORE = 2


@dataclass(frozen=True)
class Capacity:
    """What the cluster has in all."""

    cores: int
    gpus: int

    @classmethod
    def of_cluster(cls) -> "Capacity":
        resources = ray.cluster_resources()
        return cls(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))

    def cpu_share(self, workers: int) -> float:
        """Return how much of a core each of so many busy workers may book."""
        if workers > self.cores * _WORKERS_PER_CORE:
            raise WqError(
                f"{workers} workers do not fit the cluster's {self.cores} cores; "
                f"it takes at most {self.cores * _WORKERS_PER_CORE}"
            )
        return _CORE_SHARE if workers <= self.cores else _CORE_SHARE / _WORKERS_PER_CORE


@contextmanager
def actors(
    kind: type,
    count: int,
    arguments: Sequence[Any],
    *,
    cpus: float,
    gpus: int = 0,
    retry: bool = False,
) -> Iterator[list[Any]]:
    """Start `count` single-threaded actors of a class, and stop them on the way out.

    With `retry`, one that dies is restarted and its call made again, so calls must be repeatable.
    """
    variables = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    if not gpus:
        # Ray shows every GPU to an actor that asked for none.
        variables["CUDA_VISIBLE_DEVICES"] = ""
    remote: Any = ray.remote(kind)
    options = remote.options(
        num_cpus=cpus,
        num_gpus=gpus,
        runtime_env={"env_vars": variables},
        max_restarts=-1 if retry else 0,
        max_task_retries=_RETRIES if retry else 0,
    )
    handles = [options.remote(*arguments) for _ in range(count)]
    try:
        yield handles
    finally:
        for handle in handles:
            ray.kill(handle)


def wait_until_running(handles: Sequence[Any]) -> None:
    calls = [handle.__ray_ready__.remote() for handle in handles]
    try:
        ray.get(calls, timeout=_START_TIMEOUT_S)
    except ray.exceptions.GetTimeoutError:
        raise WqError(
            f"the cluster had no room for {len(handles)} actors within {_START_TIMEOUT_S} s; "
            "other jobs may hold its resources"
        ) from None
