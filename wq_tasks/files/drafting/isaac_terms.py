"""How Isaac Lab and mjlab name terms and joints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wq_tasks import registry
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.plugins import load_plugins

type Cfg = Mapping[str, Any]


def entries(section: Cfg | None, key: str) -> Iterator[tuple[str, Cfg]]:
    """Yield a section's terms, which have `key`, and not its options or what is switched off."""
    return (
        (n, term)
        for n, term in (section or {}).items()
        if isinstance(term, Mapping) and key in term
    )


def patterns(given: str | Sequence[str], preserve_order: bool = False) -> list[str]:
    """Return patterns that select as Isaac Lab does: in the robot's order, unless told not to."""
    listed = [given] if isinstance(given, str) else list(given)
    return listed if preserve_order else ["|".join(listed)]


def our_term(
    source: Source, term: Section, stock: Mapping[str, str], known: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Return the start of our entry: for a stock function, or one that the user has registered."""
    name = term["func"].rpartition(":")[2]
    if term["func"].startswith(f"{source.trainer}.envs.mdp") and name in stock:
        return {"term": stock[name]}
    load_plugins()
    if name not in known or not registry.is_custom(known[name]):
        return None
    params = {k: v for k, v in (term.take("params") or {}).items() if not isinstance(v, Mapping)}
    return {"term": name, **({"params": params} if params else {})}


def chosen_joints(source: Source, term: Section) -> dict[str, list[str]]:
    """Return an entry's `joints`, or nothing for a term that takes them all in order."""
    asset, joints = term.part("params").part("asset_cfg"), source.joints
    if asset.get("joint_names") is not None:
        return {"joints": patterns(asset["joint_names"], asset.get("preserve_order", False))}
    # A slice is logged as its three bounds, of which some are None.
    ids = asset.get("joint_ids")
    if isinstance(ids, list) and None not in ids:
        return {"joints": [joints[index] for index in ids]}
    chosen = list(joints[slice(*ids) if isinstance(ids, list) else ids or slice(None)])
    return {} if chosen == list(joints) else {"joints": chosen}


def collides_with_itself(robot: Section) -> bool:
    """Tell whether a robot of Isaac Lab's does."""
    spawn, keys = robot.part("spawn"), ("enabled_self_collisions", "self_collision_enabled")
    given = [part.take(*keys) for part in spawn.part("articulation_props").nested()]
    converters = spawn.take("self_collision")
    return False not in ([each for each in given if each is not None] or [converters])
