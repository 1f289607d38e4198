"""Gives placeholders to a class that reads its key or its endpoint from a variable."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from witwire_sdk import _host, http

KEY_NAME = re.compile(
    r"(api|access|auth|bearer|secret|subscription)_?(key|token)$|(^|_)(secret|password)$|^(key|token)$"
)
ENDPOINT_NAME = re.compile(r"^(ur[il]|api_base)$|(^|_)endpoint$|^(endpoint|base|api|host)_ur[il]$")
# Top-level code runs before any endpoint is known.
PLACEHOLDER_URL = "http://endpoint.invalid"
# The vendors' packages read these themselves.
_VENDORS = {"openai": "OPENAI", "anthropic": "ANTHROPIC"}


_variables: dict[str, str] = {}


def find_variables(source: str) -> None:
    code = "\n".join(path.read_text(errors="replace") for path in Path(source).rglob("*.py"))
    names = re.findall(r"""["']([A-Z][A-Z0-9_]+)["']""", code)
    for package, prefix in _VENDORS.items():
        names += [f"{prefix}_API_KEY", f"{prefix}_BASE_URL"] if package in code else []
    for name in names:
        if re.search(r"(KEY|TOKEN|SECRET)$", name):
            _variables[name] = http.PLACEHOLDER_KEY
        elif re.search(r"(ENDPOINT|URL|URI)$", name):
            _variables[name] = PLACEHOLDER_URL
    set_variables()


def set_variables() -> None:
    """Each call starts with none."""
    os.environ.update(_variables)


def direct_to(endpoint: str) -> None:
    """From now on, a request for the placeholder's URL goes to `endpoint`."""
    fetch = _host.current.fetch

    def redirected(
        method: str, url: str, headers: _host.Headers, body: bytes
    ) -> tuple[int, _host.Headers, Iterator[bytes]]:
        if url.startswith(PLACEHOLDER_URL):
            rest = url.removeprefix(PLACEHOLDER_URL)
            url = endpoint if rest in ("", "/") else endpoint.rstrip("/") + rest
        return fetch(method, url, headers, body)

    vars(_host.current)["fetch"] = redirected
