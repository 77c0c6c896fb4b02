"""Joins the Ray cluster that we were submitted to, or starts a private one on loopback.

Import Ray only inside `ray_session`: it reads some of its switches when first imported.
"""

import logging
import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wq_cluster.guard import EVERY_PROCESS, LOOPBACK_ONLY, guarded_home
from wq_common.errors import WqError

# Ray keeps the first token it reads for the life of the process.
_TOKEN = secrets.token_hex(32)

ONE_MACHINE = LOOPBACK_ONLY | {
    # Every actor of ours has its own environment, so spare workers would only hold memory.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # The monitor counts other programs' memory, and would kill trials on a busy laptop.
    "RAY_memory_monitor_refresh_ms": "0",
}
ONE_MACHINE_STORE_BYTES = 512 * 2**20


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and put back what was there."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def ray_session(variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Be connected to Ray. What this starts ends with it; a caller's own connection stays.

    Give any environment `variables` here. Adding one while Ray's threads read the environment can
    crash the process.
    """
    joining = bool(os.environ.get("RAY_ADDRESS"))
    with _environment({**(EVERY_PROCESS if joining else ONE_MACHINE), **(variables or {})}):
        import ray

        if ray.is_initialized():
            yield
        else:
            with _join() if joining else _start_embedded():
                yield


def _connect(**options: Any) -> None:
    import ray

    ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)


@contextmanager
def _join() -> Iterator[None]:
    import ray

    try:
        _connect()
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise WqError(f"cannot join Ray at {os.environ['RAY_ADDRESS']}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _start_embedded() -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    real_home = str(Path.home())
    # The caller may have imported Ray before our switch was set.
    clustered, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    token = {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN)}
    with tempfile.TemporaryDirectory(prefix="wq-ray-home-") as home, _environment(token):
        try:
            with _environment({"HOME": guarded_home(home)}):
                _connect(
                    address="local",
                    _node_ip_address="127.0.0.1",
                    dashboard_host="127.0.0.1",
                    include_dashboard=False,
                    object_store_memory=ONE_MACHINE_STORE_BYTES,
                    num_cpus=usable_cores(),
                    runtime_env={
                        "env_vars": {"HOME": real_home},
                        # Ray hands this to a shell as it is.
                        "py_executable": shlex.quote(sys.executable),
                    },
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = clustered
