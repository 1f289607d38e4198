"""Keeps the files that `data` in pyproject.toml names, so that a call can read them."""

import builtins
import io
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def keep(source: str, patterns: Sequence[str]) -> None:
    kept: dict[str, bytes] = {}
    for pattern in patterns:
        found = [path for path in Path(source).glob(pattern) if path.is_file()]
        if not found:
            raise FileNotFoundError(f"`data` in pyproject.toml: no file in src matches {pattern}")
        kept |= {str(path): path.read_bytes() for path in found}
    if not kept:
        return
    real_open, real_stat = io.open, os.stat

    def content(file: Any) -> bytes | None:
        return None if isinstance(file, int) else kept.get(os.path.normpath(os.fsdecode(file)))

    def open_kept(
        file: Any,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        **more: Any,
    ) -> Any:
        if (data := content(file)) is None or set(mode) - set("rbt"):
            return real_open(file, mode, buffering, encoding, errors, newline, **more)
        if "b" in mode:
            return io.BytesIO(data)
        encoding = "utf-8" if encoding in (None, "locale") else encoding
        return io.TextIOWrapper(io.BytesIO(data), encoding, errors, newline)

    def stat_kept(file: Any, **more: Any) -> os.stat_result:
        if (data := content(file)) is None:
            return real_stat(file, **more)
        return os.stat_result((stat.S_IFREG | 0o444, 0, 0, 1, 0, 0, len(data), 0, 0, 0))

    vars(builtins)["open"] = vars(io)["open"] = open_kept
    vars(os)["stat"] = stat_kept
