"""Which joint each of a controller's motors is, and what no controller's file says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mujoco

from wq_common.config import read_yaml
from wq_common.errors import WqError
from wq_tasks.files.drafting.draft import Draft, compact, joint_names
from wq_tasks.files.schema import select
from wq_tasks.plugins import CATALOG


def start_draft(
    model: mujoco.MjModel, ids: Sequence[Any], period_s: float, named: Sequence[str] = ()
) -> tuple[Draft, list[str]]:
    """Return a draft, and the joints in the policy's order, whose motors have these `ids`.

    `named` are the motors' joints, where the controller's files name them.
    """
    draft, in_model = Draft(), joint_names(model)
    if sorted(ids) != list(range(len(in_model))):
        raise WqError(
            f"it drives the motors {sorted(ids)}, and the model has {len(in_model)} joints; they "
            "must match one to one"
        )
    orders = [(named, "as base.yaml names them"), *_catalog_orders()]
    motors, origin = next(((m, o) for m, o in orders if sorted(m) == sorted(in_model)), ([], ""))
    if motors:
        draft.notes.append(f"The motors are numbered {origin}.")
    else:
        motors = in_model
        draft.todo.append(
            "The file numbers the motors and does not name them, so they are taken to be in the "
            "model's order. If the robot's differs, rename the joints throughout this file"
        )
    joints = [motors[int(index)] for index in ids]
    # 200 Hz or a little more, in whole steps.
    substeps = -int(-round(200 * period_s, 6) // 1)
    draft.document = {
        "robot": {"joints": joints, "motor_order": list(motors)},
        "control_hz": round(1 / period_s, 6),
        "physics_hz": round(1 / period_s, 6) * substeps,
    }
    draft.todo.append(
        "A controller's file holds no armature, friction, delays, physics_hz or falls. The model's "
        "own values apply, and a fall is a tilt of 60 degrees"
    )
    return draft, joints


def by_joint(key: str, values: Sequence[Any], joints: Sequence[str]) -> dict[str, Any]:
    if len(values) != len(joints):
        raise WqError(f"{key} has {len(values)} values, for {len(joints)} joints")
    return dict(zip(joints, values, strict=True))


def add_servos(draft: Draft, **values: Mapping[str, float]) -> None:
    """Give `robot` these keys. Zero is the default of a pose and of a stiffness."""
    robot = draft.document["robot"]
    for key, each in values.items():
        kept = {name: float(x) for name, x in each.items() if x or key == "damping"}
        robot[key] = compact(kept, robot["joints"])


def _catalog_orders() -> Iterator[tuple[list[str], str]]:
    """Makers name their joints alike from one robot to the next, and number the motors alike."""
    for path in sorted(CATALOG.glob("*/robot.yaml")):
        robot = read_yaml(path).get("robot", {})
        if order := robot.get("motor_order"):
            motors = select([order] if isinstance(order, str) else order, robot["joints"])
            yield motors, f"as on the catalog's {path.parent.name}, which has the same joints"
