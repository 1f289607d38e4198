/** Why a call gave no result, and which kind of failure a service's error is. */

/** @import { Metadata, Piece, Reply } from "./message.js" */

/**
 * @typedef {"blocked" | "auth" | "rate_limited" | "quota" | "server" | "timeout" | "connection"
 *   | "bad_request" | "bad_response" | "config" | "unsupported" | "denied" | "budget" | "limit"
 *   | "fidelity" | "plugin"} FailureKind
 */

/** @type {[FailureKind, unknown[]][]} */
const CODES = [
  [
    "blocked",
    [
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
  ],
  [
    "quota",
    [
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
  ],
  [
    "rate_limited",
    [
      "rate_limit_error",
      "rate_limit_exceeded",
      "too_many_requests",
      "throttlingException",
      "RESOURCE_EXHAUSTED",
    ],
  ],
  ["auth", ["authentication_error", "invalid_api_key", "permission_error"]],
  [
    "server",
    [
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
  ],
  [
    "bad_request",
    [
      "invalid_request_error",
      "invalid_request",
      "context_length_exceeded",
      "not_found_error",
      "request_too_large",
      "validationException",
    ],
  ],
];

/**
 * How the messages begin of the filters that have no code of their own. Only the beginning counts,
 * since the rest may quote the prompt.
 */
const FILTER_NOTICES = [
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

/** Throw it to end a call. The host checks its kind against what it saw on the wire. */
export class Failure extends Error {
  /**
   * @param {FailureKind} kind
   * @param {string} message For a person: the cause and, where there is one, the fix.
   * @param {{retryAfterMs?: number, partial?: Piece[], metadata?: Metadata}} [details]
   *   `retryAfterMs` is a wait that the service asked for in its body.
   */
  constructor(kind, message, { retryAfterMs, partial = [], metadata = {} } = {}) {
    super(message);
    this.name = "Failure";
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
    this.partial = partial;
    this.metadata = metadata;
  }

  /**
   * Keeps what had arrived before a stream broke or a filter stopped it.
   * @param {Reply} reply
   */
  withPartial(reply) {
    this.partial = reply.pieces;
    this.metadata = { ...this.metadata, ...reply.metadata };
    return this;
  }

  /**
   * The failure for a response whose status is not a success. What chat services put in their
   * errors tells a filter from a bad request, and spent quota from a rate limit.
   * @param {number} status
   * @param {Uint8Array} body
   */
  static fromStatus(status, body) {
    const error = errorWithin(parsed(new TextDecoder().decode(body)));
    const coded = kindOfError(error);
    const mayBlock = status >= 400 && status < 500 && ![401, 402, 407, 408, 429].includes(status);
    let kind = kindOfStatus(status);
    if (coded === "blocked" && mayBlock) kind = "blocked";
    if (coded === "quota" && [400, 403, 429].includes(status)) kind = "quota";
    return new Failure(kind, `HTTP ${status}: ${describe(error) ?? excerpt(body)}`);
  }

  /**
   * The failure for an error inside a successful response or stream, or for the document that
   * holds one under `error`.
   * @param {any} error
   */
  static fromError(error) {
    const inner = errorWithin(error);
    const kind = kindOfError(inner) ?? "bad_response";
    const detail = describe(inner) ?? excerpt(new TextEncoder().encode(JSON.stringify(inner)));
    return new Failure(kind, `the service reported an error: ${detail}`);
  }
}

/**
 * The start of a body, for a message. The host records all of it.
 * @param {Uint8Array} body
 */
export function excerpt(body) {
  return new TextDecoder().decode(body.subarray(0, 300)) || "(empty body)";
}

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * The error in a document, which may be in a list, under `error`, or the document itself.
 * @param {any} document
 */
function errorWithin(document) {
  const [outer] = [document].flat();
  const [error] = [outer?.error].flat();
  return error && typeof error === "object" ? error : outer;
}

/** @type {(status: number) => FailureKind} */
function kindOfStatus(status) {
  if (status === 401 || status === 403) return "auth";
  if (status === 402) return "quota";
  if (status === 408) return "timeout";
  if (status === 429) return "rate_limited";
  if (status >= 500) return "server";
  return status >= 400 ? "bad_request" : "bad_response";
}

/** @type {(error: any) => FailureKind | undefined} */
function kindOfError(error) {
  // OpenRouter passes on the provider's own error as text.
  const passedOn = errorWithin(parsed(error?.metadata?.raw));
  if (isFilter(error) || isFilter(passedOn)) return "blocked";
  const named = [error?.code, error?.status, error?.status_code];
  const status = named.find((value) => /^[45]\d\d$/.test(String(value)));
  return coded(error)[0] ?? (status ? kindOfStatus(Number(status)) : undefined);
}

/** @param {any} error */
function isFilter(error) {
  return (
    coded(error).includes("blocked") ||
    FILTER_NOTICES.some((notice) => messageOf(error)?.startsWith(notice)) ||
    error?.metadata?.flagged_input != null
  );
}

/**
 * The meaning of each known code, the most specific first.
 * @param {any} error
 */
function coded(error) {
  const codes = [
    error?.code,
    error?.innererror?.code,
    error?.inner_error?.code,
    error?.details?.error_code,
    error?.metadata?.error_type,
    error?.metadata?.provider_code,
    error?.error_type,
    error?.type,
    error?.status,
  ];
  return codes.flatMap((code) => CODES.find(([, known]) => known.includes(code))?.[0] ?? []);
}

/** @type {(error: any) => string | undefined} */
function messageOf(error) {
  const places = [error, error?.message, error?.error, error?.detail];
  return places.find((value) => typeof value === "string");
}

/** @param {any} error */
function describe(error) {
  const message = messageOf(error);
  const code = [error?.code, error?.type].find((value) => typeof value === "string");
  const text = message !== undefined && code !== undefined ? `${message} (${code})` : message;
  return text?.toWellFormed();
}
