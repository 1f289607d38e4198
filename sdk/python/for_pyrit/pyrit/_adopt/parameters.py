"""Turns a constructor's parameters into a plugin's settings, and the settings into arguments."""

import collections.abc
import copy
import dataclasses
import enum
import functools
import inspect
import json
import operator
import re
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from witwire_sdk import Failure, http

from ..converter import Converter
from ..exceptions import PyritException
from ..prompt_target import PromptTarget
from .environment import ENDPOINT_NAME, KEY_NAME, PLACEHOLDER_URL, set_variables

MODEL = "converter_target"
# The host has keys of its own for these.
_OF_THE_HOST = {"custom_configuration", "max_requests_per_minute", "verbose"}
_EMPTY = inspect.Parameter.empty


class _Form(NamedTuple):
    """How a parameter's value is written in the config."""

    hint: Any
    restore: Callable[[Any], Any] = lambda value: value


class _Setting(NamedTuple):
    form: _Form
    default: Any
    help: str | None


class Constructor:
    def __init__(self, original: type[Any]) -> None:
        self.original = original
        self.asks_model = False
        self.code = "".join(inspect.getsource(it) for it in original.__mro__ if _is_own(it))
        """Of the class and of its bases that are the author's."""
        self.endpoint: str | None = None
        """The parameter that takes the target's endpoint."""
        self._keys: list[str] = []
        self._settings: dict[str, _Setting] = {}
        is_target = issubclass(original, PromptTarget)
        for name, (parameter, owner) in _parameters(original).items():
            if is_target and KEY_NAME.search(name):
                self._keys.append(name)
            elif is_target and not self.endpoint and ENDPOINT_NAME.search(name):
                self.endpoint = name
            elif name == MODEL and issubclass(original, Converter):
                self.asks_model = True
            elif name not in _OF_THE_HOST or parameter.default is _EMPTY:
                self._add_setting(parameter, owner)

    def _add_setting(self, parameter: inspect.Parameter, owner: type[Any]) -> None:
        name, default = parameter.name, parameter.default
        if form := _form_of(_hint_of(parameter, owner)):
            documented = f"{vars(owner)['__init__'].__doc__}\n{owner.__doc__}"
            about = re.search(rf"^( *){name}(?: \(.*\))?: (.*(?:\n\1 +.*)*)", documented, re.M)
            written = default if default is _EMPTY else _written(default)
            self._settings[name] = _Setting(form, written, about and " ".join(about[2].split()))
        elif default is _EMPTY:
            raise TypeError(
                f"{self.original.__name__} needs `{name}`, an object that a config cannot hold; "
                "import a subclass whose constructor makes it"
            )

    def fields(self) -> dict[str, Any]:
        """The namespace of a dataclass with a field for each setting."""
        hints, defaults = {}, {}
        for name, (form, default, about) in self._settings.items():
            hints[name] = Annotated[form.hint, about] if about else form.hint
            if isinstance(default, list | dict):
                fresh = functools.partial(copy.deepcopy, default)
                defaults[name] = dataclasses.field(default_factory=fresh)
            elif default is not _EMPTY:
                defaults[name] = default
        return {"__annotations__": hints, **defaults}

    def make(self, plugin: object, *, endpoint: str | None = None, model: object = None) -> Any:
        """An instance with the settings that `plugin` has as its fields."""
        arguments: dict[str, Any] = dict.fromkeys(self._keys, http.PLACEHOLDER_KEY)
        arguments |= {self.endpoint: endpoint or PLACEHOLDER_URL} if self.endpoint else {}
        arguments |= {MODEL: model} if self.asks_model else {}
        for name, setting in self._settings.items():
            if (value := getattr(plugin, name)) != setting.default:
                arguments[name] = None if value is None else setting.form.restore(value)
        set_variables()
        try:
            return self.original(**arguments)
        except (ValueError, PyritException) as error:
            raise Failure("config", f"{self.original.__name__}: {error}") from None


def _is_own(base: type[Any]) -> bool:
    return base.__module__ not in sys.stdlib_module_names and base is not PromptTarget


def _parameters(original: type[Any]) -> dict[str, tuple[inspect.Parameter, type[Any]]]:
    """With the class that declares each. `**kwargs` are taken to go to the next constructor."""
    found: dict[str, tuple[inspect.Parameter, type[Any]]] = {}
    for owner in (it for it in original.__mro__[:-1] if "__init__" in vars(it)):
        _, *parameters = inspect.signature(vars(owner)["__init__"]).parameters.values()
        for parameter in parameters if owner not in (Converter, PromptTarget) else ():
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(parameter.name, (parameter, owner))
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


def _hint_of(parameter: inspect.Parameter, owner: type[Any]) -> Any:
    hint = parameter.annotation
    if hint is _EMPTY:
        return Any if parameter.default in (_EMPTY, None) else type(parameter.default)
    try:
        while isinstance(hint, str):
            hint = eval(hint, vars(sys.modules[owner.__module__]), vars(owner))
    except (NameError, AttributeError, TypeError):
        # It names what is imported only for a type checker.
        return object
    return hint


def _form_of(hint: Any) -> _Form | None:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _form_of(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return _either(list(filter(None, map(_form_of, arguments))))
    if hint in (str, int, float, bool, type(None), Any) or origin is Literal:
        return _Form(hint)
    if isinstance(hint, enum.EnumType):
        return _Form(Literal[tuple(hint.__members__)], hint.__getitem__)
    if origin in (dict, collections.abc.Mapping):
        values = _form_of(arguments[1]) if arguments else _Form(Any)
        if values is None or arguments[:1] not in ((), (str,)):
            return None
        return _Form(
            types.GenericAlias(dict, (str, values.hint)),
            lambda table: {key: values.restore(value) for key, value in table.items()},
        )
    abstract = collections.abc.Sequence, collections.abc.Collection, collections.abc.Iterable
    if origin in (list, tuple, set, frozenset, *abstract):
        items = _form_of(arguments[0]) if len(set(arguments) - {...}) == 1 else _Form(Any)
        collect: Any = list if origin in abstract else origin
        return items and _Form(
            types.GenericAlias(list, items.hint), lambda it: collect(map(items.restore, it))
        )
    return None


def _either(forms: list[_Form]) -> _Form | None:
    others = [form for form in forms if form.hint is not type(None)]
    if not others:
        return None
    hint = functools.reduce(operator.or_, (form.hint for form in forms))
    return _Form(hint, others[0].restore) if len(others) == 1 else _Form(hint)


def _written(default: Any) -> Any:
    """The default as the config would have it, or None."""
    if isinstance(default, enum.Enum):
        return default.name
    try:
        return json.loads(json.dumps(default, allow_nan=False))
    except (TypeError, ValueError):
        return None
