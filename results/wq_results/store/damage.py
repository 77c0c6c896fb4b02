"""Finding the parts that a run has lost, or that no longer read as they were written."""

import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from wq_common.errors import WqError
from wq_common.files import Location
from wq_results.store.run import (
    HOW_TO_REPAIR,
    MANIFEST,
    DamagedPartError,
    Row,
    Run,
    count_rows,
    map_parts,
    owner_of,
    read_part,
)
from wq_results.store.schema import SCHEMAS, Dataset


@dataclass(frozen=True)
class Damage:
    """A part that is missing or damaged. `owner` is the id of its policy, or else of its trial.

    `file` holds a `*` where the name of a lost part is not known.
    """

    dataset: Dataset
    owner: str
    file: Location
    cause: str

    def __str__(self) -> str:
        return f"{self.file} {self.cause}"


@dataclass(frozen=True)
class Survey:
    """What a run holds that is sound, and what it lacks.

    Attributes:
        trials: Rows by trial id, as `policies` are by policy id.
        parts: Each policy's episode parts, which hold `rows` episodes.
        unreadable: The damaged parts, which are also in `damage`.
    """

    trials: Mapping[str, Row]
    policies: Mapping[str, Row]
    parts: Mapping[str, list[Location]]
    rows: Counter[str]
    unreadable: tuple[Location, ...]
    damage: tuple[Damage, ...]

    def discard(self) -> None:
        """Delete the damaged parts, so that they can be made again. The run must be claimed."""
        for part in self.unreadable:
            part.unlink(missing_ok=True)

    def require_whole(self) -> None:
        if self.damage:
            raise damage_error(self.damage)


def damage_error(damage: Collection[Damage]) -> WqError:
    first, *others = damage
    more = f", and {len(others)} more (see `wq status`)" if others else ""
    return WqError(f"the run is damaged: {first}{more}; {HOW_TO_REPAIR}")


def survey(run: Run, *, will_rank: bool = False) -> Survey:
    """Read every part against its checksums, and hold what is there against what should be.

    With `will_rank`, the episodes that any ranking reads next are only counted here.
    """
    found = _survey(run, will_rank)
    # A writer may have added or removed something between two of the looks.
    return _survey(run, will_rank) if found.damage else found


def _survey(run: Run, will_rank: bool) -> Survey:
    # Whatever names a part is read before that part, since it was written after it.
    command, played = run.note("command"), run.note("played")
    broken: list[Damage] = []
    trials = _rows_by_owner(run, "trials", broken)
    listed = run.parts("episodes")
    policies = _rows_by_owner(run, "policies", broken)

    best = {row["best_policy_id"] for row in trials.values() if row["state"] != "stalled"}

    def count(part: Location) -> int:
        ranked = not trials or owner_of(part) in best
        return count_rows(part) if will_rank and ranked else len(read_part(part))

    parts: dict[str, list[Location]] = {}
    rows: Counter[str] = Counter()
    for part, held in _sound("episodes", listed, count, broken):
        parts.setdefault(owner_of(part), []).append(part)
        rows[owner_of(part)] += held

    def absent(dataset: Dataset, owner: str, name: str, cause: str = "is missing") -> Damage:
        return Damage(dataset, owner, run.root / dataset / name, cause)

    present = {
        "episodes": {part.name for part in listed},
        "policies": {f"{owner}.parquet" for owner in policies},
        "trials": {f"{owner}.parquet" for owner in trials},
    }
    lost = [
        absent(dataset, owner_of(run.root / dataset / name), name)
        for dataset in SCHEMAS
        for name in command.get("parts", {}).get(dataset, ())
        if name not in present[dataset]
    ]
    # A command that was killed left no list, nor did those of earlier releases.
    kind = run.identity().get("kind") if (run.root / MANIFEST).is_file() else None
    if kind in ("sweep", "evaluation"):
        if kind == "sweep":
            owed = _judged_rows(trials, policies, rows)
        else:
            unlisted = command.get("ending") == "finished" and "parts" not in command
            owed = dict.fromkeys(policies if unlisted else (), 1) | played.get("rows", {})
        lost += [
            absent("episodes", owner, f"{owner}-*.parquet", _lack(policies.get(owner), rows[owner]))
            for owner, least in owed.items()
            if rows[owner] < least
        ]
        named = {row["trial_id"] for row in policies.values()} - {None}
        lost += [absent("trials", t, f"{t}.parquet") for t in sorted(named - trials.keys())]
        unnamed = (owed.keys() | parts.keys()) - policies.keys()
        lost += [absent("policies", p, f"{p}.parquet") for p in sorted(unnamed)]

    damage = {(each.dataset, each.owner): each for each in reversed([*broken, *lost])}
    unreadable = tuple(each.file for each in broken)
    return Survey(trials, policies, parts, rows, unreadable, tuple(reversed(damage.values())))


def _judged_rows(
    trials: Mapping[str, Row], policies: Mapping[str, Row], rows: Counter[str]
) -> dict[str, int]:
    """Return how many episodes each policy that a sweep has judged must have: as the others do."""
    judged = [each["policy_id"] for row in trials.values() for each in row["history"] or ()]
    # A warm start is judged before any checkpoint.
    judged += [owner for owner, row in policies.items() if judged and row["trial_id"] is None]
    usual = statistics.median_high([rows[owner] for owner in judged if rows[owner]] or [1])
    return dict.fromkeys(judged, usual)


def _lack(policy: Row | None, left: int) -> str:
    name = policy["policy_name"] if policy else "its policy"
    return f"lacks episodes of {name}, which has {left:,} left"


def _rows_by_owner(run: Run, dataset: Dataset, broken: list[Damage]) -> dict[str, Row]:
    tables = _sound(dataset, run.parts(dataset), read_part, broken)
    return {part.stem: row for part, table in tables for row in table.to_pylist()}


def _sound[T](
    dataset: Dataset, parts: list[Location], read: Callable[[Location], T], broken: list[Damage]
) -> Iterator[tuple[Location, T]]:
    """Yield each part with what `read` makes of it. Those that fail go into `broken`."""

    def attempt(part: Location) -> T | Damage:
        try:
            return read(part)
        except DamagedPartError as error:
            return Damage(dataset, owner_of(part), part, error.cause)

    for part, result in zip(parts, map_parts(attempt, parts), strict=True):
        if isinstance(result, Damage):
            broken.append(result)
        else:
            yield part, result
