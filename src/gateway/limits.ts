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

  /** Waits for `event`, but no longer than `ms`. Rejects on an abort. */
  async waitFor(event: Promise<void>, ms: number, signal: AbortSignal): Promise<void> {
    await this.#sleep(
      ms,
      signal,
      event.then(() => 0),
    );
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

/** A request is tried again until it has had both its `retries` and `patienceMs` of waiting. */
interface Schedule {
  retries: number;
  patienceMs: number;
  firstMs: number;
  growth: number;
  longestMs: number;
}

const PASSING: Schedule = { retries: 4, patienceMs: 0, firstMs: 250, growth: 3, longestMs: 3000 };
const OVERLOAD: Schedule = { retries: 4, patienceMs: 25_000, firstMs: 500, growth: 2, longestMs: 10_000 };
/** Longer than the minute over which providers count. */
const RATE_LIMIT: Schedule = { retries: 5, patienceMs: 90_000, firstMs: 1000, growth: 2, longestMs: 20_000 };
/** How often a request may lose its place to others that the provider does answer. */
const MOST_LOST_PLACES = 20;

function scheduleFor({ kind, status, message }: Fault): Schedule | undefined {
  if (kind === "rate_limit") return RATE_LIMIT;
  if (kind !== "unavailable") return undefined;
  return status === 503 || status === 529 || /overloaded/i.test(message) ? OVERLOAD : PASSING;
}

const backOff = ({ firstMs, growth, longestMs }: Schedule, failures: number): number =>
  Math.min(longestMs, firstMs * growth ** (failures - 1)) * (1 - Math.random() / 4);

/** Counts the failed attempts at one request. */
export class Retries {
  attempts = 0;
  readonly #tallies = new Map<Schedule, { failures: number; inARow: number; waitedMs: number }>();
  #served = 0;

  /** Without `isPatient`, as when another model can take over, the retries alone count. */
  constructor(
    private readonly configured: number | undefined,
    private readonly isPatient = true,
  ) {}

  /** Records a fault, given how many requests the provider has answered so far. */
  after(fault: Fault, served: number): { again: boolean; waitMs: number } {
    const schedule = scheduleFor(fault);
    if (!schedule) return { again: false, waitMs: 0 };
    const tally = this.#tallies.get(schedule) ?? { failures: 0, inARow: 0, waitedMs: 0 };
    this.#tallies.set(schedule, tally);
    this.attempts++;
    tally.failures++;
    // Losing a place to a sibling is not the same as a provider that serves nobody.
    const lostPlace = schedule === RATE_LIMIT && served > this.#served && tally.failures <= MOST_LOST_PLACES;
    tally.inARow = lostPlace ? 1 : tally.inARow + 1;
    this.#served = served;

    const overdue = tally.inARow - schedule.retries;
    const waitsOn = this.isPatient && tally.waitedMs < schedule.patienceMs;
    const again = this.configured === undefined ? overdue <= 0 || waitsOn : tally.failures <= this.configured;
    let waitMs = fault.retryAfterMs ?? backOff(schedule, tally.inARow);
    // A server that keeps naming short waits is not asked ever more often.
    if (again && overdue > 0 && this.configured === undefined) waitMs = Math.max(waitMs, backOff(schedule, overdue));
    tally.waitedMs += waitMs;
    return { again, waitMs };
  }
}
