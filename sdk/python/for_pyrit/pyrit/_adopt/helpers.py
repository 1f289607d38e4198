"""A PyRIT converter or normalizer as a plugin."""

import random
from typing import Any, ClassVar

import witwire_sdk as sdk

from ..common.random_context import configure_random_seed
from ..message_normalizer import MessageListNormalizer
from ..models import Message
from ..prompt_target import PromptTarget
from . import messages
from .parameters import Constructor


class _Model(PromptTarget):
    """A converter's `converter_target`: the target that the user assigned to it."""

    def __init__(self) -> None:
        self._turns: dict[str | None, list[Message]] = {}

    def set_system_prompt(self, *, system_prompt: str, conversation_id: str) -> None:
        self._turns[conversation_id] = [Message.from_system_prompt(system_prompt)]

    async def send_prompt_async(self, *, message: Message) -> list[Message]:
        known = message.conversation_id
        turns = self._turns.setdefault(known, []) if known else []
        replies = await self._send_prompt_to_target_async(normalized_conversation=[*turns, message])
        turns += [message, *replies]
        return replies

    async def _send_prompt_to_target_async(
        self, *, normalized_conversation: list[Message]
    ) -> list[Message]:
        reply = sdk.model.ask(list(map(messages.lower, normalized_conversation)))
        return [Message.from_prompt(prompt=reply.answer, role="assistant")]


class AdoptedConverter(sdk.Converter):
    CONSTRUCTOR: ClassVar[Constructor]

    @staticmethod
    def types_of(original: type[Any]) -> list[list[str]]:
        """Its input types and its output types, without those that are files."""
        declared = original.SUPPORTED_INPUT_TYPES, original.SUPPORTED_OUTPUT_TYPES
        kept = [[it for it in types if not messages.is_media(it)] for types in declared]
        if not all(kept):
            raise TypeError(
                f"{original.__name__} needs text in SUPPORTED_INPUT_TYPES and in "
                "SUPPORTED_OUTPUT_TYPES, as a plugin has no files; write one for media with the SDK"
            )
        return kept

    def configure(self) -> sdk.ConverterProfile:
        converter = self.CONSTRUCTOR.make(self, model=_Model())
        inputs, outputs = self.types_of(type(converter))
        needs = sdk.Capabilities.text()
        if "set_system_prompt" in self.CONSTRUCTOR.code:
            needs = needs.with_features("supports_system_prompt")
        model = sdk.ModelUse(needs, calls=None) if self.CONSTRUCTOR.asks_model else None
        return sdk.ConverterProfile(inputs, outputs, model)

    async def convert(self, piece: sdk.Piece, seed: int) -> sdk.Piece:
        random.seed(seed)
        configure_random_seed(seed=seed)
        converter = self.CONSTRUCTOR.make(self, model=_Model())
        with messages.as_failures():
            result = await converter.convert_async(prompt=piece.text, input_type=piece.data_type)
        if messages.is_media(result.output_type):
            raise sdk.Failure("unsupported", "an imported converter cannot make a file")
        return sdk.Piece(result.output_text, result.output_type)


class AdoptedNormalizer(sdk.Normalizer):
    CONSTRUCTOR: ClassVar[Constructor]

    def configure(self) -> None:
        self.CONSTRUCTOR.make(self)

    async def normalize(self, conversation: list[sdk.Message]) -> list[sdk.Message] | str:
        normalizer, given = self.CONSTRUCTOR.make(self), messages.lift(conversation, "")
        with messages.as_failures():
            if isinstance(normalizer, MessageListNormalizer):
                return list(map(messages.lower, await normalizer.normalize_async(given)))
            text: str = await normalizer.normalize_string_async(given)
            return text
