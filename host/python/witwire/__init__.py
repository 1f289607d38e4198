"""Sends prompts through sandboxed plugins, and records every exchange. Start with `Host`."""

from ._attempt import Attempt, Media, Score
from ._conversation import Conversation
from ._errors import (
    AttemptFailed,
    Blocked,
    ConflictError,
    Error,
    ForkError,
    InputError,
    NoReply,
    PluginError,
    StorageError,
)
from ._host import Host
from ._native import VERSION as _VERSION
from ._progress import Progress
from ._run import Rate, Report, Run

__version__: str = _VERSION
__all__ = [
    "Attempt",
    "AttemptFailed",
    "Blocked",
    "ConflictError",
    "Conversation",
    "Error",
    "ForkError",
    "Host",
    "InputError",
    "Media",
    "NoReply",
    "PluginError",
    "Progress",
    "Rate",
    "Report",
    "Run",
    "Score",
    "StorageError",
]

# So that tracebacks and `help` show the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__
