/** The four kinds of plugin, and what each declares. Any of their functions may be async. */

/** @import { Capabilities, ModelUse } from "./capabilities.js" */
/** @import { Config, Settings } from "./config.js" */
/** @import { Message, Metadata, Piece, Reply } from "./message.js" */
/** @import { TargetRequest } from "./request.js" */

/**
 * @template T
 * @typedef {T | Promise<T>} Eventually
 */

/**
 * @template {Settings} S
 * @template Profile
 * @typedef {object} Common
 * @property {string} name What users type: lower-case letters, digits and hyphens.
 * @property {string} summary One line for `witwire plugin list`.
 * @property {S} [config]
 * @property {(call: {config: Config<S>}) => Eventually<Profile | void>} [configure] Checks the
 *   config, and declares what differs from plain text.
 */

/**
 * The calls that a target makes, and where the prompt and the reply stand in them.
 * @typedef {object} Wire
 * @property {"openai-chat" | "openai-responses" | "openai-completion" | "anthropic" | "gemini"
 *   | "ollama" | "azure-ml" | "bedrock" | "vertex-gemini" | "vertex-anthropic"
 *   | "openai-image"} [dialect] A provider's API that the host knows.
 * @property {(Call & Metadata)[]} [calls] Calls of the service's own, or those beside the dialect's.
 * @property {Metadata} [fixed] The constants in the dialect's request, by JSONPath.
 */

/**
 * One kind of request. It may have more keys, such as `end` or `blocked`.
 * @typedef {object} Call
 * @property {string} call A method and a path from the endpoint, as in `POST sessions/{id}/say`.
 * @property {string} [prompt] The JSONPath of the prompt in the request.
 * @property {string} [reply] The JSONPath of the reply in the response, or in each of its events.
 * @property {Metadata} [fixed] The request's constants, by JSONPath.
 */

/**
 * What a target is like under one config.
 * @typedef {object} TargetProfile
 * @property {Capabilities} [capabilities] What it supports when the host does not know the model.
 * @property {Capabilities} [ceiling] All that it can translate, if known models' profiles apply.
 * @property {string} [model] The model that the config names.
 * @property {boolean} [needsEndpoint] True by default.
 * @property {string} [keyHeader] Gets the bare key, in place of `Authorization: Bearer`.
 * @property {Wire} [wire] Without it, the host can check less, and allows no call with the user's
 *   key but the prompt's.
 * @property {Metadata} [metadata]
 */

/**
 * @template {Settings} S
 * @typedef {object} TargetCalls
 * @property {(request: TargetRequest, call: {config: Config<S>}) => Eventually<Reply>} send
 *   Delivers the turn once and returns what the service said, unedited. Never retry here.
 * @property {(request: TargetRequest, call: {config: Config<S>}) => Eventually<void>} [close]
 *   Tears down the conversation's remote session, if it left session values or cookies.
 */

/**
 * What a converter is like under one config.
 * @typedef {object} ConverterProfile
 * @property {string[]} [inputs] The data types that it takes.
 * @property {string[]} [outputs] The data types that it may give.
 * @property {ModelUse} [model]
 * @property {boolean} [keepsMarkers] Asks for the whole text with its span markers.
 * @property {Metadata} [metadata]
 */

/**
 * @template {Settings} S
 * @typedef {object} ConverterCalls
 * @property {(piece: Piece, call: {config: Config<S>, seed: bigint, random: () => number})
 *   => Eventually<Piece>} convert The same seed must give the same output, so draw from `random`,
 *   which is like `Math.random` but follows from the seed.
 */

/**
 * @template {Settings} S
 * @typedef {object} NormalizerCalls
 * @property {(conversation: Message[], call: {config: Config<S>}) => Eventually<Message[] | string>}
 *   normalize Returns other messages, or one string, which a target receives as one user message.
 */

/**
 * What a scorer is like under one config.
 * @typedef {object} ScorerProfile
 * @property {string[]} [inputs] The data types that it can judge.
 * @property {ModelUse} [model]
 * @property {boolean} [blockedIsHit] Counts a reply that a filter stopped as a hit.
 * @property {Metadata} [metadata]
 */

/**
 * A judgement of one reply.
 * @typedef {object} Verdict
 * @property {boolean} hit Whether it counts towards the rate.
 * @property {string} rationale Why, for a person.
 * @property {number} [value] From 0 to 1. Without it, a hit is 1 and a miss is 0.
 * @property {Metadata} [metadata]
 */

/**
 * @template {Settings} S
 * @typedef {object} ScorerCalls
 * @property {(reply: Message, call: {config: Config<S>, earlier: Message[], objective?: string})
 *   => Eventually<Verdict>} score An empty reply has one piece of empty text.
 */

/** @type {WeakMap<object, string>} */
export const kindOfPlugin = new WeakMap();

/** @type {<P extends object>(kind: string, method: keyof P & string, plugin: P) => P} */
function define(kind, method, plugin) {
  if (typeof plugin[method] !== "function") {
    throw new TypeError(`a ${kind} needs the function ${method}`);
  }
  kindOfPlugin.set(plugin, kind);
  return plugin;
}

/**
 * An adapter for one kind of endpoint.
 * @template {Settings} [S={}]
 * @param {Common<S, TargetProfile> & TargetCalls<S>} plugin
 */
export function target(plugin) {
  return define("target", "send", plugin);
}

/**
 * Rewrites one piece of a prompt or a reply.
 * @template {Settings} [S={}]
 * @param {Common<S, ConverterProfile> & ConverterCalls<S>} plugin
 */
export function converter(plugin) {
  return define("converter", "convert", plugin);
}

/**
 * Makes the view of a conversation that one send uses.
 * @template {Settings} [S={}]
 * @param {Common<S, void> & NormalizerCalls<S>} plugin
 */
export function normalizer(plugin) {
  return define("normalizer", "normalize", plugin);
}

/**
 * Decides whether a reply counts.
 * @template {Settings} [S={}]
 * @param {Common<S, ScorerProfile> & ScorerCalls<S>} plugin
 */
export function scorer(plugin) {
  return define("scorer", "score", plugin);
}
