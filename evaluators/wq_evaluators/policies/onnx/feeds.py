"""Which numbers an input of a network is given, and where each goes in its shape."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_evaluators.policies.checks import check_size
from wq_evaluators.policies.onnx.names import Shape
from wq_onboard.contract import EVERY_OBSERVATION, STEP_COUNTER, Contract
from wq_onboard.wiring import layout

type Sources = tuple[str, ...]


class Feed(NamedTuple):
    """Columns of the `Pool`, in an input's shape. A fixed batch repeats them over its `rows`."""

    columns: NDArray[np.int64]
    rows: int
    frames: int


@dataclass(frozen=True)
class Pool:
    """All that can be fed, side by side: the observation, the step counter, then each latent."""

    contract: Contract
    latents: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def _places(self) -> dict[tuple[int, int], int]:
        places = layout(self.contract.inputs, self.contract.history)
        return {place: column for column, place in enumerate(places)}

    def numbers(self, sources: Sources) -> list[tuple[int, int]]:
        """Return each number's column and its age in steps.

        Neighbouring observations are laid out as the task's `history` lays out all of them.
        """
        blocks, widths = self.contract.inputs, {STEP_COUNTER: 1, **self.latents}
        starts = dict(
            zip(widths, accumulate(widths.values(), initial=self.contract.obs_width), strict=False)
        )
        frame = [block.name for block in blocks for _ in range(block.width)]
        named = {EVERY_OBSERVATION: blocks} | {block.name: (block,) for block in blocks}

        def kind(source: str) -> str | None:
            name, _, part = source.partition(".")
            return part if name in named else None

        numbers: list[tuple[int, int]] = []
        for part, group in groupby(sources, kind):
            if part is None:
                numbers += [(starts[name] + i, 0) for name in group for i in range(widths[name])]
                continue
            chosen = [block for source in group for block in named[source.partition(".")[0]]]
            columns = [frame.index(block.name) + i for block in chosen for i in range(block.width)]
            numbers += [
                (self._places[columns[column], lag], lag)
                for column, lag in layout(chosen, self.contract.history)
                if part in ("", "past" if lag else "now")
            ]
        return numbers

    def feed(
        self, sources: Sources, shape: Shape, frames_axis: int = -2, *, fold: bool = False
    ) -> Feed | None:
        """Return `sources` in an input of this shape, if they fit it as one row or as frames.

        With `fold`, a single frame may also fill several axes, as a scan fills an image.
        """
        check_size(8 * math.prod(size or 1 for size in shape))
        if not (numbers := self.numbers(sources)):
            return None
        columns, lags = np.array(numbers).T
        counts, last = np.unique(lags, return_counts=True)[1], len(shape) - 1
        if not shape:
            return Feed(columns.reshape(()), 1, 1) if len(columns) == 1 else None
        options = [(columns, [last])]
        axis = frames_axis % len(shape)
        # A free first axis is the batch, unless it is said to count frames.
        if last and len(set(counts)) == 1 and (axis or shape[0] or frames_axis == 0):
            oldest_first = self.contract.history.order == "oldest_first"
            by_age = columns[np.argsort(-lags if oldest_first else lags, kind="stable")]
            grid = by_age.reshape(len(counts), -1)
            options.append((grid.T, [last - 1, last]) if axis == last else (grid, [axis, last]))
        if fold and len(counts) == 1 and math.prod(shape[1:]) == len(columns):
            options.append((columns.reshape(shape[1:]), list(range(1, len(shape)))))
        for values, axes in options:
            sizes = [values.shape[axes.index(i)] if i in axes else 1 for i in range(len(shape))]
            rows = 1 if 0 in axes else shape[0] or 1
            full = [rows * sizes[0], *sizes[1:]]
            if all(size in (0, wanted) for size, wanted in zip(shape, full, strict=True)):
                return Feed(np.broadcast_to(values.reshape(sizes), full), rows, len(counts))
        return None

    def guesses(self) -> Iterator[Sources]:
        """Yield what an input might take, likeliest first. Only a message may go by these."""
        names = [block.name for block in self.contract.inputs]
        yield from ((EVERY_OBSERVATION,), (f"{EVERY_OBSERVATION}.now",))
        for count in range(len(names) - 1, 0, -1):
            yield from (tuple(names[i : i + count]) for i in range(len(names) - count + 1))
