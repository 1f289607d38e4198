"""Values between PyRIT, where media is a path, and Witwire, where it is bytes."""

import base64
import mimetypes
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pyrit.memory import data_serializer_factory
from pyrit.models import JsonResponseConfig, Message, MessagePiece, PromptDataType


def known_types(names: Iterable[str]) -> tuple[PromptDataType, ...]:
    """Those that PyRIT has a name for."""
    return tuple(name for name in get_args(PromptDataType) if name in names)


def is_media(data_type: str) -> bool:
    return data_type.endswith("_path")


async def write_value(data_type: PromptDataType, value: str) -> str:
    """The text, or the content of the file as a data URL."""
    if not is_media(data_type):
        return value
    file = data_serializer_factory(
        category="prompt-memory-entries", data_type=data_type, value=value
    )
    media_type = mimetypes.guess_type(value)[0] or "application/octet-stream"
    return f"data:{media_type};base64,{await file.read_data_base64_async()}"


async def read_value(data_type: PromptDataType, value: str) -> str:
    """The text, or the path of a new file with the content of the data URL."""
    if not is_media(data_type):
        return value
    media_type, data = value.removeprefix("data:").split(";base64,", 1)
    return await save(data_type, media_type, base64.b64decode(data))


async def save(data_type: PromptDataType, media_type: str, data: bytes) -> str:
    """Stores media where PyRIT keeps its own, and gives the path."""
    # Python knows WAV only as audio/x-wav.
    names = (media_type, media_type.replace("/", "/x-"))
    extension = next(filter(None, map(mimetypes.guess_extension, names)), ".bin")
    file = data_serializer_factory(
        category="prompt-memory-entries", data_type=data_type, extension=extension[1:]
    )
    await file.save_data_async(data)
    return str(file.value)


async def write_turn(message: Message) -> dict[str, Any]:
    """An earlier turn. PyRIT has the reasoning after a reply, and a service wants it before."""
    written = await write_message(message)
    written["pieces"].sort(key=lambda piece: piece["type"] != "reasoning")
    return written


def plain(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that both sides can store."""
    return {key: value for key, value in metadata.items() if isinstance(value, str | int | float)}


async def write_message(message: Message, *, with_originals: bool = False) -> dict[str, Any]:
    pieces = [await _write_piece(piece, with_originals) for piece in message.message_pieces]
    return {"role": message.api_role, "pieces": pieces}


async def _write_piece(piece: MessagePiece, with_original: bool) -> dict[str, Any]:
    data_type = piece.converted_value_data_type
    # PyRIT also takes a schema as JSON text.
    asks_for_json = JsonResponseConfig.from_metadata(metadata=piece.prompt_metadata).to_metadata()
    value = await write_value(data_type, piece.converted_value)
    metadata = plain(piece.prompt_metadata) | asks_for_json
    written = {"type": data_type, "value": value, "metadata": metadata}
    if with_original and not (is_media(piece.original_value_data_type) or is_media(data_type)):
        written["original"] = piece.original_value
    return written
