"""Short names for policy files, most of which are called policy.onnx."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

_GENERIC = {"policy", "best", "exported"}


def short_names(paths: Sequence[Path]) -> list[str]:
    """Return for each path the shortest ending that no other path shares."""
    # Not `resolve`: the name a user gave a link says more than its target's.
    options = [_endings(Path(os.path.abspath(path))) for path in paths]  # noqa: PTH100
    uses = Counter(ending for endings in options for ending in set(endings))
    return [next((e for e in endings if uses[e] == 1), endings[-1]) for endings in options]


def _endings(path: Path) -> list[str]:
    """Return the candidate names of an absolute path, best first."""
    telling = list(path.with_suffix("").parts[1:])
    while len(telling) > 1 and telling[-1] in _GENERIC:
        telling.pop()
    # Whole file names come last, for files that differ only in what was dropped above.
    return [
        *("/".join(telling[-count:]) for count in range(1, len(telling) + 1)),
        *("/".join(path.parts[-count:]) for count in range(2, len(path.parts))),
        str(path),
    ]
