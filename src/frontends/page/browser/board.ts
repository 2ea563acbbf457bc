// The list of agents on the timeline, with its search, filters and order.

import { STANDINGS } from "../../state.js";
import { itemsOf, lengthOf, type PageAgent, type PageData, urgencyOf } from "../data.js";
import { agentDetail } from "./agent.js";
import { button, fill, h, meter, paged, pill, section, set } from "./dom.js";
import { filesBy } from "./files.js";
import { count, counted, duration, percent, shareOf, standingText, tokens, toneOf, totalTokens } from "./format.js";
import { hashOf } from "./links.js";
import { Query } from "./query.js";
import { Timeline, workedMs } from "./timeline.js";
import { textsOf } from "./transcript.js";

const ROWS_AT_A_TIME = 100;
const CHART_FROM_SUBAGENTS = 10;
const TYPING_PAUSE_MS = 120;

type Filter = (agent: PageAgent) => boolean;

const everyAgent: Filter = () => true;

const filtersFor = (data: PageData): [label: string, filter: Filter][] => [
  ["All", everyAgent],
  ...STANDINGS.map((name): [string, Filter] => [name, ({ standing }) => standing === name]),
  ["Not landed", ({ isUnlanded }) => isUnlanded],
  ["Failed commands", ({ failedCommands }) => lengthOf(failedCommands) > 0],
  ["Refusals", ({ refusals }) => refusals > 0],
  ["Changed files", (agent) => filesBy(data, agent).length + lengthOf(agent.changedMeanwhile) > 0],
];

const ORDERS: [label: string, key: (agent: PageAgent) => number][] = [
  ["Failures first", (agent) => (agent.isLead ? -1 : urgencyOf(agent))],
  ["As delegated", () => 0],
  ["Most tokens", ({ usage }) => -totalTokens(usage)],
  ["Longest", (agent) => -workedMs(agent)],
];

const searchedIn = (data: PageData, agent: PageAgent): (string | undefined)[] => [
  ...[agent.id, agent.task, agent.model, standingText(agent), agent.reason, agent.claimed?.text],
  ...agent.facts.map(([, text]) => text),
  ...itemsOf(agent.changedMeanwhile),
  ...filesBy(data, agent).flatMap(({ path, diff }) => [path, diff]),
  ...itemsOf(agent.transcript).flatMap(textsOf),
];

export class Board {
  readonly element: HTMLElement;
  readonly timeline: Timeline;
  readonly search = set(h("input"), {
    type: "search",
    placeholder: "Search agents and transcripts",
    ariaLabel: "Search",
  });
  readonly #order = set(h("select"), { ariaLabel: "Order" });
  readonly #chips = new Map<Filter, HTMLButtonElement>();
  readonly #status = set(h("span", "hint"), { role: "status" });
  readonly #list = h("div", "rows");
  readonly #rows = new Map<PageAgent, HTMLDetailsElement>();
  /** Those whose rows are open, the latest last. */
  readonly #open = new Set<PageAgent>();
  /** Those that pass the filter and the search, in order. Not all have a row yet. */
  #listed: PageAgent[] = [];
  #filter = everyAgent;
  #query: Query | undefined;

