// Batches for the CLI and for programs. Each is one run, however often it is started.
import { existsSync } from "node:fs";
import type { Run, Supervisor } from "../api/types.js";
import { onAbort } from "../base/async.js";
import { RetinueError } from "../base/errors.js";
import type { BatchCommand } from "../protocol/batch.js";
import type { LoadedProject } from "../run/project.js";
import type { BatchOptions, BatchPreview, BatchResult, ResumeBatchOptions } from "./api.js";
import { Batch } from "./batch.js";
import { type BatchPlan, plannerOf, withPlan } from "./plan.js";
import { batchOf, openForRows, type RowRunner, resumableRunner } from "./row.js";
import { storedInput } from "./store.js";

export async function previewBatch(supervisor: Supervisor, options: BatchOptions): Promise<BatchPreview> {
  return withPlan(await supervisor.project(options), options, (plan) => new Batch(plan, options).preview());
}

function commandOf({ identity, input, target, spec }: BatchPlan, isQueued: boolean): BatchCommand {
  const { agent, task, check } = identity;
  const schema = identity.schema as BatchCommand["schema"];
  const { encoding, retryFailed } = spec;
  const { real: file, isMarked } = input.source;
  return { file, out: target.path, agent, task, schema, check, encoding, isMarked, retryFailed, isQueued };
}

/** Release 0.1.0 made a run of each start, and the latest has the rows in mid-work. */
function oldRunOf({ runs }: LoadedProject, out: string): string | undefined {
  for (const { run, batch } of runs.list()) {
    for (const event of batch ? runs.events(run) : []) {
      if (event.type !== "batch_started") continue;
      if (!event.command.file && event.command.out === out) return run;
      break;
    }
  }
}

async function runRows(batch: Batch, run: Run, options: ResumeBatchOptions): Promise<BatchResult> {
  const { queue, signal, onNotice } = options;
  const { plan } = batch;
  const own = batchOf(run);
  const start = (runner: RowRunner): Promise<BatchResult> => {
    own.record({ type: "batch_started", command: commandOf(plan, queue !== undefined) });
    return batch.run(runner, {
      run: run.id,
      // What rows spend on this machine is on record already.
      note: (counts, usage) => own.record({ type: "batch_progress", counts, usage: queue ? usage : undefined }),
    });
  };
  if (queue === undefined) {
    const stopListening = onAbort(signal, () => void own.interrupt());
    return start(resumableRunner(run, signal)).finally(stopListening);
  }
  const { Submitter } = await import("./queue/submitter.js");
  const submitter = await Submitter.connect(queue, { batch, plan, run, signal, onNotice });
  return start(submitter).finally(() => submitter.close());
}

export async function runBatch(supervisor: Supervisor, options: BatchOptions): Promise<BatchResult> {
  // The supervisor refuses whatever is left that it does not know, so a misspelt option is an error.
  const { file, agent, task, out, schema, check, encoding, retryFailed, restart, ...rest } = options;
  const { queue, onProgress, onFailure, ...ofRun } = rest;
  const project = (await supervisor.project(options)) as LoadedProject;
  return withPlan(project, options, (plan) => {
    const batch = new Batch(plan, options);
    return batch.opened(async (earlier) => {
      const id = earlier && (earlier.run ?? oldRunOf(project, plan.target.path));
      const resume = id && project.runs.has(id) ? id : undefined;
      const run = await openForRows(supervisor, { ...ofRun, resume, replacesSettings: true });
      return runRows(batch, run, options).finally(() => run.close());
    });
  });
}

export function recordedIn(run: Run): NonNullable<ReturnType<typeof batchOf>["recorded"]> {
  const { recorded } = batchOf(run);
  if (recorded) return recorded;
  throw new RetinueError("invalid_usage", `Run ${run.id} is not a batch. See: retinue runs list`);
}

/** Carries on the batch of a run that is open. */
export async function continueBatch(run: Run, options: ResumeBatchOptions = {}): Promise<BatchResult> {
  const { command, counts } = recordedIn(run);
  const isFinished = counts?.left === 0;
  const needsQueue = command.isQueued && !isFinished;
  const queue = options.queue ?? (needsQueue ? (run.project as LoadedProject).source.env.RETINUE_QUEUE : undefined);
  if (needsQueue && !queue) {
    const remedy = "Set RETINUE_QUEUE to their queue's address, or give the batch's own command again.";
    throw new RetinueError("invalid_usage", `Workers run the rows of this batch. ${remedy}`);
  }
  const { project } = run;
  const { file, ...spec } = { ...command, retryFailed: command.retryFailed && !isFinished };
  const recorded = { run: run.id, command };
  const carryOn = (plan: BatchPlan): Promise<BatchResult> => {
    const batch = new Batch(plan, options);
    return batch.opened(() => runRows(batch, run, { ...options, queue }), recorded);
  };
  if (file && existsSync(file)) return withPlan(project, { ...spec, file }, carryOn);
  const planFor = await plannerOf(project, spec);
  return carryOn(await planFor(await storedInput(project.place, recorded)));
}

export async function resumeBatch(
  supervisor: Supervisor,
  id: string | undefined,
  options: ResumeBatchOptions,
): Promise<BatchResult> {
  const { queue, onProgress, onFailure, ...ofRun } = options;
  const run = await openForRows(supervisor, { ...ofRun, resume: id ?? true });
  try {
    return await continueBatch(run, options);
  } finally {
    await run.close();
  }
}
