import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import table

ROOT = Path(__file__).parents[1]
UV = shutil.which(
    "uv", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
)


def uv(*arguments):
    done = subprocess.run([UV, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_runs_a_sweep_from_another_folder_without_isaac_lab(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", "--constraints", "constraints.txt", wheel)

    def wq(*arguments):
        clean = {
            k: v
            for k, v in os.environ.items()
            if k not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
        }
        command = [tmp_path / "env/bin/wq", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=clean, capture_output=True, text=True, check=False
        )

    (tmp_path / "results.py").write_text("raise SystemExit('a worker imported the wrong module')")
    small = ["trials=2", "envs=8", "iterations=2", "evaluation.episodes=2"]
    done = wq("sweep", "quickstart", "--out", "run", *(f"--set={key}" for key in small))
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "run", "trials").state.tolist() == ["finished"] * 2

    refused = wq("sweep", "quickstart", "--out", "other", "--sim", "physx")
    assert refused.returncode == 1
    assert "needs wq-lab's 'isaac' extra" in refused.stderr
    shutil.rmtree(tmp_path / "env")


@pytest.mark.parametrize(
    ("extra", "overrides", "package"),
    [("isaac", "overrides.txt", "ovphysx=="), ("isaacsim", "overrides-isaacsim.txt", "isaacsim==")],
)
def test_each_extra_resolves_with_its_overrides(extra, overrides, package):
    pins = uv("pip", "compile", "pyproject.toml", "--extra", extra, "--overrides", overrides)
    assert f"\n{package}" in pins
    assert "\nray==2.61." in pins
