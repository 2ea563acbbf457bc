// What an agent is told about things that change. A prompt has them as they stood when it was recorded, and is never
// rewritten, so that providers can cache it: what has changed since is said in a message.
import { join } from "node:path";
import { oneLine } from "../base/text.js";
import { headOf, unstagedIn } from "../files/checkout-state.js";
import type { Scope } from "../policy/scope.js";
import type { SandboxMode } from "../protocol/calls.js";

const MOST_FILES_NAMED = 10;

const MODES: Record<SandboxMode, string> = {
  "read-only": "you can change no file, and have no tools that write",
  "workspace-write": "you can change files in the workspace, with the tools that you are offered",
  "danger-full-access": "commands run outside the sandbox, unless your own limits keep them in it",
};

const MODE_IS = "Your sandbox mode is";

export const modeFact = (mode: SandboxMode): string => `${MODE_IS} ${mode}: ${MODES[mode]}.`;

/** A prompt that release 0.1.0 recorded does not. */
export const statesFacts = (prompt: string): boolean => prompt.includes(MODE_IS);

export const modeNote = (mode: SandboxMode): string => `${MODE_IS} now ${mode}: ${MODES[mode]}.`;

/** The person's date, which for some hours of each day is not UTC's. */
function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

function branchFact(root: string): string {
  const head = headOf(root);
  if (!head) return "It is not a git repository.";
  const { branch, commit, operation } = head;
  const name = branch ? oneLine(branch, 200) : commit ? `none, detached at ${commit}` : "unknown";
  return `Git branch: ${name}${operation ? `, in the middle of a ${operation}` : ""}.`;
}

/** By topic, a sentence. Without `root`, those that hold wherever an agent works. */
export const factsOf = (root?: string): Record<string, string> => ({
  "the date": `Date: ${today()}.`,
  ...(root && { "the branch": branchFact(root) }),
});

/** What the person has under way in the checkout, as far as that can be told at once. */
export function uncommittedFact({ root, policy }: Scope): string | undefined {
  if (!headOf(root)) return undefined;
  const changed = unstagedIn(root)?.filter((path) => policy.decide("read", join(root, path)).action !== "deny");
  if (!changed) return "The person may have uncommitted changes: git status lists them.";
  const named = changed.slice(0, MOST_FILES_NAMED).map((path) => oneLine(path));
  const more = changed.length > named.length ? ` and ${changed.length - named.length} more` : "";
  return `The person's uncommitted changes at the start, apart from new and staged files: ${named.join(", ") || "none"}${more}.`;
}

export function limitsFact({ maxTurns, timeoutSeconds }: { maxTurns: number; timeoutSeconds: number }): string {
  return `You have at most ${maxTurns} turns and ${timeoutSeconds} s.`;
}
