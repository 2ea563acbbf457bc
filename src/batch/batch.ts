// A batch from its first row to its output, wherever the rows run.
import { messageOf, RetinueError, systemCodeOf } from "../base/errors.js";
import type { BatchCounts } from "../protocol/batch.js";
import { addUsage, NO_USAGE, type Usage } from "../protocol/messages.js";
import type { BatchListeners, BatchPreview, BatchProgress, BatchResult, RowFailure } from "./api.js";
import type { Cell } from "./input/source.js";
import { contentOf } from "./layout.js";
import { assertReplaceable, prepareFolder, replaceOutput } from "./output.js";
import type { BatchPlan } from "./plan.js";
import { INTERRUPTED, type RowResult, type RowRunner } from "./row.js";
import { type BatchRun, BatchStore } from "./store.js";

const TASKS_SHOWN = 5;
const FAILURES_SHOWN = 10;
/** This many model errors in a row are the provider's fault or the config's, and the other rows are spared them. */
const MOST_MODEL_ERRORS = 20;

export interface BatchControls extends BatchListeners {
  signal?: AbortSignal;
  /** Waits for its turn to write the output. */
  writing?(write: () => Promise<void>): Promise<void>;
}

/** The run that a batch is. */
interface BatchJournal {
  run: string;
  note(counts: BatchCounts, usage?: Usage): void;
}

export class Batch {
  readonly #store: BatchStore;
  readonly #failures: RowFailure[] = [];
  #journal: BatchJournal | undefined;
  #noted: BatchCounts | undefined;
  #usage = NO_USAGE;
  #due = 0;
  #ran = 0;
  #modelErrors = 0;
  #stopped: string | undefined;

  constructor(
    readonly plan: BatchPlan,
    private readonly options: BatchControls,
  ) {
    this.#store = new BatchStore(plan);
  }

  get id(): string {
    return this.#store.id;
  }

