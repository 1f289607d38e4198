"""What the four exported interfaces share: finding plugins, choosing one, reporting exceptions."""

import functools
import gc
import json
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

from componentize_py_types import Err
from wit_world.imports import types as wit

from .. import _host, config
from ..failure import Failure
from ..message import Media
from ..plugins import Plugin
from . import data_files, libraries, snapshot
from .translate import lower_failure, text

P = ParamSpec("P")
T = TypeVar("T")

_OWN_FRAME = re.compile(r"/_guest/|/pyrit/_adopt/|/asyncio/|importlib")


def _explained(error: BaseException) -> str:
    """The exception on the first line, then its traceback without this package's frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _OWN_FRAME.search(frame.filename)]
    headline = "".join(report.format_exception_only())
    explained = (headline + "".join(report.format()) if report.stack else headline).rstrip()
    return explained.replace(f'File "{snapshot.SOURCE}', f'File "{snapshot.shown_source}')


def _failure_of(error: BaseException) -> Failure:
    """A client library's exception stands for the failure of its request."""
    if libraries.traffic.failure is not None:
        return libraries.traffic.failure
    # The vendors' packages raise this for an error in a stream.
    if hasattr(error, "request") and isinstance(body := getattr(error, "body", None), dict):
        return Failure.from_error(body)
    return Failure("plugin", _explained(error))


def exported(function: Callable[P, T]) -> Callable[P, T]:
    """Turns every exception into a failure, where the bindings would trap and lose it."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            try:
                return function(*arguments, **keywords)
            except Failure as raised:
                failure = lower_failure(raised)
        except MemoryError:
            failure = lower_failure(Failure("limit", "the plugin ran out of memory"))
        except BaseException as error:
            failure = lower_failure(_failure_of(error))
        raise Err(failure)

    return guarded


class Component(Generic[T]):
    """componentize-py makes one instance of the subclass that is named after the interface."""

    KIND: ClassVar[type[Plugin]]
    HOST: ClassVar[type[_host.Host]]
    _plugins: ClassVar[dict[str, tuple[type[Plugin], dict[str, Any]]]] = {}
    _descriptors: ClassVar[list[wit.Descriptor]] = []

    @classmethod
    def load(cls, version: str, data: Sequence[str], pyrit: Sequence[str]) -> None:
        """Runs during the build, so that a faulty declaration fails it."""
        try:
            libraries.prepare()
            for plugin in snapshot.import_plugins(pyrit):
                cls._add(plugin, version)
            if not cls._plugins:
                raise TypeError(f"src/plugin.py needs a {cls.KIND.__name__} that has a NAME")
            libraries.load_ahead()
            snapshot.keep_sources()
            data_files.keep(snapshot.SOURCE, data)
        except BaseException as error:
            print(f"<witwire>{_explained(error)}\n</witwire>", file=sys.stderr, flush=True)
            raise
        _host.current = cls.HOST()
        # A collection in a call would write to every object, and so copy every page.
        gc.collect()
        gc.freeze()

    @classmethod
    def _add(cls, plugin: type[Plugin], version: str) -> None:
        title = plugin.__name__
        if not issubclass(plugin, cls.KIND):
            raise TypeError(f"{title} is not a {cls.KIND.__name__}, the `kind` in pyproject.toml")
        if missing := getattr(plugin, "__abstractmethods__", None):
            raise TypeError(f"{title} needs the method {', '.join(missing)}")
        name = text(plugin.NAME, f"{title}.NAME")
        if name in cls._plugins:
            raise TypeError(f"two plugins have the NAME {name}; rename {title}")
        summary = text(getattr(plugin, "SUMMARY", None), f"{title}.SUMMARY")
        schema = config.schema_of(plugin)
        cls._plugins[name] = plugin, schema
        cls._descriptors.append(wit.Descriptor(name, version, summary, json.dumps(schema), []))

    def describe(self) -> list[wit.Descriptor]:
        return self._descriptors

    def select(self, selection: wit.Selection) -> T:
        if selection.name not in self._plugins:
            raise Failure("config", f"this component has no plugin named {selection.name}")
        plugin, schema = self._plugins[selection.name]
        files: dict[str, list[config.File]] = {}
        for file in selection.files:
            content = Media(file.content.media_type, file.content.data)
            files.setdefault(file.key, []).append(config.File(file.name, content))
        values = config.values_of(schema, json.loads(selection.config), files)
        return cast(T, plugin(**values))
