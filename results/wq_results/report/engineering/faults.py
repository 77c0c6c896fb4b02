"""The faults that a policy's stored episodes show, by their everyday names."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wq_results.ranking.standing import ScenarioResult, Standing
from wq_results.report.wording import Grid, breach_text, flagged_name, number, percent

# Sound policies follow over half of each command.
_DEAD = 0.25
# Noise alone reverses a torque in two steps of three. More is an oscillation, and so is less if
# each change is as large as the second pair says.
_CHATTER, _VIOLENT_CHATTER = 0.75, (0.5, 0.45)


class Fault(NamedTuple):
    name: str
    evidence: str


def calm(standing: Standing) -> ScenarioResult:
    """Return the scenario that shows the policy's own habits, and not what a stress does to it."""
    return max(
        standing.scenarios,
        key=lambda r: (
            r.scenario.name == "nominal",
            r.scenario.axis is None,
            "forward_response" in r.metrics,
            r.score,
        ),
    )


def find_faults(standing: Standing) -> list[Fault]:
    result = calm(standing)
    # One that mostly falls has had no time to follow anything.
    commands = _of_commands(result.metrics) if result.survival >= 0.5 else ()
    return [*_of_gait(result), *commands, *_of_motors(result.metrics)]


def commonest(counts: Mapping[str, int] | None) -> str | None:
    return max(counts, key=counts.__getitem__) if counts else None


def falls_text(standing: Standing) -> str:
    """Count the falls by their cause, as in `tilt 12, collapse 3`."""
    causes = standing.labels.get("fall_cause", {})
    return ", ".join(f"{cause} {count:,}" for cause, count in Counter(causes).most_common())


def habits(standings: Sequence[Standing], *, with_breaches: bool = False) -> Grid:
    """One row per policy, with only the columns that some policy has an entry in."""
    columns: dict[str, Sequence[str | None]] = {
        "gait": [commonest(calm(s).labels.get("gait")) for s in standings],
        "hottest motor": [commonest(calm(s).labels.get("hottest_motor")) for s in standings],
        "falls": [falls_text(s) for s in standings],
        "faults": [", ".join(fault.name for fault in find_faults(s)) for s in standings],
        "requirements broken": [breach_text(s) * with_breaches for s in standings],
    }
    kept = {title: cells for title, cells in columns.items() if any(cells)}
    rows = zip(map(flagged_name, standings), *kept.values(), strict=True)
    return Grid(["policy", *kept], [[cell or "-" for cell in row] for row in rows])


def _of_gait(result: ScenarioResult) -> Iterator[Fault]:
    gaits, lame = (result.labels.get(column, {}) for column in ("gait", "lame_foot"))
    if not (walks := sum(gaits.values())):
        return
    # A sound robot favours the side that it is sent to, so one foot must be lame beyond chance.
    if (foot := commonest(lame)) and lame[foot] >= walks / 2 + math.sqrt(walks):
        share = percent(lame[foot] / walks)
        yield Fault("limp", f"in {share} of episodes, {foot} lifts or bears less than its mirror")
    swing_cm, rate_hz = 100 * result.metrics["swing_height_m"], result.metrics["step_rate_hz"]
    evidence = {
        "pronk": "all its feet leave the ground together",
        "shuffle": f"each foot lifts {number(swing_cm)} cm, {number(rate_hz)} times a second",
    }
    for gait, text in evidence.items():
        if gaits.get(gait, 0) > walks / 3:
            yield Fault(gait, text)


def _of_commands(metrics: Mapping[str, float]) -> Iterator[Fault]:
    for axis in ("forward", "sideways", "yaw"):
        if (response := metrics.get(f"{axis}_response", 1)) < -_DEAD:
            yield Fault(f"reversed {axis} command", "it goes the other way")
        elif response < _DEAD:
            yield Fault(f"dead {axis} command", f"it follows {percent(max(response, 0))} of it")


def _of_motors(metrics: Mapping[str, float]) -> Iterator[Fault]:
    reversals, change = (metrics.get(name, 0) for name in ("torque_chatter", "torque_change"))
    if reversals > _CHATTER or (reversals > _VIOLENT_CHATTER[0] and change > _VIOLENT_CHATTER[1]):
        yield Fault(
            "chatter",
            f"a motor's torque reverses in {percent(reversals)} of steps, and changes by "
            f"{change:.0%} of its limit a step",
        )
