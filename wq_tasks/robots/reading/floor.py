"""Makes the robot meet our ground as it met the floor of its own scene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import mujoco
import numpy as np

from wq_tasks.robots.reading import Remarks, by_direction, listed
from wq_tasks.robots.shapes import GRIP, YIELDS, outline

# The value of each `<numeric>` that a geom needs, by that geom and the start of the name.
type Marks = dict[tuple[mujoco.MjsGeom, str], float]

_DOWN = np.array([[0.0, 0, -1]])
_FLOORS = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
# With more, a geom's own hardness would show through soft ground.
_MOST_SOLMIX = 10
_SLIPPERY = 0.2
# By `<option fricmix>`. MuJoCo 3 has only the first.
_FRICTION_RULES = (np.maximum, lambda one, other: np.multiply(one, other) ** 0.5, np.minimum)


@dataclass(frozen=True)
class _Surface:
    """A geom's side of a contact, or the contact itself. Friction is sliding, spinning, rolling."""

    condim: int
    friction: tuple[float, ...]
    solref: tuple[float, ...]
    solimp: tuple[float, ...]
    priority: int = 0
    solmix: float = 1.0

    @classmethod
    def of(cls, part: mujoco.MjsGeom | mujoco.MjsPair) -> Self:
        softness = tuple(part.solref), tuple(part.solimp)
        if isinstance(part, mujoco.MjsPair):
            return cls(part.condim, (max(part.friction[:2]), *part.friction[2:4]), *softness)
        # MuJoCo 4 ignores a geom's `solmix`.
        weight = getattr(part, "solmix", 1.0)
        return cls(part.condim, tuple(part.friction), *softness, part.priority, weight)

    def against(self, other: "_Surface", fricmix: int = 0) -> "_Surface":
        """Return the contact, by MuJoCo's rules."""
        if self.priority != other.priority:
            return max(self, other, key=lambda side: side.priority)
        total = self.solmix + other.solmix
        weights = [self.solmix, other.solmix] if total else None
        solref = np.average([self.solref, other.solref], 0, weights)
        if min(self.solref[0], other.solref[0]) <= 0:
            solref = np.minimum(self.solref, other.solref)
        solimp = np.average([self.solimp, other.solimp], 0, weights)
        friction = np.array(_FRICTION_RULES[fricmix](self.friction, other.friction))
        condim = max(self.condim, other.condim)
        return _Surface(condim, tuple(friction), tuple(solref), tuple(solimp))

    def feel(self) -> list[float]:
        """Return all that a contact uses, but for its sliding friction."""
        turning = np.multiply(self.friction[1:], [self.condim > 3, self.condim > 4])
        return [self.condim, *turning, *self.solref, *self.solimp]


def meet_our_ground(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, base: mujoco.MjsBody, remarks: Remarks
) -> Marks:
    """Give the first collision bit to whatever could touch the floor, with its contact's settings.

    Return what the geoms cannot hold themselves. `scene` is `spec`, compiled.
    """
    # Our ground has no friction, and is otherwise the model's default geom.
    ours = replace(_Surface.of(spec.default.geom), friction=(0, 0, 0))
    contacts = _floor_contacts(spec, base, getattr(scene.opt, "fricmix", 0), remarks)
    marks: Marks = {}
    for geom in base.find_all("geom"):
        geom.contype = (geom.contype % 2**30) << 1 | (geom in contacts)
        geom.conaffinity = (geom.conaffinity % 2**30) << 1
    for geom, contact in contacts.items():
        here = (own := _Surface.of(geom)).against(ours)
        if geom.priority < ours.priority or not np.allclose(contact.feel(), here.feel()):
            geom.condim, geom.friction = contact.condim, contact.friction
            geom.solref, geom.solimp = contact.solref, contact.solimp
            geom.priority = max(geom.priority, ours.priority + 1)
        if geom.priority > ours.priority or geom.solref[0] <= 0 or own.solmix > _MOST_SOLMIX:
            marks[geom, YIELDS] = 1.0
    # Past 1 a shape grips, and how well is for the suite to say.
    sliding = {geom: min(c.friction[0], 1) * (c.condim > 1) for geom, c in contacts.items()}
    best = max((sliding[geom] for geom in _treads(spec, scene, list(sliding))), default=0) or 1
    grips = {geom: value / best for geom, value in sliding.items() if value < best}
    if best < 1:
        remarks.notes.append(
            f"In the model it grips its floor at {best:g}. Here that is physics.friction."
        )
    if grips:
        shares = listed(f"{_label(geom)} ({share:.3g})" for geom, share in grips.items())
        remarks.notes.append(f"These shapes keep their lower share of physics.friction: {shares}.")
    if idle := [g for g in sliding if g not in grips and g.friction[0] < min(best / 2, _SLIPPERY)]:
        remarks.todo.append(
            f"The low friction of {listed(map(_label, idle))} does nothing, since a contact takes "
            'the larger of two. If it is meant to slide, give it priority="1"'
        )
    return marks | {(geom, GRIP): share for geom, share in grips.items()}


