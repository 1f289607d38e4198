"""Witwire's sandboxed plugins as PyRIT targets, converters, normalizers and scorers."""

from .backend import WitwireError
from .converter import WitwireConverter
from .normalizer import WitwireNormalizer
from .scorer import WitwireScaleScorer, WitwireScorer
from .server import WitwireServer
from .target import WitwireTarget

__all__ = [
    "WitwireConverter",
    "WitwireError",
    "WitwireNormalizer",
    "WitwireScaleScorer",
    "WitwireScorer",
    "WitwireServer",
    "WitwireTarget",
]
