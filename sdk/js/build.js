/** Builds the plugin in the current folder. `witwire plugin build` runs `sdk/build.js OUTPUT`. */

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import process from "node:process";

const KINDS = ["target", "converter", "normalizer", "scorer"];
const JCO = "node_modules/@bytecodealliance/jco/dist/jco.js";

/** @type {(message: string) => never} */
function fail(message) {
  console.error(message);
  process.exit(1);
}

const { version, witwire } = JSON.parse(readFileSync("package.json", "utf8"));
const kind = witwire?.kind;
if (!KINDS.includes(kind)) fail(`package.json: set witwire.kind to one of ${KINDS.join(", ")}`);
if (typeof version !== "string") fail('package.json: set version, such as "0.1.0"');
const sources = ["src/plugin.js", "src/plugin.ts"].filter((path) => existsSync(path));
if (sources.length !== 1) fail("there must be one of src/plugin.js and src/plugin.ts");

mkdirSync("build", { recursive: true });
writeFileSync("build/origins.json", "{}");
writeFileSync(
  "build/entry.js",
  `import { serve } from "../sdk/src/guest/${kind}.js";
import * as plugins from "../${sources[0]}";

const served = serve(plugins, ${JSON.stringify(version)});
export { served as ${kind} };
`,
);

const world = ["--wit", "sdk/wit", "--world-name", `${kind}-plugin`];
const bundle = ["--bundle", "--bundle-config", "sdk/bundle.js"];
// Only a target may import wasi:http, on which `fetch` is built.
const features = ["--disable", "fetch-event", ...(kind === "target" ? [] : ["http"])];
const jco = [JCO, "componentize", "build/entry.js", ...world, ...bundle, ...features];
const { status, stderr } = spawnSync(process.execPath, [...jco, "--out", process.argv[2]], {
  stdio: ["ignore", "inherit", "pipe"],
  encoding: "utf8",
  maxBuffer: Infinity,
});
// An error in top-level code names a line of the bundle, which is in no file.
const origins = JSON.parse(readFileSync("build/origins.json", "utf8"));
process.stderr.write(stderr.replace(/entry\.js:(\d+):\d+/g, (at, line) => origins[line] ?? at));
process.exitCode = status ?? 1;
