"""A PyRIT target as a plugin."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import witwire_sdk as sdk
from witwire_sdk import Failure

from ..exceptions import EmptyResponseException
from ..models import CapabilityName, Message, MessagePiece, flatten_to_message_pieces
from . import environment, messages
from .parameters import Constructor
from .state import Shared, kept_between_turns

_CLIENT = re.compile(r"httpx2?\.|requests\.|urlopen\(|OpenAI\(|Anthropic\(")


class AdoptedTarget(sdk.Target):
    CONSTRUCTOR: ClassVar[Constructor]
    SHARED: ClassVar[Shared]

    def configure(self) -> sdk.TargetProfile:
        supported = self.CONSTRUCTOR.make(self).capabilities
        features: Any = [name.value for name in CapabilityName if getattr(supported, name)]
        modalities = map(_without_media, (supported.input_modalities, supported.output_modalities))
        return sdk.TargetProfile(
            sdk.Capabilities(features, *modalities),
            needs_endpoint=bool(self.CONSTRUCTOR.endpoint)
            or bool(_CLIENT.search(self.CONSTRUCTOR.code)),
        )

    def _instance(self, request: sdk.Request) -> Any:
        if request.endpoint:
            environment.direct_to(request.endpoint)
        return self.CONSTRUCTOR.make(self, endpoint=request.endpoint)

    async def send(self, request: sdk.Request) -> sdk.Reply:
        target = self._instance(request)
        turns = messages.lift(request.conversation, request.conversation_id)
        with kept_between_turns(target, self.SHARED), messages.as_failures():
            target._validate_request(normalized_conversation=turns)
            try:
                replies = await target._send_prompt_to_target_async(normalized_conversation=turns)
            except EmptyResponseException:
                return sdk.Reply("")
        if not isinstance(replies, list) or not all(isinstance(it, Message) for it in replies):
            raise TypeError(f"the target must return a list of Message, not {replies!r:.100}")
        return _reply(flatten_to_message_pieces(replies))

    async def close(self, request: sdk.Request) -> None:
        target = self._instance(request)
        with kept_between_turns(target, self.SHARED, is_last=True), messages.as_failures():
            await target.reset_conversation_async(conversation_id=request.conversation_id)


def _without_media(modalities: Iterable[Iterable[str]]) -> list[list[str]]:
    return sorted(sorted(types) for types in modalities if not any(map(messages.is_media, types)))


def _reply(pieces: list[MessagePiece]) -> sdk.Reply:
    for piece in pieces:
        if piece.is_blocked():
            raise Failure("blocked", piece.converted_value)
        is_error = piece.has_error() or piece.converted_value_data_type == "error"
        if is_error and piece.response_error != "empty":
            raise Failure("bad_response", f"the target reported an error: {piece.converted_value}")
    said = [piece for piece in pieces if not piece.has_error()]
    metadata = {key: value for piece in pieces for key, value in piece.prompt_metadata.items()}
    return sdk.Reply(
        [sdk.Piece(it.value, it.data_type) for it in map(messages.lower_piece, said)],
        finish_reason=metadata.get("finish_reason"),
        truncated=metadata.get("truncated"),
    )
