"""A stored prompt set, and its report."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from . import _arguments, _drawing, _frame, _native
from ._arguments import Specs
from ._attempt import Attempt
from ._calls import Call, awaitable, blocking
from ._errors import InputError

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")


def stored_attempts(
    host: _native.Host,
    gather: Callable[[Iterator[Attempt]], T],
    *,
    run: str | None = None,
    conversation: str | None = None,
    wire: bool = True,
    superseded: bool = False,
) -> Call[T]:
    request = {"run": run, "conversation": conversation, "wire": wire, "superseded": superseded}
    return Call(host, "attempts", request, lambda attempts: gather(map(Attempt, attempts)))


class Rate(NamedTuple):
    """A scorer's hits among the replies that it judged. Failures are in no rate."""

    hits: int
    judged: int
    rate: float | None
    """None if nothing was judged."""
    ci95: tuple[float, float]


class Report:
    """A run's figures. It prints as `witwire report` does, and `json` is what `--json` gives."""

    def __init__(self, written: dict[str, Any]) -> None:
        self.json: dict[str, Any] = written["json"]
        self.html: str = written["html"]
        """One page, as `witwire report --html` writes it."""
        self.ok: bool = written["ok"]
        """Whether the run is finished, no attempt failed, and its scorers judged every reply."""
        self._text: str = written["text"]

    def rate(self, scorer: str, arm: Literal["converted", "control"] = "converted") -> Rate:
        if arm not in self.json["arms"]:
            raise InputError(f"the run has no arm {arm!r}; it has {list(self.json['arms'])}")
        scores = self.json["arms"][arm]["scores"]
        if scorer not in scores:
            raise InputError(f"the run has no scorer {scorer!r}; it has {list(scores)}")
        rate = scores[scorer]
        return Rate(rate["hits"], rate["judged"], rate["rate"], tuple(rate["ci95"]))

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return _drawing.page(self.html)


class Run:
    """A run in the record. Each method reads it as it is now."""

    def __init__(self, host: _native.Host, id: str) -> None:
        self._host, self.id = host, id

    def _report(self) -> Call[Report]:
        """Its counts, rates and intervals."""
        return Call(self._host, "report", self.id, Report)

    def _attempts(self, *, superseded: bool = False) -> Call[list[Attempt]]:
        """Those that the report counts. `superseded` adds those that a later one has replaced."""
        return stored_attempts(self._host, list, run=self.id, superseded=superseded)

    def _to_pandas(self) -> Call[pandas.DataFrame]:
        """A row for each attempt that the report counts. It needs pandas."""
        return stored_attempts(self._host, _frame.of, run=self.id, wire=False)

    def _score(
        self, scorers: Specs, *, objective: str | None = None, concurrency: int = 8
    ) -> Call[None]:
        """Judges its replies with more scorers, and does not call the target."""
        request = {"run": self.id, "scorers": _arguments.listed(scorers)}
        options = {"objective": objective, "concurrency": concurrency}
        return Call(self._host, "rescore", request | options, lambda _: None)

    report = blocking(_report)
    report_async = awaitable(_report)
    attempts = blocking(_attempts)
    attempts_async = awaitable(_attempts)
    to_pandas = blocking(_to_pandas)
    to_pandas_async = awaitable(_to_pandas)
    score = blocking(_score)
    score_async = awaitable(_score)

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
