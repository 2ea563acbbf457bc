import { Fault } from "./faults.js";
import type { ModelRequest, SharedLimit } from "./session.js";

const LEAST_SPREAD_MS = 100;
const MOST_SPREAD_MS = 5000;
const SHARED_ANSWER_MS = 5000;

/** When the requests to one provider may start. */
export class Throttle {
  /** How many requests the provider has answered. */
  served = 0;
  #heldUntil = 0;
  #holdReason = "";
  #spreadMs = 0;
  #nextStart = 0;

  constructor(
    private readonly provider: string,
    private readonly closing: AbortSignal,
    private readonly shared?: SharedLimit,
  ) {}

  get isHeld(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /** Holds back every request, and lets them go at different moments. */
  hold(ms: number, reason: string): void {
    this.#heldUntil = Math.max(this.#heldUntil, performance.now() + ms);
    this.#holdReason = reason;
    this.#spreadMs = Math.min(MOST_SPREAD_MS, Math.max(LEAST_SPREAD_MS, ms / 2));
    this.shared?.pause(this.provider, Math.ceil(ms)).catch(() => {});
  }

  /** Shows a wait and sits it out. Rejects on an abort. */
  async wait(reason: string, ms: number, { signal, onWait }: ModelRequest): Promise<void> {
    signal.throwIfAborted();
    onWait?.(reason, Math.ceil(ms));
    await this.#sleep(Math.ceil(ms), signal);
  }

  /** Ends early with the value of `answer`. */
  #sleep(ms: number, signal: AbortSignal, answer?: Promise<number>): Promise<number> {
    const signals = [signal, this.closing];
    return new Promise((resolve, reject) => {
      const wake = (value: unknown): void => {
        clearTimeout(timer);
        for (const each of signals) each.removeEventListener("abort", wake);
        if (signals.some((each) => each.aborted)) reject(new Fault("aborted", "was not waited for"));
        else resolve(Number(value));
      };
      const timer = setTimeout(wake, signals.some((each) => each.aborted) ? 0 : ms, 0);
      for (const each of signals) each.addEventListener("abort", wake);
      answer?.then(wake, () => wake(0));
    });
  }

  async admit(perMinute: number | undefined, options: ModelRequest): Promise<void> {
    do {
      while (this.isHeld) {
        await this.wait(
          this.#holdReason,
          this.#heldUntil - performance.now() + Math.random() * this.#spreadMs,
          options,
        );
      }
      if (perMinute) await this.#pace(perMinute, options);
      if (this.shared) await this.#claim(this.shared, perMinute, options);
    } while (this.isHeld);
  }

  /** Evenly, because providers also enforce a minute's limit over parts of a minute. */
  async #pace(perMinute: number, options: ModelRequest): Promise<void> {
    const now = performance.now();
    const start = Math.max(now, this.#nextStart);
    this.#nextStart = start + 60_000 / perMinute;
    if (start > now) await this.wait(`${this.provider} takes ${perMinute} requests a minute`, start - now, options);
  }

  /** If the shared limit fails or does not answer, this process's own still holds. */
  async #claim(shared: SharedLimit, perMinute: number | undefined, options: ModelRequest): Promise<void> {
    for (;;) {
      const ms = await this.#sleep(SHARED_ANSWER_MS, options.signal, shared.claim(this.provider, perMinute));
      if (ms <= 0) return;
      await this.wait(`the rate limit of ${this.provider} is shared`, ms + Math.random() * LEAST_SPREAD_MS, options);
    }
  }
}
