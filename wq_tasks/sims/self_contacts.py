"""Which of a robot's shapes MuJoCo lets touch each other."""

from itertools import combinations

import mujoco

type Pair = tuple[int, int]


def self_pairs(model: mujoco.MjModel) -> set[Pair]:
    """Return the pairs of geoms, lower id first, after masks, excludes and `<pair>` elements."""
    kind, affinity, body = model.geom_contype, model.geom_conaffinity, model.geom_bodyid
    excluded = {frozenset(divmod(int(each), 2**16)) for each in model.exclude_signature}
    joined_touch = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    return set(named_pairs(model)) | {
        (a, b)
        for a, b in combinations(range(model.ngeom), 2)
        if (kind[a] & affinity[b] or kind[b] & affinity[a])
        and model.body_weldid[body[a]] != model.body_weldid[body[b]]
        and (joined_touch or not are_neighbours(model, (a, b)))
        and {body[a], body[b]} not in excluded
    }


def named_pairs(model: mujoco.MjModel) -> list[Pair]:
    """Return the geoms of each `<pair>` element."""
    ends = zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)
    return [(min(pair), max(pair)) for pair in ends]


def are_neighbours(model: mujoco.MjModel, pair: Pair) -> bool:
    """Return whether two geoms are on one link, or on two that a joint connects."""
    inner, outer = sorted(model.body_weldid[model.geom_bodyid[list(pair)]])
    return inner in (outer, model.body_weldid[model.body_parentid[outer]])
