"""What PyRIT's classes need of Witwire, whether it is in this process or behind a server."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Protocol

from pyrit.exceptions import PyritException

if TYPE_CHECKING:
    import witwire

    from .server import WitwireServer

Kind = Literal["target", "converter", "scorer"]


class WitwireError(PyritException):
    """A refusal or a failure. `code` is the attempt's `error_kind` if there was an attempt."""

    def __init__(
        self, code: str, message: str, status_code: int, attempt: dict[str, Any] | None = None
    ) -> None:
        self.code, self.attempt = code, attempt
        super().__init__(status_code=status_code, message=f"Witwire ({code}): {message}")


class Backend(Protocol):
    """Requests and answers are those of the server's JSON API."""

    def describe(self, kind: Kind, name: str) -> Any: ...

    async def post(self, route: str, body: dict[str, Any]) -> Any: ...

    async def media(self, sha256: str) -> bytes: ...


def choose(host: witwire.Host | None, server: WitwireServer | None) -> Backend:
    if server is not None and host is None:
        return server
    if host is None or server is not None:
        raise TypeError("pass either `host`, a witwire.Host, or `server`, a WitwireServer")
    # A program that only uses a server need not have the package `witwire`.
    from .in_process import InProcess

    return InProcess(host)