  constructor(private readonly data: PageData) {
    const timeline = new Timeline(data, () => [...this.#open].at(-1) ?? this.#listed[this.#focusedAt()]);
    this.timeline = timeline;
    let typing: number | undefined;
    this.search.oninput = () => {
      window.clearTimeout(typing);
      typing = window.setTimeout(() => this.#searched(), TYPING_PAUSE_MS);
    };
    fill(
      this.#order,
      ORDERS.map(([label]) => h("option", "", label)),
    ).onchange = () => this.#draw();
    for (const [label, filter] of filtersFor(data)) {
      const passing = data.agents.filter(filter).length;
      const chip = button([label, " ", h("b", "", count(passing))], () => this.#draw(filter), "chip");
      if (passing > 0) this.#chips.set(filter, chip);
    }
    const headings = [h("span", "", "Agent"), timeline.axis, h("span", "num", "Worked"), h("span", "num", "Tokens")];
    this.element = section(
      "Timeline",
      h("div", "toolbar", this.search, this.#order, timeline.controls),
      set(h("div", "chips", [...this.#chips.values()], this.#status), { role: "group", ariaLabel: "Filter" }),
      timeline.legend,
      data.subagents >= CHART_FROM_SUBAGENTS && timeline.activity,
      h("div", "row headings", headings),
      this.#list,
    );
    this.#draw();
  }

  /** Opens an agent's row, whatever hid it. */
  reveal(id: string | null): void {
    const agent = this.data.agents.find((candidate) => candidate.id === id);
    if (!agent) return;
    const row = this.#rowOf(agent);
    if (!row.isConnected) {
      this.search.value = "";
      this.#query = undefined;
      this.#draw(everyAgent, agent);
    }
    row.open = true;
    this.#toggled(agent, true);
    this.#describe(agent, row);
    row.querySelector("summary")?.focus({ preventScroll: true });
    row.scrollIntoView();
  }

  /** Moves the focus by `rows`; from outside the list, to its first row. */
  move(rows: number): void {
    const at = this.#focusedAt();
    const agent = this.#listed[at < 0 ? 0 : at + rows];
    if (!agent) return;
    const row = this.#rowOf(agent);
    if (!row.isConnected) this.#draw(this.#filter, agent);
    row.querySelector("summary")?.focus();
  }

  #focusedAt(): number {
    const id = document.activeElement?.closest<HTMLElement>("details.agent")?.dataset.agent;
    return this.#listed.findIndex((agent) => agent.id === id);
  }

  /** The address names the agent that was opened last, so a reload or a copied link shows the same. */
  #toggled(agent: PageAgent, isOpen: boolean): void {
    this.#open.delete(agent);
    if (isOpen) this.#open.add(agent);
    const latest = [...this.#open].at(-1);
    const hash = latest ? hashOf(latest.id) : "";
    if (hash !== location.hash) history.replaceState(null, "", location.href.replace(/#.*/, "") + hash);
  }

  #searched(): void {
    this.#query = Query.from(this.search.value);
    for (const [agent, row] of this.#rows) if (row.open) this.#describe(agent, row);
    this.#draw();
  }

  #draw(filter = this.#filter, needed?: PageAgent): void {
    this.#filter = filter;
    for (const [its, chip] of this.#chips) chip.ariaPressed = String(its === filter);
    const query = this.#query;
    const key = ORDERS[this.#order.selectedIndex]?.[1] ?? (() => 0);
    const { agents } = this.data;
    const shown = agents
      .filter((agent) => filter(agent) && (!query || query.matches(searchedIn(this.data, agent))))
      .sort((a, b) => key(a) - key(b));
    this.#listed = shown;
    const rows = paged(
      shown,
      (agent) => this.#rowOf(agent),
      ROWS_AT_A_TIME * Math.ceil(((needed ? shown.indexOf(needed) : 0) + 1) / ROWS_AT_A_TIME),
    );
    fill(
      this.#list,
      shown.length > 0 ? rows : h("p", "empty", agents.length > 0 ? "No agent matches." : "No agent has started."),
    );
    fill(this.#status, shown.length < agents.length && `${count(shown.length)} of ${counted(agents.length, "agent")}`);
  }

  #rowOf(agent: PageAgent): HTMLDetailsElement {
    const made = this.#rows.get(agent);
    if (made) return made;
    const { id, brief, usage, refusals, unsupported, unchecked, check, isUnlanded } = agent;
    const name = h(
      "span",
      "name",
      set(h("b", "id", id), { title: id }),
      pill(standingText(agent), toneOf(agent)),
      check?.passed && pill("check passed", agent.standing === "completed" ? "good" : "plain"),
      isUnlanded && pill("not landed", "warn"),
      unsupported > 0 && pill(`${count(unsupported)} unsupported`, "warn"),
      unchecked > 0 && pill(`${count(unchecked)} not checked`, "plain"),
      refusals > 0 && pill(`${count(refusals)} refused`, "plain"),
    );
    const share = shareOf(usage, this.data.usage);
    const summary = h(
      "summary",
      "row",
      h("span", "who", name, h("span", "brief", brief || agent.model)),
      this.timeline.laneOf(agent),
      h("span", "num", duration(workedMs(agent))),
      h("span", "num", tokens(usage), h("span", "share", meter(share), percent(share))),
    );
    const row = h("details", `agent ${agent.standing}`, summary, h("div", "detail"));
    row.dataset.agent = id;
    row.ontoggle = () => {
      this.#toggled(agent, row.open);
      if (row.open !== row.lastElementChild?.hasChildNodes()) this.#describe(agent, row);
    };
    this.#rows.set(agent, row);
    return row;
  }

  #describe(agent: PageAgent, row: HTMLDetailsElement): void {
    fill(row.lastElementChild as Element, row.open && agentDetail(this.data, agent, this.#query));
  }
}
