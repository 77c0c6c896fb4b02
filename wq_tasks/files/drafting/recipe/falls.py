"""A trainer's terminations, as ours."""

import math
from typing import Any

from wq_tasks import registry
from wq_tasks.files.drafting.isaac_terms import our_term
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.files.drafting.recipe.parts import UnmatchedError, history, mjlab_sensor, touching


def add_terminations(source: Source) -> None:
    ends: dict[str, Any] = {}
    also: list[Any] = []
    for name, term in source.env.part("terminations").parts("func"):
        kind, params = source.stock_name(term["func"]), term.part("params")
        term.excuse("params time_out")
        if kind == "bad_orientation":
            ends["tilt_deg"] = round(math.degrees(params["limit_angle"]), 6)
        elif kind == "root_height_below_minimum":
            ends["height_m"] = params["minimum_height"]
        elif kind == "illegal_contact":
            entry = _contact(source, name, params)
            also += [entry] if entry and entry not in also else []
        elif own := our_term(source, term, {}, registry.TERMINATIONS):
            also.append(own)
        # A state that is not finite always ends an episode here, and the map has no edge.
        elif kind != "nan_detection" and not term.get("time_out"):
            source.note(f"Termination {name} is left out.")
    if "tilt_deg" not in ends:
        source.note("It has no limit on tilt; here a robot on its side has fallen.")
    source.note("Here a base that sinks for half a second has fallen; see terminations.collapse.")
    source.draft.document["terminations"] = (
        {"tilt_deg": 80} | ends | ({"also": also} if also else {})
    )


def _contact(source: Source, name: str, params: Section) -> Any:
    if source.model is None:
        # Without it, nothing tells whether its bodies have the names that the USD's have.
        source.note(f"Termination {name} is taken to mean the base on the ground.")
        return "base_contact"
    try:
        found = touching(source, params) | history(source, params)
        if source.trainer == "isaaclab":
            above_n = params["threshold"]
        else:
            # With no history, mjlab asks only whether there is a contact.
            has_forces = mjlab_sensor(source, params["sensor_name"]).get("history_length")
            above_n = params.get("force_threshold", 10.0) if has_forces else 0.0
    except UnmatchedError as why:
        source.note(f"Termination {name} is left out: {why}.")
        return None
    return {"term": "contact", "params": found | {"above_n": above_n}}
