import type { Run } from "../api/types.js";
import type { EventOf, RunEvent } from "../protocol/events.js";

export const RUN_SCRIPT = "run_script";

/** Notes what a script needs to know of the events before it began. */
export class RunWatch {
  /** The agents that have had no reply since they started, so that their calls are ones they had begun before. */
  readonly #catchingUp = new Set<string>();
  readonly #starts = new Map<string, EventOf<"tool_started">>();

  constructor(readonly run: Run) {
    run.on((event) => {
      if (event.type === "agent_started") this.#catchingUp.add(event.agent);
      else if (event.type === "reply" || event.type === "agent_ended") this.#catchingUp.delete(event.agent);
      else if (event.type === "tool_started" && event.tool === RUN_SCRIPT)
        this.#starts.set(`${event.agent}/${event.call}`, event);
    });
  }

  /** The record of the script that has just started. Only a second run reads the journal. */
  recordOf(agent: string, call: string): RunEvent[] {
    const start = this.#starts.get(`${agent}/${call}`) as EventOf<"tool_started">;
    this.#starts.delete(`${agent}/${call}`);
    return this.#catchingUp.has(agent) ? this.run.transcript(agent) : [start];
  }
}
