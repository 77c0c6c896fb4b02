"""Calls spread over a group of like actors. A call whose actor is lost is made again on another."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ray

from wq_cluster.actors import Booking, root_cause
from wq_cluster.workers import WorkerGroup, WorkerLostError, answer
from wq_common.errors import WqError

_ATTEMPTS = 4
_RESIZE_PERIOD_S = 1
# Actors start well within this time, unless there is no room for them.
QUIET_WAIT_S = 20


@dataclass
class _Call:
    arguments: Sequence[Any]
    result: asyncio.Future[Any]
    losses: int = 0


class Pool(WorkerGroup):
    """Calls must be safe to repeat. One that outlasts `patience_s` gets twice as long next time."""

    def __init__(
        self, kind: type, name: str, arguments: Sequence[Any], method: str, patience_s: float
    ) -> None:
        super().__init__(kind, name, arguments, self._take_calls)
        self._method, self._patience_s = method, patience_s
        self._calls: asyncio.Queue[_Call] = asyncio.Queue()

    def call(self, *arguments: Any) -> asyncio.Future[Any]:
        call = _Call(arguments, asyncio.get_running_loop().create_future())
        self._calls.put_nowait(call)
        return call.result

    async def _take_calls(self, index: int, actor: Any) -> None:
        while True:
            call = await self._calls.get()
            try:
                # An actor that died while idle must not count against the call.
                async with asyncio.timeout(self._patience_s):
                    await answer(actor, actor.__ray_ready__.remote())
                await self._attempt(actor, call)
            except (WorkerLostError, TimeoutError):
                return
            finally:
                if not call.result.done():
                    self._calls.put_nowait(call)

    async def _attempt(self, actor: Any, call: _Call) -> None:
        patience_s = self._patience_s * 2**call.losses
        try:
            async with asyncio.timeout(patience_s):
                pending = getattr(actor, self._method).remote(*call.arguments)
                call.result.set_result(await answer(actor, pending))
        except ray.exceptions.RayTaskError as error:
            cause = root_cause(error)
            call.result.set_exception(cause if isinstance(cause, WqError) else error)
        except (WorkerLostError, TimeoutError) as lost:
            call.losses += not getattr(lost, "with_node", False)
            if call.losses >= _ATTEMPTS:
                reason = str(lost) or f"no answer within {patience_s:g} s"
                message = f"the same work cost {_ATTEMPTS} {self._name}s; the last: {reason}"
                call.result.set_exception(WqError(message))
            raise


class BlockingPool:
    """A pool for code that has no event loop. `book` says what workers it should have just now."""

    def __init__(self, pool: Pool, book: Callable[[], Sequence[Booking]]) -> None:
        self._pool, self._book = pool, book
        # On a thread, since a notebook's own loop is running on the main one.
        self._thread, self._runner = ThreadPoolExecutor(1), asyncio.Runner()
        self._resized_at, self._quiet_until = -float("inf"), time.monotonic() + QUIET_WAIT_S
        self.size = len(book())

    def map(self, calls: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """Make the calls, a few at a time, and yield their results as they come."""
        calls, pending = iter(calls), set[asyncio.Future[Any]]()
        while (more := list(islice(calls, max(0, 2 * self.size - len(pending))))) or pending:
            done, pending = self._thread.submit(self._step, more, pending).result()
            yield from (future.result() for future in done)

    def close(self) -> None:
        self._thread.submit(self._runner.close).result()
        self._thread.shutdown()

    def _step(self, more: list[Sequence[Any]], pending: set[asyncio.Future[Any]]) -> Any:
        async def step() -> Any:
            self._resize()
            everything = pending | {self._pool.call(*arguments) for arguments in more}
            first = asyncio.FIRST_COMPLETED
            return await asyncio.wait(everything, timeout=_RESIZE_PERIOD_S, return_when=first)

        return self._runner.run(step())

    def _resize(self) -> None:
        now, pool = time.monotonic(), self._pool
        if now - self._resized_at >= _RESIZE_PERIOD_S:
            bookings = self._book()
            self._resized_at, self.size = now, len(bookings)
            pool.resize(bookings, keep=pool.running)
        if now > self._quiet_until:
            self._quiet_until = float("inf")
            if not pool.running:
                logging.getLogger(__name__).warning("waiting for the cluster to have a core free")