  async preview(): Promise<BatchPreview> {
    const { input, delegationFor } = this.plan;
    await this.#load();
    const tasks: string[] = [];
    let row = 0;
    for await (const { cells } of input.rows()) {
      if (this.#isDue(row++) && tasks.push(delegationFor(cells).task) === TASKS_SHOWN) break;
    }
    return { rows: input.count, left: this.#due, tasks, columns: input.columns };
  }

  /** Locks and loads the batch for `use`, which hears whether it has begun before, and as which run. With `run`, it must be that one. */
  async opened<T>(use: (earlier: { run?: string } | undefined) => Promise<T>, run?: BatchRun): Promise<T> {
    const store = this.#store;
    let unlock: (() => void) | undefined;
    try {
      unlock = store.lock();
      await this.#load(run);
      prepareFolder(this.plan.target);
      return await use(store.isNew ? undefined : { run: store.run });
    } catch (error) {
      if (!/^E[A-Z]+$/.test(systemCodeOf(error) ?? "")) throw error;
      const problem = `The batch cannot be recorded in ${store.folder} (${messageOf(error)}).`;
      const remedy = "Free some space or fix the permissions, and run it again.";
      throw new RetinueError("journal_unwritable", `${problem} ${remedy}`, { cause: error });
    } finally {
      store.results.close();
      unlock?.();
    }
  }

  /** Only while it is open. */
  async run(runner: RowRunner, journal?: BatchJournal): Promise<BatchResult> {
    const { results } = this.#store;
    this.#journal = journal;
    await this.#store.begin(journal?.run);
    this.#note();
    this.options.onProgress?.(this.#progress);
    await this.#runRows(runner);
    await (this.options.writing ?? ((write) => write()))(() => this.#writeOutput());
    journal?.note(this.#counts);
    return {
      ...this.#progress,
      out: this.plan.target.path,
      run: journal?.run,
      hasPatches: results.hasPatches,
      failures: this.#failures,
      stopped: this.#reasonForRest,
    };
  }

  get #counts(): BatchCounts {
    const { rows, counts } = this.#store.results;
    return { rows, ...counts, left: this.#due - this.#ran };
  }

  /** The last row counts as left until the output is written, since a run with none left is finished. */
  #note(usage?: Usage): void {
    const counts = this.#counts;
    if (counts.left > 0) this.#noted = counts;
    if (this.#noted) this.#journal?.note(this.#noted, usage);
  }

  get #progress(): BatchProgress {
    return { ...this.#counts, ran: this.#ran, usage: this.#usage };
  }

  get #reasonForRest(): string | undefined {
    return this.#ran < this.#due ? this.#stopped : undefined;
  }

  async #load(run?: BatchRun): Promise<void> {
    await this.#store.load(run);
    const { rows, counts } = this.#store.results;
    this.#due = rows - counts.succeeded - (this.plan.spec.retryFailed ? 0 : counts.failed);
    for (const notice of this.plan.input.notices) this.options.onNotice?.(notice);
  }

  #isDue(row: number): boolean {
    const { results } = this.#store;
    return !results.has(row) || (results.hasFailed(row) && Boolean(this.plan.spec.retryFailed));
  }

  /** Each slot takes the next row as soon as it is free. A fault ends the batch only once the others' results are in. */
  async #runRows(runner: RowRunner): Promise<void> {
    const rows = this.#store.rows();
    const halt = (reason: string): void => {
      if (this.#stopped === undefined) runner.halt?.(reason);
      this.#stopped ??= reason;
    };
    const slot = async (): Promise<void> => {
      for (let next = await rows.next(); !next.done; next = await rows.next()) {
        if (this.options.signal?.aborted) halt(INTERRUPTED);
        if (this.#stopped !== undefined) return;
        const reason = this.#isDue(next.value[0]) && (await this.#runRow(runner, ...next.value));
        if (reason) halt(reason);
      }
    };
    const faults: unknown[] = [];
    const fail = (error: unknown): void => {
      faults.push(error);
      halt(messageOf(error));
    };
    await Promise.all(Array.from({ length: Math.min(runner.width, this.#due) }, () => slot().catch(fail)));
    await rows.return(undefined);
    if (faults.length > 0) throw faults[0];
  }

  /** Resolves with a reason if no more rows should start. */
  async #runRow(runner: RowRunner, row: number, cells: Cell[]): Promise<string | undefined> {
    const { results } = this.#store;
    const { delegationFor, schema } = this.plan;
    const isRetry = results.has(row);
    const id = `${this.id}-${row}-${results.versionOf(row)}`;
    const save = (result: RowResult): void => {
      results.add(row, result);
      this.#ran++;
    };
    const attempt = await runner.run({ id, delegation: delegationFor(cells), schema, save });
    this.#note(attempt.usage);
    this.#usage = addUsage(this.#usage, attempt.usage);
    if ("halt" in attempt) return attempt.halt;
    const { result } = attempt;
    if (result.error !== undefined) this.options.onFailure?.(this.#failureOf(row, cells, result));
    this.options.onProgress?.(this.#progress);
    // Retries are all failures side by side, so a run of them says nothing.
    if (!isRetry) this.#modelErrors = result.outcome === "model_error" ? this.#modelErrors + 1 : 0;
    if (this.#modelErrors >= MOST_MODEL_ERRORS) return `${MOST_MODEL_ERRORS} rows in turn failed. ${result.error}`;
  }

  #failureOf(row: number, cells: Cell[], { outcome, error = "" }: RowResult): RowFailure {
    return { row: row + 1, task: this.plan.delegationFor(cells).task, outcome, error };
  }

  async *#outputRows(): AsyncGenerator<[Cell[], RowResult]> {
    const { results } = this.#store;
    for await (const [row, cells] of this.#store.rows()) {
      const result = results.get(row) ?? { outcome: "not_run", error: this.#stopped };
      if (results.hasFailed(row) && this.#failures.length < FAILURES_SHOWN)
        this.#failures.push(this.#failureOf(row, cells, result));
      yield [cells, result];
    }
  }

  async #writeOutput(): Promise<void> {
    const store = this.#store;
    const { target } = this.plan;
    let written = "";
    store.note({ delivered: false });
    await replaceOutput(target, contentOf(this.plan, store.results, this.#outputRows()), async (digest) => {
      await assertReplaceable(target, store.outputs);
      // A crash now leaves either file, so both count as ours.
      store.note({ outputs: [...store.outputs, digest] });
      written = digest;
    });
    store.note({ outputs: [written], delivered: this.#ran === this.#due });
  }
}
