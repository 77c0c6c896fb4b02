"""The wheeled quadruped's tasks: balance or follow velocity commands, on flat or rough ground.

The defaults are the recipe of MickyasTA/wheeled_quadruped_robot, so its policies run unchanged.
"""

from dataclasses import replace
from functools import partial

from wq_tasks.mirror import Mirror, Reflection
from wq_tasks.ppo_settings import ppo_settings
from wq_tasks.robots import WHEELED_QUADRUPED
from wq_tasks.settings import Setting, with_nominal
from wq_tasks.task import Task
from wq_tasks.terms import observations as obs
from wq_tasks.terms import rewards
from wq_tasks.terms.observations import Observation
from wq_tasks.terms.rewards import Reward
from wq_tasks.world import COMMANDS, WORLD, on_rough_ground, with_optional_bumps

_THIGHS, _WHEELS = (0, 1), (2, 3)

_PROPRIOCEPTION = (
    Observation("base_ang_vel", 3, obs.base_ang_vel, noise=0.2),
    Observation("projected_gravity", 3, obs.projected_gravity, noise=0.05),
    Observation("thigh_pos", 2, partial(obs.joint_pos, joints=_THIGHS), noise=0.01),
    Observation("joint_vel", 4, obs.joint_vel, noise=1.5),
    Observation("last_action", 4, obs.last_action),
)


_PRIVILEGED = (
    Observation("base_lin_vel", 3, obs.base_lin_vel),
    Observation("base_height", 1, obs.base_height),
)
_HUBS_B = ((-0.078, 0.2265, -0.724), (-0.078, -0.2265, -0.724))
_AHEAD_M = (-0.2, -0.1, -0.04, 0.0, 0.04, 0.1, 0.2)
# Each is scaled to be of order 1.
_STRESSES = {
    "physics.friction": 1,
    "physics.added_mass_kg": 0.1,
    "physics.com_shift_m": 10,
    "physics.motor_strength": 1,
    "delay.action_steps": 0.2,
    "delay.sensor_steps": 0.2,
    "noise.gyro_bias_rad_s": 5,
}
_HINTS = (
    Observation(
        "ground",
        2 * len(_AHEAD_M),
        partial(obs.ground_along_tyres, hubs_b=_HUBS_B, ahead_m=_AHEAD_M),
        scale=10,
    ),
    Observation(
        "stresses",
        len(_STRESSES),
        partial(obs.drawn, keys=tuple(_STRESSES)),
        scale=tuple(_STRESSES.values()),
    ),
)
_OTHER_SIDE = Reflection.swapping(1, 0, 3, 2)
_REFLECTIONS = {
    "base_ang_vel": Reflection.flipping(-1, 1, -1),
    "projected_gravity": Reflection.flipping(1, -1, 1),
    "thigh_pos": Reflection.swapping(1, 0),
    "joint_vel": _OTHER_SIDE,
    "last_action": _OTHER_SIDE,
    "command": Reflection.flipping(1, -1, -1),
    "base_lin_vel": Reflection.flipping(1, -1, 1),
    "base_height": Reflection.flipping(1),
    "ground": Reflection.swapping(*range(len(_AHEAD_M), 2 * len(_AHEAD_M)), *range(len(_AHEAD_M))),
    "stresses": Reflection.swapping(*range(len(_STRESSES))),
}


def _mirror(actor: tuple[Observation, ...]) -> Mirror:
    def joined(terms: tuple[Observation, ...]) -> Reflection:
        return Reflection.joined(_REFLECTIONS[term.name] for term in terms)

    return Mirror(joined(actor), joined(actor + _PRIVILEGED), _OTHER_SIDE, joined(_HINTS))


