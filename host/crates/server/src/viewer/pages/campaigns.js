// The list of campaigns, a campaign's grid, and the comparison of two runs or campaigns.

import { follow, get } from "./api.js";
import { build, fill, h, patch } from "./dom.js";
import { badge, linkedRow, runName, setTitle, table, time } from "./parts.js";
import { reveal } from "./text.js";

const RUNS_TO_CHOOSE_FROM = 100;

/** @param {Visit} visit */
export async function campaignsPage({ main, signal }) {
  setTitle("Campaigns");
  /** @param {{campaigns: Campaign[]}} answer */
  const show = ({ campaigns }) => {
    const rows = campaigns.map(({ campaign_id: id, name, started_at: started }) =>
      linkedRow(
        id,
        h("td", "", h("a", { href: `#/campaigns/${id}` }, reveal(name))),
        h("td", "", time(started)),
      ),
    );
    const none = ["No campaign yet. Start one with ", h("code", "", "witwire campaign"), "."];
    const list = rows.length > 0 && table(["Campaign", "Started"], h("tbody", "", rows));
    patch(main, h("h1", "", "Campaigns"), h("div", "card list", list || h("p", "soft", none)));
    return true;
  };
  await follow("api/v1/campaigns", signal, show);
}

/** @param {Visit} visit */
export async function gridPage({ main, id, signal }) {
  /** @param {{name: string, state: string, report: Markup}} answer */
  const show = ({ name, state, report }) => {
    setTitle(name);
    const compare = h("a", { className: "button", href: `#/compare?b=${id}` }, "Compare");
    const heading = h("div", "bar", h("h1", "", reveal(name), " ", badge(state)), compare);
    patch(main, heading, build(report));
    return true;
  };
  await follow(`viewer/grids/${id}`, signal, show);
}

/** @param {Visit} visit */
export async function comparePage({ main, query, signal }) {
  setTitle("Compare");
  /** @type {[{campaigns: Campaign[]}, {runs: Summary[]}]} */
  const [{ campaigns }, { runs }] = await Promise.all([
    get("api/v1/campaigns", signal),
    get(`api/v1/runs?limit=${RUNS_TO_CHOOSE_FROM}`, signal),
  ]);
  const groups = {
    Campaigns: campaigns.map((it) => ({ id: it.campaign_id, name: it.name, at: it.started_at })),
    Runs: runs.map((it) => ({ id: it.run_id, name: runName(it), at: it.started_at })),
  };
  const menu = (/** @type {string} */ side) => {
    const options = Object.entries(groups).map(([label, all]) =>
      h(
        "optgroup",
        { label },
        all.map(({ id, name, at }) => new Option(`${name} · ${time(at)}`, id)),
      ),
    );
    const select = h("select", { name: side, required: true }, new Option("Choose", ""), options);
    const chosen = query.get(side) ?? "";
    // An address may name one that is too old to be listed.
    if (![...select.options].some(({ value }) => value === chosen)) select.add(new Option(chosen));
    select.value = chosen;
    return select;
  };
  const [a, b] = [menu("a"), menu("b")];
  const form = h(
    "form",
    "fields",
    h("label", "", h("small", "", "A, the earlier"), a),
    h("label", "", h("small", "", "B, the later"), b),
    h("button", "", "Compare"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = `#/compare?${new URLSearchParams({ a: a.value, b: b.value })}`;
  });
  fill(main, h("h1", "", "Compare"), form);
  if (!a.value || !b.value) return (a.value ? b : a).focus();
  try {
    const both = new URLSearchParams({ a: a.value, b: b.value });
    /** @type {{report: Markup}} */
    const { report } = await get(`viewer/comparison?${both}`, signal);
    fill(main, h("h1", "", "Compare"), form, build(report));
  } catch (error) {
    if (signal.aborted || !(error instanceof Error)) throw error;
    main.append(h("p", { className: "notice", role: "alert" }, reveal(error.message)));
  }
}
