"""The batched records that terms read. Every array has one row per environment."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

from wq_common.errors import WqError, unknown
from wq_onboard import frames
from wq_tasks.arrays import Array, Backend, constant, namespace, unit
from wq_tasks.terms.bodies import Motion, Parts, cross, furthest_w
from wq_tasks.terms.contacts import AGAINST, Contact, Need, Senses, Timing
from wq_tasks.terrain.surface import Surface

# A setting's key to its value in each environment, (N,). A range that is drawn at start-up has
# the drawn value, under its key without `.low` or `.high`.
type Params = Mapping[str, Array]


class RobotState(NamedTuple):
    """The whole state of N robots. Linear velocity is that of the base's centre of mass."""

    base_pos_w: Array  # (N, 3)
    base_quat_w: Array  # (N, 4)
    com_lin_vel_w: Array  # (N, 3)
    base_ang_vel_b: Array  # (N, 3)
    joint_pos: Array  # (N, joints)
    joint_vel: Array  # (N, joints)

    @classmethod
    def at_rest(cls, backend: Backend, num_envs: int, joints: int) -> Self:
        state = cls(*(backend.zeros(num_envs, width) for width in (3, 4, 3, 3, joints, joints)))
        state.base_quat_w[:, 0] = 1
        return state


class Episode(NamedTuple):
    """What an environment remembers besides its robot. Arrays are (N,) unless noted."""

    key: Array
    age: Array  # control steps since the reset
    deadline: Array  # the age at which it times out
    next_push: Array  # the age at which it is pushed
    tile_row: Array
    tile_column: Array
    command: Array  # (N, 3): forward and sideways m/s, yaw rad/s
    action: Array  # (N, actions), unscaled
    previous_action: Array  # (N, actions)
    travel_m: Array  # (N, 2): displacement in the world, unaffected by the seam
    commanded_m: Array  # the distance that the commands so far asked for
    all_memory: Array  # (N, widths), so that one operation clears it
    memory: Mapping[str, Array]  # its columns, by the names that terms give them, each (N, width)

    @classmethod
    def blank(
        cls, backend: Backend, num_envs: int, actions: int, memory: Mapping[str, int] | None = None
    ) -> Self:
        whole_numbers = ("key", "age", "deadline", "next_push", "tile_row", "tile_column")
        widths = memory or {}
        block, ends = backend.zeros(num_envs, sum(widths.values())), accumulate(widths.values())
        return cls(
            **{name: backend.zeros(num_envs, dtype=int) for name in whole_numbers},
            command=backend.zeros(num_envs, 3),
            action=backend.zeros(num_envs, actions),
            previous_action=backend.zeros(num_envs, actions),
            travel_m=backend.zeros(num_envs, 2),
            commanded_m=backend.zeros(num_envs),
            all_memory=block,
            memory={
                name: block[:, end - widths[name] : end]
                for name, end in zip(widths, ends, strict=True)
            },
        )


