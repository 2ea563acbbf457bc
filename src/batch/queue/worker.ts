// Takes rows from a queue, and runs them in this checkout with this machine's keys and policy.
import { hostname } from "node:os";
import { type Job, WaitingError, Worker } from "bullmq";
import type { Run, Supervisor } from "../../api/types.js";
import { onAbort, sharedController, unlessAborted } from "../../base/async.js";
import { messageOf, RetinueError } from "../../base/errors.js";
import { type Checked, check } from "../../base/schema.js";
import { oneLine } from "../../base/text.js";
import { isPriced, resolveModel } from "../../config/models.js";
import { NO_USAGE, totalTokens } from "../../protocol/messages.js";
import type { BatchWorker, WorkerOptions } from "../api.js";
import { type Attempt, openForRows, settleRow, workspaceOf } from "../row.js";
import { Peers } from "./peers.js";
import { connect, type RedisConnection } from "./redis.js";
import { BatchLease, jobShape, PREFIX, QUEUE, type QueuedRow, type WorkerResult } from "./wire.js";

const LEASE_SECONDS = 15;
/** A row fails once it has outlived this many workers, since it may be what ends them. */
const MOST_DEATHS = 3;
const CLOSE_TIMEOUT_MS = 5000;

class QueueWorker implements BatchWorker {
  readonly ended: Promise<string | undefined>;
  readonly #stopping = sharedController();
  readonly #worker: Worker<unknown, WorkerResult>;
  /** The same object for the same text, so that it is compiled once. */
  #schema: { text: string; value: Record<string, unknown> } | undefined;
  readonly #peers: Peers;
  readonly #onNotice: WorkerOptions["onNotice"];
  /** Set while it takes no rows. */
  #pause: NodeJS.Timeout | undefined;
  #reason: string | undefined;

