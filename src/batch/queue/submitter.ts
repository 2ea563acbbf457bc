// Hands rows to workers. The batch's own record decides what is finished, so Redis may lose anything at any time.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import type { Run } from "../../api/types.js";
import { onAbort, unlessAborted } from "../../base/async.js";
import { messageOf } from "../../base/errors.js";
import { addUsage, NO_USAGE, type Usage } from "../../protocol/messages.js";
import type { BatchListeners } from "../api.js";
import type { BatchPlan } from "../plan.js";
import { type Attempt, INTERRUPTED, type RowJob, type RowRunner } from "../row.js";
import { connect, FAIL_FAST, type RedisConnection } from "./redis.js";
import { BatchLease, FORMAT, PREFIX, QUEUE, type QueuedRow, type WorkerResult } from "./wire.js";

const POLL_MS = 50;
const OUTAGE_MS = 120_000;
const CLOSE_TIMEOUT_MS = 2000;
const QUIET_MS = 3000;
/** How long a result waits for a submitter that was killed. */
const KEPT = { age: 7 * 24 * 3600 };

interface SubmitterOptions extends Pick<BatchListeners, "onNotice"> {
  batch: { readonly id: string };
  plan: BatchPlan;
  /** It holds no rows. Its config is the batch's, and its end is the submitter's. */
  run: Run;
  signal?: AbortSignal;
}

interface PendingRow {
  data: QueuedRow;
  isSent: boolean;
  settle(attempt: Attempt): void;
}

export class Submitter implements RowRunner {
  readonly width = 1000;
  readonly #queue: Queue<QueuedRow, WorkerResult>;
  readonly #submission = randomUUID();
  readonly #waiting = new Map<string, PendingRow>();
  readonly #leaving = new AbortController();
  readonly #stopListening: () => void;
  readonly #schema: string | undefined;
  /** By all of the batch's starts. */
  #spent: Usage;
  #halt: string | undefined;
  #polling: Promise<void> | undefined;
  /** Whether Redis is known to hold all that was sent. */
  #isInStep = false;
  #lookForWorkersAt = performance.now() + QUIET_MS;

  static async connect(address: string, options: SubmitterOptions): Promise<Submitter> {
    return new Submitter(await connect(address, FAIL_FAST), options);
  }

