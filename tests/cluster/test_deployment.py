"""The files that deploy wq-lab, each read by as much of its real consumer as runs offline."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import ray
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import validate_config
from ray.scripts.scripts import start

from wq_cluster.guard import EVERY_PROCESS

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def documents(path):
    # Through JSON, so that no two parts are one object, as YAML's anchors would make them.
    return json.loads(json.dumps(list(yaml.safe_load_all((ROOT / path).read_text()))))


def check(program, *arguments):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def start_options(arguments):
    """Parse the arguments of `ray start`, and start nothing."""
    return start.make_context("start", list(arguments)).params


def assert_scales_gpus_and_cpus(config):
    validate_config(config)
    types = config["available_node_types"]
    assert types[config["head_node_type"]]["resources"]["CPU"] == 0
    assert [types[name]["resources"].get("GPU", 0) for name in ("gpu", "cpu")] == [1, 0]
    for name in ("gpu", "cpu"):
        assert types[name]["resources"]["CPU"] > 0
        assert types[name]["min_workers"] == 0 < types[name]["max_workers"]


def test_the_kuberay_cluster_autoscales_behind_a_token():
    cluster, _ = documents("cluster/kuberay/cluster.yaml")
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    assert cluster["spec"]["enableInTreeAutoscaling"] is True
    assert cluster["spec"]["rayVersion"] == ray.__version__
    cluster["metadata"]["namespace"] = "default"
    assert_scales_gpus_and_cpus(_derive_autoscaling_config_from_ray_cr(cluster))


def test_kuberay_pods_meet_the_kubernetes_schema_and_share_the_jobs_folder():
    cluster, claim = documents("cluster/kuberay/cluster.yaml")
    (job,) = documents("cluster/kuberay/job.yaml")
    assert job["spec"]["clusterSelector"] == {"ray.io/cluster": cluster["metadata"]["name"]}
    kubernetes_validate.validate(claim, "1.33", strict=True)
    groups = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    assert len({group["template"]["spec"]["containers"][0]["image"] for group in groups}) == 1
    for group in groups:
        pod = {"apiVersion": "v1", "kind": "Pod", **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
        start_options(f"--{name}={value}" for name, value in group["rayStartParams"].items())
        (container,), (volume,) = pod["spec"]["containers"], pod["spec"]["volumes"]
        assert f" AS {container['image'].removeprefix('wq-lab:')}\n" in DOCKERFILE
        assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
        assert f"--out {container['volumeMounts'][0]['mountPath']}/" in job["spec"]["entrypoint"]
    container["volumeMount"] = []
    with pytest.raises(kubernetes_validate.ValidationError, match="volumeMount"):
        kubernetes_validate.validate(pod, "1.33", strict=True)


def test_the_vm_launcher_autoscales_behind_a_token():
    (config,) = documents("cluster/aws.yaml")
    # The AWS provider needs boto3 and an account. Ray's schema is the same for every provider.
    config |= {"cluster_synced_files": []}
    assert_scales_gpus_and_cpus(config)
    assert config["auth_mode"] == "token"
    assert json.dumps(config).count("wq-lab:") == 1, "every node must have the same image"
    head, worker = (config[f"{node}_start_ray_commands"][-1] for node in ("head", "worker"))
    assert start_options(shlex.split(worker)[2:])["address"] == "$RAY_HEAD_IP:6379"
    options = start_options(shlex.split(head)[2:])
    assert options["dashboard_host"] == "127.0.0.1"
    assert options["autoscaling_config"] == "~/ray_bootstrap_config.yaml"


def test_the_images_are_linted_guarded_and_not_root():
    # Slow checks would ask a registry about the base image. A health check belongs to a command.
    ignored = ["--ignore=tally/*", "--ignore=hadolint/DL3057"]
    check("tally", "lint", "--slow-checks=off", "--fail-level=style", *ignored, "docker/Dockerfile")
    for name, value in EVERY_PROCESS.items():
        assert f"\t{name}={value} \\\n" in DOCKERFILE
    assert f"FROM python:{(ROOT / '.python-version').read_text().strip()}." in DOCKERFILE
    stages = {stage.split()[2]: stage for stage in DOCKERFILE.split("\nFROM ")[1:]}
    for target in ("cpu", "gpu", "isaacsim"):
        last_user = stages[target].rpartition("\nUSER ")[2]
        assert last_user.startswith("1000:1000\n")
        assert f"/docker/install.sh {target} /home/wq" in last_user


def test_compose_meets_its_schema_and_publishes_on_loopback_only():
    check("check-jsonschema", "--builtin-schema=vendor.compose-spec", "docker/compose.yaml")
    (compose,) = documents("docker/compose.yaml")
    for name, service in compose["services"].items():
        assert service["build"]["target"] == name
        port = start_options(service["command"][2:])["dashboard_port"]
        assert service["ports"] == [f"127.0.0.1:{port}:{port}"]
