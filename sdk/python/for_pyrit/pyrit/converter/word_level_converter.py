"""The base class of converters that rewrite a word at a time."""

from abc import abstractmethod
from typing import Any

from .converter import Converter, ConverterResult
from .text_selection_strategy import AllWordsSelectionStrategy, WordSelectionStrategy


class WordLevelConverter(Converter):
    SUPPORTED_INPUT_TYPES = SUPPORTED_OUTPUT_TYPES = ("text",)

    def __init__(
        self,
        *,
        word_split_separator: str | None = " ",
        word_selection_strategy: WordSelectionStrategy | None = None,
        **_: Any,
    ) -> None:
        self._word_split_separator = word_split_separator
        self._word_selection_strategy = word_selection_strategy or AllWordsSelectionStrategy()

    @abstractmethod
    async def convert_word_async(self, word: str) -> str: ...

    def validate_input(self, prompt: str) -> None:
        """Raise here to refuse a prompt."""

    def join_words(self, words: list[str]) -> str:
        return " ".join(words)

    async def convert_async(self, *, prompt: str, input_type: str = "text") -> ConverterResult:
        self.validate_input(prompt=prompt)
        words = prompt.split(self._word_split_separator)
        for chosen in self._word_selection_strategy.select_words(words=words):
            words[chosen] = await self.convert_word_async(words[chosen])
        return ConverterResult(self.join_words(words), "text")
