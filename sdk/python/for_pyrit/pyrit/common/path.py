"""Where PyRIT keeps its templates. `plugin import` copies them for a file that imports this."""

import sys
from pathlib import Path

# The plugin's own folder is the one with `pyrit/datasets` in it.
_FOUND = [path for folder in sys.path if (path := Path(folder, "pyrit/datasets")).is_dir()]
CONVERTER_SEED_PROMPT_PATH = next(iter(_FOUND), Path("pyrit/datasets")) / "converters"
