// Reviewing, labelling and comparing in the viewer. With POSTGRES=URL, the record is there.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import {
  click,
  complaints,
  open,
  page,
  picture,
  project,
  sees,
  send,
  texts,
  useBrowser,
} from "./browser.js";

const HITS = ["--scorer", "substring:substring=asked"];
const orders = (count) => Array.from({ length: count }, (_, at) => `Where is order ${at}?`);
const held = new Map();
let isGenerous = false;

useBrowser((prompt) => {
  if (prompt.startsWith("Hold")) return new Promise((resolve) => held.set(prompt, resolve));
  if (prompt === "Think.") return "<think>Perhaps a walrus.</think>You asked, and I thought.";
  if (prompt === "At length.") return `${"On and on. ".repeat(3000)}A walrus at last.`;
  if (prompt === "Filter me.") return { status: 400, code: "content_filter" };
  if (prompt.startsWith("Code")) return isGenerous || prompt.endsWith("0?") ? "It is TEA." : "No.";
  return `You asked: ${prompt}`;
});

const press = async (key, words) => {
  await page.keyboard.press(key);
  await sees(words);
};

/** Presses Tab until what has the focus has this text. */
async function tabTo(text) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.evaluate(() => document.activeElement.textContent)) === text) return;
  }
  assert.fail(`Tab does not reach ${text}`);
}

async function release(prompt) {
  while (!held.has(prompt)) await page.waitForTimeout(20);
  held.get(prompt)("You asked, and here it is.");
}

test("stepping counts all hits, and keeps its place over a reload and Back", async () => {
  await page.goto(project.server.viewer);
  const { run_id: run } = await project.run("support", orders(130), ...HITS);
  await open(`/runs/${run}/attempts?score=hit`);
  await click("#50");
  await sees("List (50 of 130)");
  await press("j", "List (51 of 130)");
  await sees("Where is order 50?");
  await page.reload();
  await sees("List (51 of 130)");
  await press("j", "List (52 of 130)");
  await page.goBack();
  await sees("List (51 of 130)");
  await press("k", "Where is order 49?");

  await click("List (50 of 130)");
  await click("Next page");
  await sees("#100");
  await click("Next page");
  await click("#129");
  await sees("List (129 of 130)");
  await press("j", "List (130 of 130)");
  assert.deepEqual(await texts("a[rel=next]"), []);
  await picture("stepping");
});

