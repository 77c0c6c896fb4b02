"""A group of actors that is kept at its size: one that dies, or whose node does, is replaced."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import ray

from wq_cluster.actors import Booking, describe, start_actor
from wq_common.errors import WqError

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_FAILED_STARTS = 5
# Ray takes about this long, at most, to declare a silent node dead.
_DIAGNOSIS_S = 120
_NODE_LOST = re.compile(r"node has died|node was terminated|node .*(drain|preempt)", re.IGNORECASE)
_LOW_MEMORY = re.compile(r"low on memory|OutOfMemory")


class WorkerLostError(Exception):
    """An actor is gone. If it went `with_node`, its work was not the cause."""

    def __init__(self, reason: str, with_node: bool = False) -> None:
        super().__init__(reason)
        self.with_node = with_node


async def answer(actor: Any, call: Any) -> Any:
    """Await an actor's call. Raises what the call raised, or `WorkerLostError`."""
    try:
        return await call
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError as first:
        error: BaseException = first
    # At first Ray knows only that the connection broke.
    with suppress(TimeoutError):
        async with asyncio.timeout(_DIAGNOSIS_S):
            while isinstance(error, ray.exceptions.ActorUnavailableError):
                await asyncio.sleep(0.5)
                (outcome,) = await asyncio.gather(
                    actor.__ray_ready__.remote(), return_exceptions=True
                )
                if not isinstance(outcome, BaseException):
                    raise WorkerLostError("the connection to it broke", with_node=True)
                error = outcome
    if _NODE_LOST.search(str(error)):
        raise WorkerLostError("its node was lost", with_node=True)
    if _LOW_MEMORY.search(describe(error)):
        raise WorkerLostError("its node ran out of memory")
    if "Worker exit type: SYSTEM_ERROR" in str(error) and "connection error" in str(error):
        raise WorkerLostError("its process crashed or was killed, perhaps for lack of memory")
    raise WorkerLostError(describe(error))


class WorkerGroup:
    """Each member, once running, is handed to `work`, and replaced when that returns.

    A member that the cluster has no room for waits, which an autoscaler sees as demand.
    """

    def __init__(
        self,
        kind: type,
        name: str,
        arguments: Sequence[Any],
        work: Callable[[int, Any], Awaitable[None]],
    ) -> None:
        self._kind, self._name, self._arguments, self._work = kind, name, arguments, work
        self._members: dict[int, asyncio.Task[None]] = {}
        self._bookings: dict[int, Booking] = {}
        self.running: set[int] = set()

    def resize(self, bookings: Sequence[Booking], keep: Collection[int]) -> None:
        """Have a member for each booking, and stop those too many, but for `keep`.

        Raises if members cannot start.
        """
        for member in self._members.values():
            if member.done():
                member.result()
        self._bookings |= dict(enumerate(bookings))
        surplus = max(0, len(self._members) - len(bookings))
        spare = sorted(self._members.keys() - keep, key=lambda i: (i in self.running, -i))
        for index in spare[:surplus]:
            self._members.pop(index).cancel()
        while len(self._members) < len(bookings):
            index = next(index for index in count() if index not in self._members)
            self._members[index] = asyncio.create_task(self._serve(index))

    async def _serve(self, index: int) -> None:
        name, failed_starts = f"{self._name} {index}", 0
        while True:
            booking = self._bookings[index]
            # Ray shows every GPU to an actor that asked for none.
            variables = _ONE_THREAD | ({} if booking.gpus else {"CUDA_VISIBLE_DEVICES": ""})
            actor = start_actor(
                self._kind, name, self._arguments, booking, runtime_env={"env_vars": variables}
            )
            try:
                await answer(actor, actor.__ray_ready__.remote())
                failed_starts = 0
                self.running.add(index)
                await self._work(index, actor)
            except WorkerLostError as lost:
                failed_starts += not lost.with_node
                if failed_starts >= _FAILED_STARTS:
                    raise WqError(f"{name} cannot start: {lost}") from None
            finally:
                self.running.discard(index)
                ray.kill(actor)
