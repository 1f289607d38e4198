import assert from "node:assert/strict";
import { test } from "node:test";

import { Message, TargetRequest } from "#witwire";
import { fakeHost } from "#witwire/testing";
import plugin from "../src/plugin.js";

const endpoint = "http://127.0.0.1:8080/v1";
const request = new TargetRequest([new Message("user", "Hi")], { endpoint });
const send = async () => plugin.send(request, { config: { model: undefined } });

test("passes the prompt and the reply unedited", async () => {
  const host = fakeHost({ responses: [[200, { choices: [{ message: { content: " Hello. " } }] }]] });
  assert.equal((await send()).answer, " Hello. ");
  assert.deepEqual(JSON.parse(host.sent[0].body), { messages: [{ role: "user", content: "Hi" }] });
});

test("a missing reply is not an empty one", async () => {
  fakeHost({ responses: [[200, {}]] });
  await assert.rejects(send, { kind: "bad_response" });
});
