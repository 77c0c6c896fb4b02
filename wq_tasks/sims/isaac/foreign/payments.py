"""Records a live environment's rewards, and what they see at the moment that they are computed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from wq_tasks.sims.isaac.foreign.live import kept, motion
from wq_tasks.sims.port_trace import Floats, Motion, Paid


@contextmanager
def payments(core: Any, robot: Any) -> Iterator[Callable[[], Paid | None]]:
    """Yield what returns the record of every step taken meanwhile, if there are reward terms."""
    manager: Any = getattr(core, "reward_manager", None)
    terms = manager.active_terms if manager else []
    paying = {name: at for at, name in enumerate(terms) if manager.get_term_cfg(name).weight}
    if not paying:
        yield lambda: None
        return
    sensor, compute, steps = _contact_sensor(core), manager.compute, []

    def noting(dt: float) -> Any:
        total = compute(dt)
        per_s = kept(manager._step_reward)[:, list(paying.values())]
        steps.append({"per_s": per_s} | _state(core, robot) | _contacts(core, sensor, len(per_s)))
        return total

    def whole() -> Paid:
        arrays: dict[str, Any] = {key: np.stack([step[key] for step in steps]) for key in steps[0]}
        state = Motion._make(arrays.pop(key) for key in Motion._fields)
        sensed = list(sensor.body_names) if sensor else []
        return Paid(names=list(paying), motion=state, sensed=sensed, **arrays)

    manager.compute = noting
    try:
        yield whole
    finally:
        manager.compute = compute


def _state(core: Any, robot: Any) -> dict[str, Floats]:
    data = robot.data
    return motion(robot)._asdict() | {
        "base_pos_w": kept(data.root_link_pose_w.torch)[:, :3] - kept(core.scene.env_origins),
        "com_b": kept(data.body_com_pos_b.torch)[:, 0],
        "torque_nm": kept(robot.actuators.applied_effort.torch),
        "joint_acc": kept(data.joint_acc.torch),
        "fell": kept(core.termination_manager.terminated),
    }


def _contact_sensor(core: Any) -> Any:
    """Return the one that watches most bodies, of those that keep timers and a history."""
    sensors = [
        sensor
        for sensor in core.scene.sensors.values()
        if getattr(sensor.cfg, "track_air_time", False) and sensor.cfg.history_length
    ]
    return max(sensors, key=lambda sensor: len(sensor.body_names), default=None)


def _contacts(core: Any, sensor: Any, robots: int) -> dict[str, Floats]:
    if sensor is None:
        return {"forces_w": np.zeros((robots, 1, 0, 3)), "timing": np.zeros((robots, 0, 4))}
    data, touchdown = sensor.data, sensor.compute_first_contact(core.step_dt)
    timers = data.current_air_time, data.current_contact_time, data.last_air_time, touchdown
    return {
        "forces_w": kept(data.net_normal_forces_w_history.torch)[:, ::-1],
        "timing": np.stack([kept(timer.torch) for timer in timers], -1),
    }
