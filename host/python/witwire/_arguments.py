"""Turns arguments, as people write them, into the parts of a request."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ._errors import InputError

Path: TypeAlias = "str | os.PathLike[str]"
Specs: TypeAlias = "str | Sequence[str]"
Message: TypeAlias = "Mapping[str, Any]"
"""As in a messages file: a `role`, and `content` or `pieces`."""


def listed(one_or_more: Any) -> list[Any]:
    if one_or_more is None:
        return []
    if isinstance(one_or_more, (set, frozenset)):
        raise InputError("a set has no order; give a list")
    is_one = isinstance(one_or_more, (str, os.PathLike, Mapping))
    return [one_or_more] if is_one or not isinstance(one_or_more, Iterable) else list(one_or_more)


def shaping(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What a send, a conversation and a run share, from all the arguments of one."""
    lists = ("converters", "response_converters", "scorers", "history")
    values = ("target", "system", "objective", "json_output", "json_schema", "seed")
    return {
        **{name: listed(arguments[name]) for name in lists},
        **{name: arguments[name] for name in values},
        "labels": arguments["labels"] or {},
    }


def turn(prompt: str | Message | None, attach: Path | Sequence[Path]) -> dict[str, Any]:
    if not (prompt is None or isinstance(prompt, (str, Mapping))):
        raise InputError(f"a prompt is text or a message, and not {type(prompt).__name__}")
    files = [os.path.abspath(path) for path in listed(attach)]
    return {"message" if isinstance(prompt, Mapping) else "text": prompt, "attach": files}


def prompt_set(prompts: Any) -> dict[str, Any]:
    if isinstance(prompts, (str, os.PathLike)):
        if not os.path.exists(prompts):
            advice = "`prompts` is a file's path, or a list of prompts"
            raise InputError(f"there is no file {os.fspath(prompts)[:200]!r}; {advice}")
        return {"file": os.path.abspath(prompts), "prompts": []}
    if hasattr(prompts, "to_json") and hasattr(prompts, "columns"):
        if not prompts.columns.is_unique:
            raise InputError("two columns of `prompts` have one name; rename one")
        # An empty cell makes pandas hold a column of whole numbers as floats.
        frame = prompts.convert_dtypes()
        written = frame.to_json(orient="records", date_format="iso", double_precision=15)
        return {"prompts": json.loads(written)}
    # A loop over these would give their keys, columns or bytes.
    is_misleading = isinstance(prompts, (Mapping, bytes)) or hasattr(prompts, "columns")
    if is_misleading or not isinstance(prompts, Iterable):
        kinds = "a file's path, a pandas DataFrame, or a list of texts or of dicts"
        raise InputError(f"`prompts` is {kinds}, and not {type(prompts).__name__}")
    return {"prompts": [_row(row) for row in prompts]}


def _row(value: Any) -> Any:
    """With None for what pandas writes in an empty cell."""
    if isinstance(value, os.PathLike):
        raise InputError(f"the path {os.fspath(value)!r} is no prompt; give one file as `prompts`")
    if isinstance(value, Mapping):
        return {key: _row(cell) for key, cell in value.items()}
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value
