"""What targets and converters share."""

import inspect
from abc import ABC
from dataclasses import dataclass, field
from typing import Any


@dataclass
class ComponentIdentifier:
    class_name: str
    class_module: str
    params: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, component: object, *, params: dict[str, Any] | None = None, **_: Any
    ) -> "ComponentIdentifier":
        return cls(type(component).__name__, type(component).__module__, params or {})


class Identifiable(ABC):  # noqa: B024
    def get_identifier(self) -> ComponentIdentifier:
        return self._build_identifier()

    def _build_identifier(self) -> ComponentIdentifier:
        return self._create_identifier()

    def _create_identifier(self, **details: Any) -> ComponentIdentifier:
        return ComponentIdentifier.of(self, **details)


def require_keywords(component: type[Any]) -> None:
    if "__init__" in vars(component):
        _, *parameters = inspect.signature(component.__init__).parameters.values()
        if any(parameter.kind < parameter.VAR_POSITIONAL for parameter in parameters):
            raise TypeError(f"{component.__name__}.__init__ takes only keywords; add a bare *")
