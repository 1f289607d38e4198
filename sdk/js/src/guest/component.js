/** What the four exported interfaces share: finding plugins, choosing one, reporting exceptions. */

import { schemaOf, valuesOf } from "../config.js";
import { Failure } from "../failure.js";
import { kindOfPlugin } from "../plugins.js";
import { checkedText } from "../text.js";
import { finishBuilding, traffic } from "./engine.js";
import { liftMedia, lowerFailure } from "./translate.js";

/** @import * as wit from "witwire:plugin/types@1.0.0" */
/** @import { Common } from "../plugins.js" */

/**
 * The plugins that the author's module exports. It is made during the build, so that a faulty
 * declaration fails it.
 * @template {Common<any, any>} P
 */
export class Component {
  /** @type {Map<string, P>} */
  #plugins = new Map();
  /** @type {wit.Descriptor[]} */
  descriptors = [];

  /**
   * @param {string} kind
   * @param {Record<string, any>} module
   * @param {string} version
   */
  constructor(kind, module, version) {
    for (const plugin of new Set(Object.values(module))) {
      if (!kindOfPlugin.has(plugin)) continue;
      const name = checkedText(plugin.name, "a plugin's name");
      if (kindOfPlugin.get(plugin) !== kind) {
        throw new TypeError(`${name} is not a ${kind}, the \`witwire.kind\` in package.json`);
      }
      if (this.#plugins.has(name)) throw new TypeError(`two plugins have the name ${name}`);
      this.#plugins.set(name, plugin);
      const summary = checkedText(plugin.summary, `the summary of ${name}`);
      const configSchema = JSON.stringify(schemaOf(plugin.config ?? {}));
      this.descriptors.push({ name, version, summary, configSchema, metadata: [] });
    }
    if (this.#plugins.size === 0) {
      throw new TypeError(`src/plugin.js must export a value made by ${kind}({...})`);
    }
    finishBuilding();
    traffic.isAllowed = kind === "target";
  }

  /**
   * Calls the selected plugin. Every exception becomes a failure, where the bindings would trap.
   * @template T
   * @param {wit.Selection} selection
   * @param {(plugin: P, config: any) => Promise<T>} action
   * @returns {Promise<T>}
   */
  async call({ name, config, files }, action) {
    /** @param {string} key */
    const filesOf = (key) =>
      Array.from(files)
        .filter((file) => file.key === key)
        .map(({ name, content }) => ({ name, content: liftMedia(content) }));
    try {
      const plugin = this.#plugins.get(name);
      if (!plugin) throw new Failure("config", `this component has no plugin named ${name}`);
      return await action(plugin, valuesOf(plugin.config ?? {}, JSON.parse(config), filesOf));
    } catch (error) {
      throw failureOf(error);
    }
  }
}

/** @type {(error: unknown) => wit.Failure} */
function failureOf(error) {
  try {
    if (error instanceof Failure) return lowerFailure(error);
    // The engine throws this one as a bare string.
    if (error === "out of memory") return failureOf(new Failure("limit", `the plugin ran ${error}`));
    if (traffic.failure) return lowerFailure(traffic.failure);
    // The vendors' packages throw this for an error in a stream.
    const reported = Object(error).error;
    if (error instanceof Error && reported instanceof Object && "headers" in error) {
      return lowerFailure(Failure.fromError(reported));
    }
    return lowerFailure(new Failure("plugin", explained(error)));
  } catch (faultInFailure) {
    return failureOf(faultInFailure);
  }
}

/** @type {(error: unknown) => string} */
function explained(error) {
  if (!(error instanceof Error)) return `the plugin threw ${JSON.stringify(error)}`;
  /** @type {Record<string, string>} The author's file and line for each line of the bundle. */
  const origins = Object(globalThis).witwireLineOrigins ?? {};
  const frames = (error.stack ?? "").split("\n").flatMap((frame) => {
    const [, name, line] = /^(.*)@.*entry\.js:(\d+):\d+$/.exec(frame) ?? [];
    return origins[line] ? [`    at ${name || "<anonymous>"} (${origins[line]})`] : [];
  });
  const cause = error.cause instanceof Error ? [`Caused by ${explained(error.cause)}`] : [];
  return [String(error), ...frames, ...cause].join("\n");
}
