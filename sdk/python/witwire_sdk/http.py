"""HTTP through the host, which checks the grant, attaches the key and records the exchange."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from json import dumps, loads
from typing import Any, NoReturn

from . import _host
from .failure import Failure, excerpt, value_at, well_formed

__all__ = [
    "PLACEHOLDER_KEY",
    "Event",
    "Response",
    "parse_json",
    "post_json",
    "request",
    "text_at",
    "value_at",
]

PLACEHOLDER_KEY = "witwire-placeholder-key"
"""What to give a client library as its key. The host puts the real one in its place."""

_LINE_END = re.compile(rb"\r\n|\r|\n")
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def post_json(url: str, body: Any, headers: Mapping[str, str] | None = None) -> Any:
    """Posts JSON and returns the JSON of a successful response.

    Any other status, a body that is not JSON and a top-level `error` are failures.
    """
    document = request("POST", url, headers=headers, json=body).success().json()
    error = value_at(document, "/error")
    if error is not None and error is not False:
        raise Failure.from_error(document)
    return document


def text_at(document: Any, pointer: str) -> str:
    """The string at a JSON pointer such as `/choices/0/text`.

    Anything else there is a failure, which keeps a missing reply apart from an empty one.
    """
    text = value_at(document, pointer)
    if not isinstance(text, str):
        body = excerpt(dumps(document).encode())
        raise Failure("bad_response", f"the response has no text at {pointer}: {body}")
    return text


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    body: str | bytes = b"",
) -> Response:
    """Sends one request, with `json` or `body`. Any status is a response; see `success`."""
    pairs = list((headers or {}).items())
    if json is not None:
        body = dumps(json, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        if not any(name.lower() == "content-type" for name, _ in pairs):
            pairs.append(("content-type", "application/json"))
    data = body.encode() if isinstance(body, str) else body
    return Response(*_host.current.fetch(method, url, pairs, data))


def parse_json(body: str | bytes) -> Any:
    """Parses what a service sent. Anything but JSON is a `bad_response` that quotes its start.

    Half of a surrogate pair, as in a reply that was cut inside an emoji, becomes U+FFFD.
    """
    data = body.encode() if isinstance(body, str) else body
    try:
        document = loads(data.decode("utf-8-sig"), parse_constant=_refuse_constant)
        if _ESCAPED_SURROGATE.search(data):
            document = loads(well_formed(dumps(document, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        message = f"the response is not JSON ({error}): {excerpt(data)}"
        raise Failure("bad_response", message) from None
    return document


@dataclass
class Event:
    """One server-sent event: its `event` field, and its `data` lines joined by line feeds."""

    name: str | None
    data: str

    def json(self) -> Any:
        """The data as JSON."""
        return parse_json(self.data)


@dataclass
class Response:
    """A response whose head has arrived. Its body can be read once."""

    status: int
    headers: list[tuple[str, str]]
    chunks: Iterator[bytes]
    """The parts of the body as they arrive. A cut connection is a failure."""

    def header(self, name: str) -> str | None:
        """The first header of that name, in any letter case."""
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)

    def success(self) -> Response:
        """The response if its status is 2xx. Any other raises `Failure.from_status`."""
        if not 200 <= self.status < 300:
            raise Failure.from_status(self.status, self.read())
        return self

    def read(self) -> bytes:
        """The rest of the body."""
        return b"".join(self.chunks)

    def text(self) -> str:
        """The body as UTF-8 text."""
        return _utf8(self.read())

    def json(self) -> Any:
        """The body as JSON."""
        return parse_json(self.read())

    def lines(self) -> Iterator[str]:
        """The lines of the body, without the LF, CRLF or CR that ends each."""
        line, after_cr = bytearray(), False
        for chunk in filter(None, self.chunks):
            *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
            after_cr = chunk.endswith(b"\r")
            for part in ended:
                yield _utf8(line + part)
                line.clear()
            line += rest
        if line:
            yield _utf8(line)

    def events(self) -> Iterator[Event]:
        """The body as server-sent events. A last event that lacks its blank line is still given."""
        name: str | None = None
        data: list[str] = []
        for line in (line.lstrip("\ufeff") for line in self.lines()):
            field, _, value = line.partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.removeprefix(" ")
            elif not line:
                if data:
                    yield Event(name, "\n".join(data))
                name, data = None, []
        if data:
            yield Event(name, "\n".join(data))


def _utf8(data: bytes | bytearray) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Failure("bad_response", f"the response is not UTF-8: {error}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
