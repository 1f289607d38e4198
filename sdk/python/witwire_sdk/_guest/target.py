"""The world `target-plugin`."""

from collections.abc import Iterator

from wit_world.exports import target as exports
from wit_world.imports import http, session, websocket
from wit_world.imports import types as wit

from .. import _host, plugins
from ..message import Reply
from ..request import Request
from ..wire import Wire
from . import translate
from .component import Component, exported
from .loop import result_of
from .translate import checked, host_call, text


def _lower_headers(headers: _host.Headers) -> _host.Headers:
    return [(text(name, "a header's name"), text(value, name)) for name, value in headers]


def _chunks(response: http.Response) -> Iterator[bytes]:
    with host_call():
        yield from iter(response.read, None)


class _Connection:
    def __init__(self, raw: websocket.Connection) -> None:
        self._raw = raw
        self.is_new = raw.is_new()
        self.closed = False

    def send(self, frame: str | bytes) -> None:
        with host_call():
            if isinstance(frame, str):
                self._raw.send(websocket.Frame_Text(text(frame, "a frame")))
            else:
                self._raw.send(websocket.Frame_Binary(bytes(memoryview(frame))))

    def receive(self, wait: float | None = None) -> str | bytes | None:
        wait_ms = None if wait is None else translate.unsigned(round(wait * 1000), 32, "the wait")
        with host_call():
            received = self._raw.receive(wait_ms)
        self.closed = isinstance(received, websocket.Received_Closed)
        return received.value.value if isinstance(received, websocket.Received_Frame) else None


class _Host(_host.Host):
    def fetch(
        self, method: str, url: str, headers: _host.Headers, body: bytes
    ) -> tuple[int, _host.Headers, Iterator[bytes]]:
        head = text(method, "the method"), text(url, "the URL"), _lower_headers(headers)
        with host_call():
            response = http.fetch(*head, checked(body, bytes, "the body"))
        return response.status(), response.headers(), _chunks(response)

    def connect(self, url: str, headers: _host.Headers) -> _host.Connection:
        with host_call():
            return _Connection(websocket.connect(text(url, "the URL"), _lower_headers(headers)))

    def session_get(self, key: str) -> str | None:
        value = session.get(text(key, "a session key"))
        return None if value is None else value.decode()

    def session_set(self, key: str, value: str) -> None:
        with host_call():
            session.set(text(key, "a session key"), text(value, "a session value").encode())


def _lift_request(request: exports.Request) -> Request:
    return Request(
        translate.lift_messages(request.conversation),
        request.endpoint,
        request.conversation_id,
        request.delivered,
        translate.lift_metadata(request.options),
    )


class Target(Component[plugins.Target]):
    KIND = plugins.Target
    HOST = _Host

    @exported
    def configure(self, plugin: wit.Selection) -> exports.Profile:
        result = result_of(self.select(plugin).configure())
        profile = checked(result, plugins.TargetProfile, "the result of configure")
        auth = {"auth": {"header": profile.key_header, "prefix": ""}} if profile.key_header else {}
        wire = {"wire": checked(profile.wire, Wire, "the wire").to_json()} if profile.wire else {}
        return exports.Profile(
            translate.lower_capabilities(profile.capabilities),
            None if profile.ceiling is None else translate.lower_capabilities(profile.ceiling),
            None if profile.model is None else text(profile.model, "a profile's model"),
            bool(profile.needs_endpoint),
            translate.lower_metadata(profile.metadata | auth | wire),
        )

    @exported
    def send(self, plugin: wit.Selection, request: exports.Request) -> wit.Reply:
        result = result_of(self.select(plugin).send(_lift_request(request)))
        reply = checked(result, Reply, "the result of send")
        messages = translate.lower_messages(reply.messages)
        return wit.Reply(messages, translate.lower_metadata(reply.metadata))

    @exported
    def close(self, plugin: wit.Selection, request: exports.Request) -> None:
        result_of(self.select(plugin).close(_lift_request(request)))
