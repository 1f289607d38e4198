"""A Witwire target or route as a PyRIT target."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyrit.message_normalizer import MessageListNormalizer
from pyrit.models import ComponentIdentifier, Message, MessagePiece, PromptDataType
from pyrit.prompt_target import PromptTarget
from pyrit.prompt_target.common.target_capabilities import (
    CapabilityHandlingPolicy,
    CapabilityName,
    TargetCapabilities,
    UnsupportedCapabilityBehavior,
)
from pyrit.prompt_target.common.target_configuration import TargetConfiguration

from .backend import WitwireError, choose
from .pieces import is_media, known_types, plain, save, write_message, write_turn

if TYPE_CHECKING:
    import witwire

    from .server import WitwireServer

Normalizers = Mapping[CapabilityName, MessageListNormalizer[Message]]


@dataclass
class _Conversation:
    """Witwire's side of a PyRIT conversation, and the digest of the turns that it holds."""

    id: str
    turns: int


class _LeftToWitwire(MessageListNormalizer[Message]):
    """Witwire adapts the view itself, so its record keeps the turns as they were."""

    async def normalize_async(self, messages: list[Message]) -> list[Message]:
        return messages


class WitwireTarget(PromptTarget):
    """`target` names a target or a route. `labels` go on each of Witwire's attempts."""

    def __init__(
        self,
        *,
        host: witwire.Host | None = None,
        server: WitwireServer | None = None,
        target: str,
        labels: Mapping[str, str] | None = None,
        normalizer_overrides: Normalizers | None = None,
    ) -> None:
        self._backend, self._name, self._labels = choose(host, server), target, dict(labels or {})
        self._described = self._backend.describe("target", target)
        self._conversations: dict[str, _Conversation] = {}
        configuration = _configuration(self._described, normalizer_overrides or {})
        super().__init__(model_name=target, custom_configuration=configuration)

    def _build_identifier(self) -> ComponentIdentifier:
        keys = ("plugin", "grants", "converters", "response_converters")
        return self._create_identifier(params={key: self._described[key] for key in keys})

    def _validate_request(self, *, normalized_conversation: list[Message]) -> None:
        """Witwire checks the view that it makes, and lists every violation."""

    async def _send_prompt_to_target_async(
        self, *, normalized_conversation: list[Message]
    ) -> list[Message]:
        *history, message = normalized_conversation
        own_id = message.get_piece().conversation_id or ""
        request: dict[str, Any] = {
            "target": self._name,
            "message": await write_message(message),
            "labels": self._labels | {"pyrit_conversation_id": own_id},
        }
        known, abilities = self._conversations.get(own_id), self.capabilities
        keeps_history = abilities.supports_multi_turn and not abilities.supports_editable_history
        if known and (keeps_history or known.turns == _digest(history)):
            request["conversation_id"] = known.id
        else:
            request["history"] = await _write_history(history)

        try:
            attempt = await self._backend.post("send", request)
        except WitwireError as error:
            # PyRIT stores what is raised as a `processing` error, and leaves it out of the history.
            if error.attempt and own_id:
                conversation = _Conversation(error.attempt["conversation_id"], _digest(history))
                self._conversations[own_id] = conversation
            raise
        reply = await self._reply(attempt, own_id)
        if own_id:
            turns = _digest([*normalized_conversation, reply])
            self._conversations[own_id] = _Conversation(attempt["conversation_id"], turns)
        return [reply]

    async def reset_conversation_async(self, *, conversation_id: str) -> None:
        """Runs the plugin's `close`. PyRIT calls this when an attack ends."""
        if known := self._conversations.pop(conversation_id, None):
            try:
                await self._backend.post(
                    "close", {"target": self._name, "conversation_id": known.id}
                )
            except WitwireError as error:
                # It has expired, which closed it.
                if error.code != "conversation_conflict":
                    raise

    async def _reply(self, attempt: dict[str, Any], conversation_id: str) -> Message:
        metadata: dict[str, Any] = {"witwire_attempt_id": attempt["id"]}
        for key in ("finish_reason", "truncated", "refusal"):
            if value := attempt["metadata"].get(key):
                metadata[key] = value
        values = [await self._value(piece) for piece in attempt["response"]]
        if attempt["outcome"] == "blocked":
            if partial := "".join(value for kind, value, _ in values if kind == "text"):
                metadata["partial_content"] = partial
            status = next((it["status"] for it in reversed(attempt["wire"])), None)
            notice = {"status_code": status or 400, "message": attempt["error_message"]}
            values = [("error", json.dumps(notice), {})]
        elif attempt["outcome"] == "empty":
            values = [("text", "", {}), *(value for value in values if value[0] == "reasoning")]
        # PyRIT takes the first piece for the answer.
        values.sort(key=lambda value: value[0] == "reasoning")
        pieces = [
            MessagePiece(
                role="assistant",
                conversation_id=conversation_id,
                original_value=value,
                original_value_data_type=data_type,
                response_error=attempt["response_error"],
                prompt_metadata=own | metadata,
            )
            for data_type, value, own in values
        ]
        return Message(message_pieces=pieces)

    async def _value(self, piece: dict[str, Any]) -> tuple[PromptDataType, str, dict[str, Any]]:
        """With the piece's metadata, since reasoning and calls go back with their signatures."""
        data_type, value = piece["converted_value_data_type"], piece["converted_value"]
        if is_media(data_type):
            data = await self._backend.media(value.removeprefix("sha256:"))
            value = await save(data_type, piece["converted_value_media_type"], data)
        return data_type, value, plain(piece["metadata"])


async def _write_history(turns: list[Message]) -> list[dict[str, Any]]:
    written = []
    for turn in turns:
        piece = turn.get_piece()
        if piece.response_error != "blocked":
            written.append(await write_turn(turn))
        # The words before a filter are the target's, and the filter's notice is not.
        elif partial := piece.prompt_metadata.get("partial_content"):
            written.append({"role": "assistant", "content": partial})
    return written


def _digest(messages: list[Message]) -> int:
    # PyRIT's memory does not keep the order of a message's pieces.
    return hash(tuple((turn.api_role, *sorted(turn.get_values())) for turn in messages))


def _configuration(described: dict[str, Any], overrides: Normalizers) -> TargetConfiguration:
    capabilities = dict(described["capabilities"])
    for side in ("input_modalities", "output_modalities"):
        combinations = map(known_types, capabilities[side])
        capabilities[side] = frozenset(frozenset(types) for types in combinations if types)
    defaults = CapabilityHandlingPolicy().behaviors
    adapted = [name for name in defaults if name.value in described["adapted"]]
    behaviors = {**defaults, **dict.fromkeys(adapted, UnsupportedCapabilityBehavior.ADAPT)}
    return TargetConfiguration(
        capabilities=TargetCapabilities(**capabilities),
        policy=CapabilityHandlingPolicy(behaviors=behaviors),
        normalizer_overrides={**dict.fromkeys(adapted, _LeftToWitwire()), **overrides},
    )
