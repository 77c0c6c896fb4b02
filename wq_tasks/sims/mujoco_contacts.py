"""MuJoCo's contact sensors, which `rollout` reads in every physics step."""

from collections.abc import Iterator, Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_tasks.robots import Robot
from wq_tasks.terms.contacts import Touch

_OBJECT = mujoco.mjtObj
# A sensor's data, its reduction and its slots: the net force in the world, once.
_NET_FORCE = [1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3, 1]


def add_contact_sensors(spec: mujoco.MjSpec, robot: Robot, touches: Sequence[Touch]) -> None:
    """Make these the only sensors of a spec."""
    for sensor in spec.sensors:
        spec.delete(sensor)
    spec.option.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_SENSOR.value
    others = {
        "ground": {"reftype": _OBJECT.mjOBJ_BODY, "refname": "world"},
        "self": {"reftype": _OBJECT.mjOBJ_XBODY, "refname": robot.base_body},
        "any": {},
    }
    for touch in touches:
        for kind, name in _sensed(robot.model, touch):
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=kind,
                objname=name,
                intprm=_NET_FORCE,
                **others[touch.against if touch.shapes else "ground"],
            )


def first_sensors(robot: Robot, touches: Sequence[Touch]) -> NDArray[np.intp]:
    """Return the index of each touch's first sensor."""
    counts = [len(list(_sensed(robot.model, touch))) for touch in touches]
    return np.cumsum([0, *counts])[:-1]


def _sensed(model: mujoco.MjModel, touch: Touch) -> Iterator[tuple[mujoco.mjtObj, str]]:
    if not touch.shapes:
        # The ground never touches itself, so this reads 0.
        yield _OBJECT.mjOBJ_BODY, "world"
        return
    body = model.body(model.geom(touch.shapes[0]).bodyid[0])
    if body.name and body.geomnum[0] == len(touch.shapes):
        yield _OBJECT.mjOBJ_BODY, body.name
    else:
        yield from ((_OBJECT.mjOBJ_GEOM, shape) for shape in touch.shapes)
