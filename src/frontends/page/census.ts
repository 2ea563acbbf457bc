// The first pass over a run: the totals, how each agent stands, and which agents the page has room for.
import { addUsage, LEAD, NO_USAGE, type Report, type RunEvent, type Usage } from "../../index.js";
import { Clock } from "./clock.js";
import { type Counts, type RoleUsage, STANDINGS, type Standing, urgencyOf } from "./data.js";

/** What an entry of a transcript takes in the file, apart from its texts. */
const ENTRY_BYTES = 200;

export interface Tally extends Counts {
  id: string;
  role: string;
  model: string;
  standing: Standing;
  retriedBy?: string;
  usage: Usage;
  /** About how much room its whole record would take. */
  bytes: number;
}

/** Whose record an event belongs to. */
export function ownerOf(event: RunEvent): string | undefined {
  if ("agent" in event) return event.agent;
  return event.type === "turn_ended" || event.type === "settings_changed" ? LEAD : undefined;
}

function standingOf({ failed, interrupted, outcome, status }: Report): Standing {
  if (interrupted) return "unfinished";
  if (failed) return "failed";
  return outcome === "stopped" ? "stopped" : status === "partial" ? "partial" : "completed";
}

function bytesOf(event: RunEvent): number {
  const sum = (texts: (string | undefined)[] = []): number =>
    texts.reduce((bytes, text = "") => bytes + Buffer.byteLength(text) * 1.2, ENTRY_BYTES);
  switch (event.type) {
    case "agent_queued":
    case "input":
      return sum([event.message.text]);
    case "reply":
      return sum([event.message.text, ...event.message.calls.map((call) => call.arguments)]);
    case "tool_started":
      return sum([event.subject]);
    case "tool_ended":
      return sum([event.text, ...(event.facts?.changed ?? []), ...(event.facts?.changedMeanwhile ?? [])]);
    case "request_opened":
      return sum([JSON.stringify(event.request)]);
    case "agent_ended":
      return sum([event.report.text, event.report.reason, ...event.report.observed.filesChanged]);
    case "turn_ended":
      return sum([event.reason]);
    default:
      return sum([JSON.stringify(event)]);
  }
}

export class Census {
  events = 0;
  usage = NO_USAGE;
  subagents = 0;
  readonly counts: Counts = { calls: 0, refusals: 0, unsupported: 0 };
  readonly standings = Object.fromEntries(STANDINGS.map((name) => [name, 0])) as Record<Standing, number>;
  readonly byRole = new Map<string, RoleUsage>();
  readonly #agents = new Map<string, Tally>();
  /** By urgency, how many closed subagents have been seen. */
  readonly #closed: number[] = [];
  readonly #clock = new Clock();

  constructor(private readonly mostSubagents: number) {}

  apply(event: RunEvent): void {
    this.events++;
    this.#clock.apply(event);
    if (event.type === "run_resumed" || event.type === "run_ended") this.halt();
    if (event.type === "agent_queued") this.#enrol(event.agent, event.name, event.model, event.delegation.retryOf);
    // A run may have no lead at all, as in a batch.
    if (event.type === "agent_started" && !this.#agents.has(event.agent)) this.#enrol(event.agent, LEAD, event.model);
    const agent = this.#agents.get(ownerOf(event) ?? "");
    if (!agent) return;
    agent.bytes += bytesOf(event);
    this.#change(agent, event);
  }

  /** The process has gone, so whoever had work has not finished it. */
  halt(): void {
    for (const agent of this.#agents.values())
      if (agent.standing === "running" || agent.standing === "queued") agent.standing = "unfinished";
  }

  /** Completes the totals. Returns the lead and the subagents that most need attention, in their order. */
  finish(): Tally[] {
    const all = [...this.#agents.values()];
    for (const agent of all) this.#count(agent);
    const subagents = all.filter(({ id }) => id !== LEAD).sort((a, b) => priorityOf(a) - priorityOf(b));
    const chosen = new Set(subagents.slice(0, this.mostSubagents));
    return all.filter((agent) => agent.id === LEAD || chosen.has(agent));
  }

  #enrol(id: string, role: string, model: string, retryOf?: string): void {
    const counts = { calls: 0, refusals: 0, unsupported: 0 };
    this.#agents.set(id, { id, role, model, standing: "queued", usage: NO_USAGE, bytes: 0, ...counts });
    const replaced = this.#agents.get(retryOf ?? "");
    if (!replaced) return;
    replaced.retriedBy = id;
    if (replaced.standing === "failed") replaced.standing = "retried";
  }

  #change(agent: Tally, event: RunEvent): void {
    switch (event.type) {
      case "mail_posted":
        if (agent.id === LEAD || agent.standing === "running") break;
        agent.standing = "queued";
        agent.unsupported = 0;
        break;
      case "agent_started":
        agent.model = event.model;
        if (this.#clock.busy.has(agent.id)) agent.standing = "running";
        break;
      case "reply":
      case "summarised":
        this.#spend(agent, event.usage);
        break;
      case "tool_ended":
        agent.calls++;
        if (event.facts?.refusal) agent.refusals++;
        break;
      case "agent_ended":
        agent.standing = standingOf(event.report);
        agent.unsupported = event.report.unsupported.length;
        break;
      case "turn_ended":
        // A turn that went straight to a subagent says nothing of the lead.
        if (agent.standing !== "running" && agent.standing !== "unfinished") break;
        agent.standing = event.outcome === "completed" || event.outcome === "stopped" ? event.outcome : "failed";
        break;
      case "agent_closed":
        this.#close(agent);
    }
  }

  #spend(agent: Tally, usage: Usage): void {
    const { role, model } = agent;
    const key = `${role}\n${model}`;
    this.byRole.set(key, { role, model, usage: addUsage(this.byRole.get(key)?.usage ?? NO_USAGE, usage) });
    agent.usage = addUsage(agent.usage, usage);
    this.usage = addUsage(this.usage, usage);
  }

  /** A closed subagent cannot change, so one that will not be chosen is only counted. */
  #close(agent: Tally): void {
    const priority = priorityOf(agent);
    const seen = (this.#closed[priority] ?? 0) + 1;
    this.#closed[priority] = seen;
    if (seen <= this.mostSubagents) return;
    this.#count(agent);
    this.#agents.delete(agent.id);
  }

  #count({ id, standing, calls, refusals, unsupported }: Tally): void {
    this.counts.calls += calls;
    this.counts.refusals += refusals;
    this.counts.unsupported += unsupported;
    if (id === LEAD) return;
    this.subagents++;
    this.standings[standing]++;
  }
}

/** As on the page, except that one that has done nothing yet gives way to all that have. */
const priorityOf = (agent: Tally): number =>
  agent.usage === NO_USAGE && (agent.standing === "queued" || agent.standing === "unfinished")
    ? STANDINGS.length * 3
    : urgencyOf(agent);
