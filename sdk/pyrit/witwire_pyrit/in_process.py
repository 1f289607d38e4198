"""A `witwire.Host` in place of a server."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import witwire

from .backend import Kind, WitwireError

# Any other is read from the record when its next turn comes.
_MOST_OPEN = 1024


class InProcess:
    def __init__(self, host: witwire.Host) -> None:
        self._host = host
        self._open: dict[str, witwire.Conversation] = {}

    def describe(self, kind: Kind, name: str) -> Any:
        with _as_pyrit_error():
            return self._host.describe(name, kind)

    async def post(self, route: str, body: dict[str, Any]) -> Any:
        with _as_pyrit_error():
            return await getattr(self, f"_{route}")(**body)

    async def media(self, sha256: str) -> bytes:
        with _as_pyrit_error():
            return await self._host.media_async(sha256)

    def _take(self, target: str, id: str | None, **options: Any) -> witwire.Conversation:
        return self._open.pop(id or "", None) or self._host.conversation(target, id=id, **options)

    async def _send(
        self, target: str, message: Any, conversation_id: str | None = None, **options: Any
    ) -> Any:
        chat = self._take(target, conversation_id, **options)
        try:
            return (await chat.send_async(message)).json
        except asyncio.CancelledError:
            # PyRIT never learns of a new conversation, and so cannot close it.
            if conversation_id is None:
                with contextlib.suppress(witwire.Error):
                    await chat.close_async()
            raise
        finally:
            if chat.id:
                self._open[chat.id] = chat
            if len(self._open) > _MOST_OPEN:
                del self._open[next(iter(self._open))]

    async def _close(self, target: str, conversation_id: str) -> None:
        # As behind a server, a session that stays open is a warning in the record.
        with contextlib.suppress(witwire.PluginError):
            await self._take(target, conversation_id).close_async()

    async def _convert(self, converters: list[str], piece: Any, seed: int) -> Any:
        return await self._host.convert_piece_async(piece, converters, seed=seed)

    async def _normalize(self, normalizer: str, messages: list[Any]) -> Any:
        view = await self._host.normalize_async(messages, normalizer)
        return {"text" if isinstance(view, str) else "messages": view}

    async def _score(self, scorer: str, messages: list[Any], **options: Any) -> Any:
        return (await self._host.score_async(messages, scorer, **options)).json


@contextlib.contextmanager
def _as_pyrit_error() -> Iterator[None]:
    try:
        yield
    except witwire.NoReply as error:
        attempt = error.attempt
        code, message = attempt.error_kind or attempt.outcome, attempt.error_message or ""
        raise WitwireError(code, message, _status(code), attempt.json) from error
    except witwire.InputError as error:
        raise WitwireError(error.kind or "invalid_request", str(error), 400) from error
    except witwire.ConflictError as error:
        raise WitwireError("conversation_conflict", str(error), 409) from error
    except witwire.Error as error:
        code = error.kind or "internal"
        raise WitwireError(code, str(error), _status(code)) from error


def _status(code: str) -> int:
    if code in ("bad_request", "unsupported", "blocked"):
        return 400
    return 429 if code in ("rate_limited", "quota", "budget") else 500
