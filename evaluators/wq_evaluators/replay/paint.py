"""A look for a robot whose model has only the shapes that collide."""

import mujoco
import numpy as np

from wq_tasks.robots import Robot

_TRUNK, _LEFT, _RIGHT = [0.88, 0.89, 0.92, 1], [0.95, 0.45, 0.1, 1], [0.1, 0.42, 0.85, 1]
_DARK = [0.13, 0.13, 0.15, 1]
# MuJoCo draws only the groups up to this one.
_LAST_DRAWN = 2
# As shares of the robot's height: a rod's radius, and how far off centre a limb is.
_ROD, _ASIDE = 0.018, 0.05


def drawn_spec(robot: Robot) -> mujoco.MjSpec:
    """Return the robot as its model dresses it. Failing that, it is painted to show its gait."""
    spec = robot.dressed_spec()
    model = spec.copy().compile()
    colours, has_material = model.geom_rgba.copy(), model.geom_matid >= 0
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material]]
    seen = (model.geom_group <= _LAST_DRAWN) & (colours[:, 3] > 0.5)
    for_show = (model.geom_contype | model.geom_conaffinity) == 0
    if (seen & for_show).any() or len(np.unique(colours[seen], axis=0)) > 1:
        return spec
    return _painted(robot)


def _painted(robot: Robot) -> mujoco.MjSpec:
    """Left limbs are orange and right ones blue. Rods join the links, whose shapes leave gaps."""
    spec, model, data = robot.spec(), robot.model, robot.posed()
    size_m = np.ptp(data.geom_xpos[:, 2]) + model.geom_rbound.min()
    feet = robot.left_tyres + robot.right_tyres
    # Compiling numbers the parts as `model` has them, until one is added.
    spec.compile()
    ids = {part: part.id for part in (*spec.bodies, *spec.geoms)}
    # A fresh default, since the model's own would apply otherwise.
    plain = mujoco.MjSpec().default
    for body in spec.bodies[1:]:
        aside = data.subtree_com[ids[body], 1] / size_m
        colour = _TRUNK if ids[body] == 1 or abs(aside) < _ASIDE else _LEFT if aside > 0 else _RIGHT
        ends = [model.body_pos[ids[child]] for child in body.bodies]
        for geom in body.geoms:
            geom.material, geom.group, geom.rgba = "", 0, _DARK if geom.name in feet else colour
            if geom.name in feet and geom.type == mujoco.mjtGeom.mjGEOM_CYLINDER:
                body.add_geom(plain, rgba=colour, **_spoke(model, ids[geom]))
            elif colour is _TRUNK:
                ends.append(model.geom_pos[ids[geom]])
        for end in (end for end in ends if np.linalg.norm(end) > _ROD * size_m):
            rod = {"size": [_ROD * size_m, 0, 0], "fromto": [0, 0, 0, *end]}
            body.add_geom(plain, type=mujoco.mjtGeom.mjGEOM_CAPSULE, rgba=colour, **rod)
    return spec


def _spoke(model: mujoco.MjModel, tyre: int) -> dict[str, object]:
    """A wheel that is all one colour cannot be seen to turn."""
    radius_m, half_width_m, _ = model.geom_size[tyre]
    size = [0.8 * radius_m, 0.15 * radius_m, 1.1 * half_width_m]
    place = {"pos": model.geom_pos[tyre], "quat": model.geom_quat[tyre]}
    return {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": size, **place}
