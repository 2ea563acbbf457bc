// A subagent's way into its worktree and out of it.
import { restoreWork } from "../changes/worktree-rebase.js";
import { setStart, startOf, type Worktree } from "../changes/worktree-state.js";
import { findWork, isInPlace } from "../changes/worktree-store.js";
import { createWorktree, type Settled, settleWorktree } from "../changes/worktrees.js";
import type { Checked, CheckParts } from "./checks/agent.js";
import { setUp } from "./checks/run.js";

export { isInPlace };

/** A new worktree. With `earlier`, it gets the work that is stored from that one. */
export async function newWorktree(agent: Checked, parts: CheckParts, signal: AbortSignal, earlier?: Worktree) {
  const { workspace, owner, config, id } = agent;
  const work = earlier && (await findWork(workspace, owner.run, earlier));
  const made = await createWorktree(workspace, {
    name: id,
    run: owner.run,
    home: parts.roles.project.place.home,
    setUp: config.worktree_setup ? (path) => setUp(agent, parts, path, signal) : undefined,
  });
  if (work) await restoreWork(workspace.git, work, made.worktree);
  return made;
}

/** An author that has completed its assignment has decided the conflicts that could not be marked. */
export function leaveWorktree({ workspace }: Checked, worktree: Worktree, hasCompleted: boolean): Promise<Settled> {
  const start = isInPlace(worktree) ? startOf(worktree) : undefined;
  if (hasCompleted && start?.undecided?.length) setStart(worktree, { ...start, undecided: [] });
  return settleWorktree(workspace, worktree);
}
