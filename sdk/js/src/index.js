/**
 * Write Witwire plugins in JavaScript or TypeScript.
 *
 * A plugin is a value made by `target`, `converter`, `normalizer` or `scorer` and exported from
 * `src/plugin.js` or `src/plugin.ts`.
 */

export { Capabilities } from "./capabilities.js";
export { Setting, setting } from "./config.js";
export { Failure } from "./failure.js";
export * as http from "./http.js";
export { delegate, model, session, websocket } from "./imports.js";
export { Media, Message, Piece, Reply } from "./message.js";
export { converter, normalizer, scorer, target } from "./plugins.js";
export { TargetRequest } from "./request.js";

/** @typedef {import("./config.js").ConfigFile} ConfigFile */
/** @typedef {import("./failure.js").FailureKind} FailureKind */
/** @typedef {import("./capabilities.js").ModelUse} ModelUse */
/** @typedef {import("./plugins.js").TargetProfile} TargetProfile */
/** @typedef {import("./plugins.js").Wire} Wire */
/** @typedef {import("./plugins.js").ConverterProfile} ConverterProfile */
/** @typedef {import("./plugins.js").ScorerProfile} ScorerProfile */
/** @typedef {import("./plugins.js").Verdict} Verdict */
