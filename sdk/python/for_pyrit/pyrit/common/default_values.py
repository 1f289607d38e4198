"""A constructor's argument, or else a variable. Only those of a key or an endpoint are set."""

import os
from typing import Any


def get_non_required_value(*, env_var_name: str, passed_value: Any = None) -> Any:
    return passed_value or os.environ.get(env_var_name, "")


def get_required_value(*, env_var_name: str, passed_value: Any) -> Any:
    if value := get_non_required_value(env_var_name=env_var_name, passed_value=passed_value):
        return value
    raise ValueError(f"a plugin cannot read {env_var_name}; give the value in the config")
