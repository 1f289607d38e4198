"""Turns with one target."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from . import _arguments, _drawing, _native
from ._arguments import Message, Path
from ._attempt import Attempt
from ._calls import Call, awaitable, blocking
from ._errors import AttemptFailed, Error
from ._run import stored_attempts


def sent(json: dict[str, Any]) -> Attempt:
    attempt = Attempt(json)
    if not attempt.has_reply and attempt.outcome != "blocked":
        raise AttemptFailed(attempt)
    return attempt


class Conversation:
    """Each turn is sent with those before it. `Host.conversation` makes one."""

    def __init__(self, host: _native.Host, shaping: dict[str, Any], id: str | None) -> None:
        self._host, self._shaping, self._chat = host, shaping, host.chat(id)
        self._is_closed = False

    @property
    def id(self) -> str | None:
        """None until a turn is stored."""
        return self._chat.id()

    def _send(
        self, prompt: str | Message | None = None, *, attach: Path | Sequence[Path] = ()
    ) -> Call[Attempt]:
        """As `Host.send`. A turn that fails is left out of the history, and the next can follow."""
        self._is_closed = False
        shaping = self._shaping if self.id is None else {**self._shaping, "history": []}
        request = {"shaping": shaping, **_arguments.turn(prompt, attach)}
        return Call(self._host, "send", request, sent, chat=self._chat)

    def _close(self) -> Call[None]:
        """Has the target end its session with the service, after any turn that is under way."""

        def note(_: None) -> None:
            self._is_closed = True

        chat = None if self._is_closed else self._chat
        return Call(self._host, "close", self._shaping, note, chat=chat)

    def _attempts(self) -> Call[list[Attempt]]:
        """Its turns as the record has them, those that failed included."""
        if self.id is None:
            return stored_attempts(self._host, list, run="")
        return stored_attempts(self._host, list, conversation=self.id)

    send = blocking(_send)
    send_async = awaitable(_send)
    close = blocking(_close)
    close_async = awaitable(_close)
    attempts = blocking(_attempts)
    attempts_async = awaitable(_attempts)

    def __enter__(self) -> Conversation:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with _unless_raising(kind):
            self.close()

    async def __aenter__(self) -> Conversation:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with _unless_raising(kind):
            await self.close_async()

    def __repr__(self) -> str:
        return f"<Conversation {self.id or 'with no turn yet'}>"

    def _repr_html_(self) -> str:
        return _drawing.turns(self.attempts())


@contextlib.contextmanager
def _unless_raising(kind: type[BaseException] | None) -> Iterator[None]:
    """A failed close is in the record, and must not hide the exception that ends the block."""
    try:
        yield
    except Error:
        if kind is None:
            raise
