"""An event loop for a guest, which has no sockets and no threads."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")


class _Timers:
    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("every task is waiting, and nothing is left that could wake one")
        if timeout > 0:
            time.sleep(timeout)
        return []


class _Loop(asyncio.BaseEventLoop):
    _selector = _Timers()

    def _process_events(self, _: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    """Makes `asyncio.run` use it."""
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = _Loop


def result_of(returned: T | Awaitable[T]) -> T:
    """What a plugin's method returned, or will return if it is an `async def`."""
    if not isinstance(returned, Awaitable):
        return returned
    # The instance ends with the call, so nothing needs closing.
    return _Loop().run_until_complete(returned)
