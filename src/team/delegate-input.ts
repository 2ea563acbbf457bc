// A delegation as a model writes it.
import * as z from "zod/mini";
import { described } from "../base/schema.js";
import type { Delegation } from "../protocol/report.js";

export const DELEGATE = "delegate_to_agent";

const flag = z.optional(z.boolean());
const strings = z.optional(z.array(z.string()));
const number = z.optional(z.number());

// Strict, so that a misspelt limit is an error and not a subagent without it.
export const DELEGATE_INPUT = z.strictObject({
  agent_name: z.string(),
  task: z.string(),
  inputs: z.optional(z.looseObject({})),
  background: described(flag, "Return at once; the report comes later"),
  retry_of: described(z.optional(z.string()), "Id of the failed subagent that this replaces"),
  read_only: flag,
  offline: flag,
  reads: described(strings, "The only paths it may read"),
  owns: described(strings, "The only paths it may write"),
  worktree: described(flag, "Work in a separate git worktree"),
  timeout_seconds: number,
  max_tokens: number,
});

export const delegationOf = (args: z.infer<typeof DELEGATE_INPUT>): Delegation => ({
  agent: args.agent_name,
  task: args.task,
  inputs: args.inputs,
  readOnly: args.read_only,
  offline: args.offline,
  // Some models fill in every parameter, and mean nothing by an empty list or a zero.
  reads: args.reads?.length ? args.reads : undefined,
  owns: args.owns,
  worktree: args.worktree,
  timeoutSeconds: args.timeout_seconds || undefined,
  maxTokens: args.max_tokens || undefined,
  retryOf: args.retry_of,
});
