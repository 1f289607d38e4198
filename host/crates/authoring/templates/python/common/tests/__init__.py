"""Lets the tests import the plugin and the SDK."""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("src", "sdk")]
