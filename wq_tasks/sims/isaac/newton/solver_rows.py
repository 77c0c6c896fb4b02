"""One constraint row of MuJoCo's problem, or one elliptic contact: its force and its curvature.

The costs are those of MuJoCo's documentation, under "Computation".
"""

import mujoco
import warp as wp
from mujoco_warp._src.types import vec5

_KIND = mujoco.mjtConstraint
_LAST_EQUALITY, _LAST_FRICTION = int(_KIND.mjCNSTR_EQUALITY), int(_KIND.mjCNSTR_FRICTION_TENDON)
_FIRST_CONTACT, _ELLIPTIC = (
    int(_KIND.mjCNSTR_CONTACT_FRICTIONLESS),
    int(_KIND.mjCNSTR_CONTACT_ELLIPTIC),
)


@wp.struct
class Rows:
    """MuJoCo Warp's constraints under their own names, and our notes on each, (worlds, rows).

    `span` is how many rows of one contact start here, and for its others how far back that is.
    `state` is the row's acceleration less `aref`, its change along the search, its coefficient of
    friction if it is in an elliptic cone, and `D`. `curvature` is the row's own, its share of a
    sliding contact's direction, and the weights of that contact's two outer products.
    """

    type: wp.array2d[int]
    id: wp.array2d[int]
    D: wp.array2d[float]
    aref: wp.array2d[float]
    frictionloss: wp.array2d[float]
    force: wp.array2d[float]
    J: wp.array3d[float]
    J_rownnz: wp.array2d[int]
    J_rowadr: wp.array2d[int]
    J_colind: wp.array3d[int]
    friction: wp.array[vec5]
    impratio_invsqrt: wp.array[float]
    span: wp.array2d[int]
    state: wp.array2d[wp.vec4]
    curvature: wp.array2d[wp.vec4]


@wp.func
def _same(rows: Rows, world: int, a: int, b: int) -> bool:
    return rows.type[world, a] == rows.type[world, b] and rows.id[world, a] == rows.id[world, b]


@wp.func
def start_row(rows: Rows, world: int, row: int, count: int) -> None:
    """Note what the row is, and its state with no acceleration."""
    first = int(row)
    end = int(row + 1)
    scale = float(0.0)
    if rows.type[world, row] >= _FIRST_CONTACT:
        while first > 0 and _same(rows, world, row, wp.max(first - 1, 0)):
            first -= 1
        while first == row and end < count and _same(rows, world, row, wp.min(end, count - 1)):
            end += 1
    if rows.type[world, row] == _ELLIPTIC:
        scale = rows.friction[rows.id[world, row]][wp.max(row - first - 1, 0)]
        if first == row:
            scale *= rows.impratio_invsqrt[world % rows.impratio_invsqrt.shape[0]]
    rows.span[world, row] = wp.where(first == row, end - row, first - row)
    rows.state[world, row] = wp.vec4(-rows.aref[world, row], 0.0, scale, rows.D[world, row])


@wp.func
def evaluate(rows: Rows, world: int, row: int, step: float, keeps: bool) -> wp.vec2:
    """The cost's two derivatives, `step` along the search. `keeps` notes force and curvature."""
    kind = rows.type[world, row]
    own = rows.state[world, row]
    error = own[0] + step * own[1]
    curvature = wp.vec4(own[3], 0.0, 0.0, 0.0)
    force = -own[3] * error
    bend = float(0.0)
    if kind == _ELLIPTIC:
        first = row + wp.min(rows.span[world, row], 0)
        head = rows.state[world, first]
        mu = head[2]
        squares = float(0.0)
        along = float(0.0)
        for other in range(first + 1, first + rows.span[world, first]):
            each = rows.state[world, other]
            scaled = each[2] * (each[0] + step * each[1])
            squares += scaled * scaled
            along += scaled * each[2] * each[1]
        normal, tangent = mu * (head[0] + step * head[1]), wp.sqrt(squares)
        if normal >= mu * tangent:
            curvature = wp.vec4()
            force = 0.0
        elif mu * normal + tangent > 0.0:
            radial = head[3] / (1.0 + mu * mu)
            around = radial * (mu * tangent - normal) / (mu * tangent)
            if row == first:
                along /= tangent
                curvature = wp.vec4(0.0, 0.0, radial, around)
                force = around * tangent
                bend = radial * (own[1] - along) * (own[1] - along) - around * along * along
            else:
                squared = own[2] * own[2]
                curvature = wp.vec4(around * squared, squared * error / tangent, 0.0, 0.0)
                force = -around * squared * error
    elif kind > _LAST_EQUALITY:
        held = wp.max(force, 0.0)
        if kind <= _LAST_FRICTION:
            held = wp.clamp(force, -rows.frictionloss[world, row], rows.frictionloss[world, row])
        if held != force:
            curvature = wp.vec4()
            force = held
    if keeps:
        rows.force[world, row] = force
        rows.curvature[world, row] = curvature
    return wp.vec2(-force * own[1], bend + curvature[0] * own[1] * own[1])
