"""Has `httpx`, `httpx2`, `requests` and `urllib` send their requests through the host."""

import io
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from . import _host
from .failure import Failure

Patch = tuple[Any, str, Any]
Raise = Callable[[Failure], Exception]

# The libraries set these for a connection of their own.
_OF_A_CONNECTION = {"connection", "keep-alive", "transfer-encoding"}


class Traffic:
    """What the libraries have met during one call."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        """Why the last request failed, which a library's own exception does not say as well."""
        self._unanswered: dict[tuple[str, str], Failure] = {}

    def fetch(
        self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes, error: Raise
    ) -> tuple[int, _host.Headers, Iterator[bytes]]:
        """As the host's `fetch`. `error` makes the library's exception for a failure."""
        usual_host = ("host", urlsplit(url).netloc.lower())
        pairs = [
            (name, value)
            for name, value in headers
            if name.lower() not in _OF_A_CONNECTION and (name.lower(), value.lower()) != usual_host
        ]
        # A library's own second try gets the first one's failure, as only the host retries.
        if self._unanswered.get((method, url)) is not None:
            self.failure = self._unanswered[method, url]
            raise error(self.failure) from self.failure
        try:
            status, received, chunks = _host.current.fetch(method, url, pairs, body)
        except Failure as failure:
            self.failure = self._unanswered[method, url] = failure
            raise error(failure) from failure
        self.failure, chunks = None, self._read(method, url, chunks, error)
        if status < 400:
            return status, received, chunks
        content = b"".join(chunks)
        self.failure = Failure.from_status(status, content)
        received = [header for header in received if header[0] != "x-should-retry"]
        return status, [*received, ("x-should-retry", "false")], iter([content])

    def _read(
        self, method: str, url: str, chunks: Iterator[bytes], error: Raise
    ) -> Iterator[bytes]:
        try:
            yield from chunks
        except Failure as failure:
            self.failure = self._unanswered[method, url] = failure
            raise error(failure) from failure


class _Reader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._unread = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


def _whole(body: Any) -> bytes:
    """A request's body, in any of the forms that `http.client` takes."""
    body = body.read() if hasattr(body, "read") else body
    if isinstance(body, str):
        return body.encode()
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    return b"".join(map(_whole, body))


def _texts(headers: Iterable[tuple[Any, Any]]) -> _host.Headers:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return [(text(name), text(value)) for name, value in headers]


def _httpx(httpx: Any, traffic: Traffic) -> list[Patch]:
    class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, chunks: Iterator[bytes]) -> None:
            self._chunks = chunks

        def __iter__(self) -> Iterator[bytes]:
            return self._chunks

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self._chunks:
                yield chunk

    def error(failure: Failure) -> Exception:
        kind = httpx.ReadTimeout if failure.kind == "timeout" else httpx.ConnectError
        return kind(failure.message)  # type: ignore[no-any-return]

    def send(_: Any, request: Any) -> Any:
        head = request.method, str(request.url), request.headers.multi_items()
        status, headers, chunks = traffic.fetch(*head, request.read(), error)
        raw = [(name.encode(), value.encode()) for name, value in headers]
        return httpx.Response(status, headers=raw, stream=Stream(chunks))

    async def send_async(transport: Any, request: Any) -> Any:
        await request.aread()
        return send(transport, request)

    # The base classes' methods do nothing, where these would open and close a pool.
    blocking, waiting = httpx.HTTPTransport, httpx.AsyncHTTPTransport
    return [
        *((transport, "__init__", lambda *_, **__: None) for transport in (blocking, waiting)),
        *(
            (transport, name, getattr(base, name))
            for transport, base, names in (
                (blocking, httpx.BaseTransport, ("__enter__", "__exit__", "close")),
                (waiting, httpx.AsyncBaseTransport, ("__aenter__", "__aexit__", "aclose")),
            )
            for name in names
        ),
        (blocking, "handle_request", send),
        (waiting, "handle_async_request", send_async),
    ]


def _requests(requests: Any, traffic: Traffic) -> list[Patch]:
    def error(failure: Failure) -> Exception:
        kind = requests.ReadTimeout if failure.kind == "timeout" else requests.ConnectionError
        return kind(failure.message)  # type: ignore[no-any-return]

    def send(adapter: Any, request: Any, *_: Any, **__: Any) -> Any:
        head = request.method, request.url, _texts(request.headers.items())
        status, headers, chunks = traffic.fetch(*head, _whole(request.body), error)
        raw: Any = _Reader(chunks)
        raw.status, raw.headers, raw.reason = status, headers, _reason(status)
        return adapter.build_response(request, raw)

    return [(requests.adapters.HTTPAdapter, "send", send)]


def _urllib(library: Any, traffic: Traffic) -> list[Patch]:
    def error(failure: Failure) -> Exception:
        is_late = failure.kind == "timeout"
        return TimeoutError(failure.message) if is_late else library.URLError(failure.message)

    def send(_: Any, __: Any, request: Any, **___: Any) -> Any:
        head = request.get_method(), request.full_url, _texts(request.header_items())
        status, headers, chunks = traffic.fetch(*head, _whole(request.data), error)
        message = library.http.client.HTTPMessage()
        for name, value in headers:
            message[name] = value
        response = library.addinfourl(io.BufferedReader(_Reader(chunks)), message, head[1], status)
        response.msg = response.reason = _reason(status)
        response.getheader, response.getheaders = message.get, message.items
        return response

    return [(library.AbstractHTTPHandler, "do_open", send)]


def _reason(status: int) -> str:
    from http.client import responses

    return responses.get(status, "")


LIBRARIES: dict[str, Callable[[Any, Traffic], list[Patch]]] = {
    "httpx": _httpx,
    "httpx2": _httpx,
    "requests": _requests,
    "urllib.request": _urllib,
}


def route(modules: dict[str, Any], traffic: Traffic) -> list[Patch]:
    """Patches those of the libraries that are in `modules`, and returns what it replaced."""
    replaced = []
    for library in LIBRARIES.keys() & modules.keys():
        for owner, name, value in LIBRARIES[library](modules[library], traffic):
            replaced.append((owner, name, getattr(owner, name)))
            setattr(owner, name, value)
    return replaced
