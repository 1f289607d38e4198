"""Runs a plugin in an ordinary unit test, with no build and no network."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from . import _clients, _host
from .message import Message, Reply


@dataclass
class Sent:
    """A request that the plugin made."""

    method: str
    url: str
    headers: _host.Headers
    body: bytes

    def json(self) -> Any:
        """The body as JSON."""
        return json.loads(self.body)


class FakeHost(_host.Host):
    """Inside `with`, answers `http` and `model` from lists, and keeps `session` values.

    It also answers `httpx`, `httpx2`, `requests` and `urllib`, if they are imported by then.
    """

    def __init__(
        self, *, responses: Sequence[tuple[int, Any]] = (), answers: Sequence[str] = ()
    ) -> None:
        """A response is a status and a body: bytes as they are, and anything else as JSON."""
        self._responses = list(responses)
        self._answers = list(answers)
        self.sent: list[Sent] = []
        self.asked: list[Sequence[Message]] = []
        self.session: dict[str, str] = {}

    def __enter__(self) -> Self:
        self._replaced, _host.current = _host.current, self
        self._patched = _clients.route(sys.modules, _clients.Traffic())
        return self

    def __exit__(self, *_: object) -> None:
        _host.current = self._replaced
        for owner, name, original in self._patched:
            setattr(owner, name, original)

    def fetch(
        self, method: str, url: str, headers: _host.Headers, body: bytes
    ) -> tuple[int, _host.Headers, Iterator[bytes]]:
        assert self._responses, f"FakeHost has no response left for {method} {url}"
        self.sent.append(Sent(method, url, headers, body))
        status, given = self._responses.pop(0)
        if isinstance(given, bytes):
            return status, [], iter([given])
        return status, [("content-type", "application/json")], iter([json.dumps(given).encode()])

    def ask(self, conversation: Sequence[Message]) -> Reply:
        assert self._answers, "FakeHost has no answer left"
        self.asked.append(conversation)
        return Reply(self._answers.pop(0))

    def session_get(self, key: str) -> str | None:
        return self.session.get(key)

    def session_set(self, key: str, value: str) -> None:
        self.session[key] = value
