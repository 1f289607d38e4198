"""Stands in for the native `jiter`, of which `openai` and `anthropic` call `from_json`."""

import json
import re
from typing import Any

_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\[^u]|\\u[0-9a-fA-F]{4})*+)(?P<closed>")?"""
    r"|[][{},:]|true|false|null|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
)
_CLOSERS = {"{": "}", "[": "]"}


def from_json(data: bytes, /, *, partial_mode: bool | str = False, **_: Any) -> Any:
    """In partial mode, `data` may be the start of a document, and gives what is whole so far."""
    if partial_mode in (False, "off"):
        return json.loads(data)
    return json.loads(_completed(data.decode(errors="ignore"), partial_mode == "trailing-strings"))


def _completed(text: str, keeps_last_string: bool) -> str:
    closers, end, ending, previous = "", 0, "", ""
    for token in _TOKEN.finditer(text):
        mark = token[0][0]
        is_key = closers.startswith("}") and previous in ("{", ",") and mark == '"'
        if token["string"] and not token["closed"]:
            if keeps_last_string and not is_key:
                end, ending = token.end(), '"' + closers
            break
        if mark in _CLOSERS:
            closers = _CLOSERS[mark] + closers
        elif mark in "]}":
            closers = closers[1:]
        if mark not in ",:" and not is_key:
            end, ending = token.end(), closers
        previous = mark
    return text[:end] + ending
