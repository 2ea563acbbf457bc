import * as z from "zod/mini";
import { findAgent } from "../agents/find.js";
import type { Extension } from "../api/extension.js";
import type { Run } from "../api/types.js";
import { pathAccess } from "../files/locate.js";
import { systemText } from "../tools/arguments.js";
import { defineTool, type Tool } from "../tools/tool.js";

const input = z.object({
  file: systemText,
  agent_name: z.string(),
  task: z.string(),
  out: systemText,
  schema: z.optional(z.looseObject({})),
  check: z.optional(z.string()),
  encoding: z.optional(z.string()),
  retry_failed: z.optional(z.boolean()),
  restart: z.optional(z.boolean()),
});

const runBatchTool = (run: Run) =>
  defineTool({
    name: "run_batch",
    description:
      "Run a subagent per row of a CSV/XLSX/JSONL file; task holds {column}. Writes out (.csv/.jsonl). Repeat to resume.",
    input,
    key: "task",
    sideEffects: true,
    waits: true,
    resumable: true,
    available: ({ scope }) => scope.policy.offers("read") && scope.policy.offers("edit"),
    access: (args, { scope }) => [
      { key: "task", subject: findAgent(run.project.agents, args.agent_name).name },
      ...pathAccess("read", scope, args.file),
      ...pathAccess("edit", scope, args.out),
    ],
    run: async (args, context) => (await import("./for-lead.js")).runForLead(run, args, context),
  }) as Tool;

export const batchExtension = (): Extension => ({
  continueBatch: async (run) => (await (await import("./standalone.js")).continueBatch(run)).stopped,
  extendRole: ({ run, delegates }) => (delegates ? { tools: [runBatchTool(run)] } : undefined),
});
