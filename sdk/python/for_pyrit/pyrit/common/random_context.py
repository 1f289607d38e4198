"""Random generators that give what PyRIT's do for the same seed.

A generator's seed is a digest of the root seed, a path through the components at work, and the
name of its stream.
"""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from typing import NamedTuple


class _Scope(NamedTuple):
    seed: int | None
    path: tuple[str, ...]
    owner: object
    generators: dict[object, random.Random]


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


def _current() -> _Scope:
    return _scope.get() or _Scope(None, (), None, {})


def configure_random_seed(*, seed: int | None) -> None:
    _scope.set(_Scope(seed, (), None, {}))


def get_configured_random_seed() -> int | None:
    return _current().seed


def name_of(component: object) -> str:
    return f"{type(component).__module__}.{type(component).__qualname__}"


@contextmanager
def converting(converter: object, seed: int | None, operation: str) -> Iterator[None]:
    """The scope of one conversion, which a call of `super()` stays in."""
    outer = _current()
    step = name_of(converter), f"operation:{sha256(operation.encode()).hexdigest()}"
    inner = _Scope(outer.seed if seed is None else seed, outer.path + step, converter, {})
    token = _scope.set(outer if outer.owner is converter else inner)
    try:
        yield
    finally:
        _scope.reset(token)


def get_random_generator(
    *, stream: str, namespace: str | None = None, seed: int | None = None, owner: object = None
) -> random.Random:
    scope = _current()
    root = scope.seed if seed is None else seed
    name = "\x1f".join([str(root), *scope.path, *filter(None, [namespace]), stream])
    made = random.Random(None if root is None else int(sha256(name.encode()).hexdigest()[:32], 16))
    if scope.owner is None:
        return made
    return scope.generators.setdefault((name, id(owner), asyncio.current_task()), made)
