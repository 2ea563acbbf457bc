// Turns a run's events into the page's data. It reads them twice, so that it never holds more than the page will.
import { basename } from "node:path";
import { oneLine } from "../../base/text.js";
import { LEAD, type RunEvent, totalTokens } from "../../index.js";
import { noticeText } from "../cli/outcome-text.js";
import { Census, ownerOf, type Tally } from "./census.js";
import { Clock } from "./clock.js";
import type { PageData, TurnView } from "./data.js";
import { type Allowance, Dossier } from "./dossier.js";
import { type Ends, fairShare, Shears } from "./room.js";

export const LIMITS = { subagents: 2000, transcriptBytes: 16 << 20, spans: 200_000 };

const MOST_LANE_SPANS = 2000;
const MOST_PROMPTS = 50;
const NAME_BYTES = 200;
const TEXT_BYTES = 32 << 10;
const LIST_BYTES = 512 << 10;

export interface Source {
  run: string;
  live: boolean;
  events(): Iterable<RunEvent>;
}

/** What belongs to the run as a whole, and to no agent. */
class Outline {
  started: Pick<PageData, "startedAt"> & { root: string } = { startedAt: Date.now(), root: "" };
  title: string | undefined;
  turn: TurnView | undefined;
  readonly prompts = new Map<string, string>();
  readonly notices: Ends<string>;
  readonly #earlierTurns: Ends<TurnView>;

  constructor(private readonly shears: Shears) {
    this.notices = shears.list(LIST_BYTES);
    this.#earlierTurns = shears.list(LIST_BYTES);
  }

  apply(event: RunEvent): void {
    const text = (whole: string): string => this.shears.text(whole, TEXT_BYTES);
    switch (event.type) {
      case "run_started":
        this.started = { startedAt: event.at, root: event.root };
        break;
      case "role_recorded":
        if (this.prompts.size >= MOST_PROMPTS) break;
        this.prompts.set(event.role.replace(/^@/, ""), text(`${event.prompt}\n\n${event.context}`.trim()));
        break;
      case "agent_queued":
        this.title ??= oneLine(event.delegation.task, 200);
        break;
      case "turn_started":
        this.title ??= oneLine(event.prompt, 200);
        if (this.turn) this.#earlierTurns.add(this.turn);
        this.turn = { prompt: text(event.prompt) };
        break;
      case "turn_ended": {
        const { outcome, answer, reason } = event;
        this.turn = { prompt: this.turn?.prompt ?? "", outcome, answer: text(answer), reason: reason && text(reason) };
        break;
      }
      case "notice":
        this.notices.add(noticeText(event));
    }
  }

  finishTurns(): PageData["turns"] {
    if (this.turn) this.#earlierTurns.add(this.turn);
    return this.#earlierTurns.excerpt;
  }
}

/** The lead and those that failed are what people open, so they have a quarter of the room to themselves. */
function allowances(agents: Tally[], limits: typeof LIMITS): (agent: Tally) => Allowance {
  const isFavoured = ({ id, standing }: Tally): boolean => id === LEAD || standing === "failed";
  const quarter = limits.transcriptBytes / 4;
  const needs = agents.map(({ bytes }) => bytes);
  const common = fairShare(needs, quarter * 3);
  const stillNeeded = agents.filter(isFavoured).map(({ bytes }) => Math.max(0, bytes - common));
  const extra = fairShare(stillNeeded, quarter);
  const spans = Math.min(MOST_LANE_SPANS, Math.floor(limits.spans / agents.length));
  return (agent) => ({
    bytes: common + (isFavoured(agent) ? extra : 0),
    spans: agent.id === LEAD ? MOST_LANE_SPANS : spans,
  });
}

export function digest({ run, live, events }: Source, limits = LIMITS): PageData {
  const census = new Census(limits.subagents);
  for (const event of events()) census.apply(event);
  const madeAt = Date.now();
  if (!live) census.halt();
  const chosen = census.finish();
  const tallies = new Map(chosen.map((tally) => [tally.id, tally]));
  const allowanceOf = allowances(chosen, limits);

  const clock = new Clock();
  const shears = new Shears();
  const outline = new Outline(shears);
  const dossiers = new Map<string, Dossier>();
  let left = census.events;
  for (const event of events()) {
    // A live run has grown since the first pass.
    if (left-- === 0) break;
    clock.apply(event);
    outline.apply(event);
    const owner = ownerOf(event) ?? "";
    const tally = (event.type === "agent_queued" || event.type === "agent_started") && tallies.get(owner);
    if (tally && !dossiers.has(owner))
      dossiers.set(owner, new Dossier(tally, clock, shears, allowanceOf(tally), outline.started.root));
    if (event.type !== "run_resumed" && event.type !== "run_ended") dossiers.get(owner)?.apply(event);
    else for (const dossier of dossiers.values()) dossier.apply(event);
  }
  if (live) clock.advance(madeAt);

  const name = (text: string): string => shears.literal(text, NAME_BYTES);
  const agents = [...dossiers.values()].map((dossier) => dossier.finish()).sort((a, b) => +b.isLead - +a.isLead);
  const byRole = [...census.byRole.values()]
    .sort((a, b) => totalTokens(b.usage) - totalTokens(a.usage))
    .map(({ role, model, usage }) => ({ role: name(role), model: name(model), usage }));
  const isUnfinished = clock.inTurn || census.standings.unfinished > 0;
  return {
    run,
    title: outline.title ?? "",
    workspace: name(basename(outline.started.root)),
    state: live ? "live" : isUnfinished ? "unfinished" : (outline.turn?.outcome ?? "completed"),
    startedAt: outline.started.startedAt,
    madeAt,
    ms: Math.ceil(clock.now),
    breaks: clock.breaks,
    usage: census.usage,
    byRole: shears.list(LIST_BYTES, byRole).excerpt,
    ...census.counts,
    subagents: census.subagents,
    standings: census.standings,
    agents,
    agentsLeftOut: Math.max(0, census.subagents - limits.subagents),
    prompts: [...outline.prompts].map(([role, prompt]) => [name(role), prompt]),
    turns: outline.finishTurns(),
    notices: outline.notices.excerpt,
    shortened: shears.hasCut,
  };
}
