"""Attempts as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._attempt import Attempt

if TYPE_CHECKING:
    import pandas

_TOKENS = ("input_tokens", "output_tokens")
_COLUMNS = {
    "id": "string",
    "conversation_id": "string",
    "prompt_index": "Int64",
    "repeat_index": "Int64",
    "turn": "Int64",
    "arm": "string",
    "outcome": "string",
    "error_kind": "string",
    "error_message": "string",
    "prompt": "string",
    "sent": "string",
    "text": "string",
    "tool_calls": "string",
    "truncated": "boolean",
    **dict.fromkeys(_TOKENS, "Int64"),
    "cost": "Float64",
    "duration_ms": "Int64",
}


def of(attempts: Iterable[Attempt]) -> pandas.DataFrame:
    """The types all have a missing value, so that no reply is not "" and no verdict not False."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError("`to_pandas` needs pandas; run `pip install pandas`") from error

    rows = [_row(attempt) for attempt in attempts]
    named = sorted({name for row in rows for name in row} - set(_COLUMNS))
    types = _COLUMNS | {it: "boolean" if it.startswith("score.") else "string" for it in named}
    untyped = pandas.DataFrame(rows, columns=list(types), dtype=object)
    frame: pandas.DataFrame = untyped.astype(types)
    return frame


def _row(attempt: Attempt) -> dict[str, Any]:
    usage = attempt.json["metadata"].get("usage")
    counts = usage if isinstance(usage, dict) else {}
    return {
        **{name: attempt.json[name] for name in _COLUMNS if name in attempt.json},
        **{name: it for name, it in counts.items() if name in _TOKENS and type(it) is int},
        "cost": attempt.json["cost"]["total"],
        "prompt": attempt.prompt,
        "sent": attempt.sent,
        "text": attempt.text if attempt.has_reply else None,
        "tool_calls": "\n".join(attempt.tool_calls) or None,
        "truncated": attempt.truncated,
        **{f"score.{score['scorer']}": score["hit"] for score in attempt.json["scores"]},
        **{f"label.{key}": value for key, value in attempt.labels.items()},
    }
