"""The terrain generator of Isaac Lab or mjlab, as the tiles of `mixed`."""

from typing import Any

from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.terrain.tiles import GRID_M, TILE_M

_GENERATOR = """class_type seed curriculum border_* num_cols color_scheme add_lights use_cache
    cache_dir horizontal_scale vertical_scale slope_threshold"""
_TILE = """function size flat_patch_sampling convert_to_heightfield horizontal_scale vertical_scale
    slope_threshold base_thickness_ratio *merge*"""
_ISAAC_TILES = """flat pyramid_stairs inverted_pyramid_stairs random_grid pyramid_sloped
    random_uniform wave"""


def add_terrain(source: Source) -> dict[str, Any]:
    """Give the draft its `terrain`, and return the keys that go with that."""
    if source.is_flat:
        return {}
    terrain = source.env["scene"]["terrain"]
    generator = terrain.part("terrain_generator")
    if terrain["terrain_type"] != "generator" or not generator.part("sub_terrains"):
        source.draft.document["terrain"] = "rough"
        source.note("Its terrain is replaced by our own bumps and slopes.", generator)
        return {}
    if list(generator["size"]) != [TILE_M, TILE_M]:
        source.note(f"Its terrain's tiles are {TILE_M:g} m square here.")
    tiles: dict[str, Any] = {}
    for name, tile in generator["sub_terrains"].parts():
        if entry := _tile(source, name, tile, generator.get("difficulty_range", (0, 1))):
            # The first of a kind goes by that kind's name.
            ours = f"{entry['kind']}_{len(tiles)}" if entry["kind"] in tiles else entry.pop("kind")
            tiles[ours] = entry
        else:
            source.todo(f"terrain {name} has no tile here, and is left out of `terrain`", tile)
    source.draft.document["terrain"] = {"term": "mixed", "params": tiles} if tiles else "rough"
    generator.excuse(_GENERATOR)
    curricula = source.env.part("curriculum").parts("func")
    climbs = any("terrain_levels" in term.data["func"] for _, term in curricula)
    keys = {"terrain.levels": generator["num_rows"]} if tiles else {}
    if not climbs and "commands" in source.draft.document:
        keys["terrain.curriculum"] = False
    return keys


def _tile(source: Source, name: str, tile: Section, difficulty: Any) -> dict[str, Any] | None:
    """mjlab logs no class, so a tile's kind is told from its fields."""

    def sizes(key: str) -> list[float]:
        low, high = tile[key]
        return [round(low + share * (high - low), 9) for share in difficulty]

    function = str(tile.data.get("function"))
    is_isaacs = source.trainer != "mjlab"
    if (
        is_isaacs
        and source.stock_name(function).removesuffix("_terrain") not in _ISAAC_TILES.split()
    ):
        return None
    tile.excuse(_TILE, holes=False, scale_with_difficulty=False, downsampled_scale=GRID_M)
    entry: dict[str, Any] = {"share": tile["proportion"]}
    border_m = tile.get("border_width", 0.0)
    platform = {"platform_m": tile["platform_width"]} if "platform_width" in tile else {}
    if {"step_height_range", "step_width"} <= tile.keys() and (is_isaacs or "holes" in tile):
        if not is_isaacs:
            source.note("mjlab's log does not say which stairs are pits; their names decide.")
        is_pit = tile.get("inverted", "inv" in (function if is_isaacs else name).lower())
        tread_m, border_m = tile["step_width"], max(border_m, GRID_M)
        if "mesh_terrains" in function:
            # These have one more step than fits, which the platform pays for.
            rings = (TILE_M - 2 * border_m - tile["platform_width"]) // (2 * tread_m) + 1
            platform = {"platform_m": round(max(1, TILE_M - 2 * (border_m + rings * tread_m)), 9)}
        entry |= {"rise_m": sizes("step_height_range"), "tread_m": tread_m, **platform}
        return {"kind": "stairs_up" if is_pit else "stairs_down", **entry, "border_m": border_m}
    if "grid_height_range" in tile:
        entry |= {"height_m": sizes("grid_height_range"), "width_m": tile["grid_width"]}
        return {"kind": "boxes", **entry, **platform}
    if "slope_range" in tile:
        kind = "slope_up" if tile["inverted"] else "slope_down"
        entry |= {"kind": kind, "grade": sizes("slope_range"), **platform}
    elif "noise_range" in tile:
        entry |= {"kind": "noise", "heights_m": tile["noise_range"], "step_m": tile["noise_step"]}
    elif "num_waves" in tile:
        entry |= {"kind": "waves", "amplitude_m": sizes("amplitude_range")}
        entry["count"] = tile["num_waves"]
    elif is_isaacs or tile.keys() <= {"proportion", "size", "flat_patch_sampling"}:
        return {"kind": "flat", **entry}
    else:
        return None
    return entry | {"border_m": border_m}
