import type { Clock } from "../base/clock.js";
import type { Ending } from "../protocol/actor.js";

/** The end of the time limit is kept for a last turn: this share of it, up to a minute. */
const LAST_TURN_SHARE = 0.15;
const LAST_TURN_MS = 60_000;

/** What the deadlines are about. */
export interface Timed {
  limitMs: number;
  stallMs: number;
  remainingMs(): number;
  /** Its clock stops while it waits for a person. */
  isWorking(): boolean;
  /** Whether it waits for tools, none of which has a deadline of its own or waits for others. */
  mayStall(): boolean;
  onTimeIsShort(): void;
  stop(cause: Ending): void;
}

/** An actor's time limit, and the longest that its tools may give no result. */
export class Deadlines {
  timeIsShort = false;
  #isRunning = false;
  #progressAt = 0;
  #cancelLimit = (): void => {};
  #cancelStall = (): void => {};

  constructor(
    private readonly timed: Timed,
    private readonly clock: Clock,
  ) {}

  start(): void {
    this.#isRunning = true;
    this.progressed();
    this.#checkStall();
    this.clockChanged();
  }

  end(): void {
    this.#isRunning = false;
    this.#cancelLimit();
    this.#cancelStall();
  }

  progressed(): void {
    this.#progressAt = this.clock.now();
  }

  /** Called whenever the agent's clock starts or stops. */
  clockChanged(): void {
    const { timed } = this;
    this.#cancelLimit();
    this.progressed();
    if (!this.#isRunning || !timed.isWorking() || !Number.isFinite(timed.limitMs)) return;
    const kept = this.timeIsShort ? 0 : Math.min(LAST_TURN_MS, timed.limitMs * LAST_TURN_SHARE);
    this.#cancelLimit = this.clock.after(timed.remainingMs() - kept, () => this.#timeIsUp());
  }

  #timeIsUp(): void {
    if (this.timeIsShort) {
      this.timed.stop({ outcome: "timed_out", text: "" });
    } else {
      this.timeIsShort = true;
      this.timed.onTimeIsShort();
      this.clockChanged();
    }
  }

  /** Its timer is always set, which also keeps the process alive while every actor is parked. */
  #checkStall(): void {
    const { timed, clock } = this;
    if (!timed.mayStall() || !timed.isWorking()) this.progressed();
    const leftMs = this.#progressAt + timed.stallMs - clock.now();
    if (leftMs > 0) {
      this.#cancelStall = clock.after(leftMs, () => this.#checkStall());
    } else {
      const reason = `A tool gave no result for ${timed.stallMs / 1000} s (stall_seconds).`;
      timed.stop({ outcome: "timed_out", text: "", reason });
    }
  }
}
