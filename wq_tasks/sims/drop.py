"""The robot dropped with its servos holding still, which shows whether contacts make energy."""

import numpy as np
from numpy.typing import NDArray

from wq_tasks.arrays import to_numpy
from wq_tasks.draws import draw_start_up, keys_for
from wq_tasks.env.seam import Simulator
from wq_tasks.task import Task

_LEAST_FALL_M = 0.2
# Its multiples spread evenly, and keep in step with no time step.
_GOLDEN = (5**0.5 - 1) / 2
# Long enough for the stance between a fall and its rebound.
_STANCE_S = 0.3


def fall_m(task: Task) -> float:
    """Return the height to drop from: the most that the task's episodes start at, or 0.2 m."""
    return max(_LEAST_FALL_M, task.robot.drop_m + float(task.nominal.get("reset.lift_m.high", 0)))


def rebounds(task: Task, sim: Simulator) -> NDArray[np.float64]:
    """Return how high each row's base comes back, as a share of its fall, or NaN for a blow-up.

    `sim` is new, and on level ground. Its falls differ by up to a tenth, so that each lands at
    another moment of a physics step.
    """
    robot, array, rows = task.robot, sim.backend.array, np.arange(sim.num_envs)
    falls_m = fall_m(task) * (1 - 0.1 * (rows * _GOLDEN % 1))
    as_built = draw_start_up(task.schema, task.nominal, keys_for("drop", rows))
    sim.watch(())
    sim.set_physics(slice(0, len(rows)), as_built)
    sim.state.base_pos_w[:, 2] = array(robot.standing_height_m + falls_m)
    sim.state.joint_pos[...] = array([float(joint.default_pos) for joint in robot.joints])
    sim.targets[...] = array([float(joint.rest_target) for joint in robot.joints])
    sim.write(array(rows >= 0))
    falls_s, path = np.sqrt(2 * falls_m / max(-robot.model.opt.gravity[2], 1)), []
    for _ in range(round((2.2 * falls_s[0] + _STANCE_S) / task.control_dt_s)):
        sim.step()
        path.append(to_numpy(sim.state.base_pos_w)[:, 2] - robot.standing_height_m)
    landed = (1 + np.arange(len(path)))[:, None] * task.control_dt_s >= falls_s
    return np.asarray(np.where(landed, path, 0).max(0) / falls_m)
