"""From patterns to a robot's parts: its bodies, groups of shapes and sites."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_common.errors import WqError, blaming
from wq_onboard.contract import as_tuples
from wq_tasks.files.schema import select
from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import Points, colliding, mesh_vertices
from wq_tasks.terms.bodies import Chains, Hulls, Parts

_KIND, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_ORIGIN = "origin of "


class _Part(NamedTuple):
    """Its frame is in the base's, at rest. A part with no `surface` is as low as its origin."""

    name: str
    link: int
    pos: Points
    rotation: Points
    shapes: tuple[str, ...] = ()  # whose contacts count
    surface: tuple[str, ...] = ()


@dataclass(frozen=True)
class PartFinder:
    """Equal patterns give the same object, so that terms share its readings."""

    robot: Robot
    foot_patterns: Sequence[str] | None = None
    foot_sites: Sequence[str] | None = None
    _found: dict[tuple[str, ...], Parts] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.foot_patterns or self.foot_sites:
            _ = self.feet

    def find(self, patterns: Sequence[str]) -> Parts:
        if not patterns:
            raise WqError("expected a pattern of bodies, shapes or sites")
        if (key := tuple(patterns)) not in self._found:
            self._found[key] = self._tabulate(self._match(patterns))
        return self._found[key]

    @cached_property
    def feet(self) -> Parts:
        stands_on = sorted(self.robot.left_tyres + self.robot.right_tyres, key=self._shapes.index)
        with blaming("robot.feet"):
            feet = self._match(self.foot_patterns or [f"shape:{name}" for name in stands_on])
            if bare := [foot.name for foot in feet if not foot.shapes]:
                raise WqError(f"{bare[0]} has no shape that can touch the ground")
        if not self.foot_sites:
            return self._tabulate(feet)
        with blaming("robot.foot_sites"):
            sites = self._match([f"site:{pattern}" for pattern in self.foot_sites])
            for index, foot in enumerate(feet):
                if len(own := [site for site in sites if site.link == foot.link]) != 1:
                    raise WqError(f"{len(own)} of them are on the link of {foot.name}; name one")
                feet[index] = own[0]._replace(shapes=foot.shapes)
        return self._tabulate(feet)

    @cached_property
    def links(self) -> Parts:
        """Every link, at its centre of mass and along its principal axes."""
        model, data, _ = self._rest
        return self._tabulate(
            [
                _Part(model.body(link).name, link, data.xipos[link], data.ximat[link])
                for link in range(1, model.nbody)
            ]
        )

    def _match(self, patterns: Sequence[str]) -> list[_Part]:
        """A pattern names bodies, or failing that shapes, or sites. Shapes are grouped by link."""
        model, data, bodies = self._rest
        sites = [site for site in map(model.site, range(model.nsite)) if site.name]
        known = {
            "body": list(bodies),
            "shape": self._shapes,
            "site": [site.name for site in sites if not site.name.startswith(_ORIGIN)],
        }
        groups: dict[tuple[str, str | int], list[str]] = {}
        for pattern in patterns:
            kind, names = _select(pattern, known)
            for name in names:
                key = int(model.geom(name).bodyid[0]) if kind == "shape" else name
                if name in groups.setdefault((kind, key), []):
                    raise WqError(f"{name} is named twice")
                groups[kind, key].append(name)
        parts = []
        for (kind, key), names in groups.items():
            if isinstance(key, int):
                centre = np.mean([data.geom(name).xpos for name in names], 0)
                frame, shapes = (key, centre, data.xmat[key]), tuple(names)
            else:
                site = model.site(key if kind == "site" else _ORIGIN + key)
                frame = int(site.bodyid[0]), data.site_xpos[site.id], data.site_xmat[site.id]
                shapes = bodies[key] if kind == "body" else ()
            parts.append(_Part(names[0], *frame, shapes, shapes))
        return parts

    @cached_property
    def _shapes(self) -> list[str]:
        model = self.robot.bare_model
        solid = (model.geom_contype | model.geom_conaffinity).nonzero()[0].tolist()
        paired = [*model.pair_geom1.tolist(), *model.pair_geom2.tolist()]
        geoms = sorted({*colliding(model), *solid, *paired})
        return [name for geom in geoms if (name := model.geom(geom).name)]

    @cached_property
    def _rest(self) -> tuple[mujoco.MjModel, mujoco.MjData, dict[str, tuple[str, ...]]]:
        """Return the model at rest with a site at each body's origin, and each body's shapes.

        A body that has no joint is only a frame in the bare model, but keeps its name.
        """
        root, bodies = ElementTree.fromstring(self.robot.xml), {}
        for body in root.findall("worldbody//*[@name]"):
            if body.tag in ("body", "frame"):
                name = body.attrib["name"]
                own, fixed = (
                    tuple(shape for shape in _geoms(body, deep) if shape in self._shapes)
                    for deep in (False, True)
                )
                bodies[name] = own or fixed
                where = {"name": _ORIGIN + name, "pos": "0 0 0", "quat": "1 0 0 0"}
                ElementTree.SubElement(body, "site", where)
        model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))
        data = mujoco.MjData(model)
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        mujoco.mj_kinematics(model, data)
        # Many models mark a foot by an empty body within a ball that is a shape of the shank.
        empty = [name for name, shapes in bodies.items() if not shapes]
        soles = map(model.geom, self.robot.left_tyres + self.robot.right_tyres)
        for ball in (geom for geom in soles if geom.type[0] == _KIND.mjGEOM_SPHERE.value):
            marks = [
                name
                for name in empty
                if (site := model.site(_ORIGIN + name)).bodyid == ball.bodyid
                and math.dist(data.geom_xpos[ball.id], data.site_xpos[site.id]) < ball.size[0]
            ]
            for name, shapes in bodies.items() if marks else ():
                others = tuple(shape for shape in shapes if shape != ball.name)
                bodies[name] = (*others, ball.name) if name in marks else others or shapes
        return model, data, bodies

    def _tabulate(self, parts: Sequence[_Part]) -> Parts:
        model, data, _ = self._rest
        columns = {model.joint(j.name).id: column for column, j in enumerate(self.robot.joints)}
        paths = [list(_joints_above(model, part.link)) for part in parts]
        table = np.zeros((len(parts), max(map(len, paths)), 11))
        for rows, path in zip(table, paths, strict=True):
            for row, joint in zip(rows, path, strict=False):
                kind, axis = model.jnt_type[joint], data.xaxis[joint]
                row[:2] = columns.get(joint, 0), model.qpos0[model.jnt_qposadr[joint]]
                turn, slide = (axis * (kind == k) for k in (_JOINT.mjJNT_HINGE, _JOINT.mjJNT_SLIDE))
                row[2:] = *data.xanchor[joint], *turn, *slide
        pos = np.array([part.pos for part in parts])
        rotation = np.array([part.rotation.reshape(3, 3) for part in parts])
        vectors = np.split(table[..., 2:], 3, -1)
        chains = Chains._make([table[..., 0].astype(int), table[..., 1], *vectors, pos, rotation])

        pieces = [
            [piece for name in part.surface for piece in _pieces(model, data, name)]
            or [np.vstack([part.pos, np.zeros((3, 3))])]
            for part in parts
        ]
        most = max(map(len, pieces))
        hulls = np.array([own + own[:1] * (most - len(own)) for own in pieces])
        hulls[:, :, 0] -= pos[:, None]
        hulls = hulls @ rotation[:, None]
        links = [part.link for part in parts]
        return Parts(
            names=tuple(part.name for part in parts),
            shapes=tuple(part.shapes for part in parts),
            loose=tuple(
                p.name for p, path in zip(parts, paths, strict=True) if {*path} - {*columns}
            ),
            chains=chains,
            hulls=Hulls(hulls[:, :, 0], hulls[:, :, 1:]),
            com_b=data.xipos[links],
            mass_kg=as_tuples(model.body_mass[links].tolist()),
            moments=as_tuples(model.body_inertia[links].tolist()),
        )


