"""A Witwire normalizer as either kind of PyRIT normalizer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyrit.message_normalizer import MessageListNormalizer, MessageStringNormalizer
from pyrit.models import ComponentIdentifier, Message, MessagePiece

from .backend import choose
from .pieces import read_value, write_message

if TYPE_CHECKING:
    import witwire

    from .server import WitwireServer


class WitwireNormalizer(MessageListNormalizer[Message], MessageStringNormalizer):
    """`normalizer` is a SPEC, such as "history-squash", or a name in the config."""

    def __init__(
        self,
        *,
        host: witwire.Host | None = None,
        server: WitwireServer | None = None,
        normalizer: str,
    ) -> None:
        self._backend, self._spec = choose(host, server), normalizer

    def _build_identifier(self) -> ComponentIdentifier:
        return ComponentIdentifier.of(self, params={"normalizer": self._spec})

    async def normalize_async(self, messages: list[Message]) -> list[Message]:
        """A normalizer that gives text gives one message of the user."""
        view = await self._view(messages)
        last = messages[-1].get_piece()
        if "text" in view:
            piece = {"type": "text", "value": view["text"], "metadata": last.prompt_metadata}
            view = {"messages": [{"role": "user", "pieces": [piece]}]}
        return [await _message(message, last.conversation_id) for message in view["messages"]]

    async def normalize_string_async(self, messages: list[Message]) -> str:
        view = await self._view(messages)
        if "text" not in view:
            raise ValueError(f"the normalizer {self._spec} gives messages; use normalize_async")
        return str(view["text"])

    async def _view(self, messages: list[Message]) -> Any:
        written = [await write_message(message, with_originals=True) for message in messages]
        return await self._backend.post(
            "normalize", {"normalizer": self._spec, "messages": written}
        )


async def _message(message: dict[str, Any], conversation_id: str | None) -> Message:
    pieces = []
    for piece in message["pieces"]:
        value = await read_value(piece["type"], piece["value"])
        pieces.append(
            MessagePiece(
                role=message["role"],
                conversation_id=conversation_id,
                original_value=piece.get("original", value),
                converted_value=value,
                original_value_data_type=piece["type"],
                converted_value_data_type=piece["type"],
                prompt_metadata=piece.get("metadata", {}),
            )
        )
    return Message(message_pieces=pieces)
