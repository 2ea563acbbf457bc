// What submitters and workers keep in Redis.
import type { Redis } from "ioredis";
import * as z from "zod/mini";
import type { Config } from "../../config/settings.js";
import { totalTokens, type Usage } from "../../protocol/messages.js";
import type { Attempt } from "../row.js";

export const QUEUE = "rows";
export const PREFIX = "retinue";
export const FORMAT = 1;

/** Strict, and with no field that could give a row more than its worker allows. */
export const jobShape = z.strictObject({
  format: z.literal(FORMAT),
  batch: z.string(),
  agent: z.string(),
  task: z.string(),
  inputs: z.optional(z.record(z.string(), z.unknown())),
  /** As JSON text. */
  schema: z.optional(z.string()),
  check: z.optional(z.string()),
  readOnly: z.optional(z.boolean()),
  timeoutSeconds: z.optional(z.number()),
});

export type QueuedRow = z.infer<typeof jobShape>;

/** `submission` is the one that the worker went by. A halt from another is stale. */
export type WorkerResult = Attempt & { submission?: string };

/** How long workers carry on for a submitter that has gone silent. */
const LEASE_SECONDS = 60;

// Each does nothing once the lease has run out.
const SPEND = `if redis.call("EXISTS", KEYS[1]) == 1 then
  redis.call("HINCRBYFLOAT", KEYS[1], "tokens", ARGV[1])
  redis.call("HINCRBYFLOAT", KEYS[1], "cost", ARGV[2])
end`;
const HALT = `if redis.call("HGET", KEYS[1], "submission") == ARGV[1] then
  redis.call("HSETNX", KEYS[1], "halt", ARGV[2])
end`;

/** What all of a batch's workers look at before they start a row: is it still wanted, and is there budget left? */
export class BatchLease {
  readonly #key: string;

  constructor(
    private readonly redis: Redis,
    batch: string,
  ) {
    this.#key = `${PREFIX}:batch:${batch}`;
  }

  async open(submission: string, { max_tokens, max_cost }: Config, spent: Usage): Promise<void> {
    const budget = { maxTokens: max_tokens ?? "", maxCost: max_cost ?? "" };
    const fields = { submission, ...budget, tokens: totalTokens(spent), cost: spent.cost ?? 0 };
    const replies = await this.redis
      .multi()
      .del(this.#key)
      .hset(this.#key, fields)
      .expire(this.#key, LEASE_SECONDS)
      .exec();
    for (const [error] of replies ?? []) if (error) throw error;
  }

  /** Resolves with whether it is still this submission's. */
  async renew(submission: string): Promise<boolean> {
    const [holder] = await Promise.all([
      this.redis.hget(this.#key, "submission"),
      this.redis.expire(this.#key, LEASE_SECONDS),
    ]);
    return holder === submission;
  }

  async read(): Promise<{ submission?: string; halt?: string; needsPrices: boolean }> {
    const { submission, halt, tokens, cost, maxTokens, maxCost } = await this.redis.hgetall(this.#key);
    const isSpent = (spent?: string, most?: string) => Boolean(most) && Number(spent) >= Number(most);
    const reasons = [
      halt,
      !submission && "Its submitter has gone.",
      isSpent(tokens, maxTokens) && `The batch's budget of ${maxTokens} tokens is spent.`,
      isSpent(cost, maxCost) && `The batch's budget of ${maxCost} (max_cost) is spent.`,
    ];
    return { submission, halt: reasons.find(Boolean) || undefined, needsPrices: Boolean(maxCost) };
  }

  async spend(usage: Usage): Promise<void> {
    await this.redis.eval(SPEND, 1, this.#key, totalTokens(usage), usage.cost ?? 0);
  }

  async halt(submission: string, reason: string): Promise<void> {
    await this.redis.eval(HALT, 1, this.#key, submission, reason);
  }
}
