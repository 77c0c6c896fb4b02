"""The report's opening: where a policy breaks, which motor is nearest its limit, what it lacks."""

from collections.abc import Iterator

import numpy as np

from wq_results.phrases import counted, some
from wq_results.ranking.standing import BreakingPoint, Standing
from wq_results.report.engineering.faults import (
    calm,
    commonest,
    falls_text,
    find_faults,
)
from wq_results.report.engineering.probe import AXES, Probe, Responses
from wq_results.report.wording import breach_text, number, percent

_MOST_LIMITS = 6
# A faster drift is not standing, in m/s or rad/s.
_STILL = 0.15
_MOVES = (
    ("go backward", "go forward"),
    ("go right", "go left"),
    ("turn right on the spot", "turn left on the spot"),
)


def answers(standing: Standing, probe: Probe | None) -> dict[str, list[str]]:
    """Return sentences, under the question that they answer."""
    lacks = list(_lacks(standing, probe))
    found = {
        "Where it breaks": list(_breaks(standing)),
        "Motor nearest its limit": list(_motors(standing, probe)),
        "What it cannot do": lacks or ["These episodes show nothing amiss."],
    }
    return {question: lines for question, lines in found.items() if lines}


def _breaks(standing: Standing) -> Iterator[str]:
    def shortfall(point: BreakingPoint) -> tuple[bool, int]:
        """Within its own training first, and then by how few rungs it climbs."""
        rungs = (r.scenario for r in standing.scenarios if r.scenario.axis == point.axis)
        rung = next(each.rung for each in rungs if each.severity == point.breaks_at)
        return not point.breaks_where_trained, rung or 0

    points = standing.breaking_points
    broken = sorted((point for point in points if point.breaks_at is not None), key=shortfall)
    for point in broken[:_MOST_LIMITS]:
        held = "the first rung" if point.holds_to is None else f"holds to {number(point.holds_to)}"
        held += ", inside its trained range" * point.breaks_where_trained
        severity = f"{number(point.breaks_at or 0)} {point.unit}".strip()
        yield f"{point.axis.replace('_', ' ')} at {severity} ({held})."
    if len(broken) > _MOST_LIMITS:
        yield f"Later on {counted(len(broken) - _MOST_LIMITS, 'more ladder')}: see below."
    if points and not broken:
        yield "On no ladder of this suite. wq limits goes on until it does."

    episodes = sum(result.episodes for result in standing.scenarios)
    falls = round(sum(r.episodes * (1 - r.survival) for r in standing.scenarios))
    causes = falls_text(standing)
    yield f"It falls in {falls:,} of {counted(episodes, 'episode')}{f': {causes}' * bool(causes)}."
    if not points:
        yield "This suite has no ladder of severities. wq limits finds its breaking points."


def _motors(standing: Standing, probe: Probe | None) -> Iterator[str]:
    usual = calm(standing)
    if motor := commonest(usual.labels.get("hottest_motor")):
        heat, saturation = (usual.metrics[name] for name in ("motor_heat", "torque_saturation"))
        where = f" in {usual.scenario.name}" * (len(standing.scenarios) > 1)
        yield f"{motor} runs hottest{where}, at an RMS of {percent(heat)} of its limit."
        if saturation >= 0.001:
            yield f"Some motor gives all that it has in {saturation:.1%} of steps{where}."
        worst = max(standing.scenarios, key=lambda result: result.metrics.get("motor_heat", 0))
        if worst is not usual:
            yield (
                f"The hottest scenario is {worst.scenario.name}: "
                f"{commonest(worst.labels['hottest_motor'])} at "
                f"{percent(worst.metrics['motor_heat'])}."
            )
    if probe and probe.motors:
        peaks = {each.name: float(np.quantile(abs(each.load), 0.999)) for each in probe.motors}
        name = max(peaks, key=peaks.__getitem__)
        yield f"{name} has the highest peaks, at {percent(peaks[name])} of what it can give."
    if (share := usual.metrics.get("joint_limit_share", 0)) >= 0.01:
        yield f"A joint is at the end of its range in {percent(share)} of steps."


def _lacks(standing: Standing, probe: Probe | None) -> Iterator[str]:
    if standing.does_task is False:
        yield "It does not do the task."
    if standing.breaches:
        yield f"It breaks a requirement: {breach_text(standing)}."
    for fault in find_faults(standing):
        yield f"{fault.name.capitalize()}: {fault.evidence}."
    if probe and probe.responses:
        yield from _unfollowed(probe.responses)
    failed = [r.scenario for r in standing.scenarios if r.holds is False and not r.scenario.axis]
    if failed and len(standing.scenarios) > 1:
        yield f"It fails in {some([scenario.name for scenario in failed])}."
    points = standing.breaking_points
    if never := [p.axis for p in points if p.breaks_at is not None and p.holds_to is None]:
        yield f"It holds on no rung of {some(never)}."


def _unfollowed(responses: Responses) -> Iterator[str]:
    """Of each axis alone, name the largest command either way that it does not half follow."""
    commands, reached = responses.commands, responses.reached
    axes_asked = np.count_nonzero(commands, axis=1)
    for axis, (moves, (_, unit)) in enumerate(zip(_MOVES, AXES, strict=True)):
        for sign, move in zip((-1, 1), moves, strict=True):
            asked, got = sign * commands[:, axis], sign * reached[:, axis]
            ignored = (axes_asked == 1) & (asked > 0) & (got < asked / 2)
            if ignored.any():
                row = (asked * ignored).argmax()
                told = f"{number(asked[row])} {unit}"
                yield f"It does not {move} at {told}: it reaches {got[row]:z.2f}."
    if (abs(reached[axes_asked == 0]) > _STILL).any():
        yield "It does not stand still when told to."
    if falls := int(responses.fell.sum()):
        yield f"It falls on flat ground under {falls} of {len(commands)} steady commands."
