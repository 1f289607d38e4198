// Headless Chromium on a scratch project. With SCREENSHOTS=FOLDER, it also saves pictures of pages.

import assert from "node:assert/strict";
import { after, afterEach, before } from "node:test";

import { chromium } from "playwright-core";

import { startProject } from "./project.js";

/** A test file's own, once `useBrowser` has set them up. */
export let project, context, page;
/** What pages logged or threw, and what they asked of other hosts. No test may leave any. */
export const complaints = [];
let browser;

export function useBrowser(answer, testTargets = []) {
  before(async () => {
    project = await startProject(answer, testTargets);
    browser = await chromium.launch({ executablePath: process.env.CHROMIUM, timeout: 300_000 });
    context = await newContext();
    page = await context.newPage();
  });
  after(async () => {
    await browser?.close();
    project?.stop();
  });
  afterEach(async () => {
    assert.deepEqual(complaints.splice(0), []);
    assert.notEqual(await page.title(), "ran");
  });
}

export async function newContext() {
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 120_000));
  context.on("weberror", (error) => complaints.push(error.error().message));
  context.on("console", (message) => {
    if (!/status of 40[014]/.test(message.text())) complaints.push(message.text());
  });
  context.on("request", (request) => {
    const url = request.url().replace(/^blob:/, "");
    if (!url.startsWith(project.server.url) && !url.startsWith("file:")) complaints.push(url);
  });
  return context;
}

export async function picture(name, of = page) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await of.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

export const sees = (text, on = page) => on.getByText(text).first().waitFor();
export const texts = (selector) => page.locator(selector).allTextContents();
export const click = (name) => page.getByRole("link", { name, exact: true }).first().click();

export async function open(path) {
  await page.goto("about:blank");
  await page.goto(`${project.server.url}/#${path}`);
}

/** Sends a prompt, and opens its conversation. */
export async function send(...args) {
  const attempt = await project.witwire("send", ...args);
  await open(`/conversations/${attempt.conversation_id}?attempt=${attempt.id}`);
  await sees(`Turn ${attempt.turn}`);
  return attempt;
}
