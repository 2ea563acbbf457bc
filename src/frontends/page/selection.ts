// The first pass over a run: the totals, and which agents the page shows.
import { LEAD, NO_USAGE, type RunEvent } from "../../index.js";
import { type AgentSummary, STANDINGS, ViewState } from "../state.js";
import { urgencyOf } from "./data.js";

/** What an entry of a transcript takes in the file, apart from its texts. */
const ENTRY_BYTES = 200;

export interface Candidate {
  agent: AgentSummary;
  /** About how large its whole record would be. */
  bytes: number;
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

/** As on the page, except that one that has done nothing yet gives way to all that have. */
const priorityOf = ({ agent }: Candidate): number =>
  agent.usage === NO_USAGE && (agent.standing === "queued" || agent.standing === "unfinished")
    ? STANDINGS.length * 3
    : urgencyOf(agent);

export class AgentSelection {
  readonly state = new ViewState();
  events = 0;
  readonly #candidates = new Map<string, Candidate>();
  /** By priority, how many closed subagents have been seen. */
  readonly #closed: number[] = [];

  constructor(private readonly mostSubagents: number) {}

  apply(event: RunEvent): void {
    this.events++;
    const { agent } = this.state.apply(event);
    if (!agent) return;
    const candidate = this.#candidates.get(agent.id) ?? { agent, bytes: 0 };
    this.#candidates.set(agent.id, candidate);
    candidate.bytes += bytesOf(event);
    if (event.type === "agent_closed") this.#close(candidate);
  }

  /** The lead and the subagents that most need attention, in the order in which they came. */
  chosen(): Candidate[] {
    const all = [...this.#candidates.values()];
    const subagents = all.filter(({ agent }) => agent.id !== LEAD).sort((a, b) => priorityOf(a) - priorityOf(b));
    const chosen = new Set(subagents.slice(0, this.mostSubagents));
    return all.filter((candidate) => candidate.agent.id === LEAD || chosen.has(candidate));
  }

  /** A closed subagent cannot change, so one that will not be chosen is forgotten. */
  #close(candidate: Candidate): void {
    const priority = priorityOf(candidate);
    const seen = (this.#closed[priority] ?? 0) + 1;
    this.#closed[priority] = seen;
    if (seen > this.mostSubagents) this.#candidates.delete(candidate.agent.id);
  }
}
