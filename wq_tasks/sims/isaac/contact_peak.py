"""Newton's own collision pipeline, with a record of the most contacts that it ever found."""

from typing import Any

import warp as wp


@wp.kernel(enable_backward=False)  # type: ignore[untyped-decorator]
def _keep_larger(count: wp.array[int], peak: wp.array[int]) -> None:
    peak[0] = wp.max(peak[0], count[0])


class ContactPeak:
    """The solver drops contacts past its limit before its own overflow flag can see them."""

    def __init__(self, pipeline: Any, device: Any) -> None:
        self._pipeline, self._peak = pipeline, wp.zeros(1, dtype=int, device=device)

    @property
    def most(self) -> int:
        """Waits for the host."""
        return int(self._peak.numpy()[0])

    def collide(self, state: Any, contacts: Any) -> None:
        self._pipeline.collide(state, contacts)
        arrays = [contacts.rigid_contact_count, self._peak]
        wp.launch(_keep_larger, dim=1, inputs=arrays, device=self._peak.device)
