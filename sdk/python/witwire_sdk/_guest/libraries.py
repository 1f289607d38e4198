"""Fits the standard library and the plugin's packages to the sandbox, before the plugin loads."""

import codecs
import importlib
import importlib.util
import sys

from .. import _clients
from . import jiter, loop, no_ssl

traffic = _clients.Traffic()

# These load on first use, and an import during a call is compiled in every call.
_LATE_IMPORTS = {
    "openai": ("resources.chat", "resources.completions", "resources.responses"),
    "anthropic": ("resources.messages",),
}


def prepare() -> None:
    sys.modules.update(ssl=no_ssl, jiter=jiter)
    loop.install()
    present = [name for name in _clients.LIBRARIES if importlib.util.find_spec(name)]
    modules = {name: importlib.import_module(name) for name in present}
    _clients.route(modules, traffic)
    for module in modules.values():
        # pydantic 1 would rewrite the constructor of what it takes for a dataclass.
        if "__dataclass_fields__" in vars(getattr(module, "Timeout", object)):
            del module.Timeout.__dataclass_fields__


def load_ahead() -> None:
    """Imports what the SDK and the plugin's packages would import during a call."""
    for encoding in ("ascii", "idna", "latin-1", "utf-8-sig", "utf-16-le", "utf-16"):
        codecs.lookup(encoding)
    for package in _LATE_IMPORTS.keys() & sys.modules.keys():
        for module in _LATE_IMPORTS[package]:
            if importlib.util.find_spec(f"{package}.{module}"):
                importlib.import_module(f"{package}.{module}")
