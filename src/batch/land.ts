// Lands the patches of a batch's successful rows through the merge queue.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod/mini";
import type { Run, Supervisor } from "../api/types.js";
import { RetinueError } from "../base/errors.js";
import { checkAccess, distinct, judgeCheck, noteApproval } from "../team/checks/commands.js";
import { listOf } from "../team/landing/names.js";
import { type Landing, MergeQueue } from "../team/landing/queue.js";
import { headline, landingText } from "../team/landing/text.js";
import { defineTool, type Tool, type ToolContext } from "../tools/tool.js";
import type { BatchLanding, LandBatchOptions } from "./api.js";
import { PatchReader } from "./patch.js";
import type { Results } from "./results.js";
import { batchOf, openForRows } from "./row.js";
import { recordedIn } from "./standalone.js";
import { resultsOfRun } from "./store.js";

const MOST_TEXT_BYTES = 2000;

const rowOf = ({ id }: Landing): number => Number(id.slice("row-".length));

function reasonOf(landing: Landing): string {
  const { result } = landing;
  if (result.kind === "check_failed") return `${headline(result)}: ${result.run.output.slice(-MOST_TEXT_BYTES)}`;
  return result.kind === "conflict" ? headline(result) : landingText(landing, MOST_TEXT_BYTES);
}

async function landRows(run: Run, results: Results, checks: string[], context: ToolContext): Promise<BatchLanding> {
  const { lead, checkParts } = batchOf(run);
  const due: number[] = [];
  const skipped: number[] = [];
  for (let row = 1; row <= results.rows; row++) {
    const result = results.get(row - 1);
    if (result?.patch) (result.outcome === "completed" ? due : skipped).push(row);
  }
  const scratch = mkdtempSync(join(tmpdir(), "retinue-patches-"));
  try {
    const reader = new PatchReader(lead.workspace.git, lead.workspace.root, scratch);
    const landings = await new MergeQueue(lead, checkParts, checks, context).land(
      due.map((row) => ({ id: `row-${row}`, changes: () => reader.changesIn(results.get(row - 1)?.patch as string) })),
    );
    const notes = landings.flatMap(({ id, result }) => {
      if (result.kind !== "landed") return [];
      const leftOut = result.leftOut.length > 0 && `Left out, since git ignores them: ${listOf(result.leftOut)}.`;
      return [...result.notes, ...(leftOut ? [leftOut] : [])].map((note) => `${id}: ${note}`);
    });
    const stuck = landings.filter(({ result }) => result.kind !== "landed");
    return {
      landed: landings.filter(({ result }) => result.kind === "landed").map(rowOf),
      stuck: stuck.map((landing) => ({ row: rowOf(landing), reason: reasonOf(landing) })),
      skipped,
      checks,
      notes,
    };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** As a call of the lead's, so that the rules judge each edit and the check, and the journal has it. */
async function landIn(run: Run, { check: given, signal }: LandBatchOptions): Promise<BatchLanding> {
  const { lead, checkParts } = batchOf(run);
  const { command } = recordedIn(run);
  const check = given ?? command.check;
  const results = await resultsOfRun(run.project.place, { run: run.id, command });
  let landing: BatchLanding | undefined;
  const tool = defineTool({
    name: "land_batch",
    description: "Lands a batch's patches.",
    input: z.object({}),
    sideEffects: true,
    waits: true,
    access: () => checkAccess(check),
    async run(_, context) {
      if (check?.trim()) judgeCheck(check, [lead.definition, lead.scope]);
      noteApproval(context, checkParts.approvedCommands);
      landing = await landRows(run, results, distinct([check, lead.config.check]), context);
      return `${landing.landed.length} landed, and ${landing.stuck.length} did not.`;
    },
  }) as Tool;
  const { text } = await lead.callAside(tool, {}, signal).finally(() => results.close());
  if (landing) return landing;
  throw new RetinueError("nothing_to_apply", `The landing did not finish: ${text}`);
}

export async function landBatch(
  supervisor: Supervisor,
  id: string | undefined,
  options: LandBatchOptions,
): Promise<BatchLanding> {
  const { check, ...ofRun } = options;
  const run = await openForRows(supervisor, { ...ofRun, resume: id ?? true });
  return landIn(run, options).finally(() => run.close());
}
