"""A real Ray cluster of several nodes, on loopback. It lives in a process of its own."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from wq_cluster.guard import guarded_home
from wq_cluster.session import ONE_MACHINE

# A lost node is then noticed in about 10 s.
_HEALTH_CHECKS = {"health_check_period_ms": 1000, "health_check_failure_threshold": 8}


class Nodes:
    """`variables` make a command join this cluster."""

    def __init__(self, process, variables):
        self._process, self.variables = process, variables

    def add(self, **options):
        """Start a node, and return its id, its raylet's process id and its metrics port."""
        node = self._ask("add", **options)
        self.variables["RAY_ADDRESS"] = node["address"]
        return node | {"token": self.variables["RAY_AUTH_TOKEN"]}

    def kill(self, node):
        self._ask("kill", id=node["id"])

    def actors(self):
        """Return the node of each named actor, or None for one that waits to start."""
        return self._ask("actors")

    def logs(self):
        files = Path(self.variables["RAY_TMPDIR"]).glob("ray/session_2*/logs/**/*")
        return [file for file in files if file.is_file()]

    def _ask(self, order, **arguments):
        print(json.dumps([order, arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def ray_nodes():
    """Give an empty cluster. The first node added is its head."""
    # Not under pytest's folder: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="wq-", ignore_cleanup_errors=True) as folder:
        variables = ONE_MACHINE | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": folder}
        own = {"HOME": guarded_home(folder), "AUTOSCALER_METRIC_PORT": "0"}
        with subprocess.Popen(
            [sys.executable, "-m", "tests.nodes"],
            cwd=Path(__file__).parents[1],
            env=os.environ | variables | own | {"DASHBOARD_METRIC_PORT": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield Nodes(process, variables)


def _serve(answers):
    from ray.cluster_utils import Cluster

    cluster, nodes = Cluster(), {}

    def add(**options):
        if not nodes:
            options |= {"include_dashboard": False, "_system_config": _HEALTH_CHECKS}
        node = cluster.add_node(node_ip_address="127.0.0.1", **options)
        nodes[node.node_id] = node
        return {
            "id": node.node_id,
            "address": cluster.address,
            "pid": node.all_processes["raylet"][0].process.pid,
            "metrics_port": node.metrics_export_port,
        }

    def kill(id):
        cluster.remove_node(nodes[id], allow_graceful=False)

    def actors():
        return {
            actor["Name"]: actor["Address"]["NodeID"] if actor["State"] == "ALIVE" else None
            for actor in cluster.global_state.actor_table(None).values()
            if actor["Name"] and actor["State"] != "DEAD"
        }

    orders = {"add": add, "kill": kill, "actors": actors}
    for order, arguments in map(json.loads, sys.stdin):
        print(json.dumps(orders[order](**arguments)), file=answers, flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    # Ray prints too.
    with os.fdopen(os.dup(1), "w") as pipe:
        os.dup2(2, 1)
        _serve(pipe)