@dataclass(frozen=True)
class View:
    """One instant, as terms see it. Derived quantities are computed when first asked for."""

    robot: RobotState
    episode: Episode
    params: Params
    surface: Surface
    senses: Senses = field(default_factory=Senses)

    @cached_property
    def rotation(self) -> Array:
        return frames.rotation_matrix(self.robot.base_quat_w)

    @cached_property
    def com_lin_vel_b(self) -> Array:
        return frames.to_base(self.rotation, self.robot.com_lin_vel_w)

    @cached_property
    def projected_gravity_b(self) -> Array:
        return -self.rotation[:, 2]

    @cached_property
    def heading(self) -> Array:
        """The level unit vector (N, 2) across the base's y axis, which no pitch disturbs."""
        left = self.rotation[:, :2, 1]
        ahead = namespace(left).stack([left[:, 1], -left[:, 0]], -1)
        return unit(ahead)

    @cached_property
    def height_m(self) -> Array:
        """The base's height above the terrain under it."""
        x, y, z = self.robot.base_pos_w.T
        return z - self.surface.height_m(x, y)

    @cached_property
    def blew_up(self) -> Array:
        """Whether the state is non-finite or faster than any robot."""
        xp, robot = namespace(self.robot.joint_vel), self.robot
        speeds = xp.concatenate([robot.com_lin_vel_w, robot.base_ang_vel_b, robot.joint_vel], -1)
        pose = xp.concatenate([robot.base_pos_w, robot.base_quat_w, robot.joint_pos], -1)
        return ~((abs(speeds) < _IMPOSSIBLE_SPEED).all(-1) & xp.isfinite(pose).all(-1))

    def motion(self, parts: Parts) -> Motion:
        """Return the pose and velocity of each part."""
        if parts.loose:
            raise WqError(f"{parts.loose[0]} hangs from a ball joint, which terms cannot see")
        senses = self.senses
        return self.once(parts, lambda: senses.locate(parts, self.robot, senses.com_b))

    def angular_momentum_w(self, links: Parts) -> Array:
        """Return the robot's (N, 3) about its centre of mass, with its masses as built."""
        motion = self.motion(links)
        mass_kg, moments = (constant(each, motion.pos_w) for each in (links.mass_kg, links.moments))
        weighted = mass_kg[:, None] * (motion.pos_w - self.robot.base_pos_w[:, None])
        weighted = weighted - mass_kg[:, None] * weighted.sum(1)[:, None] / sum(links.mass_kg)
        own = motion.to_world(moments * motion.to_part(motion.ang_vel_w))
        return (own + cross(weighted, motion.lin_vel_w)).sum(1)

    def contact(self, parts: Parts, against: str = "ground") -> Contact:
        """Return the parts' contacts with the `ground`, the robot it`self`, or `any`thing."""
        if against not in AGAINST:
            raise unknown("thing to touch", against, AGAINST)
        need = Need("force", parts, against)
        return self.once(need, lambda: Contact(self.senses.read(need)))

    def timing(self, parts: Parts, against: str = "ground") -> Timing:
        """Return each part's air time, stance time and touchdown."""
        self.contact(parts, against)
        timing: Timing = self.senses.read(Need("timing", parts, against))
        return timing

    def clearance_m(self, parts: Parts, radius_m: float = 0.0) -> Array:
        """Return the height (N, P) of each part's lowest point, or of a site, above the ground.

        That is the highest of the ground under the point and at `radius_m` to four sides.
        """

        def measure() -> Array:
            motion = self.motion(parts)
            xp, points = namespace(motion.pos_w), motion.pos_w[:, :, None]
            if not parts.are_points:
                points = points + furthest_w(parts, motion, constant((((0, 0, -1),),), points))
            ground_m = self._ground_around_m(points, radius_m)
            return xp.amin(points[..., 2] - xp.amax(ground_m, -1), -1)

        return self.once((parts, radius_m), measure)

    def swing_peak_m(self, parts: Parts, radius_m: float = 0.0) -> Array:
        """Return the greatest `clearance_m` (N, P) of each swing, up to its touchdown's step."""
        self.timing(parts)
        self.motion(parts)
        return self.senses.read(Need("peak", parts, "ground", radius_m))

    def slip_m_s(self, parts: Parts) -> Array:
        """Return how fast (N, P) each part slides where it touches the ground. Rolling is not."""
        motion, step_m = self.motion(parts), 0.005
        xp, ground_m = namespace(motion.pos_w), self._ground_around_m(motion.pos_w, step_m)
        rise = (ground_m[..., 1:3] - ground_m[..., 3:5]) / (2 * step_m)
        # Anything steeper is the edge of a step, with level ground on either side.
        rise = xp.where(abs(rise) < 2, rise, 0.0)
        down = unit(xp.concatenate([rise, -xp.ones_like(rise[..., :1])], -1))
        points = furthest_w(parts, motion, down)
        depth = (points * down[:, :, None]).sum(-1)
        # A flat sole has many lowest points, and their middle stands for them.
        lowest = (depth > xp.amax(depth, -1)[..., None] - _LEVEL_M)[..., None]
        velocity = motion.lin_vel_w + cross(
            motion.ang_vel_w, (points * lowest).sum(-2) / lowest.sum(-2)
        )
        along = velocity - down * (velocity * down).sum(-1)[..., None]
        return (along * along).sum(-1) ** 0.5 * self.contact(parts).touching

    def _ground_around_m(self, points: Array, radius_m: float) -> Array:
        """Return the ground's height (..., 1 or 5) at points (..., 3), then at +x, +y, -x, -y."""
        x, y = points[..., 0, None], points[..., 1, None]
        if radius_m:
            x = x + constant((0, radius_m, 0, -radius_m, 0), x)
            y = y + constant((0, 0, radius_m, 0, -radius_m), y)
        return self.surface.height_m(x, y)

    @cached_property
    def _known(self) -> dict[Hashable, Any]:
        return {}

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what `compute` gave the first term to ask for `key` at this instant."""
        if key not in self._known:
            self._known[key] = compute()
        known: T = self._known[key]
        return known


_IMPOSSIBLE_SPEED = 1e3
_LEVEL_M = 1e-3


class StepEffects(NamedTuple):
    """What the last control step did, which only rewards need."""

    joint_torque_nm: Array  # (N, joints), in the last physics step
    joint_acc: Array  # (N, joints), over the last physics step
    fell: Array  # (N,)
    arrived: Array  # (N,)
