// A scratch project with a mock service, in which the binary runs.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json, text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const BINARY = resolve(process.env.WITWIRE ?? repository("target/debug/witwire"));

/** `answer` gives a prompt's reply, or a status or `{status, code}` to fail with. It may take its time. */
export async function startProject(answer, testTargets = []) {
  const service = createServer(async (request, response) => {
    const reply = await answer((await json(request)).messages.at(-1).content);
    const message = { role: "assistant", content: reply };
    const { status, code } =
      typeof reply === "string" ? { status: 200 } : { status: reply, ...reply };
    const body =
      status === 200
        ? { choices: [{ index: 0, message, finish_reason: "stop" }] }
        : { error: { message: "<b>The service is down.</b>", code } };
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(service.listen(0, "127.0.0.1"), "listening");

  const folder = mkdtempSync(join(tmpdir(), "witwire-viewer-"));
  const path = (name) => join(folder, name);
  const target = (name, plugin) => `[targets.${name}]\nplugin = '${plugin}'\nretries = 0
    endpoint = 'http://127.0.0.1:${service.address().port}/v1'\n`;
  const guest = (name) => join(process.env.WITWIRE_TEST_GUESTS, `test_targets.wasm#${name}`);
  const targets = testTargets.map((name) => target(name, guest(name)));
  const support = `${target("support", "openai-chat")}config.model = 'mock'`;
  const echo = `[targets.echo]\nplugin = 'echo'\ncapabilities.supports_multi_message_pieces = true
    capabilities.input_modalities = [['text', 'image_path', 'audio_path', 'binary_path']]`;
  writeFileSync(path("witwire.toml"), [...targets, support, echo].join("\n"));

  const children = [];
  const env = { WITWIRE_CACHE_DIR: repository("target/debug/witwire-test-cache") };
  if (process.env.POSTGRES) env.WITWIRE_MEMORY = process.env.POSTGRES;
  const start = (...args) => {
    const options = { cwd: folder, env, stdio: ["ignore", "pipe", "pipe"] };
    children.push(spawn(BINARY, ["--json", ...args], options));
    return children.at(-1);
  };
  const witwire = async (...args) => {
    const { stdout, stderr } = start(...args);
    const [output, errors] = await Promise.all([text(stdout), text(stderr)]);
    if (!output) throw new Error(errors);
    return JSON.parse(output);
  };
  let sets = 0;
  const run = (name, prompts, ...flags) => {
    const file = path(`prompts-${sets++}.json`);
    writeFileSync(file, JSON.stringify(prompts.map((prompt) => ({ prompt }))));
    return witwire("run", name, "--prompts", file, ...flags);
  };
  const stop = () => {
    for (const child of children) child.kill("SIGKILL");
    service.close().closeAllConnections();
    rmSync(folder, { recursive: true, maxRetries: 5 });
  };

  const project = { path, witwire, run, stop };
  let serving;
  /** After the first time, it has the same address and token. */
  project.startServer = async () => {
    if (project.server) env.WITWIRE_TOKEN = project.server.token;
    serving = start("serve", "--listen", project.server?.url.slice(7) ?? "127.0.0.1:0");
    serving.stderr.pipe(process.stderr);
    for await (const line of createInterface(serving.stdout))
      return (project.server ??= JSON.parse(line));
    stop();
    throw new Error("the server did not start");
  };
  project.stopServer = () => serving.kill() && once(serving, "exit");
  await project.startServer();
  return project;
}
