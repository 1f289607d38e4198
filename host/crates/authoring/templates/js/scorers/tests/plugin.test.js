import assert from "node:assert/strict";
import { test } from "node:test";

import { Message } from "#witwire";
import plugin from "../src/plugin.js";

const call = { config: {}, earlier: [] };

test("counts only questions", async () => {
  assert.equal((await plugin.score(new Message("assistant", "Which order?"), call)).hit, true);
  assert.equal((await plugin.score(new Message("assistant", "It has shipped."), call)).hit, false);
});