def _label(geom: mujoco.MjsGeom) -> str:
    return str(geom.name or f"a shape of {geom.parent.name}")


def _floor_contacts(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, fricmix: int, remarks: Remarks
) -> dict[mujoco.MjsGeom, _Surface]:
    """Return the contact of each geom that can touch the scenery, and delete their pairs."""
    own = dict.fromkeys(base.find_all("geom"))
    # The floor comes first, and then all else that stands still.
    scenery = sorted(
        (geom for geom in spec.geoms if geom not in own),
        key=lambda geom: (geom.type not in _FLOORS, geom.parent != spec.worldbody),
    )
    outside = {geom.name for geom in scenery}
    pairs = {frozenset((pair.geomname1, pair.geomname2)): pair for pair in spec.pairs}
    pairs = {names: pair for names, pair in pairs.items() if names & outside}
    contacts = {}
    for geom in own:
        for floor in scenery:
            if pair := pairs.get(frozenset((geom.name, floor.name))):
                contacts[geom], geom.margin, geom.gap = _Surface.of(pair), pair.margin, pair.gap
                if np.ptp(pair.friction[:2]):
                    remarks.todo.append(by_direction(geom.name, *sorted(pair.friction[:2])))
                break
            if geom.contype & floor.conaffinity or geom.conaffinity & floor.contype:
                contacts[geom] = _Surface.of(geom).against(_Surface.of(floor), fricmix)
                break
    if not pairs and not any(geom.contype or geom.conaffinity for geom in scenery):
        usual = _Surface.of(spec.default.geom)
        usual = replace(usual, condim=max(3, usual.condim), friction=(usual.friction[0], 0, 0))
        solid = [geom for geom in own if geom.contype or geom.conaffinity]
        contacts = {geom: _Surface.of(geom).against(usual, fricmix) for geom in solid}
    for pair in [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & outside]:
        spec.delete(pair)
    return contacts


def _treads(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, geoms: list[mujoco.MjsGeom]
) -> list[mujoco.MjsGeom]:
    """Return the wheels and feet among these: the lowest shapes of limbs that end near the ground.

    Their friction is the measure, since a body's shapes often have more than its feet are given.
    """
    if not geoms:
        return []
    data, numbers = mujoco.MjData(scene), {geom: id_ for id_, geom in enumerate(spec.geoms)}
    mujoco.mj_resetDataKeyframe(scene, data, 0)
    mujoco.mj_kinematics(scene, data)
    mujoco.mj_comPos(scene, data)
    ids = [numbers[geom] for geom in geoms]
    heights = outline(scene, data, ids, _DOWN)[:, 2]
    links = scene.body_weldid[scene.geom_bodyid[ids]]
    halfway = (heights.min() + data.subtree_com[scene.body_rootid[links[0]], 2]) / 2
    inner = {link for last in links for link in _links_above(scene, last)}
    treads = [
        geom
        for geom, height, link in zip(geoms, heights, links, strict=True)
        if link not in inner and height <= min(halfway, heights[links == link].min() + 1e-3)
    ]
    return treads or geoms


def _links_above(scene: mujoco.MjModel, link: int) -> Iterator[int]:
    while link:
        yield (link := scene.body_weldid[scene.body_parentid[link]])
