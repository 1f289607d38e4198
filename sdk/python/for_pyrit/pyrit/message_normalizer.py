"""The base classes of normalizers."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from ._base import Identifiable
from .models import Message

T = TypeVar("T")


class MessageListNormalizer(ABC, Generic[T]):
    @abstractmethod
    async def normalize_async(self, messages: list[Message]) -> list[T]: ...


class MessageStringNormalizer(Identifiable):
    @abstractmethod
    async def normalize_string_async(self, messages: list[Message]) -> str: ...
