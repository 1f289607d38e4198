"""Makes a Witwire plugin of each PyRIT class. It runs only inside a component."""

import importlib
import inspect
import re
import types
from collections.abc import Iterator, Sequence
from typing import Any

from witwire_sdk.plugins import Plugin

from ..converter import Converter
from ..prompt_target import PromptTarget
from . import environment
from .helpers import AdoptedConverter, AdoptedNormalizer
from .parameters import Constructor
from .state import Shared
from .targets import AdoptedTarget


def adopt(classes: Sequence[str], source: str) -> Iterator[type[Plugin]]:
    """Each class is given as `module:Class`, and its module is in the folder `source`."""
    environment.find_variables(source)
    found = []
    for module, _, name in (path.partition(":") for path in classes):
        original = getattr(importlib.import_module(module), name)
        if inspect.isabstract(original):
            missing = ", ".join(sorted(original.__abstractmethods__))
            raise TypeError(f"{name} in {inspect.getfile(original)} needs the method {missing}")
        found.append(original)
    for original in found:
        yield _plugin(original, source)


def _plugin(original: type[Any], source: str) -> type[Plugin]:
    base: Any = AdoptedConverter if issubclass(original, Converter) else AdoptedNormalizer
    base = AdoptedTarget if issubclass(original, PromptTarget) else base
    constructor = Constructor(original)
    if base is AdoptedConverter:
        AdoptedConverter.types_of(original)
    words = re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+", original.__name__)
    about = " ".join(inspect.cleandoc(original.__doc__ or "").partition("\n\n")[0].split())
    namespace = {
        "NAME": "-".join(words).lower(),
        "SUMMARY": about or f"The PyRIT class {original.__name__}.",
        "CONSTRUCTOR": constructor,
        "SHARED": Shared(source) if base is AdoptedTarget else None,
        **constructor.fields(),
    }
    return types.new_class(original.__name__, (base,), exec_body=lambda it: it.update(namespace))
