// When a request may start, and whether it is tried again.
import { onAbort, timerFor } from "../base/async.js";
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
  async #sleep(ms: number, signal: AbortSignal, answer?: Promise<number>): Promise<number> {
    let timer: NodeJS.Timeout | undefined;
    let stopListening: (() => void)[] = [];
    try {
      return await new Promise((resolve, reject) => {
        const giveUp = () => reject(new Fault("aborted", "was not waited for"));
        timer = timerFor(ms, () => resolve(0));
        stopListening = [onAbort(signal, giveUp), onAbort(this.closing, giveUp)];
        answer?.then(resolve, () => resolve(0));
      });
    } finally {
      clearTimeout(timer);
      for (const stop of stopListening) stop();
    }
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
      if (!(ms > 0)) return;
      await this.wait(`the rate limit of ${this.provider} is shared`, ms + Math.random() * LEAST_SPREAD_MS, options);
    }
  }
}

const PASSING = { retries: 3, firstMs: 250, growth: 3 };
const RATE_LIMIT = { retries: 5, firstMs: 1000, growth: 2 };
const LONGEST_BACK_OFF_MS = 30_000;
/** How many times the usual retries a request gets while the provider is answering others. */
const PATIENCE = 4;

const backOff = ({ firstMs, growth }: typeof PASSING, failures: number): number =>
  Math.min(LONGEST_BACK_OFF_MS, firstMs * growth ** (failures - 1)) * (1 - Math.random() / 4);

/** Counts the failed attempts at one request. */
export class Retries {
  #passing = 0;
  #limited = 0;
  #limitedInARow = 0;
  #served = 0;

  constructor(private readonly configured: number | undefined) {}

  get attempts(): number {
    return this.#passing + this.#limited;
  }

  /** Records a fault, given how many requests the provider has answered so far. */
  after(fault: Fault, served: number): { again: boolean; waitMs: number } {
    if (fault.kind === "unavailable") {
      const again = ++this.#passing <= (this.configured ?? PASSING.retries);
      return { again, waitMs: fault.retryAfterMs ?? backOff(PASSING, this.#passing) };
    }
    if (fault.kind !== "rate_limit") return { again: false, waitMs: 0 };
    // Losing a place to a sibling is not the same as a provider that serves nobody.
    this.#limitedInARow = served > this.#served ? 1 : this.#limitedInARow + 1;
    this.#served = served;
    const again =
      ++this.#limited <= (this.configured ?? RATE_LIMIT.retries * PATIENCE) &&
      this.#limitedInARow <= (this.configured ?? RATE_LIMIT.retries);
    return { again, waitMs: fault.retryAfterMs ?? backOff(RATE_LIMIT, this.#limitedInARow) };
  }
}
