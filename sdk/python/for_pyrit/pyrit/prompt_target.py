"""The base class of targets, and their configuration."""

import enum
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

from ._base import Identifiable, require_keywords
from .models import CapabilityName as CapabilityName
from .models import Message, MessagePiece
from .models import TargetCapabilities as TargetCapabilities

T = TypeVar("T")

# In Witwire the user's `policy` says what to adapt, and the host checks what a model must support.
CapabilityHandlingPolicy = TargetRequirements = SimpleNamespace
CHAT_TARGET_REQUIREMENTS = TargetRequirements()


class UnsupportedCapabilityBehavior(enum.StrEnum):
    ADAPT = "adapt"
    RAISE = "raise"


@dataclass(kw_only=True)
class TargetConfiguration:
    capabilities: TargetCapabilities
    policy: Any = None
    normalizer_overrides: Mapping[CapabilityName, Any] | None = None

    def includes(self, *, capability: CapabilityName) -> bool:
        return self.capabilities.includes(capability=capability)


class PromptTarget(Identifiable):
    _DEFAULT_CONFIGURATION = TargetConfiguration(capabilities=TargetCapabilities())
    _configuration: TargetConfiguration | None = None
    _endpoint = _model_name = ""
    _underlying_model: str | None = None
    _max_requests_per_minute: int | None = None
    _verbose = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        require_keywords(cls)

    def __init__(
        self,
        *,
        endpoint: str = "",
        model_name: str = "",
        underlying_model: str | None = None,
        custom_configuration: TargetConfiguration | None = None,
        max_requests_per_minute: int | None = None,
        verbose: bool = False,
    ) -> None:
        given = {
            "_endpoint": endpoint,
            "_model_name": model_name,
            "_underlying_model": underlying_model,
            "_configuration": custom_configuration,
            "_max_requests_per_minute": max_requests_per_minute,
            "_verbose": verbose,
        }
        # The class has the defaults, so that a target without state has nothing to keep.
        vars(self).update({name: it for name, it in given.items() if it or name in vars(self)})

    @abstractmethod
    async def _send_prompt_to_target_async(
        self, *, normalized_conversation: list[Message]
    ) -> list[Message]: ...

    async def reset_conversation_async(self, *, conversation_id: str) -> None:
        """Runs when the conversation closes."""

    def _validate_request(self, *, normalized_conversation: list[Message]) -> None:
        """The host has held the conversation to the capabilities already."""

    @classmethod
    def get_default_configuration(cls, underlying_model: str | None = None) -> TargetConfiguration:
        return cls._DEFAULT_CONFIGURATION

    @property
    def configuration(self) -> TargetConfiguration:
        return self._configuration or self.get_default_configuration(self._underlying_model)

    @property
    def capabilities(self) -> TargetCapabilities:
        return self.configuration.capabilities

    def set_model_name(self, *, model_name: str) -> None:
        self._model_name = model_name

    def is_response_format_json(self, message_piece: MessagePiece) -> bool:
        return message_piece.prompt_metadata.get("response_format") == "json"


def limit_requests_per_minute(function: T) -> T:
    """The host paces requests, by the target's `requests_per_minute`."""
    return function
