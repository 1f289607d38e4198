"""What a target declares of its requests and replies. The host refuses whatever else it does."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

Dialect = Literal[
    "openai-chat",
    "openai-responses",
    "openai-completion",
    "anthropic",
    "gemini",
    "ollama",
    "azure-ml",
    "bedrock",
    "vertex-gemini",
    "vertex-anthropic",
    "openai-image",
]


@dataclass(frozen=True)
class Call:
    """One kind of request."""

    call: str
    """A method and a path from the endpoint, as in `POST sessions/{id}/say`."""
    _: KW_ONLY
    prompt: str | None = None
    """The JSONPath of the prompt in the request."""
    reply: str | None = None
    """The JSONPath of the reply in the response, or in each of its events."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The request's constants, by JSONPath."""
    more: Mapping[str, Any] = field(default_factory=dict)
    """Any other keys of a call, such as `end` or `blocked`."""

    def to_json(self) -> dict[str, Any]:
        keys = {"prompt": self.prompt, "reply": self.reply, "fixed": dict(self.fixed)}
        return {"call": self.call, **{key: it for key, it in keys.items() if it}, **self.more}


@dataclass(frozen=True)
class Wire:
    """The calls that a target makes, and where the prompt and the reply stand in them."""

    dialect: Dialect | None = None
    """A provider's API that the host knows."""
    _: KW_ONLY
    calls: Sequence[Call] = ()
    """Calls of the service's own, or those beside the dialect's."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The constants in the dialect's request, by JSONPath."""

    def to_json(self) -> dict[str, Any]:
        calls = [call.to_json() for call in self.calls]
        keys = {"dialect": self.dialect, "calls": calls, "fixed": dict(self.fixed)}
        return {key: value for key, value in keys.items() if value} or {"calls": []}
