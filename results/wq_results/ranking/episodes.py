"""One policy's episodes as compact arrays, and the pairing of several policies' episodes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_common.files import Location, digest
from wq_results.ranking.entrants import Entrant
from wq_results.ranking.statistics import Floats, Indices, scenario_mean
from wq_results.store.run import read_parts
from wq_results.store.schema import EPISODES, LABEL_COLUMNS, SETTING_COLUMNS

# Float columns that are no metrics of a policy.
VERDICT_COLUMNS = ("idle_score", "stood")


@dataclass(frozen=True)
class Scenario:
    """A scenario of a suite. All but the name is None unless it is a rung of a ladder."""

    name: str
    axis: str | None
    rung: int | None
    severity: float | None
    unit: str | None


@dataclass(frozen=True)
class Episodes:
    """One policy's episodes, each once, in order of `key`. Every array is `(episodes,)`."""

    # Column -> value -> a run folder in which that value was seen.
    settings: Mapping[str, Mapping[str, Location]]
    scenarios: tuple[Scenario, ...]
    # Equal wherever scenario, seed and episode number are equal.
    key: NDArray[np.int64]
    scenario: Indices
    seed: NDArray[np.int64]
    number: NDArray[np.int64]
    score: Floats
    # What doing nothing scores; NaN in rows of earlier releases.
    idle_score: Floats
    # Whether the robot coped, as 1 or 0. NaN where the objective leaves that to the score.
    stood: Floats
    survived: NDArray[np.bool_]
    blew_up: NDArray[np.bool_]
    steps: NDArray[np.int32]
    # NaN where a metric does not apply.
    metrics: Mapping[str, Floats]
    # For each column of words: those that occur, and each episode's place among them, or -1.
    labels: Mapping[str, tuple[Sequence[str], Indices]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.key)

    def setting(self, column: str) -> str:
        return next(iter(self.settings[column]))

    def mean_score(self) -> float:
        return scenario_mean(self.score, self.scenario)

    def take(self, rows: Indices) -> Self:
        """Keep these rows, and the scenarios that they belong to."""
        kept = np.bincount(self.scenario[rows]) > 0
        arrays: dict[str, Any] = {
            name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        return replace(
            self,
            **arrays | {"scenario": (np.cumsum(kept) - 1)[arrays["scenario"]]},
            scenarios=tuple(self.scenarios[index] for index in np.flatnonzero(kept)),
            metrics={name: values[rows] for name, values in self.metrics.items()},
            labels={name: (words, places[rows]) for name, (words, places) in self.labels.items()},
        )


def read_all(entrants: Sequence[Entrant]) -> list[Episodes]:
    """Read each entrant's episodes, on a few threads, since Arrow decodes without the GIL."""
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return list(pool.map(_read_episodes, (entrant.parts for entrant in entrants)))


def _read_episodes(parts: Sequence[Location]) -> Episodes:
    """Read one policy's parts. An episode that several of them hold counts once."""
    by_run: dict[Location, list[pa.Table]] = {}
    for part, table in zip(parts, read_parts(parts), strict=True):
        by_run.setdefault(part.parent.parent, []).append(table)
    tables = {root: _concat(tables) for root, tables in by_run.items()}
    settings = {
        column: {v: root for root, t in tables.items() for v in t[column].unique().to_pylist()}
        for column in SETTING_COLUMNS
    }
    table = _concat(list(tables.values()))
    scenarios, scenario = _scenarios(table)
    blew_up = _encode(table["outcome"], ["blew_up"]) == 0
    seed, number = (_array(table[name], np.int64) for name in ("seed", "episode"))
    metrics = {
        column.name: _array(table[column.name], np.float64, np.nan)
        for column in table.schema
        if column.name not in EPISODES.names and pa.types.is_floating(column.type)
    }
    labels = {
        name: (words, _encode(table[name], words))
        for name in LABEL_COLUMNS
        if name in table.column_names and (words := table[name].unique().drop_null().to_pylist())
    }
    idle_score, stood = (metrics.pop(name, np.full(len(seed), np.nan)) for name in VERDICT_COLUMNS)
    episodes = Episodes(
        settings=settings,
        scenarios=scenarios,
        key=_keys(scenarios, scenario, seed) + number,
        scenario=scenario,
        seed=seed,
        number=number,
        idle_score=idle_score,
        stood=stood,
        # An episode without a score is a failure, never a gap in the average.
        score=np.nan_to_num(_array(table["score"], np.float64), posinf=0.0, neginf=0.0),
        survived=_array(table["survived"], np.uint8).astype(bool) & ~blew_up,
        blew_up=blew_up,
        steps=_array(table["steps"], np.int32),
        metrics=metrics,
        labels=labels,
    )
    return episodes.take(np.unique(episodes.key, return_index=True)[1])


def require_same_settings(
    everyone: Sequence[Episodes], columns: Sequence[str] = SETTING_COLUMNS
) -> None:
    """Refuse episodes that differ in any of `columns`, naming each difference."""
    differences = []
    for column in columns:
        seen = {value: root for one in everyone for value, root in one.settings[column].items()}
        if len(seen) > 1:
            values = " but ".join(f"{value!r} in {root}" for value, root in seen.items())
            differences.append(f"{column} is {values}")
    if differences:
        raise WqError(f"these results cannot be compared: {'; '.join(differences)}")


def keep_shared(everyone: Sequence[Episodes]) -> list[Episodes]:
    """Cut each policy's episodes down to those that all have, so that their rows line up."""
    shared = reduce(_intersect, (one.key for one in everyone))
    if not len(shared):
        raise WqError(
            "these policies have no episode in common; "
            "evaluate them all to the end, with the same --seed"
        )
    return [
        one if len(one) == len(shared) else one.take(np.searchsorted(one.key, shared))
        for one in everyone
    ]


def in_order(scenarios: Iterable[Scenario]) -> list[Scenario]:
    """Plain ones first, and then ladder by ladder."""
    return sorted(scenarios, key=lambda s: (s.axis or "", s.rung or 0, s.name))


def _intersect(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.intersect1d(first, second, assume_unique=True)


def _concat(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _array[T: np.number](column: pa.ChunkedArray, dtype: type[T], null: float = 0) -> NDArray[T]:
    """Copy an Arrow column. Its own `to_numpy` imports pandas, which outlasts a small ranking."""
    flat = column.cast(pa.from_numpy_dtype(dtype)).combine_chunks()
    values = np.full(len(flat), null, dtype)
    values[np.from_dlpack(flat.is_valid().cast(pa.uint8())) == 1] = np.from_dlpack(flat.drop_null())
    return values


def _encode(column: pa.ChunkedArray, names: Sequence[Any]) -> Indices:
    """Return each row's place in `names`, or -1, without making a Python string per row."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    place = {name: index for index, name in enumerate(names)}
    places = np.array([place.get(name, -1) for name in encoded.dictionary.to_pylist()])
    return np.asarray(places[np.from_dlpack(encoded.indices).astype(np.intp)], dtype=np.intp)


def _scenarios(table: pa.Table) -> tuple[tuple[Scenario, ...], Indices]:
    """Return the scenarios `in_order`, and each row's."""
    names = table["scenario"].unique().to_pylist()
    met = _encode(table["scenario"], names)
    described = table.select(["scenario", "axis", "rung", "severity", "unit"])
    found = [
        Scenario(*(column[int(row)].as_py() for column in described.columns))
        for row in np.unique(met, return_index=True)[1]
    ]
    ordered = in_order(found)
    place = {scenario.name: index for index, scenario in enumerate(ordered)}
    return tuple(ordered), np.array([place[name] for name in names], dtype=np.intp)[met]


def _keys(
    scenarios: Sequence[Scenario], scenario: Indices, seed: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Hash scenario and seed to 60 bits each, so that no codebook is shared."""
    seeds, place = np.unique(seed, return_inverse=True)
    of_scenario = np.array([int(digest(s.name)[:15], 16) for s in scenarios])
    of_seed = np.array([int(digest(int(s))[:15], 16) for s in seeds])
    return np.asarray(of_scenario[scenario] + of_seed[place])