  constructor(
    private readonly run: Run,
    private readonly connection: RedisConnection,
    private readonly hasCommit: boolean,
    { leaseSeconds = LEASE_SECONDS, signal, onNotice }: WorkerOptions,
  ) {
    const { redis, shown } = connection;
    this.#onNotice = onNotice;
    this.#peers = new Peers(redis, leaseSeconds * 1000);
    this.#worker = new Worker(QUEUE, (job, token) => this.#process(job, token), {
      connection: redis,
      prefix: PREFIX,
      concurrency: run.project.config.agents.max_threads,
      lockDuration: Math.ceil(leaseSeconds * 1000),
      lockRenewTime: leaseSeconds * 250,
      stalledInterval: Math.ceil(leaseSeconds * 250),
      maxStalledCount: MOST_DEATHS - 1,
      runRetryDelay: 500,
      skipVersionCheck: true,
    });
    let said: string | undefined;
    const say = (message: string): void => {
      if (message !== said && !this.#stopping.signal.aborted) onNotice?.({ message });
      said = message;
    };
    this.#worker.on("error", (error) => {
      const lost = `The connection to Redis at ${shown} is lost. Waiting for it.`;
      say(redis.status === "ready" ? `Redis at ${shown}: ${messageOf(error)}` : lost);
    });
    const stop = (): void => this.#stopping.abort();
    const stopListening = onAbort(signal, stop);
    run.on(({ type }) => type === "run_ended" && stop());
    this.ended = new Promise((resolve) => {
      onAbort(this.#stopping.signal, () => resolve(this.#shutDown().finally(stopListening)));
    });
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    await this.ended;
  }

  async #shutDown(): Promise<string | undefined> {
    // With Redis away nothing can be given back, and the rows' leases run out instead.
    const { redis } = this.connection;
    clearTimeout(this.#pause);
    this.#peers.leave();
    const waitMs = redis.status === "ready" ? CLOSE_TIMEOUT_MS : 0;
    await unlessAborted(this.#worker.close(), this.#stopping.signal, waitMs).catch(() => {});
    redis.disconnect();
    await this.run.close().catch((error) => (this.#reason ??= messageOf(error)));
    return this.#reason;
  }

  async #process(job: Job<unknown>, token?: string): Promise<WorkerResult> {
    const checked = check(jobShape, job.data);
    const batch = (job.data as Partial<QueuedRow> | null)?.batch;
    const control = new BatchLease(this.connection.redis, String(batch));
    const { submission = "", halt, needsPrices } = await control.read();
    if (halt) return { halt, submission, usage: NO_USAGE };
    const { fault, ...attempt } = await this.#attempt(checked, needsPrices);
    // A result is worth more than its place in the count.
    await control.spend(attempt.usage).catch(() => {});
    const problem = "halt" in attempt ? attempt.halt : fault;
    if (problem === undefined) {
      this.#peers.succeeded();
      return attempt;
    }
    if (this.#isSpent) this.#end(problem);
    const isLeaving = this.#stopping.signal.aborted;
    if (isLeaving || (await this.#peers.canTake(job))) {
      if (!isLeaving) await this.#stepBack(problem);
      await job.moveToWait(token);
      throw new WaitingError();
    }
    const reason = `On the worker at ${hostname()}: ${problem}`;
    if ("result" in attempt) return { ...attempt, result: { ...attempt.result, error: reason } };
    await control.halt(submission, reason);
    return { halt: reason, submission, usage: attempt.usage };
  }

  async #stepBack(problem: string): Promise<void> {
    if (this.#pause || this.#stopping.signal.aborted) return;
    const pauseMs = this.#peers.stepBack();
    this.#pause = setTimeout(() => {
      this.#pause = undefined;
      void this.#worker.resume();
    }, pauseMs);
    const message = `The worker at ${hostname()} leaves its rows to the others for ${pauseMs / 1000} s: ${oneLine(problem, 500)}`;
    this.#onNotice?.({ message });
    await this.#worker.pause(true);
  }

  /** Its own budget, over all the rows that it has run. Others may have some left. */
  get #isSpent(): boolean {
    const { max_tokens = Number.POSITIVE_INFINITY, max_cost = Number.POSITIVE_INFINITY } = this.run.project.config;
    return totalTokens(this.run.usage) >= max_tokens || (this.run.usage.cost ?? 0) >= max_cost;
  }

  #end(reason: string): void {
    if (!this.#stopping.signal.aborted) this.#reason = reason;
    this.#stopping.abort();
  }

  /** `fault` is a failure of its model or its set-up, which another machine may not have. */
  async #attempt(checked: Checked<QueuedRow>, needsPrices: boolean): Promise<Attempt & { fault?: string }> {
    const { project } = this.run;
    try {
      if ("problem" in checked)
        throw new Error(`It does not understand the job (${checked.problem}). Use the same Retinue everywhere.`);
      const { agent, task, inputs, schema, check, timeoutSeconds } = checked.value;
      const { definition, sandbox, model } = project.rights(agent);
      if (project.explain("task", definition.name).action !== "allow")
        throw new Error(`Its rules do not allow tasks for ${definition.name} without a person.`);
      if (needsPrices && !isPriced(resolveModel(project.config, model).target))
        throw new Error(`${model} has no price there, so max_cost could not hold. Give it one in the config.`);
      // The checkout stays as it is for the next row: edits are made in a worktree, and come back as a patch.
      const readOnly = checked.value.readOnly || sandbox === "read-only" || !this.hasCommit;
      const delegation = { agent, task, inputs, check, timeoutSeconds, readOnly, worktree: !readOnly };
      if (schema && schema !== this.#schema?.text) this.#schema = { text: schema, value: JSON.parse(schema) };
      const options = { schema: schema ? this.#schema?.value : undefined, signal: this.#stopping.signal };
      const report = await this.run.delegate(delegation, options);
      const { outcome, modelFailure, reason } = report;
      const isOwn = outcome === "crashed" || (outcome === "model_error" && modelFailure !== "context_overflow");
      return { ...(await settleRow(this.run, report, options)), fault: isOwn ? reason : undefined };
    } catch (error) {
      return { halt: messageOf(error), usage: NO_USAGE };
    }
  }
}

export async function startWorker(supervisor: Supervisor, options: WorkerOptions): Promise<BatchWorker> {
  const { queue, leaseSeconds = LEASE_SECONDS, ...ofRun } = options;
  if (!(leaseSeconds >= 1 && leaseSeconds <= 3600))
    throw new RetinueError("invalid_usage", "leaseSeconds must be a number from 1 to 3600.");
  const run = await openForRows(supervisor, ofRun);
  try {
    const { git, root } = workspaceOf(run);
    const hasCommit = await git.text(root, ["rev-parse", "--verify", "HEAD"]).then(Boolean, () => false);
    if (!hasCommit)
      options.onNotice?.({ message: "Rows are read-only here: a patch needs a git repository with a commit." });
    return new QueueWorker(run, await connect(queue, { maxRetriesPerRequest: null }), hasCommit, options);
  } catch (error) {
    await run.close();
    throw error;
  }
}
