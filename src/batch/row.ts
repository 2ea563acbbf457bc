// One row's work, on this machine or on a queue's worker.

import type { ResultSchema, Run, Supervisor } from "../api/types.js";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { NO_USAGE, type Usage } from "../protocol/messages.js";
import type { Delegation, Evidence, Report } from "../protocol/report.js";
import type { LoadedProject } from "../run/project.js";
import type { LiveRun } from "../run/run.js";
import type { RunBatch } from "../run/run-batch.js";
import type { OpenOptions } from "../run/supervisor.js";
import { Workspace } from "../workspace/workspace.js";
import type { BatchListeners, RowOutcome } from "./api.js";

const MOST_PATCH_BYTES = 16_000_000;
const MOST_LISTED = 20;

/** What is kept of a finished row. It has failed if it has an `error`. */
export interface RowResult {
  outcome: RowOutcome;
  result?: unknown;
  error?: string;
  refused?: string[];
  unsupported?: string[];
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
  /** Puts the result on record, before the row's subagent and worktree go. */
  save(result: RowResult): void;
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
export const PARTIAL = "It reports that it is only partly done.";

export const batchOf = (run: Run): RunBatch => (run as LiveRun).batch;

function haltOf({ outcome, modelFailure, reason }: Report, isCancelled = false): string | undefined {
  if (outcome === "stopped" && isCancelled) return INTERRUPTED;
  if (outcome === "over_budget" || modelFailure === "quota" || modelFailure === "auth") return reason ?? outcome;
}

const findingText = ({ file, line, command, note, unsupported }: Evidence): string =>
  oneLine([file && line ? `${file}:${line}` : (file ?? command ?? note), unsupported].filter(Boolean).join(": "), 400);

function outcomeOf({ outcome, failed, status, unsupported }: Report): RowOutcome {
  if (outcome !== "completed") return outcome;
  return failed ? "failed" : status === "partial" ? "partial" : unsupported.length > 0 ? "unsupported" : "completed";
}

function resultOf(report: Report, isTyped: boolean): RowResult {
  const { reason, text, observed, unsupported } = report;
  const outcome = outcomeOf(report);
  const hasFailed = outcome !== "completed" && outcome !== "unsupported";
  const why = reason ?? (outcome === "partial" ? PARTIAL : "It reports that it failed.");
  const refused = observed.refused
    .slice(0, MOST_LISTED)
    .map((refusal) => oneLine(`${refusal.tool} ${oneLine(refusal.subject)}: ${refusal.reason}`, 400));
  return {
    outcome,
    result: isTyped ? report.result : text,
    error: !hasFailed ? undefined : isTyped && text ? `${why} It said: ${oneLine(text, 500)}` : why,
    refused: refused.length > 0 ? refused : undefined,
    unsupported: unsupported.length > 0 ? unsupported.slice(0, MOST_LISTED).map(findingText) : undefined,
    filesChanged: observed.filesChanged.length > 0 ? observed.filesChanged : undefined,
  };
}

/** For git's work on the run's checkout. */
export function workspaceOf(run: Run): Workspace {
  const { place, stateDir, source } = run.project as LoadedProject;
  return new Workspace(place.root, stateDir, source.env);
}

/** A row's worktree as a patch. One too large to carry stays where it is. */
async function patchOf(run: Run, worktree: NonNullable<Report["worktree"]>): Promise<Partial<RowResult>> {
  const { worktreePatch } = await import("../changes/worktrees.js");
  try {
    const patch = await worktreePatch(workspaceOf(run), worktree);
    if (Buffer.byteLength(patch) > MOST_PATCH_BYTES) throw new Error("it is larger than 16 MB");
    return { patch };
  } catch (error) {
    return { outcome: "failed", error: `It has no patch (${messageOf(error)}). The work is in ${worktree.path}.` };
  }
}

interface RowOptions extends Partial<Pick<RowJob, "schema" | "save">> {
  signal?: AbortSignal;
  /** Finds the row's subagent again in a run that has been resumed. */
  key?: string;
  /** Whether the run is to remember this subagent. Others are forgotten, so that memory stays level. */
  keeps?(report: Report): boolean;
}

/** Takes a row's result from its report, and clears away its worktree and its subagent. */
export async function settleRow(run: Run, report: Report, options: RowOptions): Promise<Attempt> {
  const { schema, signal, keeps, save } = options;
  const { usage, worktree } = report;
  // Its run is ending, and keeps its work for a resume.
  if (report.interrupted) return { halt: INTERRUPTED, usage };
  const halt = haltOf(report, signal?.aborted);
  const result = { ...resultOf(report, schema !== undefined), ...(worktree && (await patchOf(run, worktree))) };
  if (!halt) save?.(result);
  if (worktree && result.patch !== undefined) {
    const { removeWorktree } = await import("../changes/worktrees.js");
    // The work is in hand, and a worktree that stays does not change that.
    await removeWorktree(workspaceOf(run), worktree).catch(() => {});
  }
  if (halt || !keeps?.(report)) await run.closeAgent(report.id);
  return halt ? { halt, usage } : { result, usage };
}

/** For a lead's rows. `run` throws where no row of its kind could start, such as without a model. */
export const localRunner = (run: Run, options: Pick<RowOptions, "signal" | "keeps">): RowRunner => ({
  width: run.project.config.agents.max_threads,
  async run({ id, delegation, schema, save }) {
    const report = await run.delegate(delegation, { schema, signal: options.signal, key: id });
    return settleRow(run, report, { ...options, schema, save });
  },
});

/** A later report tells only of what was done since the one before. */
function joined({ observed: before }: Report, report: Report): Report {
  const { refused, filesChanged } = report.observed;
  const observed = {
    ...report.observed,
    calls: before.calls + report.observed.calls,
    refused: [...before.refused, ...refused],
    filesChanged: [...new Set([...before.filesChanged, ...filesChanged])],
  };
  return { ...report, observed };
}

/** For a run that is a batch. A row that is halted in mid-work stays in it, and the next start carries it on. */
export function resumableRunner(run: Run, signal?: AbortSignal): RowRunner {
  const isHalted = (report?: Report) => report && !report.interrupted && haltOf(report, true);
  const halted = new Set(run.agents().flatMap(({ id, report }) => (isHalted(report) ? id : [])));
  return {
    width: run.project.config.agents.max_threads,
    async run({ id, delegation, schema, save }) {
      const work = () => run.delegate(delegation, { schema, key: id });
      let report = await work();
      if (halted.delete(report.id)) {
        if (signal?.aborted) return { halt: INTERRUPTED, usage: NO_USAGE };
        batchOf(run).carryOn(report.id);
        report = joined(report, await work());
      }
      const halt = haltOf(report, signal?.aborted);
      const hasBegun =
        halt && !report.interrupted && run.transcript(report.id).some(({ type }) => type === "tool_ended");
      return hasBegun ? { halt, usage: report.usage } : settleRow(run, report, { schema, signal, save });
    },
  };
}

/** A run with no lead. The signal is left for the rows, so that what they have found is still passed on. */
export const openForRows = (
  supervisor: Supervisor,
  { onNotice, signal: _, ...options }: OpenOptions & Pick<BatchListeners, "onNotice">,
): Promise<Run> =>
  supervisor.open({
    ...options,
    onEvent(event) {
      if (event.type === "notice") onNotice?.(event);
      options.onEvent?.(event);
    },
  });
