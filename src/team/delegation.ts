// A delegation as a model writes it, and as it is checked.

import * as z from "zod/mini";
import { RetinueError } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { check, described } from "../base/schema.js";
import { oneLine } from "../base/text.js";
import { realPathOf } from "../files/locate.js";
import type { Place } from "../policy/rules.js";
import type { Delegation } from "../protocol/report.js";

const flag = z.optional(z.boolean());
const strings = z.optional(z.array(z.string()));
const number = z.optional(z.number());

// Both shapes are strict, so that a misspelt limit is an error and not a subagent without it.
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
  fork: described(flag, "Start with your conversation"),
  model: z.optional(z.string()),
  check: described(z.optional(z.string()), "Command that Retinue runs on its work; a failure goes back to it"),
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
  fork: args.fork,
  model: args.model || undefined,
  check: args.check?.trim() ? args.check : undefined,
  timeoutSeconds: args.timeout_seconds || undefined,
  maxTokens: args.max_tokens || undefined,
  retryOf: args.retry_of,
});

const amount = z.optional(z.number().check(z.positive()));

const shape = z.strictObject({
  agent: z.string(),
  task: z.string().check(z.refine((task) => task.trim() !== "", "must not be empty")),
  inputs: z.optional(z.record(z.string(), z.unknown())),
  readOnly: flag,
  offline: flag,
  reads: strings,
  owns: strings,
  worktree: flag,
  fork: flag,
  model: z.optional(z.string()),
  check: z.optional(z.string()),
  timeoutSeconds: amount,
  maxTokens: amount,
  retryOf: z.optional(z.string()),
});

const invalid = (problem: string): RetinueError => new RetinueError("invalid_input", problem);

function located(written: string, place: Place): string {
  // A folder is often written `src/**`.
  const path = realPathOf(place, written.replace(/(^|\/)\*\*(\/\*)?$/, "$1."));
  if (!isInside(place.root, path)) {
    throw invalid(`${oneLine(written)} is outside the workspace. Name files and folders inside it.`);
  }
  if (path.includes("*")) throw invalid(`${oneLine(written)} is a pattern. Name files and folders instead.`);
  return path;
}

/** The delegation with its paths made real and absolute. Throws if it is not valid. */
export function checkDelegation(given: Delegation, place: Place): Delegation {
  const checked = check(shape, given);
  if ("problem" in checked) throw invalid(`The delegation is not valid: ${checked.problem}.`);
  const delegation = checked.value;
  delegation.reads &&= delegation.reads.map((path) => located(path, place));
  delegation.owns &&= delegation.owns.map((path) => located(path, place));
  return delegation;
}
