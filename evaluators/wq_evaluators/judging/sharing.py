"""Refuses a run folder that some node of the cluster cannot see."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from wq_cluster.actors import Capacity, try_on
from wq_common.errors import WqError
from wq_common.files import Location
from wq_results.store.lock import require_lease, sole_writer

_PROBE_TIMEOUT_S = 120


def require_shared(root: Location, capacity: Capacity, held: Location | None = None) -> None:
    """Have every node look for a lease there: the one that is `held` already, or a new one."""
    on_disk = isinstance(root, Path)
    # A lone node has our disk, but may lack our keys.
    if on_disk and len(capacity.nodes) == 1:
        return
    with nullcontext(held) if held else sole_writer(root) as lease:
        failures = try_on(capacity.nodes, partial(require_lease, lease), _PROBE_TIMEOUT_S)
    # A node that was lost meanwhile runs nothing of ours.
    for node in failures.keys() & Capacity.of_cluster().nodes:
        advice = "give a folder that all nodes share, or an s3:// URI"
        raise WqError(
            f"--out is out of reach of {len(failures)} of the cluster's {len(capacity.nodes)} "
            f"nodes; {advice if on_disk else 'every node needs the keys'}\n"
            f"On {node.host}: {failures[node]}"
        )
