"""Ways to choose the words that a `WordLevelConverter` rewrites."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..common.random_context import get_random_generator, name_of


class WordSelectionStrategy(ABC):
    @abstractmethod
    def select_words(self, *, words: list[str]) -> list[int]: ...


class AllWordsSelectionStrategy(WordSelectionStrategy):
    def select_words(self, *, words: list[str]) -> list[int]:
        return [*range(len(words))]


@dataclass(kw_only=True)
class WordIndexSelectionStrategy(WordSelectionStrategy):
    indices: list[int]

    def select_words(self, *, words: list[str]) -> list[int]:
        if words and (outside := set(self.indices) - set(range(len(words)))):
            raise ValueError(f"the prompt has no word at {sorted(outside)}")
        return self.indices if words else []


@dataclass(kw_only=True)
class WordKeywordSelectionStrategy(WordSelectionStrategy):
    keywords: list[str]
    case_sensitive: bool = True

    def select_words(self, *, words: list[str]) -> list[int]:
        form = str if self.case_sensitive else str.lower
        wanted = set(map(form, self.keywords))
        return [place for place, word in enumerate(words) if form(word) in wanted]


@dataclass(kw_only=True)
class WordRegexSelectionStrategy(WordSelectionStrategy):
    pattern: str | re.Pattern[str]

    def select_words(self, *, words: list[str]) -> list[int]:
        return [place for place, word in enumerate(words) if re.search(self.pattern, word)]


@dataclass(kw_only=True)
class WordProportionSelectionStrategy(WordSelectionStrategy):
    proportion: float
    seed: int | None = None

    def select_words(self, *, words: list[str]) -> list[int]:
        generator = get_random_generator(
            stream="word-selection", namespace=name_of(self), seed=self.seed, owner=self
        )
        return generator.sample(range(len(words)), int(len(words) * self.proportion))
