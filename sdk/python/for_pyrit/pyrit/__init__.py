"""The names that a class written for PyRIT 1.1 imports, for `witwire plugin import`.

It is not PyRIT. Retries, pacing, memory and identifiers are the host's, so their names do nothing.
"""

import sys

from . import exceptions, message_normalizer, models, prompt_target

# PyRIT's users may import a name from its package, or from the module that defines it.
_DEEP_PATHS = {
    exceptions: "exception_classes",
    message_normalizer: "message_normalizer",
    models: "identifiers literals messages messages.chat_message messages.conversations "
    "messages.message messages.message_piece seeds target target.target_capabilities",
    prompt_target: "common common.prompt_target common.target_capabilities "
    "common.target_configuration common.target_requirements common.utils",
}
sys.modules.update(
    (f"{module.__name__}.{path}", module)
    for module, paths in _DEEP_PATHS.items()
    for path in paths.split()
)
