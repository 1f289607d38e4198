"""Witwire's messages to and from PyRIT's, and PyRIT's exceptions as failures."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import witwire_sdk as sdk
from witwire_sdk import Failure

from .. import exceptions
from ..models import ChatMessage, Message, MessagePiece

# A plugin has no files, so a path is only a name for the media that it stands for.
_media: dict[str, sdk.Media] = {}


def is_media(data_type: str) -> bool:
    return data_type.endswith("_path")


def lift(conversation: Sequence[sdk.Message], conversation_id: str) -> list[Message]:
    def text(value: str | sdk.Media) -> str:
        if isinstance(value, sdk.Media):
            _media[path := f"/media/{len(_media)}"] = value
            return path
        return value

    def message(sequence: int, given: sdk.Message) -> Message:
        pieces = [
            MessagePiece(
                role=given.role,
                original_value=text(piece.value),
                original_value_data_type=piece.data_type,
                prompt_metadata=dict(piece.metadata),
                conversation_id=conversation_id,
                sequence=sequence,
            )
            for piece in given.pieces
        ]
        return Message(message_pieces=pieces)

    return [message(*numbered) for numbered in enumerate(conversation)]


def lower_piece(piece: MessagePiece) -> sdk.Piece:
    data_type, value = piece.converted_value_data_type, piece.converted_value
    if is_media(data_type) and value not in _media:
        raise Failure("unsupported", f"an imported class cannot make a piece of type {data_type}")
    content = _media[value] if is_media(data_type) else value
    return sdk.Piece(content, data_type, metadata=piece.prompt_metadata)


def lower(message: Any) -> sdk.Message:
    if isinstance(message, ChatMessage) and isinstance(message.content, str):
        return sdk.Message(message.role, message.content)
    if not isinstance(message, Message):
        raise TypeError(f"expected a Message, or a ChatMessage of text, not {message!r:.100}")
    return sdk.Message(message.get_piece().role, list(map(lower_piece, message.message_pieces)))


@contextlib.contextmanager
def as_failures() -> Iterator[None]:
    try:
        yield
    except exceptions.InvalidJsonException as error:
        raise Failure("bad_response", error.message) from None
    except exceptions.PyritException as error:
        if type(error) is exceptions.PyritException:
            raise
        kind = Failure.from_status(error.status_code, error.message.encode()).kind
        raise Failure(kind, error.message) from None
