import os
import re
import shutil
import subprocess
import sys
import sysconfig
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import table
from wq_common.errors import WqError
from wq_tasks.sims import require_installed

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")

SCRIPT = """
import sys

import cluster.mine, results.mine, wq_lab

assert wq_lab.__file__.startswith(sys.prefix)
small = {"trials": 2, "envs": 8, "iterations": 2, "evaluation.episodes": 2, "episode_s": 1}
wq_lab.sweep("mine.yaml", "results/sweep", set=small)
wq_lab.evaluate("pretrained/velocity", "WQ-Velocity-v0", "nominal", "results/judged", episodes=2)
"""


@pytest.fixture
def source(tmp_path):
    """Just the files that `.dockerignore` lets into a build."""
    folder = tmp_path / "source"
    folder.mkdir()
    for pattern in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        for path in ROOT.glob(pattern):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)
    return folder


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr


def installed(package, venv):
    """Install a package alone into a new environment, and return its files but for the records."""
    succeed(UV, "venv", "--python", sys.executable, venv)
    succeed(UV, "pip", "install", "--python", venv, "--no-deps", package)
    (site,) = venv.glob("lib/*/site-packages")
    files = (path for path in site.rglob("*") if path.is_file())
    return {
        path.relative_to(site): path.read_bytes()
        for path in files
        if path.name not in ("RECORD", "direct_url.json", "uv_cache.json", "uv_build.json")
    }


@pytest.mark.once
def test_a_script_beside_results_and_cluster_sweeps_and_has_the_policies(source, tmp_path):
    venv, project = tmp_path / "env", tmp_path / "project"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=all", "--no-gpg-sign"]):
        succeed(*git, *arguments, cwd=source)
    succeed(UV, "build", "--wheel", "--python", sys.executable, cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    # So what follows holds for both.
    assert installed(wheel, tmp_path / "wheel") == installed(f"git+{source.as_uri()}", venv)
    shutil.rmtree(source)
    # The libraries are borrowed, already compiled. The images' tests install them afresh.
    (next(venv.glob("lib/*/site-packages")) / "zz.pth").write_text(sysconfig.get_path("purelib"))

    for name in ("results", "cluster"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").touch()
        (project / name / "mine.py").touch()
    (project / "mine.yaml").write_text(
        "task: WQ-Velocity-v0\nwarm_start: pretrained/velocity/policy.onnx\n"
        "space: {reward.alive: {low: 0.1, high: 1}}"
    )
    (project / "script.py").write_text(SCRIPT)
    succeed(venv / "bin/python", "script.py", cwd=project, env=os.environ | {"PYTHONPATH": ""})
    assert table(project / "results/sweep", "trials").state.tolist() == ["finished"] * 2
    judged = table(project / "results/judged", "episodes")
    assert judged[["policy_name", "survived"]].values.tolist() == [["velocity", True]] * 2


def test_a_command_that_needs_isaac_lab_names_the_one_to_run(tmp_path, monkeypatch):
    def remedy():
        with pytest.raises(WqError, match="'isaac' extra") as refusal:
            require_installed("newton")
        return str(refusal.value).partition("; ")[2]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "isaaclab_newton", None)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    monkeypatch.setattr(sys, "argv", [".venv/bin/wq", "sweep", "my sweep.yaml"])
    assert remedy() == "see docs/install.md"
    Path("constraints-isaac.txt").touch()
    assert remedy() == "run `make install`, then `.venv-isaac/bin/wq sweep 'my sweep.yaml'`"
    Path(".venv-isaac/bin").mkdir(parents=True)
    Path(".venv-isaac/bin/wq").touch()
    monkeypatch.setattr(sys, "argv", ["script.py"])
    monkeypatch.setattr(sys, "orig_argv", ["python", "script.py"])
    assert remedy() == "run `.venv-isaac/bin/python script.py`"


@pytest.mark.once
@pytest.mark.parametrize(("target", "missing"), [("demo", "3.14"), ("install", "3.12")])
def test_make_finds_pyenvs_pythons_or_says_which_to_install(source, tmp_path, target, missing):
    def make():
        found = {"PATH": str(tmp_path), "HOME": str(tmp_path)}
        command = [shutil.which("make"), "--dry-run", "--file", ROOT / "Makefile", target]
        return subprocess.run(command, cwd=source, env=found, capture_output=True, text=True)

    def add(minor):
        python = tmp_path / f".pyenv/versions/{minor}.1/bin/python{minor}"
        python.parent.mkdir(parents=True)
        python.write_text("#!/bin/sh\necho $0")
        python.chmod(0o755)
        return python

    (tmp_path / "cat").symlink_to(shutil.which("cat"))
    for minor in {"3.12", "3.14", "3.15"} - {missing}:
        add(minor)
    (line,) = make().stderr.splitlines()
    assert f"Install Python {missing}" in line
    assert f'"{add(missing)}"' in make().stdout


@pytest.fixture
def install(source, tmp_path):
    """Run the images' install step."""
    home = tmp_path / "home"
    home.mkdir()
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


@pytest.mark.faults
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


@pytest.mark.isaac
@pytest.mark.faults
def test_the_gpu_install_holds_isaac_lab_and_the_same_ray(install):
    home, _ = install("gpu")
    script = "import isaaclab, newton, ray; print(ray.__version__, ray.__file__)"
    done = in_login_shell(home, "python", "-c", script)
    assert done.stdout.startswith(f"{version('ray')} {home}/venv/"), done.stderr


@pytest.mark.isaac
@pytest.mark.faults
def test_the_isaac_sim_install_resolves_to_the_same_ray(install):
    _, plan = install("isaacsim", "--dry-run")
    assert "+ isaacsim==" in plan
    assert f"+ ray=={version('ray')}\n" in plan
