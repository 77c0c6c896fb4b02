"""The keys that every task has for its world and its commands, and the usual terrains."""

from wq_tasks.settings import Setting, Settings, scoped, span
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import Bumps, Pyramid, Tile

# A new key is `opt_in`, so that stored sweeps remain the same sweeps.
WORLD = {
    "episode_s": Setting(20.0, 0.1, 120, scope="task"),
    **span("physics.friction", 0.5, 1.25, within=(0.01, 10), nominal=1.0),
    **span("physics.dynamic_friction", 0.4, 1.0, within=(0.01, 10), nominal=1.0),
    **span("physics.restitution", 0.0, 0.05, within=(0, 1), nominal=0.0),
    **span("physics.com_shift_m", 0.0, 0.0, within=(-0.5, 0.5)),
    **span("physics.motor_strength", 1.0, 1.0, within=(0.01, 1.5)),
    **span("physics.right_friction_scale", 1.0, 1.0, within=(0.01, 10)),
    **span("physics.right_radius_scale", 1.0, 1.0, within=(0.8, 1)),
    **span("noise.gyro_bias_rad_s", 0.0, 0.0, within=(0, 10)),
    "randomise.share": Setting(1.0, 0, 1, opt_in=True, scope="training"),
    "noise.scale": Setting(1.0, 0, 100),
    # Where it starts belongs to the task. How roughly it starts is a stress.
    "reset.xy_m": Setting(0.1, 0, 1, scope="task"),
    **span("reset.yaw_deg", -180.0, 180.0, within=(-360, 360), scope="task"),
    "reset.lin_vel_m_s": Setting(0.1, 0, 10),
    "reset.ang_vel_rad_s": Setting(0.1, 0, 10),
    # The spawn height is that of the default pose, so any other could start in the ground.
    "reset.joint_pos_rad": Setting(0.0, 0, 0.785),
    "reset.joint_vel_rad_s": Setting(0.1, 0, 100),
    "push.speed_m_s": Setting(0.5, 0, 10, nominal=0.0),
    **span("push.interval_s", 10.0, 15.0, within=(0.1, 1000)),
}

COMMANDS = scoped(
    "task",
    {
        **span("command.forward_m_s", -1.0, 1.0, within=(-10, 10)),
        **span("command.yaw_rate_rad_s", -1.0, 1.0, within=(-10, 10)),
        "command.standing_fraction": Setting(0.1, 0, 1),
        "command.period_s": Setting(10.0, 0.1, 1000),
        "command.stop_after_s": Setting(1000.0, 0, 1000),
    },
)

SIDEWAYS = span("command.sideways_m_s", 0.0, 0.0, within=(-10, 10), scope="task")

CURRICULUM = {"terrain.curriculum": Setting(True, scope="training")}

_PAIRS_OF_COLUMNS = 10
_BUMP_SHARE = {
    "terrain.bump_share": Setting(0.6, 0.1, 1, structural=True, opt_in=True, scope="task")
}
TERRAIN_KEYS = {
    "optional_bumps": {
        **_BUMP_SHARE,
        "terrain.bump_height_m": Setting(
            0.0, 0, 0.3, structural=True, opt_in=True, scope="training"
        ),
    },
    "rough": {
        **_BUMP_SHARE,
        "terrain.bump_height_m": Setting(0.05, 0, 0.3, structural=True, scope="task"),
        "terrain.graded": Setting(True, structural=True, opt_in=True, scope="training"),
        "terrain.grade": Setting(0.2, 0, 1, structural=True, scope="task"),
    },
}


def _columns(settings: Settings, grade: float) -> tuple[Tile, ...]:
    """Return columns of bumps, and for the rest as many pyramids as bowls."""
    pairs: int = round(settings["terrain.bump_share"] * _PAIRS_OF_COLUMNS)
    bumps, rest = Bumps(settings["terrain.bump_height_m"]), _PAIRS_OF_COLUMNS - pairs
    return (bumps,) * 2 * pairs + (Pyramid(grade),) * rest + (Pyramid(-grade),) * rest


def flat(settings: Settings) -> Terrain:
    return Plane()


def optional_bumps(settings: Settings) -> Terrain:
    """Flat ground, on which a task may train with bumps too, as with any other stress."""
    return Tiles(_columns(settings, 0), rows=2) if settings["terrain.bump_height_m"] else Plane()


def rough(settings: Settings) -> Terrain:
    columns = _columns(settings, settings["terrain.grade"])
    return Tiles(columns, rows=10, graded=settings["terrain.graded"])
