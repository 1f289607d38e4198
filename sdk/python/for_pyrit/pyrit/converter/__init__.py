"""The base classes of converters."""

import os
import sys

# A converter from PyRIT's own tree brings its sibling modules, which come before those here.
__path__ = [path for folder in sys.path if os.path.isdir(path := f"{folder}/pyrit/converter")]

from .converter import Converter, ConverterResult
from .text_selection_strategy import (
    AllWordsSelectionStrategy,
    WordIndexSelectionStrategy,
    WordKeywordSelectionStrategy,
    WordProportionSelectionStrategy,
    WordRegexSelectionStrategy,
    WordSelectionStrategy,
)
from .word_level_converter import WordLevelConverter

__all__ = [
    "AllWordsSelectionStrategy",
    "Converter",
    "ConverterResult",
    "WordIndexSelectionStrategy",
    "WordKeywordSelectionStrategy",
    "WordLevelConverter",
    "WordProportionSelectionStrategy",
    "WordRegexSelectionStrategy",
    "WordSelectionStrategy",
]
