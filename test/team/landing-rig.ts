import { test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { git } from "../support/files.js";
import { delegation } from "../support/harness.js";
import { has } from "../support/programs.js";

export const sandboxed = test.skipIf(!has("bwrap"));
export const command = (line) => calls("run_shell_command", { command: line });
export const inWorktrees = (tasks, more) =>
  callsAll(...tasks.map((task) => delegation("worker", task, { worktree: true, ...more })));
export const apply = (args) => calls("apply_agent_changes", args);
export const ids = (count) => Array.from({ length: count }, (_, index) => `worker-${index + 1}`);
export const branches = (root) => git(root, "branch", "--list", "retinue/*", "--format=%(refname:short)");
export const firstLine = (task) => task.split("\n")[0];

/** Runs its task as a shell line, and `mend` each time that its work comes back. */
export const worker =
  (mend) =>
  ({ task, turn }) =>
    turn % 2 === 1 ? says("Done.") : command(turn === 0 ? firstLine(task) : mend);
