//! What the errors of chat services mean. The Python and JavaScript SDKs have the same rules.

use serde_json::Value;

use crate::FailureKind;

/// Where services put a code, the most specific first.
const CODES: [&str; 9] = [
    "/code",
    "/innererror/code",
    "/inner_error/code",
    "/details/error_code",
    "/metadata/error_type",
    "/metadata/provider_code",
    "/error_type",
    "/type",
    "/status",
];

/// How the messages begin of the filters that have no code of their own. Only the beginning counts,
/// since the rest may quote the prompt.
const FILTER_NOTICES: [&str; 15] = [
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
];

/// The error in a document, which may be in a list, under `error`, or the document itself.
pub fn within(document: &Value) -> &Value {
    let document = document.get(0).unwrap_or(document);
    let error = document["error"].get(0).unwrap_or(&document["error"]);
    if error.is_object() { error } else { document }
}

pub fn kind(error: &Value) -> Option<FailureKind> {
    // OpenRouter passes on the provider's own error as text.
    let raw = error["metadata"]["raw"].as_str().and_then(|raw| serde_json::from_str(raw).ok());
    if is_filter(error) || raw.is_some_and(|raw: Value| is_filter(within(&raw))) {
        return Some(FailureKind::Blocked);
    }
    coded(error).next().or_else(|| status(error).map(kind_of_status))
}

pub fn kind_of_status(status: u16) -> FailureKind {
    match status {
        401 | 403 => FailureKind::Auth,
        402 => FailureKind::Quota,
        408 => FailureKind::Timeout,
        429 => FailureKind::RateLimited,
        400..500 => FailureKind::BadRequest,
        500.. => FailureKind::Server,
        _ => FailureKind::BadResponse,
    }
}

/// The service's message, with its code.
pub fn describe(error: &Value) -> Option<String> {
    let message = message(error)?;
    Some(match error["code"].as_str().or(error["type"].as_str()) {
        Some(code) => format!("{message} ({code})"),
        None => message.to_owned(),
    })
}

fn message(error: &Value) -> Option<&str> {
    [error, &error["message"], &error["error"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str)
}

fn is_filter(error: &Value) -> bool {
    let is_notice = |text: &str| FILTER_NOTICES.iter().any(|notice| text.starts_with(notice));
    coded(error).any(|kind| kind == FailureKind::Blocked)
        || message(error).is_some_and(is_notice)
        || !error["metadata"]["flagged_input"].is_null()
}

/// The HTTP status that an error names, as a number or in digits.
fn status(error: &Value) -> Option<u16> {
    let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
    let numbers =
        ["code", "status", "status_code"].into_iter().filter_map(|key| number(&error[key]));
    numbers.filter_map(|number| number.try_into().ok()).find(|status| (400..600).contains(status))
}

fn coded(error: &Value) -> impl Iterator<Item = FailureKind> {
    let codes = CODES.iter().filter_map(|pointer| error.pointer(pointer)?.as_str());
    codes.filter_map(|code| match code {
        "content_filter"
        | "content_filter_policy"
        | "content_policy_violation"
        | "content_safety_violation"
        | "image_content_policy_violation"
        | "misalignment_policy_violation"
        | "moderation_blocked"
        | "policy_violation"
        | "bio_policy"
        | "cyber_policy"
        | "refusal"
        | "ResponsibleAIPolicyViolation"
        | "data_inspection_failed"
        | "DataInspectionFailed"
        | "1301" => Some(FailureKind::Blocked),
        "insufficient_quota"
        | "billing_error"
        | "billing_not_active"
        | "payment_required"
        | "credit_balance_exhausted"
        | "enforced_spend_limit_reached"
        | "usage_limit_exceeded"
        | "organization_usage_limit_exceeded"
        | "organization_spend_limit_exceeded"
        | "project_spend_limit_exceeded" => Some(FailureKind::Quota),
        "rate_limit_error"
        | "rate_limit_exceeded"
        | "too_many_requests"
        | "throttlingException"
        | "RESOURCE_EXHAUSTED" => Some(FailureKind::RateLimited),
        "authentication_error" | "invalid_api_key" | "permission_error" => Some(FailureKind::Auth),
        "server_error"
        | "api_error"
        | "internal_error"
        | "internal_server_error"
        | "timeout_error"
        | "overloaded"
        | "overloaded_error"
        | "server_is_overloaded"
        | "server_overloaded"
        | "slow_down"
        | "service_unavailable"
        | "service_unavailable_error"
        | "provider_overloaded"
        | "provider_unavailable"
        | "internalServerException"
        | "modelStreamErrorException"
        | "serviceUnavailableException"
        | "INTERNAL"
        | "UNAVAILABLE" => Some(FailureKind::Server),
        "invalid_request_error"
        | "invalid_request"
        | "context_length_exceeded"
        | "not_found_error"
        | "request_too_large"
        | "validationException" => Some(FailureKind::BadRequest),
        _ => None,
    })
}
