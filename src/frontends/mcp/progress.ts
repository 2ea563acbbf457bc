import { oneLine } from "../../base/text.js";
import type { RunEvent } from "../../protocol/events.js";

/** Clients give up on a call that is silent for too long. */
const HEARTBEAT_MS = 5000;
/** Lines are dropped for a client that has stopped reading. */
const MOST_UNSENT = 64;

function activityIn(event: RunEvent): string | undefined {
  switch (event.type) {
    case "agent_queued":
      return "is queued";
    case "agent_started":
      return `started on ${event.model}`;
    case "tool_started":
      return `${event.tool} ${event.subject}`;
    case "request_opened":
      return "waits for a person";
    case "model_waiting":
      return `waits: ${event.reason}`;
    case "agent_ended":
      return `ended: ${event.report.outcome}`;
  }
}

/** Tells the client what the subagents of one call are doing. Its owner must `end` it. */
export class Progress {
  readonly #heartbeat = setInterval(() => this.#tell(), HEARTBEAT_MS).unref();
  #message = "starting";
  #count = 0;
  #unsent = 0;

  constructor(private readonly send: (progress: number, message: string) => Promise<void>) {}

  hear(agent: string, event: RunEvent): void {
    const activity = activityIn(event);
    if (!activity) return;
    this.#message = oneLine(`${agent} ${activity}`, 200);
    this.#tell();
  }

  end(): void {
    clearInterval(this.#heartbeat);
  }

  #tell(): void {
    if (this.#unsent >= MOST_UNSENT) return;
    this.#unsent++;
    this.send(++this.#count, this.#message)
      .catch(() => {})
      .then(() => this.#unsent--);
  }
}
