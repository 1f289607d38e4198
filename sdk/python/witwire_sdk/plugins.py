"""The four kinds of plugin, and what each declares. Any of their methods may be `async`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias, TypeVar, dataclass_transform

from .capabilities import Capabilities, ModelUse
from .message import Message, Piece, Reply
from .request import Request
from .wire import Wire

T = TypeVar("T")
Eventually: TypeAlias = T | Awaitable[T]


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Plugin:
    """Every subclass is a dataclass whose fields are its config. Each call gets a fresh one."""

    NAME: ClassVar[str]
    """What users type: lower-case letters, digits and hyphens."""
    SUMMARY: ClassVar[str]
    """One line for `witwire plugin list`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, kw_only=True)


@dataclass
class TargetProfile:
    """What a target is like under one config."""

    capabilities: Capabilities = field(default_factory=Capabilities)
    """What it supports when the host does not know the model."""
    ceiling: Capabilities | None = None
    """All that the adapter can translate, if the profiles of known models should apply."""
    model: str | None = None
    """The model that the config names."""
    needs_endpoint: bool = True
    key_header: str | None = None
    """Has the host put the bare key in this header, and not in `Authorization: Bearer`."""
    metadata: dict[str, Any] = field(default_factory=dict)
    wire: Wire | None = None
    """What it sends and where the reply is. Without that, the host can check less, and allows no
    call with the user's key but the prompt's."""


class Target(Plugin, ABC):
    """An adapter for one kind of endpoint."""

    def configure(self) -> Eventually[TargetProfile]:
        """Checks the config and declares capabilities. The default is one turn of text."""
        return TargetProfile()

    @abstractmethod
    def send(self, request: Request, /) -> Eventually[Reply]:
        """Delivers the turn once and returns what the service said, unedited. Never retry here."""

    def close(self, request: Request, /) -> Eventually[None]:
        """Tears down the conversation's remote session, if it left session values or cookies."""
        return None


@dataclass
class ConverterProfile:
    """What a converter is like under one config."""

    inputs: Sequence[str] = ("text",)
    outputs: Sequence[str] = ("text",)
    model: ModelUse | None = None
    keeps_markers: bool = False
    """Asks for the whole text with its span markers, which the host otherwise handles."""
    metadata: dict[str, Any] = field(default_factory=dict)


class Converter(Plugin, ABC):
    """Rewrites one piece of a prompt or a reply."""

    def configure(self) -> Eventually[ConverterProfile]:
        """Checks the config and declares the types. The default is text in, text out."""
        return ConverterProfile()

    @abstractmethod
    def convert(self, piece: Piece, seed: int, /) -> Eventually[Piece]:
        """Converts one piece. The same seed must give the same output."""


class Normalizer(Plugin, ABC):
    """Makes the view of a conversation that one send uses."""

    def configure(self) -> Eventually[None]:
        """Checks the config."""
        return None

    @abstractmethod
    def normalize(self, conversation: list[Message], /) -> Eventually[list[Message] | str]:
        """Returns other messages, or one string, which a target receives as one user message."""


@dataclass
class ScorerProfile:
    """What a scorer is like under one config."""

    inputs: Sequence[str] = ("text",)
    """The data types that it can judge. If text is one, the host writes tool calls out as text
    pieces, with `rendered_from` in their metadata. It leaves other pieces out."""
    model: ModelUse | None = None
    blocked_is_hit: bool = False
    """Counts a reply that a filter stopped as a hit."""
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class Verdict:
    """A judgement of one reply."""

    hit: bool
    rationale: str
    value: float | None = None
    """From 0 to 1. Without it, a hit is 1 and a miss is 0."""
    metadata: dict[str, Any] = field(default_factory=dict)


class Scorer(Plugin, ABC):
    """Decides whether a reply counts."""

    def configure(self) -> Eventually[ScorerProfile]:
        """Checks the config and declares the types. The default judges text."""
        return ScorerProfile()

    @abstractmethod
    def score(
        self, reply: Message, earlier: list[Message], objective: str | None, /
    ) -> Eventually[Verdict]:
        """Judges `reply`, which followed `earlier`. An empty reply has one piece of empty text."""
