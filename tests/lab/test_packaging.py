import os
import re
import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import table

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path):
    """Run the images' install step on just the files that `.dockerignore` lets into a build."""
    source, home = tmp_path / "source", tmp_path / "home"
    source.mkdir()
    home.mkdir()
    for pattern in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        for path in ROOT.glob(pattern):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, source / path.name)
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(variant, *options):
        done = subprocess.run(
            [source / "docker/install.sh", variant, home, *options],
            env=os.environ | {"PATH": programs, "PYTHON": sys.executable},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        shutil.rmtree(source)
        return home, done.stderr

    yield run
    shutil.rmtree(home)


def in_login_shell(home, *command):
    """Run a command as Ray's launchers do in a container."""
    return subprocess.run(
        ["bash", "--login", "-c", 'exec "$@"', "-", *command],
        cwd=home.parent,
        env={"HOME": str(home), "PATH": os.defpath},
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_cpu_install_runs_a_sweep_from_another_folder_without_isaac_lab(install, tmp_path):
    home, _ = install("cpu")
    assert (home / "ray_bootstrap_config.yaml").read_text().strip() == "{}"
    wq = partial(in_login_shell, home, "wq")

    (tmp_path / "results.py").write_text("raise SystemExit('a worker imported the wrong module')")
    small = ["trials=2", "envs=8", "iterations=2", "evaluation.episodes=2"]
    done = wq("sweep", "quickstart", "--out", "run", *(f"--set={key}" for key in small))
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "run", "trials").state.tolist() == ["finished"] * 2

    refused = wq("sweep", "quickstart", "--out", "other", "--sim", "physx")
    assert refused.returncode == 1
    assert "needs wq-lab's 'isaac' extra" in refused.stderr
    assert "on one H200" in wq("sweep", "velocity", "--dry-run").stdout
    assert wq("cluster", "down").stderr == "wq: no cluster is up\n"


def test_the_gpu_install_holds_isaac_lab_and_the_same_ray(install):
    home, _ = install("gpu")
    script = "import isaaclab, newton, ray; print(ray.__version__, ray.__file__)"
    done = in_login_shell(home, "python", "-c", script)
    assert done.stdout.startswith(f"{version('ray')} {home}/venv/"), done.stderr


def test_the_isaac_sim_install_resolves_to_the_same_ray(install):
    _, plan = install("isaacsim", "--dry-run")
    assert "+ isaacsim==" in plan
    assert f"+ ray=={version('ray')}\n" in plan
