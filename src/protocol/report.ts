import type { CommandRecord, Refusal } from "./calls.js";
import type { ModelFailure, Usage } from "./messages.js";

export type Outcome =
  "completed" | "timed_out" | "stopped" | "crashed" | "over_budget" | "turn_limit" | "looping" | "model_error";

export type Status = "success" | "partial" | "failed";

/** In the order in which they need a reader's attention. */
export const STANDINGS = [
  "failed",
  "flagged",
  "unfinished",
  "partial",
  "running",
  "queued",
  "retried",
  "stopped",
  "completed",
] as const;
export type Standing = (typeof STANDINGS)[number];

/** How many subagents have each standing. */
export type Tally = Partial<Record<Standing, number>>;

/** A task, and the limits that it runs under. Limits only ever narrow what the role allows. */
export interface Delegation {
  agent: string;
  task: string;
  /** Values for the role's `input_schema`. */
  inputs?: Record<string, unknown>;
  readOnly?: boolean;
  offline?: boolean;
  /** The only files and folders that the subagent may read. */
  reads?: string[];
  /** The only files and folders that the subagent may write; no one else may write them meanwhile. */
  owns?: string[];
  /** Work in a git worktree of its own. */
  worktree?: boolean;
  /** Start with the lead's conversation. */
  fork?: boolean;
  /** One of the configured models, in the place of the role's. */
  model?: string;
  /** A command that Retinue runs when the subagent reports. A failure goes back to it, up to three times. */
  check?: string;
  timeoutSeconds?: number;
  maxTokens?: number;
  /** The id of the failed subagent that this one replaces. */
  retryOf?: string;
}

export interface Evidence {
  file?: string;
  line?: number;
  command?: string;
  exitCode?: number;
  note?: string;
  /** Set by Retinue when its own record does not bear the claim out. */
  unsupported?: string;
  /** Set by Retinue when its record cannot tell either way: why. */
  unchecked?: string;
}

/** What a subagent says of its own work through `submit_report`. */
export interface Claim {
  status: Status;
  conclusion: string;
  evidence?: Evidence[];
  impact?: string;
  suggestion?: string;
  unknowns?: string;
}

/** What the broker saw. Paths are relative to the workspace root. */
export interface Observed {
  calls: number;
  refused: Refusal[];
  filesChanged: string[];
  commands: CommandRecord[];
  changedMeanwhile: string[];
  /** Files in which one of its commands wiped out another's change. */
  collisions?: string[];
}

export interface CheckResult {
  command: string;
  passed: boolean;
  /** `null` when it was killed or never ran. */
  exitCode: number | null;
}

export interface CheckFindings {
  /** Of several checks, the first that failed, or else the most specific. */
  check?: CheckResult;
  /** What bears on it, such as changed tests, or a failure on the starting tree too. */
  checkNotes?: string[];
  /** The start and the end of a failed check's output. */
  checkOutput?: string;
}

/** A note on a check is a warning, unless it begins with this. */
export const ALSO_PASSED = "Also passed: ";

export function checkText({ command, passed, exitCode }: CheckResult): string {
  const failure = exitCode === null ? "failed, as it did not run to its end" : `failed with exit ${exitCode}`;
  return `the check ${JSON.stringify(command.slice(0, 300))} ${passed ? "passed" : failure}`;
}

export type WorkAction = "land" | "keep" | "discard" | "restore";

export type WorkFate = "landed" | "kept" | "discarded";

export interface Report extends CheckFindings {
  id: string;
  agent: string;
  task: string;
  outcome: Outcome;
  /** Claimed, like `text`. */
  status?: Status;
  text: string;
  claim?: Claim;
  /** What it cites or says, in its claim or its text, that the record does not bear out. */
  unsupported: Evidence[];
  /** What it cites or says of which the record cannot tell. Absent when there is nothing of the kind. */
  unchecked?: Evidence[];
  /** The typed result, when one was asked for by schema. */
  result?: unknown;
  observed: Observed;
  /** Why it did not complete. */
  reason?: string;
  modelFailure?: ModelFailure["kind"];
  /** What it was doing when it was cut short. */
  lastActivity?: string;
  /** It was cut short with the whole run, and goes on if the run is resumed. */
  interrupted?: boolean;
  /** What the person told it, approved or refused. */
  person: string[];
  /** How many messages from the lead or the person it ended without reading. */
  unread?: number;
  /** Where its work is or, once that has a `fate`, was. */
  worktree?: { path: string; branch: string };
  fate?: WorkFate;
  /** All that its worktree holds is git-ignored, so it does not count as work that was forgotten. */
  onlyIgnored?: true;
  /** It counts as a failure: its check failed, it says so, or it neither completed nor was stopped on purpose, and no retry cleared it. */
  failed: boolean;
  model: string;
  usage: Usage;
  /** Working time, without the queue and waiting for a person. */
  workedMs: number;
}

/** How the lead's work on one prompt ended. */
export interface TurnResult extends CheckFindings {
  outcome: Outcome;
  answer: string;
  /** The answer is a plan, which waits for the person's approval. */
  plan?: boolean;
  /** The typed answer, when one was asked for by schema. */
  result?: unknown;
  reason?: string;
  /** The subagents that ended during the turn, failures first. */
  reports: Report[];
  /** It also counts those that were closed, such as a batch's rows, and so are not in `reports`. */
  standings: Tally;
  /** The lead's own record. */
  observed: Observed;
  /** The subagents whose worktrees the lead neither landed, kept nor discarded. Absent when there are none. */
  unlanded?: string[];
  /** By any agent, without those that ended as they began. */
  filesChanged: string[];
  /** The files that the run has changed and that are as they were before it. Absent when there are none. */
  changedBack?: string[];
  /** Files that still lack a change which another writer's command wiped out. */
  collisions?: string[];
}

export interface RunResult extends TurnResult {
  run: string;
  /** Files whose changes have all been undone. They are not in `filesChanged`. */
  undone?: string[];
  /** The lead's tokens plus every subagent's. */
  usage: Usage;
}

export const failuresFirst = (reports: Report[]): Report[] => reports.toSorted((a, b) => +b.failed - +a.failed);
