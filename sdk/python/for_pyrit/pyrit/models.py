"""Messages, their pieces and capabilities."""

import copy
import dataclasses
import enum
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

from ._base import ComponentIdentifier as ComponentIdentifier
from ._base import Identifiable as Identifiable
from ._seeds import SeedPrompt as SeedPrompt

ChatMessageRole = Literal["system", "developer", "user", "assistant", "simulated_assistant", "tool"]
PromptResponseError = Literal["none", "blocked", "empty", "processing", "unknown"]
PromptDataType = Literal[
    "text",
    "url",
    "reasoning",
    "error",
    "function_call",
    "function_call_output",
    "tool_call",
    "image_path",
    "audio_path",
    "video_path",
    "binary_path",
]


class _Model:
    """The methods of a pydantic model that adapters use."""

    def model_copy(self, *, update: dict[str, Any] | None = None, deep: bool = False) -> Self:
        made = copy.deepcopy(self) if deep else copy.copy(self)
        vars(made).update(update or {})
        return made

    def model_dump(self: Any, *, exclude_none: bool = False) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {name: value for name, value in values if value is not None or not exclude_none}


@dataclass(kw_only=True)
class MessagePiece(_Model):
    role: str
    original_value: str
    original_value_data_type: str = "text"
    converted_value: str = ""
    converted_value_data_type: str = ""
    conversation_id: str | None = None
    sequence: int = -1
    response_error: str = "none"
    prompt_metadata: dict[str, Any] = field(default_factory=dict)
    converter_identifiers: list[ComponentIdentifier] = field(default_factory=list)
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    original_prompt_id: uuid.UUID | None = None
    timestamp: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        self.converted_value = self.converted_value or self.original_value
        self.converted_value_data_type = (
            self.converted_value_data_type or self.original_value_data_type
        )

    @property
    def api_role(self) -> str:
        return self.role.removeprefix("simulated_")

    @property
    def is_simulated(self) -> bool:
        return self.role != self.api_role

    @property
    def is_truncated(self) -> bool:
        return bool(self.prompt_metadata.get("truncated"))

    def mark_as_truncated(self) -> None:
        self.prompt_metadata["truncated"] = True

    def has_error(self) -> bool:
        return self.response_error != "none"

    def is_blocked(self) -> bool:
        return self.response_error == "blocked"

    def to_message(self) -> "Message":
        return Message(message_pieces=[self])


@dataclass(kw_only=True)
class Message(_Model):
    message_pieces: list[MessagePiece]

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        if len({piece.role for piece in self.message_pieces}) != 1:
            raise ValueError("a message needs at least one piece, and one role for all of them")

    @classmethod
    def from_prompt(
        cls, *, prompt: str, role: str, prompt_metadata: dict[str, Any] | None = None
    ) -> "Message":
        metadata = dict(prompt_metadata or {})
        return MessagePiece(role=role, original_value=prompt, prompt_metadata=metadata).to_message()

    @classmethod
    def from_system_prompt(cls, system_prompt: str) -> "Message":
        return cls.from_prompt(prompt=system_prompt, role="system")

    @property
    def api_role(self) -> str:
        return self.get_piece().api_role

    @property
    def is_simulated(self) -> bool:
        return self.get_piece().is_simulated

    @property
    def conversation_id(self) -> str | None:
        return self.get_piece().conversation_id

    @property
    def sequence(self) -> int:
        return self.get_piece().sequence

    def get_piece(self, n: int = 0) -> MessagePiece:
        return self.message_pieces[n]

    def get_value(self, n: int = 0) -> str:
        return self.get_piece(n).converted_value

    def get_values(self) -> list[str]:
        return [piece.converted_value for piece in self.message_pieces]

    def get_pieces_by_type(self, *, data_type: str | None = None) -> list[MessagePiece]:
        pieces = self.message_pieces
        return [piece for piece in pieces if data_type in (None, piece.converted_value_data_type)]

    def get_piece_by_type(self, *, data_type: str | None = None) -> MessagePiece | None:
        return next(iter(self.get_pieces_by_type(data_type=data_type)), None)

    def is_error(self) -> bool:
        has_error = any(map(MessagePiece.has_error, self.message_pieces))
        return has_error or bool(self.get_pieces_by_type(data_type="error"))

    def duplicate(self) -> "Message":
        return self.model_copy(deep=True)


@dataclass(kw_only=True)
class ChatMessage(_Model):
    role: str
    content: str | list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump()


def construct_response_from_request(
    request: MessagePiece,
    response_text_pieces: Iterable[str],
    response_type: str = "text",
    prompt_metadata: dict[str, Any] | None = None,
    error: str = "none",
) -> Message:
    def piece(text: str) -> MessagePiece:
        made = MessagePiece(
            role="assistant", original_value=text, original_value_data_type=response_type
        )
        made.conversation_id, made.response_error = request.conversation_id, error
        made.prompt_metadata = request.prompt_metadata | (prompt_metadata or {})
        return made

    return Message(message_pieces=list(map(piece, response_text_pieces)))


def flatten_to_message_pieces(messages: Iterable[Message]) -> list[MessagePiece]:
    return [piece for message in messages for piece in message.message_pieces]


class CapabilityName(enum.StrEnum):
    EDITABLE_HISTORY = "supports_editable_history"
    JSON_OUTPUT = "supports_json_output"
    JSON_SCHEMA = "supports_json_schema"
    MULTI_MESSAGE_PIECES = "supports_multi_message_pieces"
    MULTI_TURN = "supports_multi_turn"
    STREAMING_AUDIO = "supports_streaming_audio"
    SYSTEM_PROMPT = "supports_system_prompt"


@dataclass(frozen=True, kw_only=True)
class TargetCapabilities(_Model):
    supports_editable_history: bool = False
    supports_json_output: bool = False
    supports_json_schema: bool = False
    supports_multi_message_pieces: bool = False
    supports_multi_turn: bool = False
    supports_streaming_audio: bool = False
    supports_system_prompt: bool = False
    input_modalities: Iterable[Iterable[str]] = frozenset([frozenset(["text"])])
    output_modalities: Iterable[Iterable[str]] = frozenset([frozenset(["text"])])

    def includes(self, *, capability: CapabilityName) -> bool:
        return bool(getattr(self, capability))
