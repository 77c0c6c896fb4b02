"""How much of each axis of stress a policy's training met."""

import operator

from wq_evaluators.suites.axes import AXES, Axis, noise_keys
from wq_tasks.settings import START_UP, Settings, range_key
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.mixed import Mix, SlopeDown, SlopeUp, StairsDown, StairsUp
from wq_tasks.terrain.tiles import Bumps, Pyramid
from wq_tasks.world import with_optional_keys

_TILES = {"terrain.bump_height_m": Bumps, "terrain.grade": Pyramid}
# The kind of mixed ground that trains for each axis, its size, and the axis that has its unit.
_KINDS = {
    "stairs_up": (StairsUp, "rise_m", "bumps"),
    "stairs_down": (StairsDown, "rise_m", "bumps"),
    "slope_up": (SlopeUp, "grade", "slope"),
    "slope_down": (SlopeDown, "grade", "slope"),
}


def trained_ranges(settings: Settings, task: Task) -> dict[str, list[float]]:
    """Return each axis's range, measured as its rungs are. Isaac Lab's own keys give none."""
    ranges = {}
    for name, (values, _) in _met(settings, task).items():
        severities = [round(AXES[name].to_unit(value, task), 6) + 0.0 for value in values]
        ranges[name] = [min(severities), max(severities)]
    return ranges


def trained_shares(settings: Settings, task: Task) -> dict[str, float]:
    """Return the share of training that met an axis's range, where the rest had no such stress."""
    met = _met(settings, task).items()
    return {name: share for name, (values, share) in met if share < 1 and len(set(values)) > 1}


def _met(settings: Settings, task: Task) -> dict[str, tuple[list[float], float]]:
    if any(key.startswith("agent.") for key in settings):
        return {}
    # It may have trained on a variant of the task, with optional keys that this one leaves out.
    stresses = {axis.key for axis in AXES.values() if axis.applies(task)}
    task = with_optional_keys(task, {k: v for k, v in settings.items() if range_key(k) in stresses})
    # A policy of an earlier release was trained without the keys that came later.
    whole = {**task.nominal, **settings}
    met = {
        name: _values_and_share(axis, whole, task)
        for name, axis in AXES.items()
        if axis.applies(task) and (axis.terrain or {axis.key, f"{axis.key}.low"} & whole.keys())
    }
    if not isinstance(ground := task.terrain(whole), Mix):
        return met
    for name, (kind, size, like) in _KINDS.items():
        tiles = zip(ground.columns, ground.shares(whole).tolist(), strict=True)
        own = [(getattr(t, size)[1], share) for t, share in tiles if type(t) is kind and share]
        most = AXES[like].to_unit(max(own, default=(0, 0))[0], task)
        met[name] = [0, most], sum(share for _, share in own)
    return met


def _values_and_share(axis: Axis, settings: Settings, task: Task) -> tuple[list[float], float]:
    if f"{axis.key}.low" in settings:
        share = settings["randomise.share"] if axis.key.startswith(START_UP) else 1.0
        ends = [f"{axis.key}.low", f"{axis.key}.high"]
        built = [task.nominal[end] for end in ends]
        own = built if axis.joins is operator.add and not axis.course else [0, 0]
        drawn = [settings[end] - value for end, value in zip(ends, own, strict=True)]
        return drawn * (share > 0) + [built[0] - own[0]] * (share < 1), share
    most, share = settings.get(axis.key, 0), 1.0
    ground = task.terrain(settings) if axis.terrain else None
    if isinstance(ground, Mix):
        most, share = ground.most_met(settings, axis.key.removeprefix("terrain."))
    elif ground:
        columns = ground.columns if isinstance(ground, Tiles) else ()
        share = sum(isinstance(tile, _TILES[axis.key]) for tile in columns) / max(len(columns), 1)
    elif axis.key == "push.speed_m_s":
        low, high = settings["push.interval_s.low"], settings["push.interval_s.high"]
        spare_s = settings["episode_s"] - low
        share = 0.0 if spare_s <= 0 else spare_s / max(high - low, spare_s)
    elif axis.key == "noise.scale":
        usual = task.nominal
        most *= min((settings[k] / usual[k] for k in noise_keys(task) if usual[k]), default=0)
    return [0, most * (share > 0)], share
