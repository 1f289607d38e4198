import assert from "node:assert/strict";
import { test } from "node:test";

import { Piece } from "#witwire";
import { seededRandom } from "#witwire/testing";
import plugin from "../src/plugin.js";

test("puts text in upper case", async () => {
  const call = { config: {}, seed: 0n, random: seededRandom(0n) };
  assert.deepEqual(await plugin.convert(new Piece("naïve"), call), new Piece("NAÏVE"));
});
