"""Which of a robot's shapes MuJoCo lets touch each other."""

import math
from itertools import combinations
from typing import Any

import mujoco

type Pair = tuple[int, int]


def self_pairs(model: mujoco.MjModel) -> set[Pair]:
    """Return the pairs of geoms, lower id first, after masks, excludes and `<pair>` elements.

    Those that no pose brings together, such as a cart's wheels, are left out.
    """
    kind, affinity, body = model.geom_contype, model.geom_conaffinity, model.geom_bodyid
    excluded = {frozenset(divmod(int(each), 2**16)) for each in model.exclude_signature}
    joined_touch = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    allowed = set(named_pairs(model)) | {
        (a, b)
        for a, b in combinations(range(model.ngeom), 2)
        if (kind[a] & affinity[b] or kind[b] & affinity[a])
        and model.body_weldid[body[a]] != model.body_weldid[body[b]]
        and (joined_touch or not are_neighbours(model, (a, b)))
        and {body[a], body[b]} not in excluded
    }
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    reach = [_reach(model, data, geom) for geom in range(model.ngeom)]

    def can_meet(a: int, b: int) -> bool:
        shared = max(reach[a].keys() & reach[b].keys())
        (here, near), (there, far) = reach[a][shared], reach[b][shared]
        return math.dist(here, there) <= near + far

    return {pair for pair in allowed if can_meet(*pair)}


def named_pairs(model: mujoco.MjModel) -> list[Pair]:
    """Return the geoms of each `<pair>` element."""
    ends = zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)
    return [(min(pair), max(pair)) for pair in ends]


def are_neighbours(model: mujoco.MjModel, pair: Pair) -> bool:
    """Return whether two geoms are on one link, or on two that a joint connects."""
    inner, outer = sorted(model.body_weldid[model.geom_bodyid[list(pair)]])
    return inner in (outer, model.body_weldid[model.body_parentid[outer]])


def _reach(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> dict[int, tuple[Any, float]]:
    """Return, for each body above a geom, a ball fixed to that body which the geom cannot leave."""
    centre, radius = data.geom_xpos[geom], model.geom_rbound[geom] + model.geom_margin[geom]
    body, balls = int(model.geom_bodyid[geom]), {}
    while body:
        balls[body], first = (centre, radius), model.body_jntadr[body]
        for joint in reversed(range(first, first + model.body_jntnum[body])):
            # Limits are soft, so they bound nothing.
            slides = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE
            radius += math.inf if slides else math.dist(centre, data.xanchor[joint])
            centre = data.xanchor[joint]
        body = int(model.body_parentid[body])
    return balls
