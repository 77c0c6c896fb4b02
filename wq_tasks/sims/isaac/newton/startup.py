"""Shortcuts through Isaac Lab's start on Newton, whose cost grows with the environments."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


@contextmanager
def quick_start() -> Iterator[None]:
    """Hold while a scene is built. It reaches into libraries whose versions are pinned."""
    # Newton's builder makes millions of objects that all stay, and each collection visits them.
    gc.disable()
    try:
        import mujoco_warp
        from isaaclab import cloner

        replicate = cloner.usd_replicate

        def first_prim_only(stage: Any, sources: Any, paths: Any, envs: Any, **poses: Any) -> None:
            # Newton copies the first environment, and never reads another's empty prim.
            replicate(stage, sources, paths, envs[:1], **poses)

        def zeros_on_device(model: Any, data: Any, **sizes: Any) -> Any:
            # The host would first hold each world's copy of `data`, which is gigabytes of zeros.
            return mujoco_warp.make_data(model, **sizes)

        with (
            patch.object(cloner, "usd_replicate", first_prim_only),
            patch.object(mujoco_warp, "put_data", zeros_on_device),
        ):
            yield
    finally:
        gc.enable()
