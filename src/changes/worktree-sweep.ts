// Clears away what killed runs left of their worktrees.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { namesIn } from "./storage.js";
import { type Checkout, recordOf, type Worktree } from "./worktree-state.js";
import { storeOf } from "./worktree-store.js";
import {
  deleteRemoved,
  foldersOf,
  isRemoved,
  type Origin,
  removeIfEmpty,
  removeWorktree,
  settleWorktree,
} from "./worktrees.js";

/** The run that asks. It holds its own lock, and what it made since `since` or still uses is left alone. */
export interface Asker {
  run: string;
  since: number;
  uses: string[];
}

function originOf({ path }: Worktree): Origin | undefined {
  try {
    return JSON.parse(readFileSync(recordOf(path, "origin.json"), "utf8"));
  } catch {
    // Release 0.1.0 wrote none.
    return undefined;
  }
}

/**
 * Removes the worktrees of runs that are not live, if they are unchanged or half made, and the stored work of runs
 * that have been pruned. Returns those that stay for the work that they hold. With an `asker`, it does not look again
 * at those that it has found work in before.
 */
export async function sweepWorktrees(
  workspace: Checkout,
  home: string,
  runs: { live(): string[]; has(run: string): boolean },
  asker?: Asker,
): Promise<Worktree[]> {
  for (const run of namesIn(storeOf(workspace))) {
    if (!runs.has(run)) rmSync(join(storeOf(workspace), run), { recursive: true, force: true });
  }
  const folders = foldersOf(workspace, home);
  const entries = folders.flatMap((folder) => namesIn(folder).map((name) => join(folder, name)));
  await Promise.all(entries.filter(isRemoved).map(deleteRemoved));
  // The `rm` of a killed run finishes by itself, but leaves the emptied folder.
  folders.forEach(removeIfEmpty);
  const held: Worktree[] = [];
  for (const record of entries.filter((path) => path.endsWith(".record"))) {
    const path = record.slice(0, -".record".length);
    const worktree = { path, branch: `retinue/${basename(path)}` };
    const origin = originOf(worktree);
    const others = runs.live().filter((run) => run !== asker?.run);
    const isAskers = asker && (asker.uses.includes(path) || (origin?.run === asker.run && origin.at >= asker.since));
    if (isAskers || (origin ? others.includes(origin.run) : others.length > 0)) continue;
    try {
      if (origin?.isCopy || !existsSync(recordOf(path, "start.json"))) await removeWorktree(workspace, worktree);
      else if ((asker && existsSync(recordOf(path, "has-work"))) || (await settleWorktree(workspace, worktree)).kept) {
        writeFileSync(recordOf(path, "has-work"), "");
        held.push(worktree);
      }
    } catch {
      // Another run may be clearing it too. If not, the next one tries again.
    }
  }
  return held;
}
