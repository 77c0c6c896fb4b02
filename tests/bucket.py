"""A real S3 server, MinIO, on loopback."""

import os
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from tests.processes import free_port, wait_for

KEY, SECRET = "wq-test-key", "wq-test-secret-4f1c9a"


class Store:
    """Holds the bucket `runs`. `variables` leave its clients nowhere else to look."""

    def __init__(self, folder):
        self._folder, self.address = folder, f"127.0.0.1:{free_port()}"
        (folder / "data" / "runs").mkdir(parents=True)
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ENDPOINT_URL_S3": f"http://{self.address}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": self._folder}
        variables |= dict.fromkeys(
            ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"
        )
        command = [shutil.which("minio"), "server", "--quiet", "--address", self.address, "data"]
        self._process = subprocess.Popen(command, cwd=self._folder, env=variables)
        wait_for(self._is_ready)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        assert self._process.poll() is None, "MinIO did not start"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://{self.address}/minio/health/cluster"):
            return True


@contextmanager
def running_store(folder):
    """Start a store, and point this process and its children at it."""
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs MinIO's server, `minio`")
    store = Store(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**store.variables, "XDG_CACHE_HOME": str(folder / "cache")}.items():
            patch.setenv(name, value)
        store.start()
        try:
            yield store
        finally:
            store.stop()
