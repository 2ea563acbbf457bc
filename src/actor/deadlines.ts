import { timerFor } from "../base/async.js";
import type { Ending } from "../protocol/actor.js";
import type { Agent } from "../team/agent.js";

/** The end of the time limit is kept for a last turn: this share of it, up to a minute. */
const LAST_TURN_SHARE = 0.15;
const LAST_TURN_MS = 60_000;

export interface Watched {
  /** Whether it waits for something that has a deadline of its own, or for others. */
  isWaiting(): boolean;
  timeIsShort(): void;
  stop(cause: Ending): void;
}

/** The two timers of a life: its time limit, and the longest that it may show no sign of life. */
export class Watchdog {
  #timeIsShort = false;
  #deadline: NodeJS.Timeout | undefined;
  /** Set while it watches. */
  #stall: NodeJS.Timeout | undefined;

  constructor(
    private readonly agent: Agent,
    private readonly watched: Watched,
  ) {}

  start(): void {
    this.#stall = timerFor(this.agent.config.agents.stall_seconds * 1000, () => this.#stalled());
    this.setDeadline();
  }

  end(): void {
    clearTimeout(this.#deadline);
    clearTimeout(this.#stall);
    this.#stall = undefined;
  }

  signOfLife(): void {
    this.#stall?.refresh();
  }

  /** Called whenever the agent's clock starts or stops. */
  setDeadline(): void {
    clearTimeout(this.#deadline);
    const { agent } = this;
    if (!this.#stall || !agent.ledger.isWorking || !Number.isFinite(agent.limitMs)) return;
    const kept = this.#timeIsShort ? 0 : Math.min(LAST_TURN_MS, agent.limitMs * LAST_TURN_SHARE);
    this.#deadline = timerFor(agent.remainingMs() - kept, () => this.#timeIsUp());
  }

  #timeIsUp(): void {
    if (this.#timeIsShort) {
      this.watched.stop({ outcome: "timed_out", text: "" });
    } else {
      this.#timeIsShort = true;
      this.watched.timeIsShort();
      this.setDeadline();
    }
  }

  #stalled(): void {
    const { ledger, config } = this.agent;
    const span = `${config.agents.stall_seconds} s (stall_seconds)`;
    if (this.watched.isWaiting() || !ledger.isWorking) {
      this.signOfLife();
    } else if (ledger.calls.length > 0) {
      this.watched.stop({ outcome: "timed_out", text: "", reason: `A tool gave no result for ${span}.` });
    } else {
      this.watched.stop({ outcome: "crashed", text: "", reason: `It did not respond for ${span}.` });
    }
  }
}
