"""What a calibration found, as data and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wq_results.report.terminal import open_console, print_grid, print_note
from wq_results.report.wording import Grid
from wq_tasks.robots.actuators import Loss
from wq_tasks.robots.reading import listed

# Each fitted key of a task file's `robot`, and its name in a sentence.
LOSSES: dict[Loss, str] = {
    "armature": "armature",
    "friction": "dry friction",
    "viscous_friction": "viscous friction",
}


class Estimate(NamedTuple):
    """A fitted value, and the range that the log allows."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True)
class JointFit:
    armature: Estimate
    friction: Estimate
    viscous_friction: Estimate
    held_out_error_rad: float


@dataclass(frozen=True)
class Calibration:
    """`joints` are those that moved. Errors are RMS over them, of one replay of the whole log.

    `uncalibrated_error_rad` is the held-out error with the task's own losses and delay.
    `confounded` maps two kinds of value to the joints in which the log cannot tell them apart.
    """

    log: Path
    joints: Mapping[str, JointFit]
    delay_s: Estimate
    fitted_error_rad: float
    held_out_error_rad: float
    uncalibrated_error_rad: float
    held_out_s: float
    confounded: Mapping[tuple[str, str], Sequence[str]]
    notes: Sequence[str]

    def sentences(self) -> list[str]:
        def where(names: Sequence[str]) -> str:
            return "any joint" if len(names) == len(self.joints) > 1 else listed(names)

        said = [
            f"On the last {self.held_out_s:.1f} s of {self.log.name}, which the fit never saw, a "
            f"replay errs by {self.held_out_error_rad:.2g} rad RMS; with the task's own values, by "
            f"{self.uncalibrated_error_rad:.2g}. Where it was fitted, it errs by "
            f"{self.fitted_error_rad:.2g}.",
            f"The delay, in ms, is {Estimate(*(1000 * each for each in self.delay_s))}.",
        ]
        for (one, other), names in self.confounded.items():
            said.append(f"The log cannot tell {one} from {other} in {where(names)}.")
        for key, kind in LOSSES.items():
            if names := [name for name, fit in self.joints.items() if not getattr(fit, key).low]:
                said.append(f"It cannot tell {kind} from none in {where(names)}.")
        return [*said, *self.notes]


def print_calibration(found: Calibration) -> None:
    rows = [
        [name, *(str(getattr(fit, key)) for key in LOSSES), f"{fit.held_out_error_rad:.4f}"]
        for name, fit in found.joints.items()
    ]
    console = open_console()
    print_grid(console, Grid(["joint", *LOSSES.values(), "held-out error"], rows))
    for sentence in found.sentences():
        print_note(console, sentence, style="")
