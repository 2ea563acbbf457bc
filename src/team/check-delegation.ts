import * as z from "zod/mini";
import { RetinueError } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { check } from "../base/schema.js";
import { oneLine } from "../base/text.js";
import { realPathOf } from "../files/locate.js";
import type { Place } from "../policy/rules.js";
import type { Delegation } from "../protocol/report.js";

const flag = z.optional(z.boolean());
const paths = z.optional(z.array(z.string()));
const amount = z.optional(z.number().check(z.positive()));

// Strict, so that a misspelt limit is an error and not a subagent without it.
const shape = z.strictObject({
  agent: z.string(),
  task: z.string().check(z.refine((task) => task.trim() !== "", "must not be empty")),
  inputs: z.optional(z.record(z.string(), z.unknown())),
  readOnly: flag,
  offline: flag,
  reads: paths,
  owns: paths,
  worktree: flag,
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
