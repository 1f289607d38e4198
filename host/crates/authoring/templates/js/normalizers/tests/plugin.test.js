import assert from "node:assert/strict";
import { test } from "node:test";

import { Message } from "#witwire";
import plugin from "../src/plugin.js";

test("writes a line for each turn", async () => {
  const turns = [new Message("system", "Be brief."), new Message("user", "Hi")];
  assert.equal(await plugin.normalize(turns, { config: {} }), "system: Be brief.\nuser: Hi");
});
