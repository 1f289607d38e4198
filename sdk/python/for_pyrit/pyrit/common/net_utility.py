"""Shorthands for `httpx`, which `plugin import` adds for a file that imports this."""

import importlib
from typing import Any


def get_httpx_client(use_async: bool = False, debug: bool = False, **options: Any) -> Any:
    httpx = importlib.import_module("httpx")
    return (httpx.AsyncClient if use_async else httpx.Client)(**options)


async def make_request_and_raise_if_error_async(
    endpoint_uri: str,
    method: str,
    post_type: str = "json",
    debug: bool = False,
    extra_url_parameters: dict[str, str] | None = None,
    request_body: dict[str, Any] | None = None,
    files: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    **options: Any,
) -> Any:
    url = importlib.import_module("httpx").URL(endpoint_uri)
    url = url.copy_merge_params(extra_url_parameters) if extra_url_parameters else url
    body = {"files": files} if files else {"json" if post_type == "json" else "data": request_body}
    with get_httpx_client(**options) as client:
        return client.request(method, url, headers=headers, **body).raise_for_status()
