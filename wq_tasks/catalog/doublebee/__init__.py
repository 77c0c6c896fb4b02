"""DoubleBee's task: drive to a goal up some stairs, on as little energy as will do.

Observation, action and randomisation are those of arXiv 2603.26687. `docs/doublebee.md` lists where
this departs from it, and why.
"""

import math
from functools import partial

from wq_tasks.catalog.doublebee.objective import climb
from wq_tasks.ppo_settings import ppo_settings
from wq_tasks.robots import DOUBLEBEE
from wq_tasks.settings import Setting, Settings, span, with_defaults, with_nominal
from wq_tasks.task import Task
from wq_tasks.terms import climbing, rewards
from wq_tasks.terms import observations as obs
from wq_tasks.terms.mission import Mission
from wq_tasks.terms.observations import Observation
from wq_tasks.terms.rewards import Reward
from wq_tasks.terms.terminations import Termination
from wq_tasks.terrain.ground import Terrain, Tiles
from wq_tasks.terrain.tiles import Course
from wq_tasks.world import CURRICULUM, WORLD

_WHEELS, _SERVOS = (0, 1), (2, 3)
_DRIVE_RAD_S, _TURN_RAD_S = 23.6, 4.0
_HALF_THRUST_N = DOUBLEBEE.rotors[0].ceiling_n / 2

_AS_BUILT = with_nominal(
    {
        **WORLD,
        **CURRICULUM,
        **ppo_settings(hidden=(256, 128, 64)),
        **span("physics.gain_scale", 0.8, 1.2, within=(0.01, 2), nominal=1.0),
        **span("physics.left_thrust_scale", 0.8, 1.2, within=(0, 2), nominal=1.0),
        **span("physics.right_thrust_scale", 0.8, 1.2, within=(0, 2), nominal=1.0),
        # From the paper's simulated servo to its real one.
        **span("physics.servo_speed_rad_s", 2.0, 10.0, within=(0.1, 100), nominal=2.0),
        # Each leaves room for a suite to add ten steps.
        **span("delay.action_steps", 2, 4, within=(0, 14)),
        **span("delay.rotor_steps", 2, 5, within=(0, 15)),
        **span("reset.pitch_rad", -0.2, 0.2, within=(-1, 1), nominal=0.0),
        **span("reset.roll_rad", -0.2, 0.2, within=(-0.5, 0.5), nominal=0.0),
        **span("reset.thrust_ratio", 0.24, 0.36, within=(0, 0.55)),
        "push.spin_rad_s": Setting(0.25, 0, 10, nominal=0.0),
        **span("goal.ahead_m", 1.6, 3.2, within=(0, 3.8), scope="task"),
        **span("goal.aside_m", -1.0, 1.0, within=(-3.8, 3.8), scope="task"),
        "goal.highest_m": Setting(0.205, 0, 10, scope="task"),
        "policy.thrust": Setting("learned", choices=tuple(climbing.THRUST_RULES), scope="training"),
        "terrain.step_height_m": Setting(0.08, 0, 0.2, structural=True, scope="task"),
    },
    {
        "episode_s": 12,
        "physics": {"friction": 0.8, "dynamic_friction": 0.8, "restitution": 0},
        "reset": {"xy_m": 0.5, "yaw_deg": (-3, 3), "lin_vel_m_s": 0, "ang_vel_rad_s": 0},
        "reset.joint_pos_rad": 0,
        "reset.joint_vel_rad_s": 0,
        "push.interval_s": (3, 6),
    },
)
_TRAINING = {
    # The paper's tyre coefficients, times its ground's 0.8.
    "physics": {"friction": (0.64, 0.96), "dynamic_friction": (0.56, 0.8)},
    "physics.added_mass_kg": (-0.124, 0.124),
    "physics.com_shift_m": (-0.01, 0.01),
    "push.speed_m_s": 0.05,
    "ppo": {"normalize": True, "init_std": 0.5},
}


def _stairs(settings: Settings) -> Terrain:
    return Tiles((Course((settings["terrain.step_height_m"],) * 6),), rows=8, graded=True)


STAIRS = Task(
    name="DoubleBee-Stairs-v0",
    summary="Climb stairs to a goal on wheels and propellers",
    robot=DOUBLEBEE,
    # The actions are drive, turn, tilt and thrust.
    action_mix=(
        (1, _TURN_RAD_S / _DRIVE_RAD_S, 0, 0),
        (1, -_TURN_RAD_S / _DRIVE_RAD_S, 0, 0),
        *[(0, 0, 1, 0)] * 2,
        *[(0, 0, 0, 1)] * 2,
    ),
    action_scales=(*[_DRIVE_RAD_S] * 2, *[math.pi / 4] * 2, *[_HALF_THRUST_N] * 2),
    action_offsets=(0, 0, 0, 0, *[_HALF_THRUST_N] * 2),
    action_clip=1.0,
    actor=(
        Observation("wheel_vel", 2, partial(obs.joint_vel, joints=_WHEELS), noise=1.5, scale=0.05),
        Observation("servo_pos", 2, partial(obs.joint_pos, joints=_SERVOS), noise=0.05),
        Observation("rotor_speed", 2, climbing.rotor_speed, noise=1.5, scale=0.01),
        Observation("base_lin_vel", 3, obs.base_lin_vel, noise=0.1, scale=2.0),
        Observation("base_ang_vel", 3, obs.base_ang_vel, noise=0.02, scale=0.5),
        Observation("projected_gravity", 3, obs.projected_gravity, noise=0.05, scale=1.15),
        # The paper's 5 cm of noise would hide the steps.
        Observation("height_scan", 16, climbing.height_scan, noise=0.01, clip=(-1, 1)),
        Observation("wheel_contact", 2, climbing.wheel_contact),
        Observation("goal", 4, climbing.goal),
        Observation("last_action", 4, obs.last_action),
    ),
    privileged=(Observation("course", 10, climbing.course),),
    rewards=(
        Reward("progress", 2, climbing.progress),
        Reward("heading", -0.5, climbing.heading_error),
        Reward("height_gain", 30, climbing.height_gain),
        Reward("tilt", -1.2, rewards.tilt),
        Reward("energy", -1e-3, climbing.energy),
        Reward("action_rate", -0.035, rewards.action_rate),
        Reward("arrival", 250, climbing.arrival),
        Reward("termination", -175, rewards.termination),
    ),
    settings=with_defaults(_AS_BUILT, _TRAINING),
    objective=climb(0.02),
    mission=Mission(climbing.MEMORY, climbing.start, climbing.steer, climbing.advance),
    terminations=(
        Termination("rotor_strike", climbing.rotor_strike),
        Termination("strayed", climbing.strayed),
    ),
    fall_tilt_deg=70,
    fall_height_m=-1,
    kneel_tilt_deg=32,
    terrain=_stairs,
    iterations=250,
)