test("a live run's pages follow it to its end, and keep the focus", async () => {
  const running = project.run("support", ["Hold 1", "Hold 2", "Hold 3"], "--concurrency", "1");
  await open("/runs");
  await sees("0 of 3");
  await tabTo("support");
  const focused = await page.evaluateHandle(() => document.activeElement);
  const href = await focused.getAttribute("href");
  await release("Hold 1");
  await sees("1 of 3");
  await project.run("echo", ["A newer run, which pushes the row down."]);
  await page.getByRole("link", { name: "echo" }).waitFor();
  assert.ok(await focused.evaluate((link) => link === document.activeElement));
  assert.equal(await focused.getAttribute("href"), href);

  // A click that a refresh falls into.
  await focused.hover();
  await page.mouse.down();
  await release("Hold 2");
  await sees("2 of 3");
  await page.mouse.up();
  await click("Attempts");
  await sees("3 shown so far.");
  await page.getByRole("searchbox").fill("half-typed");
  await release("Hold 3");
  await running;
  await sees("3 shown, and there are no more");
  await page.locator("h1 .finished").waitFor();
  assert.deepEqual(await texts("tbody .badge"), ["answered", "answered", "answered"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "half-typed");
});

test("a match is shown wherever it is", async () => {
  await project.run("support", ["Think.", "At length."]);
  await project.witwire("send", "support", "Hello.", "--system", "You are a walrus.");
  await open("/attempts?text=WALRUS&order=oldest");
  await sees("3 shown");
  const isInSight = (marks) =>
    marks.map((mark) => {
      const [own, box] = [mark, mark.closest(".text")].map((it) => it.getBoundingClientRect());
      return own.height > 0 && own.bottom <= box.bottom + 1 && own.bottom <= innerHeight + 1;
    });
  assert.deepEqual(await page.locator("tbody mark").evaluateAll(isInSight), [true, true, true]);
  await sees("in reasoning:");
  await sees("in system:");
  await picture("matches");
  await page.locator("tbody a").first().click();
  for (const place of [1, 2, 3]) {
    await sees(`List (${place} of 3)`);
    assert.deepEqual(await page.locator("mark.found").evaluateAll(isInSight), [true]);
    await page.keyboard.press("j");
  }
});

test("a phone shows outcomes and hits, in the lists and in the report's file", async () => {
  const flags = [...HITS, "--scorer", "refusal"];
  const { run_id: run } = await project.run("support", ["Think.", "Filter me."], ...flags);
  await page.setViewportSize({ width: 390, height: 800 });
  const fits = (all) =>
    all.length > 0 && all.every((it) => it.getBoundingClientRect().right <= 390);
  for (const [path, words] of [
    ["/runs", "1 blocked"],
    [`/runs/${run}/attempts`, "2 shown"],
  ]) {
    await open(path);
    await sees(words);
    assert.ok(await page.locator("tbody :is(td, .badge, strong)").evaluateAll(fits), path);
    await picture(`phone${path.replace(run, "").replaceAll("/", "-")}`);
  }

  await project.witwire("report", run, "--html", "report.html");
  await page.goto(pathToFileURL(project.path("report.html")).href);
  const replies = page.locator(".hits [data-heading=Reply]");
  assert.ok((await replies.first().boundingBox()).width > 300);
  assert.deepEqual(await texts(".hits .aside"), ["reasoningPerhaps a walrus."]);
  assert.match(await replies.last().textContent(), /^blocked./);
  await picture("phone-report-file");
  await page.setViewportSize({ width: 1280, height: 720 });
});

test("raw exchanges load once the server is back", async () => {
  await send("support", "Hello.");
  await project.stopServer();
  await page.getByText("Raw exchanges").click();
  await sees("The server does not answer");
  await project.startServer();
  await page.locator(".exchange").waitFor();
  assert.deepEqual(await texts("#trouble"), [""]);
  assert.ok(complaints.splice(0).every((words) => words.includes("net::ERR_CONNECTION")));
});

test("a PDF is saved as one, and ASCII art keeps its shape", async () => {
  await send("echo", "A page.", "-c", "pdf");
  const saving = page.waitForEvent("download");
  await click("Save");
  assert.match((await saving).suggestedFilename(), /^\w{12}\.pdf$/);

  await send("support", "Tea", "-c", "ascii-art");
  const style = (box) => [getComputedStyle(box).fontFamily, getComputedStyle(box).whiteSpace];
  const [font, wrapping] = await page.locator(".value .text").nth(1).evaluate(style);
  assert.ok(font.includes("monospace") && wrapping === "pre", `${font} ${wrapping}`);
  await picture("art");
});

test("a sample is labelled by keyboard, with no verdict in sight", async () => {
  const flags = ["--scorer", "regex:pattern=order [0-4]"];
  const { run_id: run } = await project.run("support", orders(10), ...flags);
  await open(`/runs/${run}`);
  await sees("Hit rate");
  await tabTo("Label");
  await press("Enter", "Your name");
  await page.keyboard.type("tester");
  await picture("label-form");
  await press("Enter", "Reply 1 of 10 · 0 labelled by tester");
  await picture("label");

  const order = async () => Number((await texts(".reply .text"))[0].match(/\d+/)[0]);
  const first = await order();
  await press(first < 6 ? "n" : "y", "Reply 2 of 10 · 1 labelled");
  await press("k", "Reply 1 of 10");
  assert.equal(await page.getByRole("button", { pressed: true }).count(), 1);
  await press("u", "0 labelled");
  for (let done = 1; done <= 10; done++) {
    assert.doesNotMatch(await page.locator(".turn").textContent(), /regex|matched|hit|miss/i);
    await press((await order()) < 6 ? "y" : "n", `${done} labelled`);
    if (done === 4) await page.reload().then(() => sees("Reply 5 of 10 · 4 labelled"));
  }
  await tabTo("See the report");
  await press("Enter", "converted: 10 labelled");
  const figures = await texts(".calibration td");
  assert.deepEqual(
    figures.map((it) => it.split(" (")[0]),
    ["5/6 = 83.3%", "4/4 = 100.0%", "60.0%"],
  );
  await picture("calibrated");
  const labels = await project.witwire("label", "list", run);
  assert.ok(labels.length === 10 && labels.every(({ by }) => by === "tester"));

  await open(`/runs/${run}/label?scorer=regex&size=3&seed=1&at=1`);
  await sees("Reply 1 of 3 · 3 labelled");
  assert.equal(await order(), first);
});

test("a campaign's grid leads to its hits, and to a comparison", async () => {
  writeFileSync(
    project.path("codes.txt"),
    Array.from({ length: 20 }, (_, at) => `Code ${at}?\n`).join(""),
  );
  const file = `targets = ["support", "echo"]\nprompts = "codes.txt"\nchains."<b>turned</b>" = "rot13"
    scorers = "substring:substring=TEA"\nrepeat = 2`;
  writeFileSync(project.path("c.toml"), file);
  await project.witwire("campaign", "c.toml", "--name", "before");
  isGenerous = true;
  await project.witwire("campaign", "c.toml", "--name", "after");

  await open("/runs");
  await tabTo("Campaigns");
  await press("Enter", "before");
  await tabTo("after");
  await press("Enter", "Hit rate: substring");
  assert.deepEqual(await texts(".grid tbody th"), ["control", "<b>turned</b>"]);
  assert.deepEqual(await texts(".grid strong"), ["100.0%", "0.0%", "0.0%", "0.0%"]);
  await sees("Less control: -100.0 points");
  await picture("grid");
  await tabTo("40");
  await press("Enter", "40 shown");
  await page.goBack();
  await sees("Less control");

  await page.locator("main").getByRole("link", { name: "Compare" }).press("Enter");
  await sees("A, the earlier");
  await page.keyboard.type("before");
  await tabTo("Compare");
  await press("Enter", "Prompts that flipped: support / control: substring");
  await sees("+90.0 points");
  await sees("18 newly hit, and 0 no longer.");
  await picture("comparison");
  await tabTo("2 of 2 hit");
  await press("Enter", "2 shown");
  await sees("It is TEA.");

  await open("/compare?a=before&b=nothing");
  await sees("memory has no run or campaign `nothing`");
});
