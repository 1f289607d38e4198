"""Imports the plugin during the build, whose memory every call then starts from.

After the build there are no files, so whatever a later import or a traceback needs is kept here.
"""

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import linecache
import os
import random
import sys
import traceback
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ..plugins import Plugin

# Where componentize-py puts the first folder of its path, which is `src`.
SOURCE = "/0/"
shown_source = "src/"

# Large parts of the standard library that are of no use without a terminal or a screen.
_LEFT_OUT = {"_pyrepl", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo"}


class _KeptSources(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the imports that happen during a call, such as a codec's."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[str, bytes]] = {}
        for folder in sys.path:
            self._keep(Path(folder), "")

    def _keep(self, folder: Path, package: str) -> None:
        for path in folder.iterdir() if folder.is_dir() else ():
            name = package + path.stem
            if path.suffix == ".py" and path.stem != "__init__":
                self._keep_file(name, path)
            elif name not in _LEFT_OUT and (path / "__init__.py").is_file():
                self._keep_file(name, path / "__init__.py")
                self._keep(path, f"{name}.")

    def _keep_file(self, name: str, path: Path) -> None:
        if name not in sys.modules:
            self._sources.setdefault(name, (str(path), zlib.compress(path.read_bytes(), 1)))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._sources:
            return None
        origin = self._sources[name][0]
        is_package = origin.endswith("/__init__.py")
        return importlib.util.spec_from_loader(name, self, origin=origin, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        origin, source = self._sources[module.__name__]
        module.__file__ = origin
        exec(compile(zlib.decompress(source), origin, "exec", dont_inherit=True), vars(module))


@contextlib.contextmanager
def _refusing_frozen_randomness() -> Iterator[None]:
    """A random value that the plugin drew at import would be the same in every call."""
    urandom, seed = os.urandom, random.Random.seed

    def refuse() -> None:
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if frame and frame.f_code.co_filename.startswith(SOURCE):
            raise RuntimeError("randomness drawn at import never changes; draw it inside a method")

    def guarded_urandom(size: int, /) -> bytes:
        refuse()
        return urandom(size)

    def guarded_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            refuse()
        seed(self, a, version)

    patches = [
        (os, "urandom", guarded_urandom, urandom),
        (random, "_urandom", guarded_urandom, urandom),
        (random.Random, "seed", guarded_seed, seed),
    ]
    for owner, name, guarded, _ in patches:
        setattr(owner, name, guarded)
    yield
    for owner, name, _, original in patches:
        setattr(owner, name, original)


def _prepare_tracebacks() -> None:
    for path in Path(SOURCE).rglob("*.py"):
        lines = linecache.getlines(str(path))
        # Without a modification time, the entry is never checked against the missing file.
        linecache.cache[str(path)] = (0, None, lines, str(path))
    # Formatting one now imports what formatting needs.
    try:
        raise AttributeError(name="sample", obj=SOURCE)
    except AttributeError as error:
        traceback.format_exception(error)


def import_plugins(pyrit_classes: Sequence[str]) -> list[type[Plugin]]:
    """Those of `src/plugin.py`, or else these PyRIT classes, each as `module` or `module:Class`."""
    global shown_source
    with _refusing_frozen_randomness():
        if pyrit_classes:
            shown_source = ""
            return list(importlib.import_module("pyrit._adopt").adopt(pyrit_classes, SOURCE))
        if importlib.util.find_spec("plugin") is None:
            raise ImportError("there is no src/plugin.py")
        values = vars(importlib.import_module("plugin")).values()
    classes = dict.fromkeys(value for value in values if inspect.isclass(value))
    return [it for it in classes if issubclass(it, Plugin) and "NAME" in vars(it)]


def keep_sources() -> None:
    _prepare_tracebacks()
    sys.meta_path.append(_KeptSources())
