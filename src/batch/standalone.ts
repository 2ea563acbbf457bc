// Batches for the CLI and for programs.
import type { Run, Supervisor } from "../api/types.js";
import type { BatchOptions, BatchPreview, BatchResult } from "./api.js";
import { Batch } from "./batch.js";
import { type BatchPlan, withPlan } from "./plan.js";
import { localRunner, openForRows } from "./row.js";

export async function previewBatch(supervisor: Supervisor, options: BatchOptions): Promise<BatchPreview> {
  return withPlan(await supervisor.project(options), options, (plan) => new Batch(plan, options).preview());
}

async function runPlan(run: Run, plan: BatchPlan, options: BatchOptions): Promise<BatchResult> {
  const { queue, signal, onNotice } = options;
  const batch = new Batch(plan, options);
  if (queue === undefined) return batch.run(localRunner(run, { signal }));
  const { Submitter } = await import("./queue/submitter.js");
  const submitter = await Submitter.connect(queue, { batch, plan, run, signal, onNotice });
  return batch.run(submitter).finally(() => submitter.close());
}

export async function runBatch(supervisor: Supervisor, options: BatchOptions): Promise<BatchResult> {
  // The supervisor refuses whatever is left that it does not know, so a misspelt option is an error.
  const { file, agent, task, out, schema, check, retryFailed, restart, queue, onProgress, onFailure, ...ofRun } =
    options;
  const run = await openForRows(supervisor, ofRun);
  try {
    return await withPlan(run.project, options, (plan) => runPlan(run, plan, options));
  } finally {
    await run.close();
  }
}
