"""How far a run has come, and the line that shows it."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

_BAR_WIDTH = 30


class Progress(NamedTuple):
    """Counts of prompts, each once for every arm, since the call began."""

    done: int
    total: int
    failed: int


Watcher = Callable[[Progress], object]


class Bar:
    """One line on stderr, which is drawn over itself and wiped at the end."""

    def __init__(self) -> None:
        self._began, self._width = time.monotonic(), 0

    @staticmethod
    def can_be_seen() -> bool:
        return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def __call__(self, progress: Progress) -> None:
        done, total, failed = progress
        filled = min(_BAR_WIDTH, _BAR_WIDTH * done // max(total, 1))
        line = f"[{'#' * filled:<{_BAR_WIDTH}}] {done}/{total}  {failed} failed"
        if 0 < done < total:
            line += f"  {(time.monotonic() - self._began) * (total - done) / done:.0f} s left"
        self._width = max(self._width, len(line))
        print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)

    def wipe(self) -> None:
        if self._width:
            print(f"\r{'':<{self._width}}\r", end="", file=sys.stderr, flush=True)
