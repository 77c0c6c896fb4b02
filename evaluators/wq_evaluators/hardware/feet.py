"""How high a robot's feet were in an episode, and how fast they slid.

Both follow from the recorded state, so no simulator is asked for contacts, and every engine is
measured alike. Arrays have time as their last axis: over a whole episode, NumPy is then several
times faster than with the terms' own `locate`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from wq_common.errors import WqError
from wq_onboard import frames
from wq_tasks.arrays import Backend
from wq_tasks.files.parts import PartFinder
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.shapes import outermost
from wq_tasks.terms.bodies import Chains, Hulls
from wq_tasks.terms.objectives import Floats, Trace
from wq_tasks.terrain.ground import Terrain
from wq_tasks.terrain.surface import Surface, surface

# Of more, a foot keeps only those that reach furthest some way.
_MOST_PIECES = 32
_PROBE_M, _LEVEL_M = 0.005, 0.001


@dataclass(frozen=True, eq=False)
class Feet:
    """A robot's feet. `pairs` are the indices of each left foot and its mirror, front first."""

    names: tuple[str, ...]
    pairs: tuple[tuple[int, int], ...]
    are_wheels: bool
    chains: Chains
    hulls: Hulls

    @classmethod
    def of(cls, robot: Robot) -> Self | None:
        """Return None unless it stands on legs. Wheels count only if they are named as feet."""
        try:
            parts = PartFinder(robot, robot.foot_patterns or None).feet
        except WqError:
            # It stands on shapes that no pattern can name. Named feet were found with the task.
            return None
        chains, hulls = parts.chains, parts.hulls
        if parts.loose or not (chains.turn + chains.slide).any(axis=(1, 2)).all():
            return None
        last = (robot.joints[column] for column in chains.column[:, 0])
        wheels = any(
            joint.drive != "position" and np.isinf(joint_range(robot.model, joint.name)).all()
            for joint in last
        )
        if wheels and not robot.foot_patterns:
            return None
        if hulls.centre.shape[1] > _MOST_PIECES:
            kept = outermost(hulls.centre)
            hulls = Hulls(hulls.centre[:, kept], hulls.half_axes[:, kept])
        return cls(_short(parts.names), _mirrored(chains.pos), wheels, chains, hulls)

    def follow(self, trace: Trace) -> tuple[Floats, Floats]:
        """Return each foot's height above the ground and its sliding speed, each (feet, steps).

        The height is that of its nearest point. The speed is that point's along the ground, over
        the step that follows, so rolling is no slip.
        """
        pos, rotation = self._pose_w(trace)
        ground = _surface(trace.terrain)
        down = _down(ground, pos)
        centre, half_axes = (each.astype(np.float32) for each in self.hulls)
        along = np.einsum("pkij,pjt->pkit", half_axes, np.einsum("pijt,pit->pjt", rotation, down))
        along /= np.sqrt((along * along).sum(2, keepdims=True)).clip(1e-9)
        own = centre[..., None] + np.einsum("pkij,pkit->pkjt", half_axes, along)
        reach = np.einsum("pijt,pkjt->ipkt", rotation, own)
        x, y, z = reach + pos.swapaxes(0, 1)[:, :, None]
        heights = z - ground.height_m(x, y)
        height_m = heights.min(1)

        # A flat sole has many nearest points, and their middle stands for them.
        nearest = heights < height_m[:, None] + _LEVEL_M
        arm = ((reach * nearest).sum(2) / nearest.sum(1, dtype=np.float32)).swapaxes(0, 1)
        middle, down = (arm[..., 1:] + arm[..., :-1]) / 2, down[..., 1:]
        moved = np.diff(pos) + np.cross(_turned(rotation), middle, axis=1)
        moved -= down * (moved * down).sum(1, keepdims=True)
        slid_m = np.sqrt((moved * moved).sum(1))
        # Across the seam of tiled ground, the robot is set back by the width of the map.
        slid_m[:, abs(np.diff(trace.signals.base_pos_w, axis=0)).max(1, initial=0) > 1] = 0
        return height_m, np.pad(slid_m, ((0, 0), (0, 1))) / trace.control_dt_s

    def _pose_w(self, trace: Trace) -> tuple[Floats, Floats]:
        """Return the feet's places (feet, 3, steps) and rotations (feet, 3, 3, steps)."""
        chains, signals = self.chains, trace.signals
        rest, anchor, turn, slide, pos, rotation = (
            each.astype(np.float32)[..., None] for each in chains[1:]
        )
        moved = signals.joint_pos.T[chains.column] - rest
        skew = np.cross(np.eye(3, dtype=np.float32), turn[..., None, :, 0])
        # Columns: a foot's three axes, and its place.
        frame = np.concatenate([rotation, pos[:, :, None]], 2).repeat(trace.steps, -1)
        for level in range(moved.shape[1]):
            angle = moved[:, level, None, None]
            frame[:, :, 3] -= anchor[:, level]
            once = np.einsum("pij,pjkt->pikt", skew[:, level], frame)
            twice = np.einsum("pij,pjkt->pikt", skew[:, level], once)
            frame += np.sin(angle) * once + (1 - np.cos(angle)) * twice
            frame[:, :, 3] += anchor[:, level] + angle[:, 0] * slide[:, level]
        base = frames.rotation_matrix(signals.base_quat_w).transpose(1, 2, 0)
        frame = np.einsum("ijt,pjkt->pikt", np.ascontiguousarray(base, np.float32), frame)
        return frame[:, :, 3] + signals.base_pos_w.T, frame[:, :, :3]


@lru_cache(maxsize=2)
def _surface(terrain: Terrain) -> Surface:
    return surface(terrain, Backend())


def _down(ground: Surface, pos: Floats) -> Floats:
    """Return the unit vectors into the ground under places (feet, 3, steps)."""
    x, y, under = pos[:, 0], pos[:, 1], ground.height_m
    here = under(x, y)
    rise = np.stack([under(x + _PROBE_M, y) - here, under(x, y + _PROBE_M) - here], 1) / _PROBE_M
    # Anything steeper is the edge of a step, with level ground on either side.
    down = np.concatenate([rise * (abs(rise) < 2), -np.ones_like(rise[:, :1])], 1, dtype=np.float32)
    return np.asarray(down / np.sqrt((down * down).sum(1, keepdims=True)))


def _turned(rotation: Floats) -> Floats:
    """Return the rotation vector from each step to the next, (feet, 3, steps - 1)."""
    step = np.einsum("pikt,pjkt->pijt", rotation[..., 1:], rotation[..., :-1])
    sine = (step[:, [2, 0, 1], [1, 2, 0]] - step[:, [1, 2, 0], [2, 0, 1]]) / 2
    size = np.sqrt((sine * sine).sum(1)).clip(1e-9)
    angle = np.arctan2(size, (np.trace(step, axis1=1, axis2=2) - 1) / 2)
    return np.asarray(sine * (angle / size)[:, None])


def _mirrored(pos_b: Floats) -> tuple[tuple[int, int], ...]:
    gaps = np.linalg.norm(pos_b[:, None] * [1, -1, 1] - pos_b, axis=-1)
    return tuple(
        (left, right)
        for left in np.argsort(-pos_b[:, 0], kind="stable").tolist()
        for right in [int(gaps[left].argmin())]
        if right != left and gaps[left, right] < pos_b[left, 1]
    )


def _short(names: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the words that all end with, as in `FL_foot_collision`."""
    words = [name.split("_") for name in names]
    while all(len(each) > 1 and each[-1] == words[0][-1] for each in words):
        words = [each[:-1] for each in words]
    return tuple(map("_".join, words))
