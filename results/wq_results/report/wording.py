"""The figures and sentences that the terminal and the report both show, as plain text."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wq_common.legend import Measure
from wq_common.text import printable
from wq_results.phrases import counted, some
from wq_results.ranking.confirmation import Confirmed
from wq_results.ranking.requirements import Breach
from wq_results.ranking.standing import BreakingPoint, SeedSpread, Standing
from wq_results.ranking.verdicts import BREAKING_SURVIVAL, HOLDING_GAIN

_FEWEST_EPISODES_A_RUNG = 16
_MOST_BREACHES = 5


@dataclass(frozen=True)
class Grid:
    """A table of text, with a label in the first column."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def leaderboard(standings: Sequence[Standing]) -> Grid:
    """One row per policy. `=` marks a shared rank, and `flagged_name` the rest."""
    sharing = Counter(s.rank for s in standings)
    shown = headlines(standings)
    header = ["rank", "policy", "score", "95% interval", "worst tenth", "survival", "95% interval"]
    rows = [
        [
            "-" if s.dropped else f"{'=' * (sharing[s.rank] > 1)}{s.rank}",
            flagged_name(s),
            f"{s.score:.3f}",
            f"{s.score_low:.3f}-{s.score_high:.3f}",
            f"{s.worst_tenth:.3f}",
            percent(s.survival),
            # Rounded outwards, so that a narrow interval never reads as a point.
            f"{math.floor(100 * s.survival_low)}-{math.ceil(100 * s.survival_high)}%",
            *(headline(s, each) for each in shown),
        ]
        for s in standings
    ]
    return Grid([*header, *(each.title for each in shown)], rows)


def headlines(standings: Sequence[Standing]) -> list[Measure]:
    """The leaderboard's metrics. Where older rows lack one, its stand-in takes its place."""
    legend, shown = standings[0].legend, dict[str, Measure]()
    for each in legend.measures:
        if own := each.stands_in_for:
            older = any(each.name in s.metrics and own not in s.metrics for s in standings)
            shown[own] = each if older else legend.measure(own)
        elif each.headline:
            shown.setdefault(each.name, each)
    return [each for each in shown.values() if any(each.name in s.metrics for s in standings)]


def headline(standing: Standing, measure: Measure) -> str:
    return f"{standing.metrics[measure.name]:.3f}" if measure.name in standing.metrics else "-"


def other_metrics(standings: Sequence[Standing]) -> Grid:
    """One row per policy: metrics of the whole suite, then those of single scenarios."""
    legend, places = standings[0].legend, dict[str, set[str]]()
    above = {each.name for each in legend.measures if each.headline or each.stands_in_for}
    for result in (result for s in standings for result in s.scenarios):
        for name in result.metrics.keys() - above:
            places.setdefault(name, set()).add(result.scenario.name)
    plain = {r.scenario.name for r in standings[0].scenarios if r.scenario.axis is None}
    own = {
        name
        for name, where in places.items()
        if where <= plain and len(where) < len(standings[0].scenarios)
    }
    values = [
        {("", name): value for name, value in s.metrics.items() if name in places.keys() - own}
        | {
            (f"{result.scenario.name}: ", name): value
            for result in s.scenarios
            for name, value in result.metrics.items()
            if name in own
        }
        for s in standings
    ]
    keys = list(dict.fromkeys(key for row in values for key in row))
    rows = [
        [flagged_name(s), *(number(row[key]) if key in row else "-" for key in keys)]
        for s, row in zip(standings, values, strict=True)
    ]
    return Grid(["policy", *(place + legend.measure(name).title for place, name in keys)], rows)


def direction_note(standing: Standing) -> str:
    """Say which way is better, for the metrics that the run describes."""
    ways = {"max": "Higher", "min": "Lower"}
    measured = [each for each in standing.legend.measures if each.name in standing.metrics]
    return " ".join(
        f"{word} is better in: {'; '.join(labels)}."
        for way, word in ways.items()
        if (labels := [each.label for each in measured if each.better == way])
    )


