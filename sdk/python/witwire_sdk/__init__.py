"""Write Witwire plugins in Python.

A plugin is a subclass of `Target`, `Converter`, `Normalizer` or `Scorer` in `src/plugin.py`. Its
annotated attributes are its config.
"""

from . import delegate, http, model, session, websocket
from .capabilities import Capabilities, ModelUse
from .config import ConverterSlot, File, Files, NormalizerSlot
from .failure import Failure
from .message import Media, Message, Piece, Reply
from .plugins import (
    Converter,
    ConverterProfile,
    Normalizer,
    Scorer,
    ScorerProfile,
    Target,
    TargetProfile,
    Verdict,
)
from .request import JsonFormat, Request
from .wire import Call, Wire

__all__ = [
    "Call",
    "Capabilities",
    "Converter",
    "ConverterProfile",
    "ConverterSlot",
    "Failure",
    "File",
    "Files",
    "JsonFormat",
    "Media",
    "Message",
    "ModelUse",
    "Normalizer",
    "NormalizerSlot",
    "Piece",
    "Reply",
    "Request",
    "Scorer",
    "ScorerProfile",
    "Target",
    "TargetProfile",
    "Verdict",
    "Wire",
    "delegate",
    "http",
    "model",
    "session",
    "websocket",
]
