"""Contact forces on PhysX, from Isaac Lab's contact sensor.

PhysX reports by rigid body, so a shape that must be told from the rest of its link is put on a pad:
a body of its own, fixed to the link.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from wq_tasks.arrays import Array, Backend
from wq_tasks.robots.shapes import colliding
from wq_tasks.sims.isaac.usd import carriers, robot_usd
from wq_tasks.sims.self_contacts import self_pairs
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Touch

# What rounding leaves of a force once the robot's own contacts are taken from it, as a share.
_ROUNDING = 1e-4


def add_contact_sensor(scene: Any, task: Task, sim: str) -> None:
    """Give a scene's configuration what the task's contacts need on PhysX."""
    if sim == "newton" or not task.needs:
        return
    from isaaclab.sensors import ContactSensorCfg

    model, touches = task.robot.model, {touch for need in task.needs for touch in need.touches}
    links = model.geom_bodyid[colliding(model)].tolist()
    groups = [_geoms(task, touch) for touch in touches]
    sensed = {geom for group in groups for geom in group}
    pads = {g for group in groups for g in group if len(group) < links.count(model.geom_bodyid[g])}
    usd = robot_usd(task.robot, sim, sorted(pads), sorted(sensed))
    pairs = self_pairs(model) if any(touch.against != "any" for touch in touches) else set()
    bodies = carriers(usd)
    others = {bodies[b] for pair in pairs for a, b in (pair, pair[::-1]) if a in sensed}
    scene.robot.spawn.usd_path = str(usd)
    scene.contacts = ContactSensorCfg(
        prim_path=f"{scene.robot.prim_path}/.*",
        filter_prim_paths_expr=[f"{scene.robot.prim_path}/{body}" for body in sorted(others)],
    )


class PhysxTouches:
    """Fills the array given to `watch`, one physics step at a time."""

    def __init__(self, scene: Any, task: Task, backend: Backend) -> None:
        self._scene, self._task, self._backend = scene, task, backend
        self._forces_w: Array = None

    def watch(self, touches: Sequence[Touch], forces_w: Array) -> None:
        self._forces_w = forces_w if touches else None
        if not touches:
            return
        bodies = carriers(Path(self._scene.cfg.robot.spawn.usd_path))
        sensors = self._scene["contacts"].body_names

        def shares(touch: Touch) -> list[float]:
            own = {bodies[geom].rpartition("/")[2] for geom in _geoms(self._task, touch)}
            counted = [touch.against in (other, "any") for other in ("ground", "self")]
            return [float(counts and body in own) for counts in counted for body in sensors]

        # (touches, 2 x sensors): which bodies' ground and self contacts each one sums.
        self._shares = self._backend.array([shares(touch) for touch in touches])

    def read(self, substep: int) -> None:
        if self._forces_w is None:
            return
        sensor = self._scene["contacts"]
        sensor.update(self._task.physics_dt_s, force_recompute=True)
        total = sensor.data.net_forces_w.torch
        own = torch.zeros_like(total)
        if sensor.cfg.filter_prim_paths_expr:
            own = sensor.data.force_matrix_w.torch.sum(2)
        ground = total - own
        ground *= ground.norm(dim=-1, keepdim=True) > _ROUNDING * own.norm(dim=-1, keepdim=True)
        self._forces_w[:, substep] = self._shares @ torch.cat([ground, own], 1)


def _geoms(task: Task, touch: Touch) -> set[int]:
    model = task.robot.model
    return {model.geom(name).id for name in touch.shapes} & set(colliding(model))
