"""Exceptions, which become outcomes, and retry decorators, which leave retries to the host."""

import json
import sys
from typing import TypeVar

from .models import Message, MessagePiece, construct_response_from_request

T = TypeVar("T")

_FILTER_CODES = "content_filter content_safety_violation moderation_blocked policy_violation"


class PyritException(Exception):
    status_code = 500

    def __init__(self, *, status_code: int | None = None, message: str | None = None) -> None:
        self.status_code = status_code or self.status_code
        self.message = message or type(self).__name__
        super().__init__(self.message)

    def process_exception(self) -> str:
        return json.dumps({"status_code": self.status_code, "message": self.message})


class BadRequestException(PyritException):
    status_code = 400


class EmptyResponseException(BadRequestException):
    status_code = 204


class RateLimitException(PyritException):
    status_code = 429


class InvalidJsonException(PyritException):
    pass


class MissingPromptPlaceholderException(PyritException):
    pass


class ServerErrorException(PyritException):
    def __init__(
        self, *, status_code: int | None = None, message: str | None = None, body: str | None = None
    ) -> None:
        super().__init__(status_code=status_code, message=message)
        self.body = body


def handle_bad_request_exception(
    response_text: str,
    request: MessagePiece,
    is_content_filter: bool = False,
    error_code: int = 400,
) -> Message:
    """A blocked message if a filter is the cause. Otherwise the exception being handled goes on."""
    refusal = BadRequestException(status_code=error_code, message=response_text)
    if not is_content_filter and all(code not in response_text for code in _FILTER_CODES.split()):
        raise sys.exception() or refusal
    return construct_response_from_request(
        request, [refusal.process_exception()], "error", error="blocked"
    )


def _unchanged(function: T) -> T:
    return function


pyrit_target_retry = pyrit_json_retry = pyrit_placeholder_retry = _unchanged
