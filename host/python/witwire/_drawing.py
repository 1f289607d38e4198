"""HTML for notebooks. Text from users and models stays text, and hides nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ._native import reveal

if TYPE_CHECKING:
    from ._attempt import Attempt

_CELL = "text-align:left;vertical-align:top"
_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;margin:0;background:none"


def _escape(text: str) -> str:
    # It is slow to import.
    import html

    return html.escape(text)


def no_reply(attempt: Attempt) -> str:
    kind = f" ({attempt.error_kind})" if attempt.error_kind else ""
    return f"[{attempt.outcome}{kind}: {attempt.error_message or 'there is no reply'}]"


def page(document: str) -> str:
    """In a frame, which keeps its style from the notebook's and lets no script run."""
    style = "width:100%;height:44em;border:0;resize:vertical"
    return f'<iframe sandbox title="Report" style="{style}" srcdoc="{_escape(document)}"></iframe>'


def turns(attempts: Iterable[Attempt]) -> str:
    rows = (row for attempt in attempts for row in _rows(attempt))
    # In `pre`, a notebook takes no $...$ for a formula.
    cell = f'style="{_CELL}"><pre style="{_TEXT}">'
    drawn = (
        f"<tr><th {cell}{_escape(reveal(label))}</pre></th>"
        f"<td {cell}{_escape(reveal(text))}</pre></td></tr>"
        for label, text in rows
    )
    return f"<table>{''.join(drawn)}</table>"


def _rows(attempt: Attempt) -> Iterator[tuple[str, str]]:
    for section in ("prepended", "request", "response"):
        for piece in attempt.json[section]:
            yield _label(piece["role"], piece, "original_value"), piece["original_value"]
            if piece["converted_value"] != piece["original_value"]:
                yield _label("converted", piece, "converted_value"), piece["converted_value"]
    if attempt.outcome != "answered":
        yield "outcome", "empty" if attempt.has_reply else no_reply(attempt)
    for name, score in attempt.scores.items():
        yield name, f"no verdict: {score.error}" if score.error else "hit" if score else "miss"


def _label(name: str, piece: dict[str, Any], key: str) -> str:
    data_type = piece[f"{key}_data_type"]
    return name if data_type == "text" else f"{name} ({data_type})"
