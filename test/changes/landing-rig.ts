import { changesOf, workOf } from "../../src/changes/worktree-state.js";
import { markLanded } from "../../src/changes/worktree-store.js";
import { createWorktree, settleWorktree } from "../../src/changes/worktrees.js";
import { MergeQueue } from "../../src/team/landing/queue.js";
import { folder } from "../support/files.js";

export const newWorktree = async (workspace, name, home = folder()) =>
  (await createWorktree(workspace, { name, run: "run", home })).worktree;

/** Puts a worktree through the merge queue, with no check and no author. */
export async function applyWorktree(agent, worktree, permit) {
  const { workspace } = agent;
  const work = await workOf(workspace.git, worktree);
  const context = { signal: new AbortController().signal, permit: ({ subject }) => permit(subject), observe() {} };
  const candidate = {
    id: "worker-1",
    changes: () => changesOf(workspace.git, work, worktree.path),
    async landed({ leftOut }) {
      if (leftOut.length === 0) markLanded(worktree, work);
      await settleWorktree(workspace, worktree);
    },
  };
  const [{ result }] = await new MergeQueue(agent, {}, [], context).land([candidate]);
  if (result.kind === "error") throw Object.assign(new Error(result.message), { code: result.code });
  if (result.kind === "landed") return { applied: result.files, conflicts: [] };
  return { applied: [], conflicts: result.files.map(({ name }) => name) };
}
