// The public shape of batches.

import type { ResultSchema, RunOptions } from "../api/types.js";
import type { BatchCounts } from "../protocol/batch.js";
import type { Notice } from "../protocol/events.js";
import type { Usage } from "../protocol/messages.js";
import type { Outcome } from "../protocol/report.js";

/** What to do. Relative paths start at the supervisor's `cwd`. */
export interface BatchSpec {
  /** CSV, TSV, `.xlsx`, JSON Lines or a JSON list. */
  file: string;
  agent: string;
  /** `{name}` stands for the row's cell in that column. */
  task: string;
  /** Ends in `.csv`, `.tsv`, `.xlsx` or `.jsonl`. */
  out: string;
  /** What each result must fit, or the path of a JSON Schema. */
  schema?: ResultSchema | string;
  /** A command that must pass for each row. */
  check?: string;
  /** That of `file`, such as `gbk`, where it is not UTF-8 and has no byte order mark. */
  encoding?: string;
  /** Run the rows that failed before again. */
  retryFailed?: boolean;
  /** Drop the results of the earlier batch at `out`. */
  restart?: boolean;
}

export interface BatchListeners {
  /** Called before the first row, and after each. */
  onProgress?(progress: BatchProgress): void;
  onFailure?(failure: RowFailure): void;
  onNotice?(notice: Notice): void;
}

export interface BatchOptions extends BatchSpec, BatchListeners, Omit<RunOptions, "agent" | "undo"> {
  /** A `redis://` address. With it, workers run the rows. */
  queue?: string;
}

export type ResumeBatchOptions = Omit<BatchOptions, keyof BatchSpec>;

export interface LandBatchOptions extends Omit<RunOptions, "agent" | "undo"> {
  /** Must pass on each combined tree. Default: the batch's check. */
  check?: string;
}

/** Rows are counted from 1. */
export interface BatchLanding {
  landed: number[];
  /** Rows that met a conflict or a failing check. Nothing of theirs has landed. */
  stuck: { row: number; reason: string }[];
  /** Rows that have a patch, and whose outcome is not `completed`. */
  skipped: number[];
  checks: string[];
  notes: string[];
}

/**
 * These ran to their end: `failed` and `partial` say so themselves, or did not fit the schema or pass the check;
 * `unsupported` says something that the record does not bear out.
 */
export type RowOutcome = Outcome | "failed" | "partial" | "unsupported" | "not_run";

export interface RowFailure {
  /** Counted from 1, without the header and blank rows. */
  row: number;
  task: string;
  outcome: RowOutcome;
  error: string;
}

export interface BatchProgress extends BatchCounts {
  /** Rows that this call has finished; the others were finished before. */
  ran: number;
  /** What this call has spent. */
  usage: Usage;
}

export interface BatchResult extends BatchProgress {
  /** The output's absolute path. */
  out: string;
  /** The id of the batch's run, unless it is a part of a lead's. */
  run?: string;
  /** Whether rows have left patches to land. */
  hasPatches: boolean;
  /** The first ten. */
  failures: RowFailure[];
  /** Why rows are left. Calling again runs them. */
  stopped?: string;
}

export interface BatchPreview {
  rows: number;
  /** How many of them would run. */
  left: number;
  /** The first five of those. */
  tasks: string[];
  /** The input's. */
  columns: string[];
}

export interface WorkerOptions extends Omit<RunOptions, "agent" | "undo"> {
  /** A `redis://` address. */
  queue: string;
  /** How long after this worker's death its rows go to another. Default: 15. */
  leaseSeconds?: number;
  onNotice?(notice: Notice): void;
}

export interface BatchWorker {
  /** Resolves when it has ended, with the reason if it ended by itself. */
  readonly ended: Promise<string | undefined>;
  /** Stops the rows at work and gives them back to the queue. */
  close(): Promise<void>;
}
