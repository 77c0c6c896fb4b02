"""What start-up draws do to a robot's bodies, on any engine."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_tasks.env.seam import Physics
from wq_tasks.robots import Robot
from wq_tasks.world import COM_SHIFTS


class Masses(NamedTuple):
    """Changes to the bodies, which are in the model's order from the base on.

    A body gains `added_kg`, and is then multiplied by `scale`. Its inertia grows with its mass.
    """

    added_kg: NDArray[np.float64]  # (..., bodies)
    scale: NDArray[np.float64]  # (..., bodies)
    com_shift_m: NDArray[np.float64]  # (..., bodies, 3), in each body's frame


def drawn_masses(robot: Robot, physics: Physics) -> Masses:
    """`physics` is of one robot or of several."""
    model, zero = robot.bare_model, np.zeros_like(physics["physics.added_mass_kg"])
    stems = ["physics", *(f"physics.body.{model.body(b).name}" for b in range(2, model.nbody))]

    def by_body(name: str, nominal: float = 0.0) -> NDArray[np.float64]:
        return np.stack([physics.get(f"{stem}.{name}", zero + nominal) for stem in stems], -1)

    scale = by_body("mass_scale", 1.0)
    scale[..., 1:] *= physics.get("physics.link_mass_scale", 1.0)
    return Masses(by_body("added_mass_kg"), scale, np.stack([*map(by_body, COM_SHIFTS)], -1))
