"""Joins the Ray cluster that we were submitted to, or starts a private one on loopback.

Import Ray only inside `ray_session`: it reads some of its switches when first imported.
"""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

from wq_common.errors import WqError

# Ray keeps the first token it reads for the life of the process.
_TOKEN = secrets.token_hex(32)

_EVERY_DRIVER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With no URL scheme, the one report that Ray sends even when told not to opens no socket.
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under `uv run`, Ray would upload the current folder and build a second environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Despite its name this applies to Linux too. It makes 127.0.0.1 the node's address.
LOOPBACK_ONLY = _EVERY_DRIVER | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_EMBEDDED = LOOPBACK_ONLY | {
    # Every actor of ours has its own environment, so spare workers would only hold memory.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # The monitor counts other programs' memory, and would kill trials on a busy laptop.
    "RAY_memory_monitor_refresh_ms": "0",
}
_OBJECT_STORE_BYTES = 512 * 2**20
# Ray puts the driver's current folder first on every worker's path. Started from the user's folder,
# workers would import a `results` or `cluster.py` there in place of ours.
_OUR_PACKAGES = Path(__file__).parents[1]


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
    with _environment({**(_EVERY_DRIVER if joining else _EMBEDDED), **(variables or {})}):
        import ray

        if ray.is_initialized():
            yield
        else:
            with _join() if joining else _start_embedded():
                yield


@contextmanager
def _join() -> Iterator[None]:
    import ray

    try:
        with chdir(_OUR_PACKAGES):
            ray.init(logging_level=logging.ERROR, log_to_driver=False)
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
        # Every head asks three cloud metadata addresses where it is running, whatever its usage
        # switches say, unless this file is in its home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _environment({"HOME": home}), chdir(_OUR_PACKAGES):
                ray.init(
                    address="local",
                    _node_ip_address="127.0.0.1",
                    dashboard_host="127.0.0.1",
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    num_cpus=usable_cores(),
                    runtime_env={"env_vars": {"HOME": real_home}},
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = clustered
