"""Task files from the configuration of a C++ controller: unitree_rl_lab's or rl_sar's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco

from wq_tasks.files.drafting.deployed.rl_sar import from_rl_sar
from wq_tasks.files.drafting.deployed.unitree import from_unitree
from wq_tasks.files.drafting.draft import Draft

# Where a policy's folder keeps it. The last is for a folder of robots, such as an export.
_CONFIGS = ("params/deploy.yaml", "deploy.yaml", "config.yaml", "*/*/config.yaml")


def config_in(folder: Path) -> Path | None:
    """Return the configuration in a folder, if it holds just one."""
    found = (list(folder.glob(pattern)) for pattern in _CONFIGS)
    return next((paths[0] for paths in found if len(paths) == 1), None)


def is_deployed(config: Mapping[str, Any]) -> bool:
    return "joint_ids_map" in config or any(
        isinstance(inner, dict) and "rl_kp" in inner for inner in config.values()
    )


def from_deployed(config: Mapping[str, Any], path: Path, model: mujoco.MjModel) -> Draft:
    """Draft all but `robot.model`, from the `config` that was read at `path`."""
    if "joint_ids_map" in config:
        return from_unitree(config, model)
    return from_rl_sar(config, path, model)
