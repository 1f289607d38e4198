// Shows the page that the address names.

import { setToken } from "./api.js";
import { attemptsPage } from "./attempts.js";
import { campaignsPage, comparePage, gridPage } from "./campaigns.js";
import { conversationPage } from "./conversation.js";
import { fill, h, renew } from "./dom.js";
import { labelPage } from "./label.js";
import { reportPage, runsPage } from "./runs.js";
import { reveal } from "./text.js";

/** @type {[RegExp, (visit: Visit) => Promise<void>][]} */
const PAGES = [
  [/^#?\/?(?:runs)?$/, runsPage],
  [/^#\/runs\/([\w-]+)$/, reportPage],
  [/^#\/runs\/([\w-]+)\/attempts$/, attemptsPage],
  [/^#\/runs\/([\w-]+)\/label$/, labelPage],
  [/^#\/campaigns$/, campaignsPage],
  [/^#\/campaigns\/([\w-]+)$/, gridPage],
  [/^#\/compare$/, comparePage],
  [/^#\/attempts$/, attemptsPage],
  [/^#\/conversations\/([^/]+)$/, conversationPage],
];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leaving = new AbortController();

async function show() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token !== undefined) {
    // Out of the address bar, where it would be copied with a link or seen on a shared screen.
    history.replaceState(null, "", "#/runs");
    return setToken(token);
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path = "", query] = location.hash.split(/\?(.*)/);
  for (const link of document.querySelectorAll("header a:not(.brand)")) {
    link.ariaCurrent = (path || "#/runs").startsWith(link.getAttribute("href") ?? "")
      ? "page"
      : null;
  }
  fill(/** @type {HTMLElement} */ (document.getElementById("trouble")));
  scrollTo(0, 0);
  renew(main);
  try {
    const [pattern, page] = PAGES.find(([pattern]) => pattern.test(path)) ?? [];
    if (!pattern || !page) throw new Error("The viewer has no such page.");
    await page({ main, id: path.match(pattern)?.[1], query: new URLSearchParams(query), signal });
  } catch (error) {
    if (signal.aborted) return;
    const message = error instanceof Error ? error.message : String(error);
    fill(main, h("h1", "", "This page cannot be shown"), h("p", "notice", reveal(message)));
  }
}

function askForToken() {
  leaving.abort();
  const input = h("input", {
    type: "password",
    ariaLabel: "Token",
    required: true,
    autocomplete: "off",
  });
  const form = h("form", "", input, h("button", "", "Open"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    setToken(input.value.trim());
  });
  const code = (/** @type {string} */ text) => h("code", "", text);
  const help = [
    "Open the address that ",
    code("witwire serve"),
    " printed, or enter its ",
    code("WITWIRE_TOKEN"),
    ".",
  ];
  const refusal =
    sessionStorage.getItem("token") && h("p", "notice", "The server does not accept this token.");
  fill(main, h("h1", "", "Enter the token"), refusal, h("div", "card", h("p", "", help), form));
  input.focus();
}

addEventListener("hashchange", show);
addEventListener("token", show);
addEventListener("unauthorized", askForToken);
show();
