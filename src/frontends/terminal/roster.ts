import { oneLine } from "../../base/text.js";
import type { AgentView, RunEvent } from "../../index.js";
import { aimOf, type Calls } from "./calls.js";

interface Latest {
  calls: Calls;
  activity?: string;
  saying: string;
}

/** What each agent was last heard to do. */
export class Roster {
  readonly #latest = new Map<string, Latest>();

  hear(event: RunEvent): void {
    if (!("agent" in event) || !event.agent) return;
    const latest = this.#latest.get(event.agent) ?? { calls: [], saying: "" };
    this.#latest.set(event.agent, latest);
    if (event.type === "text") latest.saying += event.delta;
    else if (event.type === "model_requested" || event.type === "model_waiting") latest.saying = "";
    else if (event.type === "reply") Object.assign(latest, { calls: event.message.calls, saying: "" });
    else if (event.type === "tool_started")
      latest.activity = oneLine(`${event.tool} ${aimOf(event, latest.calls)}`, 200);
    else if (event.type === "request_opened" && event.request.kind === "approval") latest.activity = event.request.tool;
    else if (event.type === "agent_ended") this.#latest.delete(event.agent);
  }

  /** The start of a reply that is still arriving, which no transcript has yet. */
  saying(agent: string): string {
    return this.#latest.get(agent)?.saying ?? "";
  }

  /** Most calls are too quick to be seen, so an agent that thinks or asks is shown with its latest. */
  describe(agent: AgentView): AgentView {
    if (agent.state !== "model" && agent.state !== "asking") return agent;
    return { ...agent, activity: this.#latest.get(agent.id)?.activity };
  }
}
