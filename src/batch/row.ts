// One row's work, on this machine or on a queue's worker.

import type { ResultSchema, Run, RunOptions, Supervisor } from "../api/types.js";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Usage } from "../protocol/messages.js";
import type { Delegation, Report } from "../protocol/report.js";
import type { LoadedProject } from "../run/project.js";
import { Workspace } from "../workspace/workspace.js";
import type { BatchListeners, RowOutcome } from "./api.js";

const MOST_PATCH_BYTES = 16_000_000;
const MOST_REFUSALS = 20;

/** What is kept of a finished row. It has failed if it has an `error`. */
export interface RowResult {
  outcome: RowOutcome;
  result?: unknown;
  error?: string;
  refused?: string[];
  filesChanged?: string[];
  patch?: string;
}

/** A row that was kept from finishing by no fault of its own has no result, but the reason why no more should start. */
export type Attempt = { usage: Usage } & ({ result: RowResult } | { halt: string });

export interface RowJob {
  /** The same until the row has a result. */
  id: string;
  delegation: Pick<Delegation, "agent" | "task" | "inputs" | "check">;
  schema?: ResultSchema;
}

/** Where a batch's rows run. */
export interface RowRunner {
  /** How many rows to hand it at once. */
  readonly width: number;
  run(job: RowJob): Promise<Attempt>;
  /** Rows that have not started are not to start. */
  halt?(reason: string): void;
}

export const INTERRUPTED = "It was interrupted.";

function haltOf({ outcome, modelFailure, reason }: Report, signal?: AbortSignal): string | undefined {
  if (outcome === "stopped" && signal?.aborted) return INTERRUPTED;
  if (outcome === "over_budget" || modelFailure === "quota" || modelFailure === "auth") return reason ?? outcome;
}

function resultOf(report: Report, isTyped: boolean): RowResult {
  const { outcome, status, failed, reason, text, observed } = report;
  const completed = outcome === "completed";
  const why = reason ?? "It reports that it failed.";
  const refused = observed.refused
    .slice(0, MOST_REFUSALS)
    .map((refusal) => oneLine(`${refusal.tool} ${oneLine(refusal.subject)}: ${refusal.reason}`, 400));
  return {
    outcome: !completed ? outcome : failed ? "failed" : status === "partial" ? "partial" : "completed",
    result: isTyped ? report.result : text,
    error: completed && !failed ? undefined : isTyped && text ? `${why} It said: ${oneLine(text, 500)}` : why,
    refused: refused.length > 0 ? refused : undefined,
    filesChanged: observed.filesChanged.length > 0 ? observed.filesChanged : undefined,
  };
}

/** For git's work on the run's checkout. */
export function workspaceOf(run: Run): Workspace {
  const { place, stateDir, source } = run.project as LoadedProject;
  return new Workspace(place.root, stateDir, source.env);
}

/** Turns a row's worktree into a patch. One too large to carry stays where it is. */
async function takePatch(run: Run, worktree: NonNullable<Report["worktree"]>): Promise<Partial<RowResult>> {
  const { removeWorktree, worktreePatch } = await import("../changes/worktrees.js");
  const workspace = workspaceOf(run);
  try {
    const patch = await worktreePatch(workspace, worktree);
    if (Buffer.byteLength(patch) > MOST_PATCH_BYTES) throw new Error("it is larger than 16 MB");
    // The work is in hand, and a worktree that stays does not change that.
    await removeWorktree(workspace, worktree).catch(() => {});
    return { patch };
  } catch (error) {
    return { outcome: "failed", error: `It has no patch (${messageOf(error)}). The work is in ${worktree.path}.` };
  }
}

interface RowOptions {
  schema?: ResultSchema;
  signal?: AbortSignal;
  /** Finds the row's subagent again in a run that has been resumed. */
  key?: string;
  /** Whether the run is to remember this subagent. Others are forgotten, so that memory stays level. */
  keeps?(report: Report): boolean;
}

/** Throws where no row of its kind could start, such as without a model. */
export async function runRow(run: Run, delegation: Delegation, options: RowOptions): Promise<Attempt> {
  const { schema, signal, key, keeps } = options;
  const report = await run.delegate(delegation, { schema, signal, key });
  const { usage, worktree } = report;
  // Its run is ending, and keeps its work for a resume.
  if (report.interrupted) return { halt: INTERRUPTED, usage };
  const work = worktree && (await takePatch(run, worktree));
  const halt = haltOf(report, signal);
  if (halt || !keeps?.(report)) await run.closeAgent(report.id);
  return halt ? { halt, usage } : { result: { ...resultOf(report, schema !== undefined), ...work }, usage };
}

export const localRunner = (run: Run, options: Pick<RowOptions, "signal" | "keeps">): RowRunner => ({
  width: run.project.config.agents.max_threads,
  run: ({ id, delegation, schema }) => runRow(run, delegation, { ...options, schema, key: id }),
});

/** A run with no lead. The signal is left for the rows, so that what they have found is still passed on. */
export const openForRows = (
  supervisor: Supervisor,
  { onNotice, signal: _, ...options }: RunOptions & Pick<BatchListeners, "onNotice">,
): Promise<Run> =>
  supervisor.open({
    ...options,
    onEvent(event) {
      if (event.type === "notice") onNotice?.(event);
      options.onEvent?.(event);
    },
  });
