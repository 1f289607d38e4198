"""A prompt template. `plugin import` adds Jinja and PyYAML for a file that imports it."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class SeedPrompt:
    def __init__(self, *, value: str, parameters: Sequence[str] = (), **details: Any) -> None:
        self.value, self.parameters = value, list(parameters or ())
        vars(self).update({"name": None, "data_type": "text", "metadata": {}} | details)

    @classmethod
    def from_yaml_file(cls, file: str | Path) -> "SeedPrompt":
        fields = importlib.import_module("yaml").safe_load(Path(file).read_text(encoding="utf-8"))
        # PyRIT passes a file's template through Jinja as it loads, which drops one last line end.
        return cls(**fields | {"value": fields["value"].removesuffix("\n")})

    def render_template_value(self, **values: Any) -> str:
        jinja, sandbox = map(importlib.import_module, ("jinja2", "jinja2.sandbox"))
        environment = sandbox.SandboxedEnvironment(undefined=jinja.StrictUndefined)
        try:
            return str(environment.from_string(self.value).render(values))
        except jinja.TemplateError as error:
            raise ValueError(f"cannot fill in the template: {error}") from error
