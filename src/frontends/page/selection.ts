// The first pass over a run: the totals, and which agents the page shows.
import { LEAD, NO_USAGE, type RunEvent } from "../../index.js";
import { type AgentSummary, STANDINGS, ViewState } from "../state.js";
import { urgencyOf } from "./data.js";

/** As on the page, except that one that has done nothing yet gives way to all that have. */
const priorityOf = (agent: AgentSummary): number =>
  agent.usage === NO_USAGE && (agent.standing === "queued" || agent.standing === "unfinished")
    ? STANDINGS.length * 3
    : urgencyOf(agent);

export class AgentSelection {
  readonly state = new ViewState();
  events = 0;
  readonly #candidates = new Map<string, AgentSummary>();
  /** By priority, how many closed subagents have been seen. */
  readonly #closed: number[] = [];

  constructor(private readonly mostSubagents: number) {}

  apply(event: RunEvent): void {
    this.events++;
    const { agent } = this.state.apply(event);
    if (!agent) return;
    this.#candidates.set(agent.id, agent);
    if (event.type === "agent_closed") this.#close(agent);
  }

  /** The lead, and then the subagents that most need attention. */
  chosen(): AgentSummary[] {
    const all = [...this.#candidates.values()];
    const subagents = all.filter(({ id }) => id !== LEAD).sort((a, b) => priorityOf(a) - priorityOf(b));
    return [...all.filter(({ id }) => id === LEAD), ...subagents.slice(0, this.mostSubagents)];
  }

  /** A closed subagent cannot change, so one that will not be chosen is forgotten. */
  #close(agent: AgentSummary): void {
    const priority = priorityOf(agent);
    const seen = (this.#closed[priority] ?? 0) + 1;
    this.#closed[priority] = seen;
    if (seen > this.mostSubagents) this.#candidates.delete(agent.id);
  }
}
