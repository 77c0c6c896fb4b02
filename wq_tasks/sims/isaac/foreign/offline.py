"""Keeps Isaac Lab from its asset servers, where even the stock ground plane lies."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from wq_common.errors import WqError
from wq_common.files import cache_folder, write_atomically
from wq_tasks.sims.isaac.foreign import keys

_ROOT_VARIABLE = "ISAACSIM_ASSET_ROOT"
_URL = re.compile(r"\w\w+://")
_GROUND = b"""#usda 1.0
(defaultPrim = "ground"; metersPerUnit = 1; upAxis = "Z")
def Xform "ground" {
    def Plane "floor" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {
        uniform token axis = "Z"
    }
}
"""


def stay_offline() -> None:
    """Make stock assets local paths, of which only the ground exists unless the user has a copy.

    Isaac Lab reads these variables as it is imported.
    """
    ours = str(cache_folder() / "isaac-assets")
    for variable in (_ROOT_VARIABLE, "NEWTON_ASSET_DIR"):
        if _URL.match(os.environ.setdefault(variable, ours)):
            raise WqError(f"{variable} names a server, and no asset is loaded from one")
    from isaaclab.sim import GroundPlaneCfg
    from isaaclab.utils import assets

    # A local USD file may still refer to a remote one.
    assets._get_omni_client = _refuse
    if (ground := Path(GroundPlaneCfg().usd_path)).is_relative_to(ours):
        write_atomically(ground, _GROUND)


def drop_remote_assets(configs: Mapping[str, Any]) -> None:
    """Remove markers, skies and paint, which are only for show, and refuse any other."""
    for key, _ in list(keys.leaves(configs)):
        if key.endswith(".debug_vis"):
            keys.override(configs, key, False)
        elif key.endswith(".texture_file"):
            keys.override(configs, key, None)
    for key, _ in list(keys.leaves(configs)):
        if key.endswith(".visual_material.mdl_path"):
            keys.override(configs, key.removesuffix(".mdl_path"), False)
    for key, value in keys.leaves(configs):
        if not isinstance(value, str) or "visualizer_cfg" in key:
            continue
        is_stock = key.endswith((".usd_path", ".network_file")) and value.startswith(
            os.environ[_ROOT_VARIABLE]
        )
        if _URL.match(value) or (is_stock and not Path(value).exists()):
            raise WqError(
                f"{key} is {value.removeprefix(os.environ[_ROOT_VARIABLE])}, on a server. Download "
                f"it and set that key, or point {_ROOT_VARIABLE} at a copy of Isaac Lab's assets"
            )


def _refuse() -> NoReturn:
    raise WqError("an asset is missing, or refers to a server; none is loaded from one")
