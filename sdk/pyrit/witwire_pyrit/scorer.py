"""A Witwire scorer as either kind of PyRIT scorer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyrit.models import ComponentIdentifier, Message, MessagePiece, Score
from pyrit.score import (
    MessageFloatScaleScorer,
    MessageScorer,
    MessageTrueFalseScorer,
    ScorerPromptValidator,
)

from .backend import choose
from .pieces import known_types, plain, write_message

if TYPE_CHECKING:
    import witwire

    from .server import WitwireServer


class _Scorer(MessageScorer):
    def __init__(
        self, *, host: witwire.Host | None = None, server: WitwireServer | None = None, scorer: str
    ) -> None:
        self._backend, self._spec = choose(host, server), scorer
        self._described = self._backend.describe("scorer", scorer)
        inputs = self._described["input_types"]
        # Witwire writes tool calls out for a scorer of text.
        calls = ["function_call", "tool_call"] if "text" in inputs else []
        types = known_types([*inputs, *calls])
        super().__init__(validator=ScorerPromptValidator(supported_data_types=types))

    def _value(self, hit: bool, value: float) -> str:
        return str(hit).lower() if self.scorer_type == "true_false" else str(value)

    def _build_identifier(self) -> ComponentIdentifier:
        return self._create_identifier(
            params={key: self._described[key] for key in ("plugin", "model")}
        )

    def _build_scoring_message(self, *, message: Message) -> Message | None:
        """PyRIT takes an empty reply for an error, and a run judges it."""
        first = message.get_piece()
        if first.response_error != "empty":
            return super()._build_scoring_message(message=message)
        return self._create_scoring_text_piece(
            piece=first, content="", response_error="none"
        ).to_message()

    def _build_fallback_score(self, *, message: Message, objective: str | None) -> list[Score]:
        is_hit = self._described["blocked_is_hit"]
        return self._build_neutral_fallback_score(
            message=message, objective=objective, neutral_value=self._value(is_hit, float(is_hit))
        )

    async def _score_piece_async(
        self, message_piece: MessagePiece, *, objective: str | None = None
    ) -> list[Score]:
        return await self._score_async(message_piece.to_message(), objective=objective)

    async def _score_async(self, message: Message, *, objective: str | None = None) -> list[Score]:
        """Judges the pieces as one reply, as a run does."""
        pieces = self._get_supported_pieces(message)
        if not pieces:
            return []
        reply = await write_message(Message(message_pieces=pieces)) | {"role": "assistant"}
        request = {
            "scorer": self._spec,
            "messages": [*await self._earlier(pieces[0]), reply],
            "objective": objective,
            "blocked": any("partial_content" in piece.prompt_metadata for piece in pieces),
        }
        verdict = await self._backend.post("score", request)
        score = Score(
            score_value=self._value(verdict["hit"], verdict["value"]),
            score_type=self.scorer_type,
            score_rationale=verdict["rationale"],
            score_metadata=plain(verdict["metadata"]),
            scorer_class_identifier=self.get_identifier(),
            message_piece_id=pieces[0].id,
            objective=objective,
        )
        return [score]

    async def _earlier(self, piece: MessagePiece) -> list[dict[str, Any]]:
        """The turns before the reply, which a judge reads."""
        if not piece.conversation_id:
            return []
        turns = self._memory.get_conversation_messages(conversation_id=piece.conversation_id)
        return [
            await write_message(turn, with_originals=True)
            for turn in turns
            if turn.sequence < piece.sequence and not turn.is_error()
        ]


class WitwireScorer(_Scorer, MessageTrueFalseScorer):
    """True for a hit. `scorer` is a SPEC, such as "refusal", or a name in the config."""


class WitwireScaleScorer(_Scorer, MessageFloatScaleScorer):
    """The verdict's value, from 0 to 1."""