def _select(pattern: str, known: dict[str, list[str]]) -> tuple[str, list[str]]:
    kind, _, rest = pattern.partition(":")
    if kind in known:
        return kind, select([rest], known[kind], kind)
    every = list(dict.fromkeys(name for names in known.values() for name in names))
    found = select([pattern], every, "body, shape or site")
    kind = next(kind for kind, names in known.items() if {*found} & {*names})
    return kind, [name for name in known[kind] if name in found]


def _geoms(body: ElementTree.Element, deep: bool) -> Iterator[str]:
    """Yield the names of a body's geoms and, if `deep`, those of the bodies fixed to it."""
    for child in body:
        if child.tag == "geom":
            yield child.get("name", "")
        elif child.tag == "frame" and (deep or "name" not in child.attrib):
            yield from _geoms(child, deep)


def _joints_above(model: mujoco.MjModel, body: int) -> Iterator[int]:
    while body > 1:
        first = int(model.body_jntadr[body])
        yield from reversed(range(first, first + model.body_jntnum[body]))
        body = int(model.body_parentid[body])


def _pieces(model: mujoco.MjModel, data: mujoco.MjData, shape: str) -> list[Points]:
    """Return ellipsoids whose hull is the shape, each (4, 3): its centre, then its half axes."""
    geom = model.geom(shape).id
    kind, size = _KIND(model.geom_type[geom]), model.geom_size[geom]
    centres, radii = np.zeros((1, 3)), np.zeros(3)
    if kind == _KIND.mjGEOM_MESH:
        centres = mesh_vertices(model, geom).astype(float)
    elif kind == _KIND.mjGEOM_BOX:
        centres = np.array([*product((-1, 1), repeat=3)]) * size
    elif kind == _KIND.mjGEOM_ELLIPSOID:
        radii = size
    else:
        radii = size[0] * np.array([1, 1, kind != _KIND.mjGEOM_CYLINDER])
        if kind != _KIND.mjGEOM_SPHERE:
            centres = np.outer([-1, 1], [0, 0, size[1]])
    axes = data.geom_xmat[geom].reshape(3, 3).T
    return [np.vstack([data.geom_xpos[geom] + c @ axes, radii[:, None] * axes]) for c in centres]
