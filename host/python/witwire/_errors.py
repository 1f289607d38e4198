"""The exceptions. Each can be pickled, so that it can leave a worker process."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from ._native import reveal

if TYPE_CHECKING:
    from ._attempt import Attempt


class Error(Exception):
    """The base of Witwire's exceptions."""

    kind: str | None = None
    """The error kind, such as "rate_limited", where a target or another plugin has one."""


class InputError(Error, ValueError):
    """The config, a file, a plugin or an argument is wrong. Nothing was sent."""


class ConflictError(Error):
    """Another call has this turn of the conversation. This one sent nothing."""


class StorageError(Error):
    """The record could not be written, so the work stopped part-way."""


class ForkError(Error):
    """This process was forked from one that had already made a call."""


class PluginError(Error):
    """A converter, a normalizer or a scorer failed, or a session was not closed."""


class NoReply(Error):
    """An attempt, which is in the record, has no reply."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.kind = attempt, attempt.error_kind
        cause = reveal(attempt.error_message or "there is no reply")
        super().__init__(f"{attempt.error_kind or attempt.outcome}: {cause}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.attempt,)


class AttemptFailed(NoReply):
    """The attempt failed or did not end, so it says nothing of the target."""


class Blocked(NoReply):
    """A filter stopped the prompt or the reply."""


def from_native(written: str) -> Error:
    problem = json.loads(written)
    error: Error = globals()[problem["class"]](problem["message"])
    error.kind = problem["kind"]
    return error