def by_scenario(standing: Standing) -> Grid:
    """One row per scenario, for an objective with a chart: there a mean over them says little."""
    names = list(standing.metrics) if standing.legend.chart else []
    rows = [
        [
            result.scenario.name,
            *(number(result.metrics[n]) if n in result.metrics else "-" for n in names),
        ]
        for result in standing.scenarios
        if names and result.scenario.axis is None
    ]
    return Grid(["scenario", *(standing.legend.measure(name).title for name in names)], rows)


def seed_spreads(standings: Sequence[Standing]) -> Grid:
    """One row per recipe that was trained from several seeds."""
    members: dict[SeedSpread, list[str]] = {}
    for standing in standings:
        if standing.seed_spread:
            members.setdefault(standing.seed_spread, []).append(flagged_name(standing))
    rows = [
        [some(names), str(s.seeds), *(f"{x:.3f}" for x in (s.mean, s.std, s.lowest, s.highest))]
        for s, names in members.items()
    ]
    return Grid(["same settings", "seeds", "mean score", "std", "lowest", "highest"], rows)


def flagged_name(standing: Standing) -> str:
    """`!` marks blow-ups, `*` a policy that does not do the task, and `^` a broken requirement."""
    marks = "*" * (standing.does_task is False) + "^" * bool(standing.breaches)
    return flagged(standing.policy_name, standing.blow_ups) + marks


def breach_text(standing: Standing) -> str:
    """Say which requirements a policy breaks, as in `swing_height_m 0.014 is under 0.04`."""

    def one(breach: Breach) -> str:
        metric, scenario = breach.requirement.metric, breach.requirement.scenario
        name = f"{metric} in {scenario}" if scenario else metric
        if breach.value is None:
            return f"{name} was not measured"
        side = "under" if breach.value < breach.limit else "over"
        # A near miss must not read as the limit itself.
        texts = (f"{breach.value:.{digits}g}" for digits in range(3, 18))
        value = next(text for text in texts if not breach.requirement.allows(float(text)))
        return f"{name} {value} is {side} {breach.limit:g}"

    return printable(", ".join(map(one, standing.breaches)))


def breach_notices(standings: Sequence[Standing]) -> list[str]:
    """Explain `^`, a line to each of the best few that it marks."""
    if not (marked := [s for s in standings if s.breaches]):
        return []
    lead = "^ Breaks a requirement, so ranks below all that meet them."
    if len(marked) == len(standings):
        lead = "^ No policy meets the requirements."
    named = [f"{printable(s.policy_name)}: {breach_text(s)}." for s in marked[:_MOST_BREACHES]]
    more = len(marked) - len(named)
    return [lead, *named, *[f"And {more} more: see the report, CSV or JSON."] * (more > 0)]


def flagged(name: str, blow_ups: int) -> str:
    return printable(name) + "!" * (blow_ups > 0)


def number(value: float) -> str:
    """Three significant digits, with no exponent for large values."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float) -> str:
    """A whole percentage that reads 0% or 100% only when it is exactly that."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def setting(value: object) -> str:
    """A value from the trials dataset."""
    if value is None:
        return "-"
    return number(value) if isinstance(value, float) else printable(str(value))


def axis_label(axis: str, unit: str | None) -> str:
    return printable(f"{axis} ({unit})" if unit else axis)


def thin_ladder_notice(standing: Standing) -> str | None:
    """Warn where one episode's luck can move a breaking point."""
    played = [result.episodes for result in standing.scenarios if result.scenario.axis]
    if standing.searched or not played or min(played) >= _FEWEST_EPISODES_A_RUNG:
        return None
    return (
        f"These breaking points rest on {counted(min(played), 'episode')} a rung, and are partly "
        f"luck. Evaluate with --episodes {_FEWEST_EPISODES_A_RUNG} or more before you rely on one."
    )


def breaking_rule(standing: Standing) -> str:
    rungs = [result for result in standing.scenarios if result.scenario.axis]
    if standing.idle_score == 1 or all(result.stood is not None for result in rungs):
        return f"the mildest rung where under {BREAKING_SURVIVAL:.0%} {standing.legend.coping}"
    return (
        f"the mildest rung with survival under {BREAKING_SURVIVAL:.0%}, or a score under "
        f"{HOLDING_GAIN:.0%} of the way from doing nothing's to 1"
    )


