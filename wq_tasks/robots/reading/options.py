"""A model's `<option>`: its world and its law of friction stay, and its solver goes as a whole.

Solver settings suit one integrator and one time step, and those are the task's.
"""

import mujoco
import numpy as np

from wq_tasks.robots.reading import Remarks, listed

_OFF, _ON = mujoco.mjtDisableBit, mujoco.mjtEnableBit
_WORLD = ("gravity", "wind", "density", "viscosity", "cone", "impratio")
# Every engine sets the first two for itself, and only sensors read the third.
_UNUSED = ("timestep", "integrator", "magnetic")
_KEPT_OFF = int(_OFF.mjDSBL_FILTERPARENT) | int(_OFF.mjDSBL_SENSOR) | int(_OFF.mjDSBL_ISLAND)
_KEPT_ON = int(_ON.mjENBL_ENERGY)
_MISSED = {
    "noslip_iterations": "The model's no-slip solver is dropped, so what it held may creep",
    "solmix": "The model's solmix is dropped, so a soft shape on a hard one is harder here",
}


def is_off(option: mujoco.MjOption, *flags: str) -> bool:
    """Return whether any of these flags, as MJCF names them, is disabled."""
    return any(option.disableflags & int(getattr(_OFF, f"mjDSBL_{flag.upper()}")) for flag in flags)


def replace_options(spec: mujoco.MjSpec, remarks: Remarks) -> None:
    option, stock = spec.option, mujoco.MjOption()
    _bake_flags(spec, remarks)
    keys = [key for key in dir(stock) if not key.startswith("_") and key not in _UNUSED]
    changed = [key for key in keys if np.any(getattr(option, key) != getattr(stock, key))]
    if kept := [key for key in changed if key in _WORLD]:
        remarks.notes.append(f"Of the model's options, these are kept: {listed(kept)}.")
    flags = option.disableflags & _KEPT_OFF, option.enableflags & _KEPT_ON
    replaced = [key for key in changed if key not in _WORLD]
    for key in replaced:
        setattr(option, key, getattr(stock, key))
    option.disableflags, option.enableflags = flags
    if replaced:
        remarks.notes.append(
            f"The model's solver is replaced as a whole, with its {listed(replaced)}."
        )
    remarks.todo += [_MISSED[key] for key in replaced if key in _MISSED]


def _bake_flags(spec: mujoco.MjSpec, remarks: Remarks) -> None:
    """Remove what a flag switches off, so that it is off on every engine, and no more is."""
    option = spec.option
    for element in (*spec.joints, *spec.tendons):
        if is_off(option, "constraint", "limit"):
            element.limited, element.range = False, [0, 0]
        if is_off(option, "constraint", "frictionloss"):
            element.frictionloss = 0
        if is_off(option, "spring"):
            element.stiffness *= 0
        if is_off(option, "damper"):
            element.damping *= 0
    for equality in spec.equalities if is_off(option, "constraint", "equality") else []:
        spec.delete(equality)
    if is_off(option, "spring") and is_off(option, "damper"):
        # MuJoCo then skips every passive force.
        option.density = option.viscosity = 0
        for body in spec.bodies:
            body.gravcomp = 0
    if is_off(option, "gravity"):
        option.gravity = [0, 0, 0]
    if option.enableflags & int(_ON.mjENBL_OVERRIDE):
        for element in (*spec.geoms, *spec.pairs):
            element.solref, element.solimp = option.o_solref, option.o_solimp
        for geom in spec.geoms:
            # A contact's margin is the sum of its two geoms'.
            geom.friction, geom.margin = option.o_friction[[0, 2, 3]], option.o_margin / 2
        for pair in spec.pairs:
            pair.friction, pair.margin = option.o_friction, option.o_margin
    if is_off(option, "constraint", "contact", "actuation"):
        remarks.todo.append("The model disables contacts or actuation, and here both are on")
    if np.any(option.gravity[:2]) or not -10.1 < option.gravity[2] < -9.7:
        remarks.todo.append(f"The model's gravity is {option.gravity.tolist()}, and is kept")
