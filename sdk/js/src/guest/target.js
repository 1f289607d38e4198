/** The world `target-plugin`. */

import * as http from "witwire:plugin/http@1.0.0";
import * as session from "witwire:plugin/session@1.0.0";
import * as websocket from "witwire:plugin/websocket@1.0.0";

import { Capabilities } from "../capabilities.js";
import { host } from "../host.js";
import { Reply } from "../message.js";
import { TargetRequest } from "../request.js";
import { checkedText } from "../text.js";
import { Component } from "./component.js";
import * as translate from "./translate.js";
import { checked, hostCall, lowerCapabilities, lowerMetadata } from "./translate.js";

/** @import * as wit from "witwire:plugin/target@1.0.0" */
/** @import { Connection, HeaderList, Host } from "../host.js" */
/** @import { Common, TargetCalls, TargetProfile } from "../plugins.js" */

/** @type {(headers: HeaderList) => HeaderList} */
const lowerHeaders = (headers) =>
  headers.map(([name, value]) => [checkedText(name, "a header's name"), checkedText(value, name)]);

/** @param {http.Response} response */
function* chunksOf(response) {
  for (let chunk; (chunk = hostCall(() => response.read())); ) yield new Uint8Array(chunk);
}

/** @type {(raw: websocket.Connection) => Connection} */
const connectionOver = (raw) => ({
  isNew: raw.isNew(),
  closed: false,
  send(frame) {
    if (frame instanceof Uint8Array) hostCall(() => raw.send({ tag: "binary", val: frame }));
    else hostCall(() => raw.send({ tag: "text", val: checkedText(frame, "a frame") }));
  },
  receive(waitMs) {
    const wait = waitMs === undefined ? undefined : translate.checkedCount(waitMs, "the wait");
    const received = hostCall(() => raw.receive(wait));
    this.closed = received.tag === "closed";
    if (received.tag !== "frame") return undefined;
    return received.val.tag === "text" ? received.val.val : new Uint8Array(received.val.val);
  },
});

/** @type {Partial<Host>} */
const imports = {
  fetch(method, url, headers, body) {
    const [verb, address] = [checkedText(method, "the method"), checkedText(url, "the URL")];
    const response = hostCall(() => http.fetch(verb, address, lowerHeaders(headers), body));
    return { status: response.status(), headers: response.headers(), chunks: chunksOf(response) };
  },
  connect(url, headers) {
    const address = checkedText(url, "the URL");
    return connectionOver(hostCall(() => websocket.connect(address, lowerHeaders(headers))));
  },
  sessionGet(key) {
    const value = session.get(checkedText(key, "a session key"));
    return value && new TextDecoder("utf-8", { ignoreBOM: true }).decode(value);
  },
  sessionSet(key, value) {
    const bytes = new TextEncoder().encode(checkedText(value, "a session value"));
    hostCall(() => session.set(checkedText(key, "a session key"), bytes));
  },
};

/** @type {(request: wit.Request) => TargetRequest} */
const liftRequest = ({ conversation, options, ...rest }) =>
  new TargetRequest(translate.liftMessages(conversation), {
    ...rest,
    options: translate.liftMetadata(options),
  });

/** @type {(profile: TargetProfile) => wit.Profile} */
const lowerProfile = ({ capabilities, ceiling, model, needsEndpoint, keyHeader, ...more }) => ({
  capabilities: lowerCapabilities(capabilities ?? Capabilities.text()),
  ceiling: ceiling && lowerCapabilities(ceiling),
  model: model === undefined ? undefined : checkedText(model, "a profile's model"),
  needsEndpoint: Boolean(needsEndpoint ?? true),
  metadata: lowerMetadata({
    auth: keyHeader && { header: keyHeader, prefix: "" },
    wire: more.wire,
    ...more.metadata,
  }),
});

/** @type {(module: Record<string, any>, version: string) => object} */
export function serve(module, version) {
  /** @type {Component<Common<any, TargetProfile> & TargetCalls<any>>} */
  const component = new Component("target", module, version);
  Object.assign(host, imports);
  return {
    describe: () => component.descriptors,
    /** @type {(selection: wit.Selection) => Promise<wit.Profile>} */
    configure: (selection) =>
      component.call(selection, async (plugin, config) =>
        lowerProfile((await plugin.configure?.({ config })) ?? {}),
      ),
    /** @type {(selection: wit.Selection, request: wit.Request) => Promise<wit.Reply>} */
    send: (selection, request) =>
      component.call(selection, async (plugin, config) => {
        const result = await plugin.send(liftRequest(request), { config });
        const { messages, metadata } = checked(result, Reply, "the result of send");
        return { messages: translate.lowerMessages(messages), metadata: lowerMetadata(metadata) };
      }),
    /** @type {(selection: wit.Selection, request: wit.Request) => Promise<void>} */
    close: (selection, request) =>
      component.call(selection, async (plugin, config) => {
        await plugin.close?.(liftRequest(request), { config });
      }),
  };
}
