"""Keeps a target's attributes, and the data that it changes in its modules, for a conversation.

They are pickled into a session value. Its strings stand apart as JSON, where the host can tell the
ids and the secrets that came from the service.
"""

import base64
import contextlib
import copy
import inspect
import io
import json
import pickle
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from witwire_sdk import Failure, session

_KEY = "pyrit"
_DATA = (type(None), int, float, str, bytes, tuple, list, dict, set, deque)
_LOCKS = {type(threading.Lock()): "lock", type(threading.RLock()): "rlock"}
# A vendor's client holds only its settings, and is large.
_REMADE = {"openai", "anthropic"}
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, RecursionError)


class Shared:
    """The variables of the author's modules and classes, as they were after the build."""

    def __init__(self, source: str) -> None:
        modules = [it for it in sys.modules.values() if _file_of(it).startswith(source)]
        self._owners: list[Any] = list(modules)
        for module in modules:
            classes = filter(inspect.isclass, vars(module).values())
            self._owners += [it for it in classes if it.__module__ == module.__name__]
        self._first = {}
        for place, value in self._variables():
            try:
                self._first[place] = copy.deepcopy(value)
            except _UNPICKLABLE:
                self._first[place] = value

    def _variables(self) -> Iterator[tuple[tuple[int, str], Any]]:
        for index, owner in enumerate(self._owners):
            for name, value in vars(owner).items():
                if isinstance(value, _DATA) and not name.startswith("__"):
                    yield (index, name), value

    def changes(self) -> dict[tuple[int, str], Any]:
        first = self._first
        return {at: it for at, it in self._variables() if at not in first or first[at] != it}

    def set(self, place: tuple[int, str], value: Any) -> None:
        setattr(self._owners[place[0]], place[1], value)


def _file_of(module: object) -> str:
    return vars(module).get("__file__") or ""


class _Writer(pickle.Pickler):
    def __init__(self, target: object) -> None:
        self.file, self.target = io.BytesIO(), target
        self.texts: dict[str, int] = {}
        super().__init__(self.file)

    def persistent_id(self, value: Any) -> int | bytes | None:
        if type(value) is str:
            return self.texts.setdefault(value, len(self.texts))
        if value is self.target:
            return b"target"
        return _LOCKS[type(value)].encode() if type(value) in _LOCKS else None


class _Reader(pickle.Unpickler):
    def __init__(self, stored: dict[str, Any], target: object) -> None:
        super().__init__(io.BytesIO(base64.b64decode(stored["pickle"])))
        self.texts, self.target = stored["texts"], target

    def persistent_load(self, place: Any) -> Any:
        if isinstance(place, int):
            return self.texts[place]
        made = {b"target": self.target, b"lock": threading.Lock(), b"rlock": threading.RLock()}
        return made[place]


def _stored(state: dict[Any, Any], target: object) -> str:
    writer = _Writer(target)
    writer.dump(state)
    pickled = base64.b64encode(writer.file.getvalue()).decode()
    return json.dumps({"texts": list(writer.texts), "pickle": pickled})


def _save(target: object, constructed: dict[str, Any], shared: Shared) -> None:
    own = vars(target).items()
    state: dict[Any, Any] = shared.changes()
    state |= {name: it for name, it in own if type(it).__module__.split(".")[0] not in _REMADE}
    if not state and session.get(_KEY) is None:
        return
    try:
        stored = _stored(state, target)
    except _UNPICKLABLE:
        for name, value in list(state.items()):
            try:
                _stored({name: value}, target)
            except _UNPICKLABLE as error:
                # The constructor makes such a thing again, as it does a callback.
                if constructed.get(name) is not value:
                    shown = name if isinstance(name, str) else name[1]
                    raise Failure("unsupported", f"`{shown}` cannot be pickled ({error})") from None
                del state[name]
        stored = _stored(state, target)
    session.set(_KEY, stored)


@contextlib.contextmanager
def kept_between_turns(target: object, shared: Shared, *, is_last: bool = False) -> Iterator[None]:
    constructed, stored = dict(vars(target)), json.loads(session.get(_KEY) or "{}")
    if "lost" in stored and not is_last:
        raise Failure("unsupported", f"the target's state was lost after a turn: {stored['lost']}")
    for name, value in _Reader(stored, target).load().items() if "pickle" in stored else ():
        if isinstance(name, str):
            vars(target)[name] = value
        else:
            shared.set(name, value)
    try:
        yield
    finally:
        try:
            if not is_last:
                _save(target, constructed, shared)
        except Failure as failure:
            # This turn's reply is sound. It is the next turn that cannot be.
            session.set(_KEY, json.dumps({"lost": failure.message}))
