"""Waits for the native half's jobs, from a thread or in an event loop."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from . import _native
from ._errors import InputError, from_native
from ._progress import Bar, Progress, Watcher

T = TypeVar("T")
Owner = TypeVar("Owner")
Arguments = ParamSpec("Arguments")

# Between two looks at Ctrl-C, the host's warnings and a run's progress.
_TICK_MS = 200

_starting = threading.Lock()
_dispatcher: threading.Thread | None = None


def write(value: object) -> str:
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
        written.encode()
    except UnicodeEncodeError as error:
        half = f"U+{ord(error.object[error.start]):04X}"
        raise InputError(f"an argument holds the lone surrogate {half}; remove it") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"an argument is not text, a number, a list or a dict: {error}") from None
    return written


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    # One of NumPy's numbers.
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return value.item()
    raise TypeError(f"it is of the type {type(value).__name__}")


def _log_warnings() -> None:
    for warning in _native.warnings():
        # Like asyncio below, it is slow to import and often not needed.
        import logging

        logging.getLogger("witwire").warning("%s", warning)


def _dispatch() -> None:
    """Wakes the tasks whose jobs have ended, in whichever event loop they wait."""
    while True:
        for wake in _native.wakers():
            # Its loop may have closed.
            with contextlib.suppress(RuntimeError):
                wake()


def _start_dispatcher() -> None:
    global _dispatcher
    with _starting:
        if _dispatcher is None:
            thread = threading.Thread(target=_dispatch, name="witwire", daemon=True)
            thread.start()
            _dispatcher = thread


class Call(Generic[T]):
    """A job that is yet to start. If its wait is interrupted, it is stopped in good order first."""

    def __init__(
        self,
        host: _native.Host,
        name: str,
        request: object,
        read: Callable[[Any], T],
        *,
        chat: _native.Chat | None = None,
        progress: Watcher | bool = False,
    ) -> None:
        self._host, self._name, self._request = host, name, write(request)
        self._read, self._chat = read, chat
        self._bar = Bar() if progress is True and Bar.can_be_seen() else None
        self._watcher = progress if callable(progress) else self._bar

    def wait(self) -> T:
        job = self._start(None)
        try:
            while not job.has_ended(_TICK_MS):
                self._watch(job)
        except BaseException:
            job.stop()
            while not job.has_ended(_TICK_MS):
                pass
            raise
        finally:
            self._finish()
        return self._result(job)

    async def wait_async(self) -> T:
        import asyncio

        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        async def tick() -> None:
            timer = loop.call_later(_TICK_MS / 1000, woken.set)
            await woken.wait()
            woken.clear()
            timer.cancel()

        def wake() -> None:
            loop.call_soon_threadsafe(woken.set)

        job = self._start(wake)
        try:
            if _dispatcher is None:
                _start_dispatcher()
            await tick()
            while not job.has_ended(0):
                self._watch(job)
                await tick()
        except BaseException as error:
            job.stop()
            while not (isinstance(error, GeneratorExit) or job.has_ended(0)):
                await tick()
            raise
        finally:
            self._finish()
        return self._result(job)

    def _start(self, waker: Callable[[], None] | None) -> _native.Job:
        request, self._request = self._request, ""
        return self._host.start(self._name, request, self._chat, waker)

    def _watch(self, job: _native.Job) -> None:
        _log_warnings()
        if self._watcher and (counts := job.progress()):
            self._watcher(Progress(*counts))

    def _finish(self) -> None:
        if self._bar:
            self._bar.wipe()
        _log_warnings()

    def _result(self, job: _native.Job) -> T:
        succeeded, text = job.answer()
        if not succeeded:
            raise from_native(text)
        if not self._bar:
            self._watch(job)
        return self._read(json.loads(text))


def blocking(
    prepare: Callable[Concatenate[Owner, Arguments], Call[T]],
) -> Callable[Concatenate[Owner, Arguments], T]:
    """The method that makes the call and waits for it."""

    def method(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        return prepare(self, *args, **kwargs).wait()

    _name_after(method, prepare, "")
    return method


def awaitable(
    prepare: Callable[Concatenate[Owner, Arguments], Call[T]],
) -> Callable[Concatenate[Owner, Arguments], Coroutine[Any, Any, T]]:
    """Its `async` twin."""

    async def method(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        return await prepare(self, *args, **kwargs).wait_async()

    _name_after(method, prepare, "_async")
    return method


def _name_after(method: Callable[..., Any], prepare: Callable[..., Any], ending: str) -> None:
    functools.update_wrapper(method, prepare)
    method.__name__ = prepare.__name__.lstrip("_") + ending
    method.__qualname__ = prepare.__qualname__.replace(prepare.__name__, method.__name__)