def breaking_text(point: BreakingPoint) -> str:
    doubt = "?" * (point.undecided_at is not None)
    if point.breaks_at is not None:
        return number(point.breaks_at) + doubt
    return doubt if point.holds_to is None else f"holds to {number(point.holds_to)}{doubt}"


def undecided_notice(standings: Sequence[Standing]) -> str | None:
    if all(point.undecided_at is None for s in standings for point in s.breaking_points):
        return None
    return (
        "? On some rungs the policy survives, but the episodes cannot show that it does the task, "
        "so it may break sooner. Evaluate into a new folder, with enough episodes."
    )


def idle_note(standing: Standing) -> str:
    if standing.idle_score is None:
        return "What doing nothing scores is unknown for these older episodes; evaluate again."
    if standing.idle_score == 1:
        return "Standing is the task: keeping still would score 1.000, so survival decides."
    return f"Doing nothing, without falling, scores {standing.idle_score:.3f}."


def idle_notice(standings: Sequence[Standing]) -> str | None:
    """Name the policies that `*` marks."""
    names = [printable(s.policy_name) for s in standings if s.does_task is False]
    standing = standings[0].idle_score == 1
    fault = "Falls or slides away too often" if standing else "Scores no better than doing nothing"
    return f"* {fault}: {some(names)}." if names else None


def trained_text(point: BreakingPoint) -> str:
    """The trained range, as one number if it never varied, and empty if it is unknown."""
    share = f" in {percent(point.trained_share)}" if point.trained_share else ""
    return " to ".join(dict.fromkeys(map(number, point.trained or ()))) + share


def sample_note(standings: Sequence[Standing]) -> str:
    first = standings[0]
    note = f"{counted(first.episodes, 'episode')} per policy"
    note += f" in {counted(len(first.scenarios), 'scenario')}."
    if first.searched:
        note = (
            f"Scores rest on the {counted(first.episodes, 'episode')} that all share, which the "
            "search chose, and breaking points on each policy's own."
        )
    if len({s.rank for s in standings}) < len(standings):
        note += " = marks a tie: these episodes cannot tell the policy from its group's first."
    return note


def blow_up_notice(counts: Sequence[tuple[str, int]]) -> str | None:
    """Say which of these policies, given with their numbers of blow-ups, had any."""
    hit = [f"{printable(name)} ({count})" for name, count in counts if count]
    if not hit:
        return None
    episodes = counted(sum(count for _, count in counts), "episode")
    return f"! The simulator blew up in {episodes}, counted as failed: {some(hit)}."


def finished(standings: Sequence[Standing]) -> list[Standing]:
    """The policies that were judged on the same episodes, which details may set side by side."""
    return [s for s in standings if not s.dropped]


def dropped_notice(standings: Sequence[Standing]) -> str | None:
    names = [
        f"{printable(s.policy_name)} ({counted(s.episodes, 'episode')})"
        for s in standings
        if s.dropped
    ]
    if not names:
        return None
    return f"Dropped early by --top: {some(names)}. Evaluate without --top to finish them."


def confirmation_note(confirmed: Sequence[Confirmed]) -> str:
    first, seeds = confirmed[0], max(len(one.seed_scores) for one in confirmed)
    return (
        f"Each recipe was trained again on {counted(seeds, 'fresh seed')}, and "
        f"judged on {first.episodes:,} episodes of {first.suite} that the search never saw. "
        "Intervals leave out the spread between seeds. "
        f"best/ holds the best policy of {first.name} ({first.policy_id})."
    )


def confirmation_grid(confirmed: Sequence[Confirmed]) -> Grid:
    header = ["recipe", "search score", "same policy, unseen", "confirmed", "95% interval", "seeds"]
    return Grid(
        header,
        [
            [
                one.name if one.search_score is not None else f"{one.name} (baseline)",
                *("-" if x is None else f"{x:.3f}" for x in (one.search_score, one.rejudged)),
                f"{one.score:.3f}",
                f"{one.score_low:.3f}-{one.score_high:.3f}",
                f"{min(one.seed_scores):.3f}-{max(one.seed_scores):.3f}",
            ]
            for one in confirmed
        ],
    )
