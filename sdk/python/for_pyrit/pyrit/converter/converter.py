"""The base class of converters."""

import functools
import random
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from .._base import Identifiable, require_keywords
from ..common import random_context


@dataclass
class ConverterResult:
    output_text: str
    output_type: str


def _seeded(convert: Any) -> Any:
    @functools.wraps(convert)
    async def in_scope(self: "Converter", **given: Any) -> Any:
        operation = f"{given.get('input_type', 'text')}\x1f{given.get('prompt')}"
        with random_context.converting(self, self._get_random_seed_override(), operation):
            return await convert(self, **given)

    return in_scope


class Converter(Identifiable):
    SUPPORTED_INPUT_TYPES: tuple[str, ...] = ()
    SUPPORTED_OUTPUT_TYPES: tuple[str, ...] = ()
    _seed: int | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        require_keywords(cls)
        if "convert_async" in vars(cls):
            cls.convert_async = _seeded(cls.convert_async)  # type: ignore[method-assign]

    def __init__(self, *, converter_target: object = None) -> None:
        pass

    @abstractmethod
    async def convert_async(self, *, prompt: str, input_type: str = "text") -> ConverterResult: ...

    def input_supported(self, input_type: str) -> bool:
        return input_type in self.SUPPORTED_INPUT_TYPES

    def output_supported(self, output_type: str) -> bool:
        return output_type in self.SUPPORTED_OUTPUT_TYPES

    def _get_random_seed_override(self) -> int | None:
        return self._seed

    def _get_random_generator(self, *, stream: str) -> random.Random:
        return random_context.get_random_generator(stream=stream)