def _posture_rewards(alive: float, height: float, tilt: float) -> tuple[Reward, ...]:
    height_error = partial(rewards.height_error, target_m=WHEELED_QUADRUPED.standing_height_m)
    return (
        Reward("alive", alive, rewards.alive),
        Reward("termination", -2, rewards.termination),
        Reward("height", height, height_error),
        Reward("tilt", tilt, rewards.tilt),
        Reward("vertical_speed", -2, rewards.vertical_speed),
        Reward("roll_pitch_rate", -0.05, rewards.roll_pitch_rate),
        Reward("torque", -1e-5, rewards.torque),
        Reward("joint_acc", -2.5e-7, rewards.joint_acc),
        Reward("action_rate", -0.01, rewards.action_rate),
        # Off in the published recipe. Unlike a bell curve, they still pull when the error is small.
        Reward("lin_vel_error", -0.0, rewards.lin_vel_error),
        Reward("yaw_rate_error", -0.0, rewards.yaw_rate_error),
        Reward("forward_error", -0.0, rewards.forward_error),
        # Off too. Sideways falls are rare, and this warns of them on every step.
        Reward("rocking", -0.0, partial(rewards.rocking, height_m=0.78)),
    )


BALANCE = Task(
    name="WQ-Balance-v0",
    summary="Stand still on the rear wheels",
    robot=WHEELED_QUADRUPED,
    action_scales=(0.5, 0.5, 5.0, 5.0),
    actor=_PROPRIOCEPTION,
    privileged=_PRIVILEGED,
    hints=_HINTS,
    mirror=_mirror(_PROPRIOCEPTION),
    rewards=(
        *_posture_rewards(alive=1, height=-20, tilt=-5),
        Reward("wheel_speed", -1e-3, partial(rewards.joint_speed, joints=_WHEELS)),
    ),
    settings=WORLD | ppo_settings(hidden=(128, 128)),
    fall_tilt_deg=60,
    fall_height_m=0.4,
    kneel_tilt_deg=30,
    iterations=1000,
)


def _velocity(yaw_weight: float, yaw_variance: float) -> Task:
    actor = (*_PROPRIOCEPTION, Observation("command", 3, obs.command))
    return replace(
        BALANCE,
        name="WQ-Velocity-v0",
        summary="Follow forward and yaw commands",
        action_scales=(0.5, 0.5, 12.0, 12.0),
        actor=actor,
        mirror=_mirror(actor),
        rewards=(
            *_posture_rewards(alive=0.25, height=-10, tilt=-2),
            Reward("track_lin_vel", 1, rewards.track_lin_vel),
            Reward("track_yaw_rate", yaw_weight, rewards.track_yaw_rate),
        ),
        settings={
            **WORLD,
            **COMMANDS,
            "reward.lin_vel_variance": Setting(0.25, 1e-4, 100, scope="training"),
            "reward.yaw_rate_variance": Setting(yaw_variance, 1e-4, 100, scope="training"),
            **ppo_settings(hidden=(256, 128, 64)),
        },
        iterations=3000,
    )


def _rough(task: Task, iterations: int) -> Task:
    return replace(
        on_rough_ground(task),
        name=task.name.replace("-v0", "-Rough-v0"),
        summary=f"{task.summary}, on bumps and slopes",
        iterations=iterations,
    )


def _play(task: Task) -> Task:
    """Return the task for watching a policy: few robots, no noise, pushes or curriculum."""
    calm = {"noise.scale": 0.0, "push.speed_m_s": 0.0, "terrain.curriculum": False}
    return replace(
        task,
        name=task.name.replace("-v0", "-Play-v0"),
        summary=f"{task.summary}; no noise or pushes",
        envs=32,
        settings=with_nominal(task.settings, {k: v for k, v in calm.items() if k in task.settings}),
    )


_TRAINING_TASKS = (
    with_optional_bumps(BALANCE),
    with_optional_bumps(_velocity(yaw_weight=1, yaw_variance=0.15)),
    _rough(BALANCE, iterations=1500),
    _rough(_velocity(yaw_weight=0.5, yaw_variance=0.25), iterations=3000),
)
TASKS = (*_TRAINING_TASKS, *map(_play, _TRAINING_TASKS))
