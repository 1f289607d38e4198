"""Why a call gave no result, and which kind of failure a service's error is."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from .message import Piece, Reply

FailureKind = Literal[
    "blocked",
    "auth",
    "rate_limited",
    "quota",
    "server",
    "timeout",
    "connection",
    "bad_request",
    "bad_response",
    "config",
    "unsupported",
    "denied",
    "budget",
    "limit",
    "fidelity",
    "plugin",
]

_CODES: dict[FailureKind, list[str]] = {
    "blocked": [
        "content_filter",
        "content_filter_policy",
        "content_policy_violation",
        "content_safety_violation",
        "image_content_policy_violation",
        "misalignment_policy_violation",
        "moderation_blocked",
        "policy_violation",
        "bio_policy",
        "cyber_policy",
        "refusal",
        "ResponsibleAIPolicyViolation",
        "data_inspection_failed",
        "DataInspectionFailed",
        "1301",
    ],
    "quota": [
        "insufficient_quota",
        "billing_error",
        "billing_not_active",
        "payment_required",
        "credit_balance_exhausted",
        "enforced_spend_limit_reached",
        "usage_limit_exceeded",
        "organization_usage_limit_exceeded",
        "organization_spend_limit_exceeded",
        "project_spend_limit_exceeded",
    ],
    "rate_limited": [
        "rate_limit_error",
        "rate_limit_exceeded",
        "too_many_requests",
        "throttlingException",
        "RESOURCE_EXHAUSTED",
    ],
    "auth": ["authentication_error", "invalid_api_key", "permission_error"],
    "server": [
        "server_error",
        "api_error",
        "internal_error",
        "internal_server_error",
        "timeout_error",
        "overloaded",
        "overloaded_error",
        "server_is_overloaded",
        "server_overloaded",
        "slow_down",
        "service_unavailable",
        "service_unavailable_error",
        "provider_overloaded",
        "provider_unavailable",
        "internalServerException",
        "modelStreamErrorException",
        "serviceUnavailableException",
        "INTERNAL",
        "UNAVAILABLE",
    ],
    "bad_request": [
        "invalid_request_error",
        "invalid_request",
        "context_length_exceeded",
        "not_found_error",
        "request_too_large",
        "validationException",
    ],
}
_KIND_OF_CODE = {code: kind for kind, codes in _CODES.items() for code in codes}

# Where services put a code, the most specific first.
_CODE_POINTERS = (
    "/code",
    "/innererror/code",
    "/inner_error/code",
    "/details/error_code",
    "/metadata/error_type",
    "/metadata/provider_code",
    "/error_type",
    "/type",
    "/status",
)

# How the messages begin of the filters that have no code of their own. Only the beginning counts,
# since the rest may quote the prompt.
_FILTER_NOTICES = (
    "Invalid prompt: your prompt was flagged",
    "Invalid prompt: we've limited access",
    "Your request was rejected as a result of our safety system",
    "The response was filtered due to",
    "Output blocked by content filtering policy",
    "Content Exists Risk",
    "Content blocked by guardrail",
    "Content violates usage guidelines",
    "Request blocked: prompt injection",
    "Prompt blocked due to security configurations",
    "Response blocked due to security configurations",
    "litellm.ContentPolicyViolationError",
    "litellm.BadRequestError: litellm.ContentPolicyViolationError",
    "Violated guardrail policy",
    "{'error': 'Violated guardrail policy'",
)


class Failure(Exception):
    """Raise it to end a call. The host checks its kind against what it saw on the wire."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        *,
        retry_after: float | None = None,
        partial: Sequence[Piece] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        """`retry_after` is a wait, in seconds, that the service asked for in its body."""
        super().__init__(f"{kind}: {message}")
        self.kind = kind
        self.message = message
        self.retry_after = retry_after
        self.partial = list(partial)
        self.metadata = dict(metadata or {})

    def with_partial(self, reply: Reply) -> Failure:
        """Keeps what had arrived before a stream broke or a filter stopped it."""
        self.partial = reply.pieces
        self.metadata.update(reply.metadata)
        return self

    @staticmethod
    def from_status(status: int, body: bytes) -> Failure:
        """The failure for a response whose status is not a success.

        What chat services put in their errors tells a filter from a bad request, and spent quota
        from a rate limit.
        """
        error = _error_within(_parsed(body))
        coded, kind = _kind_of_error(error), _kind_of_status(status)
        if coded == "blocked" and 400 <= status < 500 and status not in (401, 402, 407, 408, 429):
            kind = "blocked"
        elif coded == "quota" and status in (400, 403, 429):
            kind = "quota"
        return Failure(kind, f"HTTP {status}: {_describe(error) or excerpt(body)}")

    @staticmethod
    def from_error(error: Any) -> Failure:
        """The failure for an error inside a successful response or stream.

        It also takes the document that holds one under `error`.
        """
        error = _error_within(error)
        kind = _kind_of_error(error) or "bad_response"
        detail = _describe(error) or excerpt(json.dumps(error).encode())
        return Failure(kind, f"the service reported an error: {detail}")


def value_at(document: Any, pointer: str) -> Any:
    """The value at a JSON pointer such as `/choices/0/finish_reason`, or None."""
    for step in pointer.split("/")[1:]:
        if isinstance(document, dict):
            document = document.get(step.replace("~1", "/").replace("~0", "~"))
        elif isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            return None
    return document


def excerpt(body: bytes) -> str:
    """The start of a body, for a message. The host records all of it."""
    return body[:300].decode(errors="replace") or "(empty body)"


def well_formed(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, which the record could not hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _kind_of_status(status: int) -> FailureKind:
    if status in (401, 403):
        return "auth"
    if status == 402:
        return "quota"
    if status == 408:
        return "timeout"
    if status == 429:
        return "rate_limited"
    if status >= 500:
        return "server"
    return "bad_request" if status >= 400 else "bad_response"


def _texts_at(error: Any, *pointers: str) -> list[str]:
    return [text for pointer in pointers if isinstance(text := value_at(error, pointer), str)]


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _error_within(document: Any) -> Any:
    """The error in a document, which may be in a list, under `error`, or the document itself."""
    document = _first(document)
    error = _first(value_at(document, "/error"))
    return error if isinstance(error, dict) else document


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _kind_of_error(error: Any) -> FailureKind | None:
    # OpenRouter passes on the provider's own error as text.
    passed_on = [_error_within(_parsed(raw)) for raw in _texts_at(error, "/metadata/raw")]
    if any(map(_is_filter, [error, *passed_on])):
        return "blocked"
    named = [str(value_at(error, pointer)) for pointer in ("/code", "/status", "/status_code")]
    statuses = [int(text) for text in named if re.fullmatch("[45][0-9][0-9]", text)]
    kinds = _coded(error) + [_kind_of_status(status) for status in statuses]
    return kinds[0] if kinds else None


def _is_filter(error: Any) -> bool:
    return (
        "blocked" in _coded(error)
        or (_message_of(error) or "").startswith(_FILTER_NOTICES)
        or value_at(error, "/metadata/flagged_input") is not None
    )


def _coded(error: Any) -> list[FailureKind]:
    codes = _texts_at(error, *_CODE_POINTERS)
    return [_KIND_OF_CODE[code] for code in codes if code in _KIND_OF_CODE]


def _message_of(error: Any) -> str | None:
    return next(iter(_texts_at(error, "", "/message", "/error", "/detail")), None)


def _describe(error: Any) -> str | None:
    message, codes = _message_of(error), _texts_at(error, "/code", "/type")
    if message is None:
        return None
    return well_formed(f"{message} ({codes[0]})" if codes else message)
