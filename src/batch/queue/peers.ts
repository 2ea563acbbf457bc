// Whether a worker's failure is its own. If another worker may do better, the row goes there.
import { randomUUID } from "node:crypto";
import type { Job } from "bullmq";
import type { Redis } from "ioredis";
import { PREFIX } from "./wire.js";

/** The workers that are alive and not failing, each with the time at which that lapses. */
const KEY = `${PREFIX}:workers`;
const NOW = `local time = redis.call("TIME") local now = time[1] * 1000 + math.floor(time[2] / 1000)`;
const RENEW = `${NOW} redis.call("ZREMRANGEBYSCORE", KEYS[1], 0, now) redis.call("ZADD", KEYS[1], now + ARGV[2], ARGV[1])`;
const LIST = `${NOW} return redis.call("ZRANGEBYSCORE", KEYS[1], now, "+inf")`;

/** One failure may be the row's. After this many in turn, others stop counting on the worker. */
const FAILING_AFTER = 2;
/** A row that has failed on this many others is at fault itself, if the worker's last row went well. */
const MOST_OTHERS = 2;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 300_000;

export class Peers {
  readonly #id = randomUUID();
  readonly #timer: NodeJS.Timeout;
  #setbacks = 0;

  constructor(
    private readonly redis: Redis,
    private readonly leaseMs: number,
  ) {
    this.#announce();
    this.#timer = setInterval(() => this.#announce(), leaseMs / 4);
  }

  /** Notes on the job that it failed here, if there is another worker to try it. */
  async canTake(job: Job): Promise<boolean> {
    const earlier = Array.isArray(job.progress) ? job.progress.filter((id) => id !== this.#id) : [];
    if (earlier.length >= MOST_OTHERS && this.#setbacks === 0) return false;
    const failedOn = [...earlier, this.#id];
    const workers = (await this.redis.eval(LIST, 1, KEY)) as string[];
    if (workers.every((id) => failedOn.includes(id))) return false;
    await job.updateProgress(failedOn);
    return true;
  }

  /** Returns how long to take no rows. */
  stepBack(): number {
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** this.#setbacks++, LONGEST_PAUSE_MS);
    this.#announce();
    return pauseMs;
  }

  succeeded(): void {
    const wasFailing = this.#setbacks >= FAILING_AFTER;
    this.#setbacks = 0;
    if (wasFailing) this.#announce();
  }

  leave(): void {
    clearInterval(this.#timer);
    this.#setbacks = FAILING_AFTER;
    this.#announce();
  }

  #announce(): void {
    if (this.redis.status !== "ready") return;
    const sent =
      this.#setbacks >= FAILING_AFTER
        ? this.redis.zrem(KEY, this.#id)
        : this.redis.eval(RENEW, 1, KEY, this.#id, Math.ceil(this.leaseMs));
    sent.catch(() => {});
  }
}
