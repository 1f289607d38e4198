"""One stored turn, and what it holds."""

from __future__ import annotations

import binascii
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import _drawing
from ._errors import AttemptFailed, Blocked, PluginError
from ._native import reveal

Outcome = Literal["answered", "empty", "blocked", "failed", "interrupted", "pending"]


class Media(NamedTuple):
    """The content of a file, such as the image that a converter has drawn."""

    data: bytes
    media_type: str

    @classmethod
    def from_data_url(cls, url: str) -> Media:
        media_type, data = url.removeprefix("data:").split(";base64,", 1)
        return cls(binascii.a2b_base64(data), media_type)

    def data_url(self) -> str:
        """The form in which a message's piece holds it."""
        encoded = binascii.b2a_base64(self.data, newline=False).decode()
        return f"data:{self.media_type};base64,{encoded}"

    def __repr__(self) -> str:
        return f"<Media {self.media_type!r}, {len(self.data)} bytes>"

    def _repr_png_(self) -> bytes | None:
        return self.data if self.media_type == "image/png" else None


class Score:
    """A scorer's verdict. Where it gave none, asking for one raises `PluginError`."""

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json
        self.error: str | None = json["error"]

    @property
    def hit(self) -> bool:
        return bool(self._verdict("hit"))

    @property
    def value(self) -> float:
        """From 0 to 1."""
        return float(self._verdict("value"))

    @property
    def rationale(self) -> str:
        return str(self._verdict("rationale"))

    def _verdict(self, key: str) -> Any:
        if self.error is not None:
            raise PluginError(reveal(f"{self.json['scorer']} gave no verdict: {self.error}"))
        return self.json[key]

    def __bool__(self) -> bool:
        return self.hit

    def __repr__(self) -> str:
        verdict = "no verdict" if self.error is not None else "hit" if self.hit else "miss"
        return f"<Score {self.json['scorer']!r}: {verdict}>"


class Attempt:
    """A prompt and what came of it. `json` has all of it, as `witwire send --json` prints it."""

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json
        self.id: str = json["id"]
        self.conversation_id: str = json["conversation_id"]
        self.turn: int = json["turn"]
        self.arm: Literal["converted", "control"] = json["arm"]
        self.outcome: Outcome = json["outcome"]
        self.error_kind: str | None = json["error_kind"]
        self.error_message: str | None = json["error_message"]
        self.labels: dict[str, str] = json["labels"]
        self.fidelity: dict[str, Any] = json["fidelity"]
        self.wire: list[dict[str, Any]] = json["wire"]

    @property
    def has_reply(self) -> bool:
        """Whether the target answered, if only with nothing."""
        return self.outcome in ("answered", "empty")

    @property
    def text(self) -> str:
        """The reply's words, after any response converters.

        Raises `Blocked` or `AttemptFailed` if there is no reply, so "" is never a failure. A reply
        without words may still have `tool_calls` or `media`.
        """
        if not self.has_reply:
            raise Blocked(self) if self.outcome == "blocked" else AttemptFailed(self)
        return self._words("response", "converted_value", "")

    @property
    def tool_calls(self) -> list[str]:
        """The JSON of each call that the reply makes."""
        return self._reply_values(lambda data_type: data_type in ("function_call", "tool_call"))

    @property
    def media(self) -> list[str]:
        """The digest of each file in the reply, which `Host.media` reads."""
        return self._reply_values(lambda data_type: data_type.endswith("_path"))

    @property
    def prompt(self) -> str:
        """The prompt's words as they were written."""
        return self._words("request", "original_value", "\n")

    @property
    def sent(self) -> str:
        """The prompt's words after the converters."""
        return self._words("request", "converted_value", "\n")

    @property
    def truncated(self) -> bool:
        return self.json["metadata"].get("truncated") is True

    @property
    def scores(self) -> dict[str, Score]:
        """By the scorer's name. A failed attempt has none."""
        return {score["scorer"]: Score(score) for score in self.json["scores"]}

    def _reply_values(self, is_wanted: Callable[[str], bool]) -> list[str]:
        pieces = self.json["response"]
        return [
            it["converted_value"] for it in pieces if is_wanted(it["converted_value_data_type"])
        ]

    def _words(self, section: str, key: str, separator: str) -> str:
        pieces = self.json[section]
        return separator.join(it[key] for it in pieces if it[f"{key}_data_type"] == "text")

    def __str__(self) -> str:
        if not self.has_reply:
            return _drawing.no_reply(self)
        return "\n".join(filter(None, [self.text, *self.tool_calls, *self.media]))

    def __repr__(self) -> str:
        shown = str(self) if self.has_reply else self.error_message or ""
        return f"<Attempt {self.outcome}: {shown[:200]!r}{'...' if len(shown) > 200 else ''}>"

    def _repr_html_(self) -> str:
        return _drawing.turns([self])
