import type { BatchCounts } from "./batch.js";
import type { FileDiff } from "./changes.js";
import type { RunEvent } from "./events.js";
import type { CheckResult, Outcome } from "./report.js";

export interface RunSummary {
  run: string;
  path: string;
  /** When it was last written, in milliseconds since the epoch. */
  updated: number;
  /** `unfinished` can be resumed. Otherwise, the outcome of its last turn. */
  state: "live" | "unfinished" | "damaged" | Outcome;
  /** Its first prompt or task; for a damaged run, what is wrong. */
  prompt: string;
  subagents: number;
  failed: number;
  /** Those that did not fail, and claim what the record does not bear out. */
  flagged: number;
  /** Set if the lead's latest check failed. */
  check?: CheckResult;
  /** The subagents whose work was neither landed, kept nor discarded. */
  unlanded?: string[];
  tokens: number;
  /** If it is a batch. Its rows are then what `subagents` and `failed` count. */
  batch?: BatchCounts;
}

/** The runs recorded in one workspace. A run is named by its id or by a part that only its id has. */
export interface RecordedRuns {
  /** Latest first. */
  list(most?: number): RunSummary[];
  /** The runs that a person has prompted, latest first. It reads each only as far as its title, and only when asked. */
  conversations(): Iterable<{ run: string; updated: number; title: string }>;
  /** The whole id of a run; by default, of the latest. */
  find(run?: string): string;
  /** Where a run's journal is, and whether a process is writing it now. */
  locate(run?: string): { run: string; path: string; live: boolean };
  events(run?: string): Iterable<RunEvent>;
  /** What a run's agents changed, or one of them, as a unified diff without secrets. What was undone is left out. */
  diff(run?: string, options?: { agent?: string }): Promise<string>;
  /** The same, for each file and agent apart. With `all`, also what was undone or has not landed. */
  changes(run?: string, options?: { agent?: string; all?: boolean }): Promise<FileDiff[]>;
  /** Deletes, with their checkpoints, the runs last written before `before`, other than the latest `keep` and those that are live. */
  prune(options: { before: number; keep?: number }): string[];
}
