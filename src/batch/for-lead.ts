// The lead's `run_batch`. Its rows are subagents of the lead's run, under that run's limits and budgets.

import type { Run } from "../api/types.js";
import { onAbort, sharedController } from "../base/async.js";
import { shownPath } from "../base/paths.js";
import { oneLine, plural } from "../base/text.js";
import type { ToolContext } from "../tools/tool.js";
import type { BatchResult, BatchSpec } from "./api.js";
import { Batch } from "./batch.js";
import { withPlan } from "./plan.js";
import { localRunner, type RowRunner } from "./row.js";

interface BatchArguments
  extends Pick<BatchSpec, "file" | "task" | "out" | "schema" | "check" | "encoding" | "restart"> {
  retry_failed?: boolean;
}

/** A few failed rows stay among the run's reports, where the person sees them and they decide the exit code. */
const FAILURES_KEPT = 5;

function summaryOf(result: BatchResult, out: string): string {
  const { rows, succeeded, failed, left, refused, unsupported, failures, stopped } = result;
  return [
    `${plural(rows, "row")}: ${succeeded} succeeded, ${failed} failed, ${left} left. The results are in ${out}.`,
    stopped && `The batch is not finished: ${stopped}`,
    refused > 0 && `Tool calls were refused in ${plural(refused, "row")}; see the column "refused".`,
    unsupported > 0 && `The record does not bear out ${plural(unsupported, "row")}; see the column "unsupported".`,
    ...failures.map(({ row, outcome, error }) => `Row ${row}, ${outcome}: ${JSON.stringify(oneLine(error, 200))}`),
  ]
    .filter(Boolean)
    .join("\n");
}

function runnerFor(run: Run, { caller, signal }: ToolContext): RowRunner {
  const earlier = run.agents().flatMap(({ report }) => (report?.failed ? [report] : []));
  let kept = 0;
  // A moment late, so that rows which end with the whole run count as interrupted, and a resume carries them on.
  const late = sharedController();
  onAbort(signal, () => queueMicrotask(() => late.abort()));
  const local = localRunner(run, { signal: late.signal, keeps: ({ failed }) => failed && kept++ < FAILURES_KEPT });
  return {
    width: local.width,
    async run(job) {
      // Cells reach a model as a file that it read would.
      const task = await caller.workspace.secrets.redact(job.delegation.task, caller, caller.env);
      const retryOf = earlier.findLast((report) => report.task === task)?.id;
      const delegation = { ...job.delegation, task, retryOf };
      return local.run({ ...job, delegation });
    },
  };
}

export async function runForLead(run: Run, args: BatchArguments, context: ToolContext): Promise<string> {
  const { caller, signal, verdicts } = context;
  const judged = (key: string): string => verdicts.find((verdict) => verdict.key === key)?.subject as string;
  const paths = { file: judged("read"), out: judged("edit") };
  // Some models fill in every parameter, and mean nothing by an empty object.
  const schema = Object.keys(args.schema ?? {}).length > 0 ? args.schema : undefined;
  const spec = { ...args, agent: judged("task"), schema, retryFailed: args.retry_failed };
  const writing = async (write: () => Promise<void>): Promise<void> => {
    await caller.workspace.changes.write(caller, paths.out, write);
    context.observe({ changed: [shownPath(caller.scope.root, paths.out)] });
  };
  const result = await withPlan(
    run.project,
    spec,
    (plan) => {
      const batch = new Batch(plan, { signal, writing });
      return batch.opened(() => batch.run(runnerFor(run, context)));
    },
    paths,
  );
  return summaryOf(result, shownPath(caller.scope.cwd, result.out));
}
