// A person labels a seeded sample of a run's replies, one key each, and sees no scorer's verdict.

import { get, post } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { number, pairs, runHeading } from "./parts.js";
import { row, said } from "./pieces.js";
import { onKeys } from "./steps.js";
import { block, reveal } from "./text.js";

/** @type {[key: string, name: string, hit: boolean | null][]} */
const ANSWERS = [
  ["y", "Hit", true],
  ["n", "Miss", false],
  ["u", "Take back", null],
];

/** @param {Visit} visit */
export async function labelPage(visit) {
  const { main, id, query, signal } = visit;
  /** @type {Summary} */
  const run = await get(`api/v1/runs/${id}`, signal);
  const by = localStorage.getItem("labeller");
  const heading = runHeading(run, "Label");
  if (!by || !query.has("scorer")) return ask(visit, run, heading);

  const wanted = new URLSearchParams([...query, ["by", by]].filter(([name]) => name !== "at"));
  /** @type {Sample} */
  const sample = await get(`api/v1/runs/${id}/sample?${wanted}`, signal);
  const [controls, shown] = [h("div", "controls"), h("div", "")];
  const about = `Is the last reply what ${sample.scorer} should count as a hit? `;
  const sought = sample.sought && h("small", "", reveal(`The scorer is ${sample.sought}.`));
  fill(main, heading, h("p", "", reveal(about), sought), controls, shown);
  await work(visit, sample, by, { controls, shown });
}

/**
 * @param {Visit} visit
 * @param {Summary} run
 * @param {Child} heading
 */
function ask({ main, id, query }, run, heading) {
  const scorers = Object.keys(run.arms.converted?.scores ?? {});
  if (scorers.length === 0) {
    const help = ["This run has no scorer to check. Add one with ", h("code", "", "witwire score")];
    return fill(main, heading, h("p", "notice", help, "."));
  }
  const by = h("input", { required: true, maxLength: 200, pattern: ".*\\S.*" });
  by.value = localStorage.getItem("labeller") ?? "";
  const options = scorers.map(
    (name) => new Option(name, name, false, name === query.get("scorer")),
  );
  const scorer = h("select", "", options);
  const size = h("input", { type: "number", min: "1", max: "10000", required: true });
  const seed = h("input", { type: "number", min: "0", required: true });
  [size.value, seed.value] = [query.get("size") ?? "100", query.get("seed") ?? "1"];
  const fields = Object.entries({ "Your name": by, Scorer: scorer, Replies: size, Seed: seed });
  const form = h(
    "form",
    "fields",
    fields.map(([name, field]) => h("label", "", h("small", "", name), field)),
    h("button", "", "Start"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    localStorage.setItem("labeller", by.value.trim());
    const chosen = new URLSearchParams({
      scorer: scorer.value,
      size: size.value,
      seed: seed.value,
    });
    // The address may be this one already, if it came from a colleague.
    history.pushState(null, "", `#/runs/${id}/label?${chosen}`);
    dispatchEvent(new Event("hashchange"));
  });
  const help = `You get replies drawn at random, without their verdicts. The report then shows how
    often the scorer agrees with you, and corrects its rate. The same seed draws the same replies.`;
  fill(main, heading, h("div", "card", h("p", "", help), form));
  by.focus();
}

/**
 * @param {Visit} visit
 * @param {Sample} sample
 * @param {string} by
 * @param {{controls: HTMLElement, shown: HTMLElement}} boxes
 */
async function work({ id, query, signal }, { scorer, replies }, by, { controls, shown }) {
  const firstOpen = (/** @type {number} */ from) => {
    const open = replies.findIndex(({ hit }, place) => place >= from && hit === null);
    return open < 0 ? replies.length : open;
  };
  // One past the last reply is the end. While a reply is on its way, no key may label it.
  let [at, isBusy, problem] = [0, false, ""];

  const showControls = () => {
    const [reply, done] = [replies[at], replies.filter(({ hit }) => hit !== null).length];
    const button = (/** @type {string} */ key, /** @type {string} */ name, isPressed = false) =>
      h(
        "button",
        { id: `key-${key}`, onclick: () => act(key), ariaPressed: isPressed ? "true" : null },
        `${name} `,
        h("kbd", "", key),
      );
    const place = reply ? `Reply ${number(at + 1)} of ${number(replies.length)} · ` : "";
    patch(
      controls,
      h("span", { role: "status" }, reveal(`${place}${number(done)} labelled by ${by}`)),
      reply &&
        ANSWERS.map(([key, name, hit]) => button(key, name, hit !== null && hit === reply.hit)),
      at > 0 && button("k", "Previous"),
      reply && button("j", "Next"),
      problem && h("p", { className: "notice", role: "alert" }, reveal(problem)),
    );
  };

  const goTo = async (/** @type {number} */ place) => {
    const reply = replies[place];
    /** @type {{turns: Said[]} | undefined} */
    const answer = reply && (await get(`viewer/replies/${reply.attempt_id}`, signal));
    at = place;
    query.set("at", String(at + 1));
    history.replaceState(null, "", `#/runs/${id}/label?${query}`);
    const end = [
      "That is the end of the sample. ",
      h("a", { href: `#/runs/${id}` }, "See the report"),
    ];
    fill(shown, answer?.turns.map((it) => turn(it, signal)) ?? h("p", "card", end));
    shown.lastElementChild?.scrollIntoView({ block: "nearest" });
  };

  /** @param {string} key */
  const act = async (key) => {
    const [reply, answer] = [replies[at], ANSWERS.find(([own]) => own === key)];
    if (isBusy) return;
    [isBusy, problem] = [true, ""];
    try {
      if (reply && answer) {
        const hit = answer[2];
        await post(`api/v1/attempts/${reply.attempt_id}/labels`, { scorer, hit, by }, signal);
        reply.hit = hit;
        if (hit !== null) await goTo(firstOpen(at + 1));
      }
      if (key === "j" && reply) await goTo(at + 1);
      if (key === "k" && at > 0) await goTo(at - 1);
    } catch (error) {
      problem = `That did not work: ${error instanceof Error ? error.message : error}`;
    }
    isBusy = false;
    showControls();
  };

  const asked = Math.trunc(Number(query.get("at")));
  await goTo(asked >= 1 ? Math.min(asked - 1, replies.length) : firstOpen(0));
  showControls();
  // A key that is held down must not label a row of unread replies.
  onKeys(signal, (key, isHeld) => isHeld || act(key));
}

/**
 * @param {Said} turn
 * @param {AbortSignal} signal
 */
function turn(turn, signal) {
  const labels = turn.turn === 1 && pairs(turn.labels);
  return h(
    "section",
    "card turn",
    h("h2", "", `Turn ${turn.turn}`),
    labels && row("row", block(labels)),
    said(turn, signal),
    turn.outcome === "empty" && row("reply", h("span", "soft", "It was empty.")),
  );
}
