import { LEAD, type RunEvent } from "../../index.js";
import type { Break } from "./data.js";

const MOST_BREAKS = 200;
const NOTABLE_IDLE_MS = 1000;

/** The timeline's clock. It stops while no agent has work: between turns, and from a kill to its resume. */
export class Clock {
  now = 0;
  readonly breaks: Break[] = [];
  /** The agents that are queued or at work. */
  readonly busy = new Set<string>();
  /** Whether a turn has started and not ended. */
  inTurn = false;
  #turns = 0;
  #lastAt: number | undefined;
  #idleMs = 0;

  /** Moves on to a time since the epoch. */
  advance(at: number, stopped = this.busy.size === 0): void {
    const passed = Math.max(0, at - (this.#lastAt ?? at));
    this.#lastAt = at;
    if (stopped) this.#idleMs += passed;
    else this.now += passed;
  }

  apply(event: RunEvent): void {
    this.advance(event.at, event.type === "run_resumed" || undefined);
    switch (event.type) {
      case "turn_started":
        this.inTurn = true;
        this.#begin(LEAD, ++this.#turns > 1 ? `Turn ${this.#turns}` : undefined);
        break;
      case "agent_queued":
        this.#begin(event.agent);
        break;
      case "mail_posted":
      case "agent_started":
        // Outside a turn, mail waits for the lead, and it starts only to shorten its conversation.
        if (event.agent !== LEAD || (this.inTurn && event.type === "agent_started")) this.#begin(event.agent);
        break;
      case "agent_ended":
        this.busy.delete(event.agent);
        break;
      case "turn_ended":
        this.inTurn = false;
        this.busy.delete(LEAD);
        break;
      case "run_resumed":
        this.#mark("Resumed");
        this.busy.clear();
        break;
      case "run_ended":
        this.busy.clear();
    }
  }

  #begin(agent: string, label?: string): void {
    if (label || (this.#idleMs >= NOTABLE_IDLE_MS && this.now > 0)) this.#mark(label ?? "Idle");
    this.#idleMs = 0;
    this.busy.add(agent);
  }

  #mark(label: string): void {
    const last = this.breaks.at(-1);
    if (last?.at === this.now) {
      last.idleMs += this.#idleMs;
      if (label !== "Idle") last.label = last.label === "Idle" ? label : `${last.label}, ${label}`.slice(-100);
    } else if (this.breaks.length < MOST_BREAKS) this.breaks.push({ at: this.now, label, idleMs: this.#idleMs });
    this.#idleMs = 0;
  }
}
