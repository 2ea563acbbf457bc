import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Asker } from "../changes/worktree-sweep.js";
import type { RunStore } from "../journal/store.js";
import type { Place } from "../policy/rules.js";
import { worktreeFoldersOf } from "../policy/worktrees.js";
import type { Report } from "../protocol/report.js";
import { clearDeadScratch } from "../sandbox/scratch.js";
import type { Workspace } from "../workspace/workspace.js";

/** Clears away what killed and pruned runs left. Returns the worktrees that stay, since they hold work. */
export async function clearLeftovers(
  { place, runs }: { place: Place; runs: RunStore },
  workspace: Workspace,
  asker?: Asker,
): Promise<NonNullable<Report["worktree"]>[]> {
  const { stateDir } = workspace;
  await clearDeadScratch(stateDir);
  const folders = [...worktreeFoldersOf(place), join(stateDir, "worktrees"), join(stateDir, "set-aside-work")];
  if (!folders.some((folder) => existsSync(folder))) return [];
  const { sweepWorktrees } = await import("../changes/worktree-sweep.js");
  return sweepWorktrees(workspace, place.home, runs, asker);
}
