"""A running `witwire serve`, and the calls to its JSON API."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import weakref
from typing import Any
from urllib.parse import quote

import httpx

from .backend import Kind, WitwireError

logger = logging.getLogger(__name__)

# Witwire bounds each call itself, with the target's own timeout and retries.
_TIMEOUT = httpx.Timeout(None, connect=10)


class WitwireServer:
    """A server that is already running. `start` starts one."""

    def __init__(self, url: str = "http://127.0.0.1:8787", token: str | None = None) -> None:
        token = token or os.environ.get("WITWIRE_TOKEN")
        if not token:
            raise ValueError("pass the token that `witwire serve` printed, or set WITWIRE_TOKEN")
        self.url = url.rstrip("/")
        self.token = token
        self._options: dict[str, Any] = {
            "base_url": f"{self.url}/api/v1",
            "headers": {"Authorization": f"Bearer {token}"},
            "timeout": _TIMEOUT,
            # A client is made for each call, as PyRIT may use several event loops. This is the
            # slow part of making one.
            "verify": httpx.create_ssl_context(),
            # A proxy from the environment would see the token.
            "trust_env": False,
        }
        self._stop: weakref.finalize[..., WitwireServer] | None = None

    @classmethod
    def start(
        cls,
        *,
        config: str | os.PathLike[str] | None = None,
        memory: str | os.PathLike[str] | None = None,
        binary: str | os.PathLike[str] = "witwire",
    ) -> WitwireServer:
        """Starts a server on a free loopback port. It ends on `stop`, or with this program."""
        command = [os.fspath(binary), "serve", "--json", "--listen", "127.0.0.1:0"]
        for flag, value in (("config", config), ("memory", memory)):
            if value is not None:
                command.append(f"--{flag}={os.fspath(value)}")
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        except FileNotFoundError as error:
            advice = f"cannot run `{command[0]}`; put Witwire on the PATH, or pass `binary`"
            raise FileNotFoundError(advice) from error
        try:
            line = process.stdout.readline() if process.stdout else b""
            if not line:
                status = process.wait()
                raise RuntimeError(f"`witwire serve` ended with status {status}; stderr says why")
            ready = json.loads(line)
            server = cls(ready["url"], ready["token"])
        except BaseException:
            _end(process)
            raise
        server._stop = weakref.finalize(server, _end, process)
        return server

    def stop(self) -> None:
        """Ends a server that `start` started, once it has closed its conversations."""
        if self._stop:
            self._stop()

    def __enter__(self) -> WitwireServer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def describe(self, kind: Kind, name: str) -> Any:
        with httpx.Client(**self._options) as client:
            return _checked(client.get(f"/{kind}s/{quote(name, safe='')}")).json()

    async def post(self, route: str, body: dict[str, Any]) -> Any:
        async with httpx.AsyncClient(**self._options) as client:
            answer = _checked(await client.post(f"/{route}", json=body)).json()
        for warning in answer["warnings"] if route == "send" else ():
            logger.warning("Witwire's attempt %s: %s", answer["id"], warning)
        return answer

    async def media(self, sha256: str) -> bytes:
        async with httpx.AsyncClient(**self._options) as client:
            return _checked(await client.get(f"/media/{sha256}")).content


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    is_json = response.headers.get("content-type") == "application/json"
    document = response.json() if is_json else {}
    error = document.pop("error", {"code": "unknown", "message": response.text[:500]})
    raise WitwireError(error["code"], error["message"], response.status_code, document or None)


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.terminate()