  private constructor(
    private readonly connection: RedisConnection,
    private readonly options: SubmitterOptions,
  ) {
    const { redis } = connection;
    this.#spent = options.run.usage;
    this.#schema = JSON.stringify(options.plan.identity.schema);
    this.#queue = new Queue(QUEUE, { connection: redis, prefix: PREFIX, skipVersionCheck: true });
    this.#queue.on("error", () => {});
    redis.on("close", () => (this.#isInStep = false));
    options.run.on(({ type }) => type === "run_ended" && this.#leave(INTERRUPTED));
    this.#stopListening = onAbort(options.signal, () => this.#leave(INTERRUPTED));
  }

  async run({ id, delegation, save }: RowJob): Promise<Attempt> {
    if (this.#halt) return { halt: this.#halt, usage: NO_USAGE };
    const { batch, run } = this.options;
    const { config } = run.project;
    const data: QueuedRow = {
      format: FORMAT,
      batch: batch.id,
      ...delegation,
      schema: this.#schema,
      readOnly: config.sandbox === "read-only",
      timeoutSeconds: config.writtenAgents.job_max_runtime_seconds,
    };
    this.#polling ??= this.#poll();
    const attempt = await new Promise<Attempt>((settle) => this.#waiting.set(id, { data, settle, isSent: false }));
    if ("result" in attempt) save(attempt.result);
    return attempt;
  }

  halt(reason: string): void {
    this.#halt ??= reason;
  }

  async close(): Promise<void> {
    this.#stopListening();
    this.#leave(INTERRUPTED);
    if (this.#polling) await unlessAborted(this.#polling, this.#leaving.signal, CLOSE_TIMEOUT_MS).catch(() => {});
    this.connection.redis.disconnect();
    await this.#queue.close();
  }

  get #control(): BatchLease {
    return new BatchLease(this.connection.redis, this.options.batch.id);
  }

  /** Stops waiting. Rows at work finish on their workers, and the next submission collects them. */
  #leave(reason: string): void {
    this.halt(reason);
    this.#leaving.abort();
    for (const id of this.#waiting.keys()) this.#settle(id, { halt: reason, usage: NO_USAGE });
  }

  #settle(id: string, attempt: Attempt): void {
    this.#spent = addUsage(this.#spent, attempt.usage);
    this.#waiting.get(id)?.settle(attempt);
    this.#waiting.delete(id);
  }

  async #poll(): Promise<void> {
    const { signal } = this.#leaving;
    const { shown } = this.connection;
    let downSince: number | undefined;
    while (!signal.aborted) {
      try {
        await this.#exchange();
        if (downSince) this.#say(`Redis at ${shown} is back.`);
        downSince = undefined;
      } catch (error) {
        this.#isInStep = false;
        const cause = this.connection.redis.status === "ready" ? messageOf(error) : "the connection is lost";
        if (!downSince) this.#say(`Redis at ${shown} has failed (${cause}). Waiting for it.`);
        downSince ??= performance.now();
        if (performance.now() - downSince > OUTAGE_MS)
          this.#leave(`Redis at ${shown} has failed for ${OUTAGE_MS / 1000} s (${cause}).`);
      }
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    }
    await this.#withdraw().catch(() => {});
  }

  async #exchange(): Promise<void> {
    if (!(await this.#control.renew(this.#submission))) {
      await this.#control.open(this.#submission, this.options.run.project.config, this.#spent);
      this.#isInStep = false;
    }
    // Sending a job that Redis still has does nothing.
    if (!this.#isInStep) for (const row of this.#waiting.values()) row.isSent = false;
    this.#isInStep = true;
    await this.#collect();
    await (this.#halt ? this.#withdraw() : this.#send());
    if (performance.now() > this.#lookForWorkersAt) await this.#lookForWorkers();
  }

  async #send(): Promise<void> {
    const unsent = [...this.#waiting].filter(([, row]) => !row.isSent);
    for (const [, row] of unsent) row.isSent = true;
    const opts = { removeOnComplete: KEPT, removeOnFail: KEPT };
    const jobs = unsent.map(([jobId, { data }]) => ({ name: "row", data, opts: { jobId, ...opts } }));
    if (jobs.length > 0) await this.#queue.addBulk(jobs);
  }

  async #collect(): Promise<void> {
    const ended = await this.#queue.getRanges(["completed", "failed"], 0, -1);
    const jobs = await Promise.all(ended.filter((id) => this.#waiting.has(id)).map((id) => this.#queue.getJob(id)));
    const removals = jobs.map(async (job) => {
      const row = this.#waiting.get(job?.id ?? "");
      if (!job?.id || !row) return;
      const error = `Its workers kept dying or failing: ${job.failedReason}`;
      const returned: WorkerResult = job.returnvalue ?? { result: { outcome: "crashed", error }, usage: NO_USAGE };
      if ("halt" in returned && returned.submission !== this.#submission) row.isSent = false;
      else this.#settle(job.id, returned);
      // The batch records the result before Redis forgets it.
      await sleep();
      await this.#queue.remove(job.id);
    });
    await Promise.all(removals);
  }

  /** Takes back the rows that have not started. Once the halt is in Redis none of them can, so no work is lost. */
  async #withdraw(): Promise<void> {
    const halt = this.#halt as string;
    await this.#control.halt(this.#submission, halt);
    const queued = await this.#queue.getRanges(["wait"], 0, -1);
    const ours = queued.filter((id) => id.startsWith(this.options.batch.id));
    await Promise.all(ours.map((id) => this.#queue.remove(id)));
    const unsent = [...this.#waiting].flatMap(([id, row]) => (row.isSent ? [] : id));
    for (const id of [...ours, ...unsent]) this.#settle(id, { halt, usage: NO_USAGE });
  }

  async #lookForWorkers(): Promise<void> {
    const { shown } = this.connection;
    const isUnserved = this.#waiting.size > 0 && (await this.#queue.getWorkersCount().catch(() => 1)) === 0;
    if (isUnserved) this.#say(`No worker is connected. Start one in a checkout: retinue worker --queue ${shown}`);
    this.#lookForWorkersAt = performance.now() + (isUnserved ? OUTAGE_MS : QUIET_MS);
  }

  #say(message: string): void {
    this.options.onNotice?.({ message });
  }
}
