"""Newton's own collision pipeline, with a record of the most that each of its buffers had to hold.

Newton drops what does not fit, at most prints a line, and clears its counts in every step.
"""

from typing import Any

import warp as wp


@wp.kernel(enable_backward=False)  # type: ignore[untyped-decorator]
def _keep_larger(addresses: wp.array[wp.uint64], peaks: wp.array[int]) -> None:
    count = wp.array(ptr=addresses[wp.tid()], shape=(1,), dtype=int)
    peaks[wp.tid()] = wp.max(peaks[wp.tid()], count[0])


class ContactPeak:
    """Stands in for `pipeline`. The solver reads the first `most_contacts` of `contacts`."""

    def __init__(self, pipeline: Any, contacts: Any, most_contacts: int) -> None:
        self._pipeline = pipeline
        self._buffers = _buffers(pipeline) | {
            "contacts": (
                contacts.rigid_contact_count,
                min(most_contacts, contacts.rigid_contact_max),
            )
        }
        addresses = [count.ptr for count, _ in self._buffers.values()]
        self._addresses = wp.array(addresses, dtype=wp.uint64, device=contacts.device)
        self._peaks = wp.zeros(len(addresses), dtype=int, device=contacts.device)

    def overflowed(self) -> list[str]:
        """Return the names of the buffers that have dropped something. Waits for the host."""
        peaks = zip(self._buffers.items(), self._peaks.numpy(), strict=True)
        return [name for (name, (_, room)), peak in peaks if peak > room]

    def collide(self, state: Any, contacts: Any) -> None:
        self._pipeline.collide(state, contacts)
        arrays = [self._addresses, self._peaks]
        wp.launch(_keep_larger, dim=len(self._peaks), inputs=arrays, device=self._peaks.device)


def _buffers(pipeline: Any) -> dict[str, tuple[Any, int]]:
    """Return each buffer's counter and its room. Newton itself watches all but the last."""
    narrow = pipeline.narrow_phase
    queries = pipeline.broad_phase_pair_count
    lists = {
        "broad phase": (pipeline.broad_phase_pair_count, pipeline.broad_phase_shape_pairs),
        "convex pairs": (narrow.gjk_candidate_pairs_count, narrow.gjk_candidate_pairs),
        "convex queries": (
            queries if narrow.sparse_gjk_pairs else narrow.gjk_candidate_pairs_count,
            narrow.split_query_results if narrow.split_gjk_mpr else None,
        ),
        "convex distances": (narrow.split_gjk_work_count, narrow.split_gjk_work_items),
        "convex manifolds": (narrow.split_manifold_work_count, narrow.split_manifold_work_items),
        "mesh pairs": (narrow.shape_pairs_mesh_count, narrow.shape_pairs_mesh),
        "mesh and plane pairs": (
            narrow.shape_pairs_mesh_plane_count,
            narrow.shape_pairs_mesh_plane,
        ),
        "mesh and mesh pairs": (narrow.shape_pairs_mesh_mesh_count, narrow.shape_pairs_mesh_mesh),
        "distance field pairs": (narrow.shape_pairs_sdf_sdf_count, narrow.shape_pairs_sdf_sdf),
        "triangle pairs": (narrow.triangle_pairs_count, narrow.triangle_pairs),
    }
    buffers = {
        name: (count, len(items))
        for name, (count, items) in lists.items()
        if count is not None and items is not None
    }
    if (reducer := narrow.global_contact_reducer) is not None:
        buffers["contact reduction table"] = (reducer.ht_insert_failures, 0)
        # This count stops at the capacity, so to reach it is the only sign.
        buffers["contacts before reduction"] = (reducer.contact_count, reducer.capacity - 1)
    return buffers
