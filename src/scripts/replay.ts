// What a script that is run again must know of its earlier runs.

import type { Run } from "../api/types.js";
import type { EventOf, RunEvent } from "../protocol/events.js";

/** A call has ended, at this time. */
export interface CallEnd {
  /** Its key within the script. */
  part: string;
  at: number;
}

/** The key within `script` of the call that an event is about, if that script made it. */
export const partOf = (script: string, { call }: { call: string }): string | undefined =>
  call.startsWith(`${script}/`) ? call.slice(script.length + 1) : undefined;

/** When a script first started, and the order in which its earlier runs were given their results. */
export function pastOf(script: string, record: RunEvent[]): { startedAt: number; arrivals: CallEnd[] } {
  const arrivals: CallEnd[] = [];
  const unended = new Set<string>();
  let startedAt: number | undefined;
  for (const event of record) {
    if (event.type !== "tool_started" && event.type !== "tool_ended") continue;
    const { at } = event;
    const part = partOf(script, event);
    if (event.call === script) {
      startedAt ??= at;
      // Calls that a kill cut off, and that must not be repeated, are the first to end in the next run.
      for (const cutOff of unended) arrivals.push({ part: cutOff, at });
      unended.clear();
    } else if (part && event.type === "tool_ended") {
      unended.delete(part);
      arrivals.push({ part, at });
    } else if (part && event.type === "tool_started" && !event.repeatable) unended.add(part);
  }
  return { startedAt: startedAt as number, arrivals };
}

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
